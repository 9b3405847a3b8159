"""A whole fleet on one machine: a real broker, and an agent process for each till."""

import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from broker.fleet.authority import add_till
from broker.fleet.folder import Folder
from broker.fleet.local import LocalBroker
from broker.support.errors import TillsignError
from edge_agent import EnrolmentError, Modality, Verifier
from edge_agent.federation.agent import UNANSWERED
from edge_agent.federation.membership import join
from edge_agent.federation.report import fleet_report
from edge_agent.guards.clock import DAY
from edge_agent.guards.references import MAX_REFERENCES
from edge_agent.release.file import Release
from edge_agent.release.runtime import Device
from edge_agent.release.spec import Model
from edge_agent.store.store import Store
from edge_agent.till import drills as drilling
from trainer.coordinator.coordinator import Coordinator
from trainer.coordinator.hub import open_hub
from trainer.coordinator.ledger import Ledger, ReleaseEntry, Summary
from trainer.coordinator.rollout import targets
from trainer.coordinator.rounds import Rounds
from trainer.corpus.writers import Writer
from trainer.simulation.roles import sittings

START_SECONDS = 120


@dataclass(frozen=True)
class AfterRound:
    """How things stood after a round."""

    summary: Summary
    trained: Model
    """What the next round starts from, and what tills would get if there were no gate."""
    released: Model
    issued: list[tuple[ReleaseEntry, Release]]
    """The releases since the round before, with those that surveys led to."""


def set_up_till(fleet: Folder, home: Path, customers: Sequence[Writer], forgeries: bool) -> None:
    """Join a till named after `home`, and enrol the writers with consent to training."""
    file = home.with_suffix(".credentials")
    add_till(fleet, home.name, file)
    join(home, file)
    with Verifier(home, device=Device.CPU) as verifier:
        for writer in customers:
            customer = f"{writer.corpus}/{writer.name}"
            if not (count := _enrol(verifier, customer, writer)):
                continue
            for signature in writer.genuine[count:]:
                verifier.add_training_sample(customer, signature, genuine=True)
            for signature in writer.forged if forgeries else ():
                verifier.add_training_sample(customer, signature, genuine=False)
        if customers and not len(verifier.store.customers):
            raise TillsignError(f"none of the writers for {home.name} could be enrolled")


def drill(store: Store, staff: Sequence[Writer]) -> None:
    """Each signs on two days. Their forgeries count as the work of the next of them."""
    codes, now = [f"w{number}" for number in range(len(staff))], time.time()
    for code, writer in zip(codes, staff, strict=True):
        drilling.join(store, code, writer.genuine[0].kind.modality)
    for code, forger, writer in zip(codes, [*codes[1:], codes[0]], staff, strict=True):
        first, later = sittings(writer)
        drilling.add(store, code, first, now=now - DAY)
        drilling.add(store, code, later, now=now)
        drilling.add(store, code, writer.forged, by=forger, now=now)


def _enrol(verifier: Verifier, customer: str, writer: Writer) -> int:
    """How many references it took. Enrolment refuses a few honest sets as too unlike each other."""
    for count in (min(writer.pool, MAX_REFERENCES), 1):
        with suppress(EnrolmentError):
            verifier.enrol(customer, writer.genuine[:count], allow_training=True)
            return count
    return 0


def agent_process(home: Path, *options: str) -> AbstractContextManager["subprocess.Popen[bytes]"]:
    """`tillsign agent`, logging to agent.log in its home."""
    command = [sys.executable, "-m", "edge_agent", "agent", "--home", str(home), *options]
    return logged_process(command, home / "agent.log")


@contextmanager
def logged_process(command: Sequence[str], file: Path) -> Iterator["subprocess.Popen[bytes]"]:
    with file.open("ab") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def check_progress(
    agents: Mapping[Path, "subprocess.Popen[bytes]"], idle_since: float, coordinator: Coordinator
) -> None:
    for home, process in agents.items():
        if process.poll() is not None:
            raise TillsignError(f"{home.name} stopped: {(home / 'agent.log').read_text()}")
    if time.monotonic() - idle_since > START_SECONDS:
        raise TillsignError(f"the simulation is stuck: {coordinator.snapshot.doing}")


def _await_agents(agents: Mapping[Path, "subprocess.Popen[bytes]"], modality: Modality) -> None:
    """Until each is connected, so that the first survey has them all."""
    deadline = time.monotonic() + START_SECONDS
    for home, process in agents.items():
        while fleet_report(home, modality)["problem"] not in (None, UNANSWERED):
            if process.poll() is not None or time.monotonic() > deadline:
                return  # `check_progress` says why
            time.sleep(0.1)


def simulate(
    start: Release,
    rounds: Rounds,
    tills: Sequence[Sequence[Writer]],
    count: int,
    *,
    forgeries: bool = False,
    drills: bool = False,
    device: Device = Device.AUTO,
    embedded: bool = False,
    progress: Callable[[AfterRound], None] = lambda _: None,
) -> list[AfterRound]:
    """Run `count` rounds with these writers on each till, as its customers or in its drills."""
    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        image = start.model.spec.modality is Modality.IMAGE
        broker = stack.enter_context(LocalBroker(root / "fleet", embedded, image))
        agents = {}
        for number, customers in enumerate(tills, 1):
            home = root / f"till-{number}"
            set_up_till(broker.folder, home, () if drills else customers, forgeries)
            if drills:
                with Store(home) as store:
                    drill(store, customers)
            seed = 1000 * (rounds.settings.seed or 0) + number
            options = f"--min-customers=1 --heartbeat=5 --device={device} --seed={seed}"
            agents[home] = stack.enter_context(agent_process(home, *options.split()))
        ledger = stack.enter_context(closing(Ledger(root / "state", create=True)))
        rounds.prepare(ledger, start)
        _await_agents(agents, start.model.spec.modality)
        hub = stack.enter_context(open_hub(broker.folder, root / "state"))
        coordinator = Coordinator(hub, ledger, rounds)
        steps: list[AfterRound] = []
        idle_since = time.monotonic()

        def finished(history: list[Summary]) -> bool:
            """Asked between rounds, which is when the ledger shows each one's result."""
            nonlocal idle_since
            if len(history) > len(steps):
                released = ledger.release(targets(ledger)[0].number).model
                new = ledger.releases()[1 + sum(len(step.issued) for step in steps) :]
                issued = [(entry, ledger.release(entry.number)) for entry in new]
                *_, last = ledger.history(after=history[-1].number - 1)  # its survey, if any
                summary = replace(history[-1], note=last.note, release=last.release)
                steps.append(AfterRound(summary, rounds.model(ledger), released, issued))
                progress(steps[-1])
                idle_since = time.monotonic()
            check_progress(agents, idle_since, coordinator)
            return len(history) >= count

        coordinator.run(threading.Event(), finished)
        return steps
