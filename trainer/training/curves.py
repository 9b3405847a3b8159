"""A run's loss and validation error by step, as curves.csv and curves.html."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from broker.support.files import write_atomically
from broker.support.spreadsheet import write_csv
from edge_agent.arrays import Floats, Weights
from trainer.reports import pages
from trainer.reports.charts import Axis, plot
from trainer.training.checkpoint import Checkpoint

CURVES = "curves/"
_POINTS = 200


class Curves(NamedTuple):
    """A value after each step, or NaN. Checkpoints hold them, so a resumed run has them whole."""

    loss: Floats
    eer: Floats

    @staticmethod
    def blank(steps: int) -> "Curves":
        return Curves(np.full(steps, np.nan), np.full(steps, np.nan))

    @staticmethod
    def of(checkpoint: Checkpoint) -> "Curves":
        blank = Curves.blank(checkpoint.run.recipe.steps).as_state()
        return Curves(*(checkpoint.state.get(key, blank[key]).astype(float) for key in blank))

    def as_state(self) -> Weights:
        return {CURVES + name: value.astype(np.float32) for name, value in self._asdict().items()}


def write_curves(checkpoint: Checkpoint, folder: Path) -> None:
    curves, run = Curves.of(checkpoint), checkpoint.run
    rows = (
        (step, *(None if np.isnan(value) else round(value, 5) for value in values))
        for step, *values in zip(range(1, run.step + 1), *curves, strict=False)
    )
    write_csv(folder / "curves.csv", ("step", "loss", "validation_eer"), rows)
    parts = [
        pages.tag("p", f"{run.recipe.network}, at step {run.step} of {run.recipe.steps}"),
        _chart(curves.loss, "training", Axis("loss")),
        _chart(curves.eer, "validation writers", Axis("EER", ".1%")),
    ]
    write_atomically(folder / "curves.html", pages.page("tillsign training", *parts))


def _chart(values: Floats, name: str, axis: Axis) -> str:
    """One step's loss is mostly noise, so each point is the mean of a stretch."""
    if not len(known := np.flatnonzero(~np.isnan(values))):
        return ""
    stretches = np.array_split(known, min(len(known), _POINTS))
    line = [part[-1] + 1 for part in stretches], [values[part].mean() for part in stretches]
    return plot({name: line}, Axis("step", "d"), axis, dots=len(known) == 1)
