"""Options that several subcommands take."""

from pathlib import Path
from typing import Annotated

import typer

from broker.support.parallel import cores
from edge_agent.release.spec import Network
from edge_agent.signatures.kinds import Modality

Corpora = Annotated[
    list[Path], typer.Option("--corpus", metavar="PATH", help="A folder or zip. Repeatable.")
]
Out = Annotated[Path, typer.Option("--out", metavar="DIR", help="Where the results go.")]
NetworkName = Annotated[
    Network | None,
    typer.Option(
        "--network", help="One for pictures draws pen captures as ink.", show_default="by corpus"
    ),
]
Steps = Annotated[int | None, typer.Option(help="Optimiser steps.", show_default="by network")]
PeakRate = Annotated[float | None, typer.Option(help="At its peak.", show_default="by network")]
Jobs = Annotated[int, typer.Option(min=1, help="Processes at once.")]
JOBS = cores()
TunedFile = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="From tune. It is used wherever validation shows a gain."),
]
LearningRate = Annotated[float, typer.Option(help="The peak learning rate.")]
Width = Annotated[
    int | None, typer.Option(help="Channels in the encoder.", show_default="by network")
]
Seed = Annotated[int, typer.Option(min=0, help="Seeds every random choice.")]
RecipeSeed = Annotated[
    int | None, typer.Option(min=0, help="Seeds every random choice.", show_default="0")
]
ValidationShare = Annotated[
    float | None,
    typer.Option(
        help="The share of writers kept for validation and calibration.", show_default="0.25"
    ),
]

STATE = Path("runs/coordinator")
STATE_HELP = "The coordinator's state folder."
State = Annotated[Path, typer.Option(envvar="TILLSIGN_STATE", metavar="DIR", help=STATE_HELP)]
OfModel = Annotated[
    Modality | None,
    typer.Option("--of", help="Which of the fleet's two models.", show_default="its first"),
]
