"""serve, token and staff."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from broker.support.console import plain, print_table
from broker.support.parallel import cores
from edge_agent.commands import options as o
from edge_agent.errors import TillsignError
from edge_agent.release.runtime import Device
from edge_agent.service.tokens import Caller, Rank, Tokens
from edge_agent.store.staff import StaffFile
from edge_agent.store.store import Store
from edge_agent.till.verifier import find_home

WORKERS = min(cores(), 2)

Reviewer = Annotated[bool, typer.Option("--reviewer", help="May also answer reviews.")]
Manager = Annotated[bool, typer.Option("--manager", help="May also enrol and erase customers.")]


def serve(
    host: Annotated[
        str, typer.Option(help="An address. Beyond loopback it needs TLS.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8470,
    tls: Annotated[bool, typer.Option("--tls", help="On loopback too.")] = False,
    certificate: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Your own TLS certificate chain, as PEM.")
    ] = None,
    key: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Its key, unless that file holds it.")
    ] = None,
    allow_origin: Annotated[
        list[str] | None,
        typer.Option(metavar="URL", help="A web checkout that may call. Repeatable."),
    ] = None,
    words: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Your translation of the page's words.json.")
    ] = None,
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
    from edge_agent.service.app import Options
    from edge_agent.service.request_checks import RATE, origin_of
    from edge_agent.service.server import Setup, serve
    from edge_agent.service.tls import Certificate
    from edge_agent.service.wording import page_words

    if key and not certificate:
        raise TillsignError("--key needs --certificate")
    origins = tuple(map(origin_of, allow_origin or ()))
    options = Options(rate or RATE, collect, origins, page_words(words))
    rates = o.given_rates(forgeries_accepted, strangers_accepted, genuine_rejected)
    setup = Setup(find_home(home), model, device, rates, options)
    serve(setup, host, port, Certificate(certificate, key) if certificate else tls, workers)


def token(
    name: Annotated[str, typer.Argument(help="Stands in the audit log.")] = "default",
    screen: Annotated[bool, typer.Option("--screen", help="For a customer's screen.")] = False,
    monitor: Annotated[bool, typer.Option("--monitor", help="For /metrics alone.")] = False,
    reviewer: Reviewer = False,
    manager: Manager = False,
    revoke: Annotated[bool, typer.Option("--revoke", help="It stops within a second.")] = False,
    home: o.Home = None,
) -> None:
    """Print a token for the service, and make it if it is new. By default it is a checkout's."""
    role = _one_of(screen=screen, monitor=monitor, reviewer=reviewer, manager=manager)
    tokens, caller = Tokens(find_home(home)), Caller(Rank(role or Rank.CHECKOUT), name)
    if revoke:
        tokens.revoke(caller)
    print(f"Revoked {caller}." if revoke else tokens.issue(caller))


def staff(
    name: Annotated[str | None, typer.Argument(help="Stands in the audit log.")] = None,
    reviewer: Reviewer = False,
    manager: Manager = False,
    ask_pin: Annotated[bool, typer.Option("--ask-pin", help="Type a PIN of your own.")] = False,
    remove: Annotated[bool, typer.Option("--remove", help="Their rights end at once.")] = False,
    home: o.Home = None,
) -> None:
    """List who can sign in on the page, or give someone a role and print their new PIN."""
    from edge_agent.service.staff import add_member, new_pin, remove_member

    wish = _one_of(reviewer=reviewer, manager=manager, remove=remove)
    if (name is None) != (wish is None):
        raise TillsignError("give a name with --reviewer, --manager or --remove")
    with Store(find_home(home)) as store, closing(StaffFile(find_home(home))) as file:
        if name is None or wish is None:
            print_table(["name", "role"], [[m.name, m.role] for m in file.members().values()])
        elif remove:
            remove_member(file, store, name)
            print(f"Removed {plain(name)}.")
        elif ask_pin:
            pin = typer.prompt("PIN", hide_input=True, confirmation_prompt=True, err=True)
            add_member(file, store, name, Rank(wish), pin)
            print(f"{plain(name)} can sign in as a {wish}.")
        else:
            add_member(file, store, name, Rank(wish), pin := new_pin())
            print(pin)


def _one_of(**flags: bool) -> str | None:
    if len(given := [flag for flag, is_set in flags.items() if is_set]) > 1:
        raise TillsignError(f"give only one of --{' and --'.join(given)}")
    return next(iter(given), None)
