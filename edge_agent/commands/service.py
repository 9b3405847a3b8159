"""serve and token."""

from pathlib import Path
from typing import Annotated

import typer

from broker.support.parallel import cores
from edge_agent.commands import options as o
from edge_agent.release.runtime import Device
from edge_agent.till.verifier import find_home

WORKERS = min(cores(), 2)


def serve(
    host: Annotated[
        str, typer.Option(help="An address. Beyond loopback it needs TLS.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8470,
    tls: Annotated[bool, typer.Option("--tls", help="On loopback too.")] = False,
    workers: Annotated[int, typer.Option(min=1, max=32, help="Processes.")] = WORKERS,
    rate: Annotated[
        int | None, typer.Option(min=1, show_default="1000", help="Requests a second for a token.")
    ] = None,
    collect: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Collect volunteers' signatures here.")
    ] = None,
    home: o.Home = None,
    model: o.ModelFile = None,
    device: o.ComputeDevice = Device.AUTO,
    forgeries_accepted: o.ForgeriesAccepted = None,
    strangers_accepted: o.StrangersAccepted = None,
    genuine_rejected: o.GenuineRejected = None,
) -> None:
    """Serve the API and the signing page, and run the agent once the till has joined a fleet."""
    from edge_agent.service.admission import RATE
    from edge_agent.service.server import Setup, serve

    rates = o.given_rates(forgeries_accepted, strangers_accepted, genuine_rejected)
    setup = Setup(find_home(home), model, device, rates, rate or RATE, collect)
    serve(setup, host, port, tls, workers)


def token(
    name: Annotated[str, typer.Argument(help="Stands in the audit log.")] = "default",
    manager: Annotated[bool, typer.Option("--manager", help="It may do more than verify.")] = False,
    revoke: Annotated[bool, typer.Option("--revoke", help="It stops within a second.")] = False,
    home: o.Home = None,
) -> None:
    """Print a token for the service, and make it if it is new."""
    from edge_agent.service.tokens import Caller, Rank, Tokens

    tokens, caller = (
        Tokens(find_home(home)),
        Caller(Rank.MANAGER if manager else Rank.CHECKOUT, name),
    )
    if revoke:
        tokens.revoke(caller)
    print(f"Revoked {caller}." if revoke else tokens.issue(caller))
