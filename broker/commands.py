"""The `tillsign-broker` command."""

import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from broker.fleet import authority, mosquitto
from broker.fleet.folder import Folder
from broker.fleet.groups import load_groups
from broker.protocol.brokers import Broker
from broker.protocol.credentials import load_endpoint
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
    broker: Annotated[
        Broker | None,
        typer.Option(
            help="The kind of broker, whose limits the fleet keeps to.",
            show_default="mosquitto, or with --broker-ca, other",
        ),
    ] = None,
) -> None:
    """Make the authority, the coordinator's keys, and the broker's configuration."""
    hosts = host or ["localhost"]
    broker = broker or (Broker.OTHER if broker_ca else Broker.MOSQUITTO)
    authority.create_fleet(
        fleet, name, hosts, port, broker_authority=broker_ca, image=image, broker=broker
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
    group: Annotated[
        str | None,
        typer.Option(
            "--group",
            metavar="GROUP",
            help="Tills of one group share their customers.",
            show_default="none, or a replaced till's",
        ),
    ] = None,
) -> None:
    """Admit a till, and write the one file that it needs."""
    out = out or Path(f"{name}.credentials")
    authority.add_till(Folder(fleet), name, out, replace=replace, hosts=host or [], group=group)
    print(f"Wrote {out}. On the till: tillsign join {out.name}")
    if _on_rabbitmq(fleet):
        print(_reloaded(fleet))
    _say_group(fleet, name)


def _say_group(fleet: Path, name: str) -> None:
    """The count shows up a misspelt group, which would be a new one."""
    known = load_groups(Folder(fleet))
    if group := known.group_of(name):
        others = len(known.members()[group]) - 1
        company = f"with {others} other till{'s' * (others > 1)}" if others else "alone so far"
        print(f"{name} is in the group {group}, {company}.")


@app.command()
def move(
    name: TillName,
    group: Annotated[str | None, typer.Argument(metavar="GROUP", help="New, or not.")] = None,
    leave: Annotated[bool, typer.Option("--no-group", help="It shares with nobody.")] = False,
    keep: Annotated[
        bool,
        typer.Option(
            "--keep-customers", help="It keeps its old group's, and brings them to the new one."
        ),
    ] = False,
    fleet: Fleet = FLEET,
) -> None:
    """Put a till in a group, in another, or in none. It needs no new credentials."""
    if (group is not None) == leave:
        raise FleetError("name the till's new group, or give --no-group")
    before = authority.move_till(Folder(fleet), name, group, keep)
    _say_group(fleet, name)
    if before == group:
        print("Nothing has changed.")
    elif before is None:
        print("It will share the customers that it holds, and get the group's.")
    elif keep:
        print(f"{name} has left {before}, and keeps its customers. Erasures there will miss it.")
    else:
        print(f"{name} has left {before}, and will drop its customers. They stay on the hub.")


@app.command()
def groups(fleet: Fleet = FLEET, json: console.Json = False) -> None:
    """List the groups and their tills."""
    folder = Folder(fleet)
    folder.require(folder.authority)
    known = load_groups(folder)
    alone = [till for till in folder.till_names() if not known.group_of(till)]
    if json:
        console.print_json({"groups": known.members(), "no_group": alone})
        return
    listed = known.members() | ({"(none)": alone} if alone else {})
    console.print_table(["group", "tills"], [[g, " ".join(tills)] for g, tills in listed.items()])


@app.command()
def revoke(name: TillName, fleet: Fleet = FLEET) -> None:
    """Shut a till out, even while it is connected."""
    group = load_groups(Folder(fleet)).group_of(name)
    authority.revoke_till(Folder(fleet), name)
    print(f"Revoked {name}. {_reloaded(fleet)}")
    if group:
        print(f"The group {group} has a new key.")


@app.command()
def renew(fleet: Fleet = FLEET) -> None:
    """Replace every certificate, and rotate the signing key."""
    authority.renew(Folder(fleet))
    print(f"Renewed. Tills get their certificates from the coordinator. {_reloaded(fleet)}")


def _on_rabbitmq(fleet: Path) -> bool:
    folder = Folder(fleet)
    return load_endpoint(folder.require(folder.credentials)).broker is Broker.RABBITMQ


def _reloaded(fleet: Path) -> str:
    if _on_rabbitmq(fleet):
        return f"Copy {fleet / 'broker'} to each RabbitMQ node, and import definitions.json."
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
    if _on_rabbitmq(fleet):
        raise FleetError(f"{fleet} is set up for RabbitMQ, which its own service runs")
    if mosquitto.running(Folder(fleet)):
        raise FleetError(f"a broker is running from {fleet} already")
    command = mosquitto.command(Folder(fleet))
    os.execv(command[0], command)


def main() -> None:
    console.run(app)
