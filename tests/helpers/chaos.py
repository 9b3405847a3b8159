"""Random enrolments, replacements and erasures at many tills, while everything fails in turn.

Each till is a process behind a link that can be cut. Before each operation it says what it knew of
the customer, and from that alone follows which enrolments must be left at the end, and which may.
"""

import logging
import multiprocessing
import random
import select
import shutil
import socket
import threading
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from multiprocessing.connection import wait

from msgspec.structs import replace

from broker.fleet.local import LocalBroker
from broker.protocol.credentials import save_credentials
from broker.protocol.sharing_records import Change
from edge_agent import Verifier
from edge_agent.federation.agent import Agent
from edge_agent.federation.membership import Membership
from edge_agent.federation.task import CustomerTask
from edge_agent.guards.clock import DAY
from edge_agent.sharing.bodies import unseal
from edge_agent.sharing.log import Log
from edge_agent.sharing.report import group_report
from edge_agent.store.rivals import Dispute
from edge_agent.store.store import Store
from tests.helpers.chains import admit, contents
from tests.helpers.hubs import hub_process
from tests.helpers.support import eventually, writer

CLOCKS = (0, 0, -20_000 * DAY, -90 * DAY, 3600, 400 * DAY)
FAULTS = ("cut", "kill till", "cut", "kill hub", "kill till", "kill broker", "restore hub")


class Cable:
    """Carries one till's connection to the broker, on loopback."""

    def __init__(self, port):
        self.listener, self.broker = socket.create_server(("127.0.0.1", 0)), ("127.0.0.1", port)
        self.cut, self.closed, self.received = False, False, 0
        threading.Thread(target=self._accept, daemon=True).start()

    def plug_in(self, home):
        member = Membership(home)
        endpoint = replace(member.endpoint, port=self.listener.getsockname()[1])
        save_credentials(member.path, endpoint, member.identity)

    def close(self):
        self.closed = True

    def _accept(self):
        with self.listener:
            while not self.closed:
                if select.select([self.listener], [], [], 0.5)[0]:
                    till = self.listener.accept()[0]
                    threading.Thread(target=self._carry, args=[till], daemon=True).start()

    def _carry(self, till):
        with till, suppress(OSError), socket.create_connection(self.broker) as broker:
            for end in (till, broker):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while not (self.cut or self.closed):
                for end in select.select([till, broker], [], [], 0.2)[0]:
                    if not (data := end.recv(2**16)):
                        return
                    self.received += len(data) * (end is broker)
                    (till if end is broker else broker).sendall(data)


@dataclass
class Operation:
    customer: str
    tag: str | None
    """What an enrolment gives as its consent. None for an erasure."""
    signer: tuple[int, int]
    saw: frozenset = frozenset()
    knew: frozenset = frozenset()
    code: str | None = None
    acknowledged: bool = False

    @property
    def reference(self):
        return writer(self.signer[0]).genuine[self.signer[1]]


def _tags(store, customer):
    group, log = store.sharing.group, Log(store.database)
    rows = log.of(group.alias(customer), Change.ENROLMENT)
    return {unseal(group, log.content(row)).consent for row in rows}


def _be_a_till(home, offset, pipe):
    logging.basicConfig(filename=home / "log", level=logging.INFO)
    clock = time.time
    time.time = lambda: clock() + offset
    till, stop = Verifier(home, device="cpu"), threading.Event()
    agent = threading.Thread(target=Agent(till, CustomerTask(till.store)).run, args=[stop])
    agent.daemon, store = True, till.store
    agent.start()
    eventually(lambda: store.sharing.group, 600)
    pipe.send(None)
    while True:
        asked = pipe.recv()
        customer, references = asked.customer, [asked.reference]
        assert agent.is_alive()
        with store.database._lock:  # so that nothing arrives between the look and the deed
            held, rows = (
                store.customers.of(customer),
                Log(store.database).of(store.sharing.group.alias(customer), Change.ENROLMENT),
            )
            asked.saw = frozenset(_tags(store, customer) | {e.record.consent for e in held})
            asked.knew = frozenset(
                store.sharing.erasures_of(customer).union(*(r.header.after for r in rows))
            )
            pipe.send(asked)
            if asked.tag:
                till.enrol(customer, references, replace=bool(held), consent=asked.tag)
            else:
                (asked.code,) = till.erase(customer)
        asked.acknowledged = True
        pipe.send(asked)


class Chaos(ExitStack):
    def __init__(self, root, tills, seed):
        super().__init__()
        self.root, self.rng, self.names = root, random.Random(seed), [f"t{n}" for n in range(tills)]
        self.context = multiprocessing.get_context("forkserver")
        self.context.set_forkserver_preload([__name__])
        self.cables, self.processes, self.pipes, self.free = {}, {}, {}, set()
        self.queues = defaultdict(list)
        self.begun, self.latest, self.faults, self.hub = [], {}, Counter(), ExitStack()

    def __enter__(self):
        with ExitStack() as stack:
            self.broker = stack.enter_context(LocalBroker(self.root / "fleet"))
            stack.enter_context(self.hub)
            stack.callback(lambda: [self._kill(name) for name in list(self.processes)])
            for name in self.names:
                admit(self.broker.folder, self.root / name, "north")
                self.cables[name] = cable = Cable(self.broker.port)
                stack.callback(cable.close)
                cable.plug_in(self.root / name)
            self._start_hub()
            for name in self.names:
                self._start(name)
            self._listen_until(lambda: len(self.free) == len(self.names))
            self.stores = [stack.enter_context(Store(self.root / name)) for name in self.names]
            self.push(stack.pop_all())
        return self

    def run(self, operations, customers, fault_every):
        """Each fault lasts for up to 1.5 times `fault_every` operations, so some overlap."""
        rng, mends = self.rng, defaultdict(list)
        for number in range(operations):
            for mend in (ending := mends.pop(number, ())):
                mend()
            if ending and not mends:
                self._await_recovery()
            if number % fault_every == 0:
                fault = FAULTS[number // fault_every % len(FAULTS)]
                self.faults[fault] += 1
                mends[number + rng.randint(1, 3 * fault_every // 2)].append(self._break(fault))
            customer, name = rng.randrange(customers), rng.choice(self.names)
            signer = (customer + (rng.random() < 0.3)) % 20, rng.randrange(20)
            tag = f"form {number}" if rng.random() < 0.8 else None
            self.queues[name].append(Operation(f"c-{customer}", tag, signer))
            self._listen_until(lambda: sum(map(len, self.queues.values())) < 2 * len(self.names))
        for mend in (mend for some in mends.values() for mend in some):
            mend()
        self._listen_until(lambda: len(self.free) == len(self.names))

    def outcome(self, patience):
        """Once every till is level with the hub."""
        stores = self.stores

        def level():
            time.sleep(0.3)
            reports = [group_report(store) for store in stores]
            busy = any(r["unsent"] or r["behind"] != 0 for r in reports)
            busy |= any(store.rivals.owners(Dispute.UNJUDGED) for store in stores)
            ends = {store.sharing.progress.marks[-1:] for store in stores}
            cursors = {store.sharing.progress.cursor for store in stores}
            late = any(r["synced_seconds_ago"] is None for r in reports)
            return not (busy or late) and len(ends) == len(cursors) == 1

        eventually(level, patience, lambda: [group_report(store) for store in stores])
        held = [contents(store) for store in stores]
        counts = Counter(
            unequal=sum(other != held[0] for other in held), lost=0, returned=0, wrong=0
        )
        by_customer = defaultdict(list)
        for operation in self.begun:
            by_customer[operation.customer].append(operation)
        for customer, operations in by_customer.items():
            counts.update(_judge(stores[0], customer, operations, held[0].get((customer, "pen"))))
        done = [operation for operation in self.begun if operation.acknowledged]
        counts.update(acknowledged=len(done), customers=len(held[0]))
        return counts

    def _await_recovery(self):
        """Until half of the tills are level. Or a slow machine would never get between faults."""

        def half_level():
            time.sleep(0.2)
            reports = [group_report(store) for store in self.stores]
            return 2 * sum(r["unsent"] == r["behind"] == 0 for r in reports) >= len(reports)

        eventually(half_level, 600)

    def _break(self, fault):
        """Returns what mends it."""
        if fault == "cut":
            cables = [self.cables[n] for n in self.rng.sample(self.names, len(self.names) // 2)]
            for cable in cables:
                cable.cut = True
            return lambda: [setattr(cable, "cut", False) for cable in cables]
        if fault == "kill till":
            self._kill(name := self.rng.choice(self.names))
            self._start(name)
            return lambda: None
        if fault == "kill broker":
            self.broker.kill()
            return self.broker.start
        self.hub.close()
        state, copy = self.root / "state", self.root / "copy"
        old, new = (state, copy) if fault == "kill hub" else (copy, state)
        shutil.rmtree(new, ignore_errors=True)
        shutil.copytree(old, new)
        return self._start_hub

    def _start_hub(self):
        options = "--max-changes", 10**6
        self.hub.enter_context(hub_process(self.broker.folder, self.root / "state", *options))

    def _start(self, name):
        self.pipes[name], end = self.context.Pipe()
        arguments = self.root / name, self.rng.choice(CLOCKS), end
        self.processes[name] = self.context.Process(target=_be_a_till, args=arguments, daemon=True)
        self.processes[name].start()
        end.close()

    def _kill(self, name):
        if process := self.processes.pop(name, None):
            process.kill()
            process.join()
            with self.pipes.pop(name) as pipe, suppress(EOFError, OSError):
                while True:
                    self._hear(name, pipe.recv())
            self.free.discard(name)

    def _listen_until(self, condition):
        """Each till is given its next operation as soon as it is free."""
        deadline = time.monotonic() + 600
        while True:
            for name, pipe in self.pipes.items():
                while pipe.poll():
                    self._hear(name, pipe.recv())
                if name in self.free and self.queues[name]:
                    self.free.remove(name)
                    pipe.send(self.queues[name].pop(0))
            if condition():
                return
            assert time.monotonic() < deadline, "a till is stuck"
            wait(list(self.pipes.values()), 1)

    def _hear(self, name, operation):
        if operation and not operation.acknowledged:
            self.latest[name] = len(self.begun)
            self.begun.append(operation)
            return
        if operation:
            self.begun[self.latest[name]] = operation
        self.free.add(name)


def _judge(store, customer, operations, held):
    """An operation that a kill cut short may have happened or not."""
    erasures, left = store.sharing.erasures_of(customer), _tags(store, customer)
    codes = {o.code for o in operations if o.code}
    enrolments = {o.tag: o for o in operations if o.tag}
    unbeaten = {tag for tag, o in enrolments.items() if erasures <= o.knew}
    perhaps = {tag for o in enrolments.values() for tag in o.saw}
    surely = {tag for o in enrolments.values() if o.acknowledged for tag in o.saw}
    must = {tag for tag in unbeaten - perhaps if enrolments[tag].acknowledged}
    prints = {enrolments[tag].reference.fingerprint for tag in left}
    fits = len(left) > 1 if held == "disputed" else set(held[1] if held else ()) == prints
    return {
        "lost": len(must - left) + len(codes - erasures),
        "returned": len(left - (unbeaten - surely)),
        "wrong": (not fits) + (len(erasures) > sum(not o.tag for o in operations)),
        "conflicts": held == "disputed",
    }
