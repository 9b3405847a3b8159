"""Make terminal.zip: a store and a backup of e15146a, whose customers signed with no time.

PYTHONPATH=CHECKOUT python tests/released/till/make_terminal.py
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np
from edge_agent.custody.backup import backup

from edge_agent import PenSignature, Verifier
from trainer.corpus.synthetic import synthetic_writer


def on_pixels(signature):
    return PenSignature(np.round(signature.upright / 10), signature.starts)


def traced(signature):
    """In one stroke, evenly spaced."""
    gone = np.append(0, np.hypot(*np.diff(signature.xy, axis=0).T)).cumsum()
    grid = np.linspace(0, gone[-1], 400)
    xy = np.column_stack([np.interp(grid, gone, axis) for axis in signature.upright.T])
    return PenSignature(xy, grid == 0)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        with Verifier(Path(name, "home")) as till:
            till.enrol("terminal", list(map(on_pixels, synthetic_writer(1).genuine[:5])))
            till.enrol("traced", list(map(traced, synthetic_writer(2).genuine[:2])))
            backup(till, Path(name, "backup"), "a long enough passphrase")
        shutil.make_archive(str(Path(__file__).with_name("terminal")), "zip", name)
