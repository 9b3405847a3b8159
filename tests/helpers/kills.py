"""Kill writers at random moments, and check that nothing acknowledged is lost."""

import multiprocessing
import time
from itertools import count

import numpy as np

from edge_agent import Verifier
from tests.helpers.support import POSIX, writer


def _write(home, prefix, pipe):
    references = writer(1).genuine
    with Verifier(home, device="cpu") as till:
        for number in count():
            till.enrol(name := f"{prefix}-{number}", references[:2])
            pipe.send(name)
            till.verify(name, references[5])


def lost_after_kills(home, kills):
    """Two writers at a time. Returns how many enrolments were acknowledged, and those lost."""
    context = multiprocessing.get_context("forkserver" if POSIX else "spawn")
    if POSIX:
        context.set_forkserver_preload(["tests.helpers.support", "edge_agent"])
    rng, acknowledged = np.random.default_rng(0), []
    for turn in range(kills // 2):
        pipes = [context.Pipe(duplex=False) for _ in "ab"]
        writers = [
            context.Process(target=_write, args=(home, f"{turn}{side}", end), daemon=True)
            for side, (_, end) in zip("ab", pipes, strict=True)
        ]
        for process in writers:
            process.start()
        assert pipes[0][0].poll(60)
        for process, (heard, _) in zip(writers, pipes, strict=True):
            time.sleep(rng.uniform(0, 0.05))
            process.kill()
            process.join()
            while heard.poll():
                acknowledged.append(heard.recv())
    with Verifier(home) as till:
        assert till.store.database.query("PRAGMA integrity_check") == [("ok",)]
        whole = {
            e.record.customer for e in till.store.customers if till.store.captures.references(e)
        }
        assert sum(entry.event == "enrol" for entry, _ in till.store.audit.entries()) == len(whole)
    return len(acknowledged), set(acknowledged) - whole
