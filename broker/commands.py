"""The `tillsign-broker` command."""

import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from broker.fleet import authority, mosquitto
from broker.fleet.folder import Folder
from broker.support import console
from broker.support.errors import FleetError

app = console.new_app("Set up and run a fleet's MQTT broker.")

Fleet = Annotated[
    Path,
    typer.Option("--fleet", envvar="TILLSIGN_FLEET", metavar="DIR", help="The fleet's folder."),
]
TillName = Annotated[str, typer.Argument(metavar="NAME", help="The till, such as till-17.")]
FLEET = Path("fleet")


@app.command()
def init(
    fleet: Fleet = FLEET,
    host: Annotated[
        list[str] | None,
        typer.Option(help="The broker's name or address. Repeatable.", show_default="localhost"),
    ] = None,
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8883,
    name: Annotated[str, typer.Option(help="The fleet's name in topics.")] = "fleet",
    broker_ca: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A managed broker's root certificates.")
    ] = None,
    image: Annotated[
        bool, typer.Option("--image", help="Federate the image model, not the pen's.")
    ] = False,
) -> None:
    """Make the authority, the coordinator's keys, and a Mosquitto configuration."""
    authority.create_fleet(
        fleet, name, host or ["localhost"], port, broker_authority=broker_ca, image=image
    )
    print(f"Created {fleet}. Back it up, and keep {fleet / 'authority'} private.")


@app.command("add-device")
def add_till(
    name: TillName,
    fleet: Fleet = FLEET,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", show_default="NAME.credentials")
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Revoke the till's present credentials.")
    ] = False,
    host: Annotated[
        list[str] | None, typer.Option(help="A name by which checkouts call the till. Repeatable.")
    ] = None,
) -> None:
    """Admit a till, and write the one file that it needs."""
    out = out or Path(f"{name}.credentials")
    authority.add_till(Folder(fleet), name, out, replace=replace, hosts=host or [])
    print(f"Wrote {out}. On the till: tillsign join {out.name}")


@app.command()
def revoke(name: TillName, fleet: Fleet = FLEET) -> None:
    """Shut a till out, even while it is connected."""
    authority.revoke_till(Folder(fleet), name)
    print(f"Revoked {name}. {_reloaded(fleet)}")


@app.command()
def renew(fleet: Fleet = FLEET) -> None:
    """Replace every certificate, and rotate the signing key."""
    authority.renew(Folder(fleet))
    print(f"Renewed. Tills get their certificates from the coordinator. {_reloaded(fleet)}")


def _reloaded(fleet: Path) -> str:
    if mosquitto.running(Folder(fleet)):
        return "Mosquitto was told to reload."
    return f"No broker runs from {fleet} here: if one runs elsewhere, give it {fleet / 'broker'}."


@app.command()
def status(fleet: Fleet = FLEET, json: console.Json = False) -> None:
    """Show when each certificate expires. Exits with 1 if one does within 180 days."""
    folder, now = Folder(fleet), datetime.now(UTC)
    ends = authority.expiries(folder)
    warnings = [
        f"{what} {'expired' if end < now else 'expires'} on {end.date()}; run tillsign-broker renew"
        for what, end in ends.items()
        if (end - now).days < authority.WARNING_DAYS
    ]
    up = mosquitto.running(folder) is not None
    if json:
        dates = {what: end.isoformat() for what, end in ends.items()}
        console.print_json({"running": up, "expires": dates, "warnings": warnings})
    else:
        console.print_table(
            ["certificate", "expires"], [[w, str(e.date())] for w, e in ends.items()]
        )
        print(f"Mosquitto is {'running' if up else 'not running'} here.")
        for warning in warnings:
            print(f"warning: {warning}")
    raise typer.Exit(1 if warnings else 0)


@app.command()
def run(fleet: Fleet = FLEET) -> None:
    """Run Mosquitto in the foreground."""
    if mosquitto.running(Folder(fleet)):
        raise FleetError(f"a broker is running from {fleet} already")
    command = mosquitto.command(Folder(fleet))
    os.execv(command[0], command)


def main() -> None:
    console.run(app)
