"""Groups of tills, on Mosquitto with real processes: python -m tests.benchmarks.sharing [PART...]

The parts are delay, joining and payment, which are timed and run by default; chaos; and merging.
"""

import os
import secrets
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from itertools import islice
from pathlib import Path

import numpy as np
import psutil

from broker.fleet.local import LocalBroker
from broker.protocol.messages import encode
from broker.protocol.sharing import Cursor, Entry, Fate, Sync
from broker.protocol.sharing_records import Change, Header, sign_record
from edge_agent import Verifier
from edge_agent.features.usable import usable_references
from edge_agent.federation.membership import Membership
from edge_agent.sharing.bodies import Enrolled, Note, seal
from edge_agent.sharing.merging import matching_captures
from edge_agent.store.codec import pack_capture
from tests.benchmarks.page import publish
from tests.helpers.chains import admit
from tests.helpers.chaos import Cable, Chaos
from tests.helpers.hubs import hub_process
from tests.helpers.support import CORPORA, eventually, program, writer
from trainer.coordinator.sharing.admissions import Admissions
from trainer.coordinator.sharing.answers import Answers
from trainer.coordinator.sharing.intake import Limits
from trainer.coordinator.sharing.store import RecordStore
from trainer.corpus.read import read_corpora
from trainer.corpus.synthetic import synthetic_writer

CUSTOMERS = int(os.environ.get("CUSTOMERS", 100_000))
CHANGES, PAYMENTS = 100, 400
PEN_CORPORA = "svc2004-task2.zip", "sigcomp2011-dutch.zip"


class Shop(ExitStack):
    def __init__(self, root):
        super().__init__()
        self.root, self.broker = root, self.enter_context(LocalBroker(root / "fleet"))

    def hub(self):
        limits = "--max-changes", 10**6, "--max-megabytes", 10**5
        return hub_process(self.broker.folder, self.root / "state", *limits)

    def till(self, name, group="north"):
        admit(self.broker.folder, self.root / name, group)
        return self.enter_context(Verifier(self.root / name, device="cpu"))

    @contextmanager
    def agent(self, till):
        command = [program("tillsign"), "agent", "--home", till.home, "--device", "cpu"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            try:
                yield psutil.Process(process.pid)
            finally:
                process.terminate()

    def connected(self, *names):
        self.enter_context(self.hub())
        tills = [self.till(name) for name in names]
        for till in tills:
            self.enter_context(self.agent(till))
        eventually(lambda: all(till.store.sharing.progress.behind == 0 for till in tills))
        return tills


def delay(root):
    """From the start of the call at one till, until the last of three others shows its effect."""
    rng, rows = np.random.default_rng(0), []
    with Shop(root) as shop:
        first, *others = shop.connected("a", "b", "c", "d")

        def seconds(change, customer, present):
            time.sleep(rng.uniform(0, 0.2))
            began = time.perf_counter()
            change(customer)
            eventually(lambda: all(bool(t.store.customers.of(customer)) == present for t in others))
            return time.perf_counter() - began

        changes = {
            "Enrolment": lambda c: first.enrol(c, writer(1).genuine[:5]),
            "Erasure": first.erase,
        }
        for name, change in changes.items():
            taken = [seconds(change, str(n), name == "Enrolment") for n in range(CHANGES)]
            rows.append([name, *(f"{s:.2f}" for s in np.percentile(taken, (50, 99, 100)))])
    publish(
        "sharing-delay",
        [f"To three other tills, {CHANGES} times", "Median, s", "p99, s", "Most, s"],
        rows,
    )


def fill(shop, writers):
    """Customer "n" has five captures of writer n, modulo their number."""
    founder = shop.till("founder")
    with shop.hub(), shop.agent(founder):
        eventually(lambda: founder.store.sharing.progress.behind == 0)
    group, identity = founder.store.sharing.group, Membership(founder.home).identity
    references = [usable_references(one.genuine[:5]) for one in writers]
    captures = [[pack_capture(signature) for signature in five] for five in references]

    def entry(number):
        customer, at, now = str(number), number % len(writers), time.time()
        body = Enrolled(
            customer, references[at][0].kind, now, "form", [], captures[at], [], Note(now)
        )
        header = Header(Change.ENROLMENT, group.alias(customer), secrets.token_hex(8), "")
        return Entry(sign_record(group.id, encode(seal(group, header, body)), identity))

    admissions, entries, batch = Admissions(shop.broker.folder), map(entry, range(CUSTOMERS)), []
    with closing(RecordStore(shop.root / "state")) as records:
        answers, member = (
            Answers(admissions, records, Limits(megabytes=10**5)),
            admissions.member("founder"),
        )
        while batch := batch + list(islice(entries, 1000 - len(batch))):
            head = records.head(group.id)
            cursor = Cursor(head.sequence, head.sequence)
            sync = Sync("0" * 16, member.admission.number, group.id, [head], cursor, batch)
            fates = answers.answer(member, sync).fates
            assert set(fates) == {Fate.KEPT}
            batch = batch[len(fates) :]


def joining(root):
    writers = read_corpora([CORPORA / name for name in PEN_CORPORA]).writers
    with Shop(root) as shop:
        fill(shop, writers)
        new, cable, waits, peak = shop.till("new"), Cable(shop.broker.port), [], 0
        shop.callback(cable.close)
        cable.plug_in(new.home)
        with shop.hub(), shop.agent(new) as agent:
            eventually(lambda: new.store.sharing.group)
            began, spent = time.perf_counter(), sum(agent.cpu_times()[:2])
            while new.store.sharing.progress.behind != 0:
                time.sleep(0.2)
                peak = max(peak, agent.memory_info().rss)
                if new.store.customers.of(str(number := len(waits))):
                    asked = time.perf_counter()
                    new.verify(str(number), writers[number % len(writers)].genuine[5])
                    waits.append(time.perf_counter() - asked)
            seconds, spent = time.perf_counter() - began, sum(agent.cpu_times()[:2]) - spent
            received = cable.received
            sql = "SELECT max(length(data)) FROM shared WHERE change = 'visit' AND stamp NOTNULL"
            visit = eventually(lambda: new.store.database.query(sql)[0][0])
        assert len(new.store.customers) == CUSTOMERS
    middle, slow = 1000 * np.percentile(waits, (50, 99))
    rows = [
        ["Customers a second", f"{CUSTOMERS / seconds:,.0f}"],
        ["The same, by the agent's CPU time", f"{CUSTOMERS / spent:,.0f}"],
        ["kB a customer on the wire, with TLS", f"{received / CUSTOMERS / 1000:.1f}"],
        ["kB more for each replay trace that a customer has, up to 32", f"{visit / 1000:.1f}"],
        ["The agent's peak memory, MB", f"{peak / 1e6:.0f}"],
        [
            f"First payments of {len(waits)} customers meanwhile, median and p99, ms",
            f"{middle:.0f}, {slow:.0f}",
        ],
    ]
    publish("sharing-joining", [f"A new till joins {CUSTOMERS:,} customers", ""], rows)


def payment(root):
    """The same signatures at two tills in turn. Only accepted ones count, as they travel."""
    signers = [synthetic_writer(seed, genuine=5 + PAYMENTS // 10) for seed in range(10)]
    with Shop(root) as shop:
        (sharing, other), alone = shop.connected("a", "b"), shop.till("alone", group=None)
        for number, signer in enumerate(signers):
            for till in (alone, other):
                till.enrol(str(number), signer.genuine[:5])
        eventually(
            lambda: len(sharing.store.customers) == 10 and not sharing.store.traces.next_untraced(0)
        )

        def cost(till, number, transaction):
            time.sleep(0.03)
            customer, query = str(number % 10), signers[number % 10].genuine[5 + number // 10]
            wall, cpu = time.perf_counter(), time.process_time()
            verdict = till.verify(customer, query, transaction=transaction)
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
            if verdict.decision != "accept":
                till.feedback(customer, verdict.id, genuine=True)
            return (wall, cpu) if verdict.decision == "accept" else (np.nan, np.nan)

        costs = 1000 * np.array(
            [[cost(alone, n, None), cost(sharing, n, f"order {n}")] for n in range(PAYMENTS)]
        )
    figures = {
        "Median": np.nanmedian(costs[..., 0], axis=0),
        "Mean": np.nanmean(costs[..., 0], axis=0),
        "Mean CPU time": np.nanmean(costs[..., 1], axis=0),
    }
    rows = [[name, f"{a:.2f}", f"{b:.2f}", f"{b / a:.2f}"] for name, (a, b) in figures.items()]
    publish(
        "sharing-payment",
        ["A payment", "Alone, ms", "In a group, with a receipt, ms", "Times as long"],
        rows,
    )


def chaos(root):
    with Chaos(root, tills=20, seed=0) as trouble:
        trouble.run(operations=10_000, customers=1500, fault_every=200)
        counts = trouble.outcome(patience=900)
    names = {
        "acknowledged": "Operations acknowledged",
        "customers": "Customers at the end",
        "conflicts": "Of those, in conflict",
        "unequal": "Tills that differ from the first",
        "lost": "Acknowledged enrolments or erasures lost",
        "returned": "Erased or replaced enrolments that returned",
        "wrong": "Customers who do not fit their records",
    }
    rows = [[f"Faults: {fault}", str(count)] for fault, count in trouble.faults.items()]
    rows += [[words, f"{counts[key]:,}"] for key, words in names.items()]
    publish("sharing-chaos", ["20 tills, 10,000 operations", "Count"], rows)


def merging(root):
    """Five genuine captures at one till, and five others under the same id at another."""
    rows = []
    with Verifier(root, device="cpu") as till:

        def merges(*sides):
            bodies = [
                Enrolled("c", five[0].kind, 0, "", [], [*map(pack_capture, five)], [], Note())
                for five in sides
            ]
            return bool(
                matching_captures(
                    till.models, [body.version(str(at), "") for at, body in enumerate(bodies)]
                )
            )

        for name in PEN_CORPORA:
            writers = read_corpora([CORPORA / name]).writers
            rivals = (
                [(one, one.genuine[-5:]) for one in writers],
                [(one, one.forged[:5]) for one in writers if len(one.forged) >= 5],
                [(one, writers[at - 1].genuine[:5]) for at, one in enumerate(writers)],
            )
            merged = [[merges(one.genuine[:5], five) for one, five in pairs] for pairs in rivals]
            rows.append([name.removesuffix(".zip"), *(f"{sum(m)} of {len(m)}" for m in merged)])
    publish(
        "sharing-merging", ["Merged", "The same writer", "Skilled forgers", "Another writer"], rows
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (delay, joining, payment, chaos, merging)}
    for wanted in sys.argv[1:] or ("delay", "joining", "payment"):
        with tempfile.TemporaryDirectory() as folder:
            parts[wanted](Path(folder))
