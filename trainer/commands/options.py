"""Options that several subcommands take."""

from pathlib import Path
from typing import Annotated

import typer

from trainer.training.recipe import Recipe

RECIPE = Recipe()

Corpora = Annotated[
    list[Path], typer.Option("--corpus", metavar="PATH", help="A folder or zip. Repeatable.")
]
Out = Annotated[Path, typer.Option("--out", metavar="DIR", help="Where the results go.")]
Steps = Annotated[int, typer.Option(help="Episodes to train on.")]
LearningRate = Annotated[float, typer.Option(help="The peak learning rate.")]
Width = Annotated[int, typer.Option(help="Channels in the encoder.")]
Seed = Annotated[int, typer.Option(min=0, help="Seeds every random choice.")]
ValidationShare = Annotated[
    float, typer.Option(help="The share of writers kept for validation and calibration.")
]

STATE = Path("runs/coordinator")
STATE_HELP = "The coordinator's state folder."
State = Annotated[Path, typer.Option(envvar="TILLSIGN_STATE", metavar="DIR", help=STATE_HELP)]
