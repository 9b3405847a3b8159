"""Tills and their hub with no broker between them, so that a test orders each step."""

import shutil
from contextlib import ExitStack

from broker.fleet.authority import add_till, create_fleet
from broker.protocol.messages import decode, encode
from broker.protocol.sharing import Page, Sync
from edge_agent import Verifier
from edge_agent.federation.membership import Membership, join
from edge_agent.sharing.exchange import Exchange
from edge_agent.sharing.report import group_report
from edge_agent.store.captures import Role
from trainer.coordinator.sharing.admissions import Admissions
from trainer.coordinator.sharing.answers import Answers
from trainer.coordinator.sharing.intake import Limits
from trainer.coordinator.sharing.store import RecordStore


def contents(store):
    """What must be the same at every till of a group."""
    return {
        (e.record.customer, e.modality): "disputed"
        if e.disputed
        else (e.record.consent, [s.fingerprint for s in store.captures.of(e, Role.REFERENCE)])
        for e in store.customers
    }


def admit(folder, home, group, name=None, replace=False):
    file = home.with_name(f"{home.name}.credentials")
    add_till(folder, name or home.name, file, group=group, replace=replace)
    join(home, file)
    file.unlink()


class Till(Verifier):
    def __init__(self, chain, home):
        super().__init__(home, device="cpu")
        self.chain = chain

    def start_agent(self):
        member = Membership(self.home)
        self.name = member.identity.name
        self.exchange = Exchange(self, member.root, lambda: member.identity)

    def ask(self, lose_answer=False):
        """One request, and its answer. Returns whether there is more to do."""
        self.exchange.work()
        page = self.chain.answer(self.name, self.exchange.request())
        return lose_answer or self.exchange.take(page) | self.exchange.work()

    def sync(self):
        assert any(not self.ask() for _ in range(200))
        return self

    @property
    def standing(self):
        return group_report(self.store)


class Chain(ExitStack):
    def __init__(self, root):
        super().__init__()
        self.root, self.state = root, root / "state"
        self.folder, self.admissions, self.records = create_fleet(root / "fleet"), None, None
        self.traffic = []
        self.start_hub()
        self.callback(lambda: self.records.close())

    def start_hub(self, backup=None, **limits):
        """`backup` is a folder to put in the place of its state, which need not exist."""
        if self.records:
            self.records.close()
        if backup:
            shutil.rmtree(self.state)
            if backup.exists():
                shutil.copytree(backup, self.state)
        self.admissions, self.records = (
            Admissions(self.folder),
            RecordStore(self.state, create=True),
        )
        self.answers = Answers(self.admissions, self.records, Limits(**limits))

    def back_up_hub(self):
        return shutil.copytree(self.state, self.root / f"backup-{len(self.traffic)}")

    def answer(self, name, sync):
        self.traffic.append(encode(sync))
        page = self.answers.answer(self.admissions.member(name), decode(self.traffic[-1], Sync))
        self.answers.flush_deletions()
        self.traffic.append(encode(page))
        return decode(self.traffic[-1], Page)

    def home(self, name):
        """A till that has not joined."""
        return self.enter_context(Till(self, self.root / name))

    def join(self, till, group="north", name=None, replace=False):
        admit(self.folder, till.home, group, name, replace)
        till.start_agent()
        return till

    def tills(self, *names, group="north"):
        return [self.join(self.home(name), group).sync() for name in names]


def settle(*tills):
    """Until each has all that the others know. Returns what they then agree on."""
    for till in tills * 3:
        till.sync()
    first, *others = (contents(till.store) for till in tills)
    assert all(other == first for other in others)
    return first
