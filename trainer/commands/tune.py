"""tune."""

from pathlib import Path
from typing import Annotated

import typer
from msgspec.structs import asdict

from broker.support.console import Json, print_json, print_table
from broker.support.errors import TillsignError
from broker.support.files import write_atomically
from edge_agent.augment.augmenters import AugmenterName, augmenter_of
from edge_agent.release.file import load_release, starter_path
from trainer.commands import options as o
from trainer.corpus.read import read_corpora
from trainer.corpus.synthetic import TUNED_FILE
from trainer.corpus.variation import DEFAULTS
from trainer.corpus.writers import modality_of
from trainer.tuning.search import Effort, Objective, Search

DEFAULT = Search(AugmenterName.PEN)
VOLUNTEERS = 200  # they are measured once, so many cost little


def tune(
    corpus: o.Corpora,
    synthetic: Annotated[
        bool, typer.Option("--synthetic", help="Tune the synthetic writers, not an augmenter.")
    ] = False,
    model: Annotated[
        Path | None, typer.Option(help="Whose features judge.", show_default="the starter")
    ] = None,
    augmenter: Annotated[
        AugmenterName | None,
        typer.Option(help="It must suit the model.", show_default="by network"),
    ] = None,
    objective: Annotated[
        Objective | None,
        typer.Option(
            help="eer uses writers that the model never trained on.", show_default="silhouette"
        ),
    ] = None,
    writers: Annotated[
        int | None,
        typer.Option(
            help="The most to draw.",
            show_default=f"{DEFAULT.writers}, or {VOLUNTEERS} with --synthetic",
        ),
    ] = None,
    signatures: Annotated[int, typer.Option(help="The most by a writer.")] = DEFAULT.signatures,
    duplicates: Annotated[
        int | None,
        typer.Option(min=1, max=32, help="For each signature.", show_default="by objective"),
    ] = None,
    particles: int = DEFAULT.particles,
    iterations: int = DEFAULT.iterations,
    seed: o.Seed = DEFAULT.seed,
    jobs: o.Jobs = o.JOBS,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", show_default="runs/tune-AUGMENTER")
    ] = None,
    json: Json = False,
) -> None:
    """Tune an augmenter or the synthetic writers with a swarm. Repeat the command to resume."""
    from trainer.tuning.report import ranges_table, report
    from trainer.tuning.tune import tune

    if writers is None:
        writers = VOLUNTEERS if synthetic else DEFAULT.writers
    effort = Effort(
        writers=writers,
        signatures=signatures,
        particles=particles,
        iterations=iterations,
        seed=seed,
    )
    if synthetic:
        if model or augmenter or objective or duplicates:
            raise TillsignError(
                "--synthetic takes no --model, --augmenter, --objective or --duplicates"
            )
        _tune_generator(corpus, effort, out or Path("runs", "tune-synthetic"), jobs, json)
        return
    objective = objective or DEFAULT.objective
    release = load_release(model) if model else None
    everyone = read_corpora(corpus, jobs=o.JOBS).writers
    release = release or load_release(starter_path(modality_of(everyone)))
    if not (suited := (network := release.model.spec.network).traits.augmenters):
        raise TillsignError(f"no augmenter suits the {network} network")
    augmenter = augmenter or AugmenterName(suited[0])
    search = Search(augmenter, objective, duplicates, **asdict(effort))
    out = out or Path("runs", f"tune-{augmenter}")
    outcome = tune(release, everyone, search, out, jobs)
    write_atomically(out / "tuning.html", report(outcome, objective))
    cost = float(outcome.swarm.costs.min(axis=(0, 2)).mean())
    if json:
        print_json({"augmenter": augmenter, "ranges": outcome.tuned.ranges, objective: cost})
        return
    print_table(*ranges_table(outcome.tuned.ranges, augmenter_of(augmenter).DEFAULTS))
    print(f"\nBest {objective}: {cost:.4f}. Report: {out / 'tuning.html'}")
    print(f"Next: train or export with --augmentation {out / 'tuned.json'}")


def _tune_generator(corpus: list[Path], effort: Effort, out: Path, jobs: int, json: bool) -> None:
    from trainer.tuning.generator import tune_generator
    from trainer.tuning.likeness import FORGED
    from trainer.tuning.report import generator_report, ranges_table

    outcome = tune_generator(read_corpora(corpus, jobs=o.JOBS).writers, effort, out, jobs)
    write_atomically(out / "tuning.html", generator_report(outcome))
    ranges, mismatches = outcome.tuned.ranges, outcome.mismatches
    if json:
        print_json({"ranges": ranges, "searched": list(outcome.swarms), "mismatch": mismatches})
        return
    print_table(*ranges_table(ranges, DEFAULTS))
    print("\nMismatch: {untuned:.2f} untuned, {tuned:.2f} tuned.".format(**mismatches), end=" ")
    print(f"Report: {out / 'tuning.html'}")
    if FORGED not in outcome.profiles["volunteers"]:
        print("The volunteers have no forgeries, so the forging keeps its defaults.")
    print(f"Next: tillsign-trainer corpus synthetic --tuned {out / TUNED_FILE} --out DIR")
