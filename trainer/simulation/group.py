"""Two tills of one group, with real agents, a real broker and a hub that has no model."""

import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from broker.fleet.authority import move_till
from broker.fleet.local import LocalBroker
from edge_agent import Verdict, Verifier
from edge_agent.release.runtime import Device
from edge_agent.signatures.signature import Signature
from trainer.coordinator.coordinator import Coordinator
from trainer.coordinator.hub import open_hub
from trainer.coordinator.ledger import Ledger
from trainer.simulation.fleet import agent_process, check_progress, set_up_till


def pay_at_another_till(references: Sequence[Signature], query: Signature) -> Verdict:
    """Enrol at one till, pay at the other, and erase there until the first has forgotten too."""
    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        fleet = stack.enter_context(LocalBroker(root / "fleet")).folder
        ledger = stack.enter_context(closing(Ledger(root / "state", create=True)))
        hub = stack.enter_context(open_hub(fleet, root / "state"))
        coordinator, agents = Coordinator(hub, ledger, None), {}
        for home in (root / "till-1", root / "till-2"):
            set_up_till(fleet, home, [], forgeries=False)
            move_till(fleet, home.name, "shop")
            agents[home] = stack.enter_context(agent_process(home, f"--device={Device.CPU}"))
        first, second = (stack.enter_context(Verifier(home, device=Device.CPU)) for home in agents)

        def run_hub(until: Callable[[], int]) -> None:
            began = time.monotonic()

            def finished(_: object) -> bool:
                check_progress(agents, began, coordinator)
                return bool(until())

            coordinator.run(threading.Event(), finished)

        first.enrol("demo", references)
        run_hub(until=lambda: len(second.store.customers))
        verdict = second.verify("demo", query)
        second.erase("demo")
        run_hub(until=lambda: not len(first.store.customers))
        return verdict
