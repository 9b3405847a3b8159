"""join and agent. What they need is imported late, so that `verify` starts quickly."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event, Thread
from typing import Annotated

import typer

from broker.support.console import stop_on_signals
from edge_agent.commands import options as o
from edge_agent.release.runtime import Device
from edge_agent.signatures.kinds import Modality
from edge_agent.store.store import can_read
from edge_agent.till.verifier import Verifier, find_home


def join(
    file: Annotated[Path, typer.Argument(help="From tillsign-broker add-device.")],
    replace: Annotated[bool, typer.Option("--replace", help="Leave another fleet.")] = False,
    keep_customers: Annotated[
        bool,
        typer.Option("--keep-customers", help="Take the old fleet's group's customers along."),
    ] = False,
    home: o.Home = None,
) -> None:
    """Install this till's credentials."""
    from edge_agent.federation import membership

    joined = membership.join(find_home(home), file, replace, keep_customers)
    print(f"Joined {joined.endpoint.fleet} as {joined.identity.name}.")
    print(f"Delete {file}, which holds the till's key, and run: tillsign serve")


def _stop_with_input(stop: Event) -> None:
    """It reads a duplicate, because on Windows a read locks its descriptor while it waits."""
    os.read(os.dup(0), 1)
    stop.set()


def agent(
    home: o.Home = None,
    device: o.ComputeDevice = Device.AUTO,
    min_customers: Annotated[
        int | None,
        typer.Option(min=1, show_default="5", help="With fewer who agreed, sit rounds out."),
    ] = None,
    heartbeat: Annotated[float, typer.Option(min=0.05, max=3600, help="Seconds.")] = 30.0,
    seed: Annotated[int | None, typer.Option(min=0, help="For simulations.")] = None,
    child: Annotated[bool, typer.Option("--child", hidden=True)] = False,
) -> None:
    """Share customers with the group, fetch releases and take part in rounds, until stopped."""
    from edge_agent.federation.agent import Agent
    from edge_agent.federation.membership import joined
    from edge_agent.federation.task import MIN_CUSTOMERS, CustomerTask

    with Verifier(home, device=device) as verifier:
        least, agents = min_customers or MIN_CUSTOMERS, []
        fleets = joined(verifier.home) or [Modality.PEN]
        tasks = {each: CustomerTask(verifier.store, device, least, seed, each) for each in Modality}
        second = next((tasks[m] for m in Modality if m not in fleets and can_read(m)), None)
        for modality in fleets:
            agents.append(Agent(verifier, tasks[modality], device, heartbeat, modality, second))
        stop = stop_on_signals()
        if child:  # of the service, which holds the other end of our input for as long as it lives
            Thread(target=_stop_with_input, args=[stop], daemon=True).start()
        with ThreadPoolExecutor(len(agents)) as threads:
            for running in [threads.submit(agent.run, stop) for agent in agents]:
                running.result()
