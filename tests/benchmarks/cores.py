"""Large jobs on one core and on two: python -m tests.benchmarks.cores"""

import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from edge_agent import Verifier
from tests.benchmarks.page import publish
from tests.benchmarks.size import sized
from tests.helpers.support import CORPORA, program, save
from trainer.corpus.read import read_corpora
from trainer.corpus.synthetic import save_corpus, synthetic_writer, synthetic_writers

FILES, WRITERS, TURNS = sized((400, 40, 2), (70, 2, 1))


def seconds_on(count, command, statuses):
    cores, start = sorted(os.sched_getaffinity(0))[:count], time.perf_counter()
    status = subprocess.call(
        command, stdout=subprocess.DEVNULL, preexec_fn=lambda: os.sched_setaffinity(0, cores)
    )
    assert status in statuses, command[:3]
    return time.perf_counter() - start


def row(name, command, before=lambda: None, statuses=(0, 1, 3)):
    """The best of several turns, which alternate."""
    turns = [
        [before() or seconds_on(count, command, statuses) for count in (1, 2)] for _ in range(TURNS)
    ]
    one, two = map(min, zip(*turns, strict=True))
    return [name, f"{one:.1f}", f"{two:.1f}", f"{one / two:.2f}"]


def verifying(folder, name, references, queries):
    with Verifier(enrolled := folder / name) as till:
        till.enrol("c", references)

    def reset():
        shutil.rmtree(folder / "home", ignore_errors=True)
        shutil.copytree(enrolled, folder / "home")

    command = [program("tillsign"), "verify", "c", "--home", folder / "home"]
    return row(f"`verify`, {FILES:,} {name}", command + save(folder, queries[:FILES]), reset)


def manifests(folder):
    cards, cheques = ["customer,file"], ["customer,file"]
    for number in range(FILES // 5):
        files = save(folder, synthetic_writer(number, genuine=10, forged=0).genuine, f"{number}-")
        cards += [f"c-{number},{file.name}" for file in files[:5]]
        cheques += [f"c-{number},{file.name}" for file in files[5:]]
    for verb, lines in (("enrol", cards), ("score", cheques)):
        (manifest := folder / f"{verb}.csv").write_text("\n".join(lines))
        home, out = folder / "desk", folder / "results"
        command = [program("tillsign"), verb, "--manifest", manifest, "--home", home, "--out", out]

        def reset(stale=(out, home) if verb == "enrol" else (out,)):
            for path in stale:
                shutil.rmtree(path, ignore_errors=True)

        # A few made-up customers are refused, as a few real ones are.
        yield row(
            f"`{verb} --manifest`, {FILES:,} synthetic files", command, reset, (0, 1, 2, 3, 4)
        )


def main():
    task = CORPORA / "svc2004-task2.zip"
    real = read_corpora([task], FILES // 35 + 1).writers
    own, trainer = synthetic_writer(1, genuine=FILES + 5), program("tillsign-trainer")
    others = [s for writer in real for s in writer.genuine[5:] + writer.forged]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rows = [
            verifying(folder, "SVC2004 files, mostly rejected", real[0].genuine[:5], others),
            verifying(folder, "synthetic genuine files", own.genuine[:5], own.genuine[5:]),
            *manifests(folder),
        ]
        save_corpus(real, corpus := folder / "real")
        evaluate = [trainer, "evaluate", "--allow-seen", "--out", folder, "--corpus", corpus]
        rows.append(row(f"`evaluate`, {len(real)} SVC2004 writers", evaluate))
        save_corpus(synthetic_writers(WRITERS), corpus := folder / "made up")
        summary = [trainer, "corpus", "summary", corpus]
        rows.append(row(f"`corpus summary`, {WRITERS} synthetic writers", summary))
    publish("cores", ["From start to exit", "One core, s", "Two, s", "Times as fast"], rows)


if __name__ == "__main__":
    main()
