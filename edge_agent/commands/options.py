"""Options that several subcommands take."""

from pathlib import Path
from typing import Annotated

import typer

from edge_agent.capture.read import FORMATS
from edge_agent.errors import TillsignError
from edge_agent.release.calibration import Policy
from edge_agent.release.runtime import Device
from edge_agent.store.files import has_store
from edge_agent.till.verifier import HOME_VARIABLE, find_home

CustomerId = Annotated[str, typer.Argument(metavar="CUSTOMER", help="The customer's id.")]
Claimant = Annotated[str | None, typer.Argument(metavar="CUSTOMER", help="The customer's id.")]
Files = Annotated[list[str] | None, typer.Argument(metavar="FILE...", help="Captured signatures.")]
Manifest = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", help="A CSV with customer and file columns, instead of the arguments."
    ),
]
Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="For a manifest's results.", show_default="beside it"),
]
Home = Annotated[
    Path | None,
    typer.Option(
        envvar=HOME_VARIABLE, metavar="DIR", help="The till's folder.", show_default="~/.tillsign"
    ),
]
ModelFile = Annotated[
    Path | None,
    typer.Option(help="A release's file, or synthetic, in place of the till's own or the starter."),
]
Format = Annotated[
    str | None,
    typer.Option(metavar="NAME", help=f"{', '.join(FORMATS)}.", show_default="by content"),
]
YUp = Annotated[
    bool | None,
    typer.Option("--y-up/--y-down", help="Which way y grows.", show_default="by format"),
]
TimeUnit = Annotated[
    str | None, typer.Option(metavar="UNIT", help="ms, s, us or ns.", show_default="by format")
]
Aspect = Annotated[
    float | None, typer.Option(help="A step in y, in steps of x.", show_default="by format")
]
Rate = Annotated[
    float | None,
    typer.Option(
        metavar="HZ", help="Points a second, of a pad that gives no time.", show_default="inferred"
    ),
]
Page = Annotated[
    int | None,
    typer.Option(min=1, metavar="N", help="A document's page to search.", show_default="all"),
]
Region = Annotated[
    str | None,
    typer.Option(
        metavar="LEFT,TOP,WIDTH,HEIGHT",
        help="The part of a page to search, in pixels.",
        show_default="all",
    ),
]
ComputeDevice = Annotated[Device, typer.Option(help="auto takes CUDA where it works.")]


def _rate(name: str, help: str) -> object:
    variable = "TILLSIGN_" + name.upper().replace("-", "_")
    return typer.Option(f"--{name}", envvar=variable, metavar="RATE", help=help)


ForgeriesAccepted = Annotated[
    float | None, _rate("forgeries-accepted", "Most skilled forgeries to accept, such as 0.05.")
]
StrangersAccepted = Annotated[
    float | None, _rate("strangers-accepted", "Most other people's signatures to accept.")
]
GenuineRejected = Annotated[
    float | None, _rate("genuine-rejected", "Most genuine signatures to reject.")
]


def given_rates(
    forgeries_accepted: float | None,
    strangers_accepted: float | None,
    genuine_rejected: float | None,
) -> dict[str, float]:
    """Those that were given, by name, once `Policy` has checked them."""
    rates = {
        "forgeries_accepted": forgeries_accepted,
        "strangers_accepted": strangers_accepted,
        "genuine_rejected": genuine_rejected,
    }
    Policy(**(given := {name: rate for name, rate in rates.items() if rate is not None}))
    return given


def existing(home: Path | None) -> Path:
    """For commands that must not mistake a mistyped home for an empty till."""
    if not has_store(found := find_home(home)):
        raise TillsignError(f"{found} is not a till's home: it has no store")
    return found
