"""Tills that speak the sharing protocol by hand, with records that hold no customer."""

import hashlib
import secrets
import time
from contextlib import ExitStack

from msgspec import structs

from broker.fleet.authority import add_till
from broker.protocol.credentials import load_endpoint, load_identity
from broker.protocol.link import Link
from broker.protocol.messages import Status, decode, encode
from broker.protocol.sharing import CHANNEL, Assembly, Cursor, Entry, Nudge, Page, Sync, pieces
from broker.protocol.sharing_keys import open_admission, unwrap_keys
from broker.protocol.sharing_records import Change, Content, Header, open_record, sign_record
from broker.protocol.signing import open_from_coordinator, sign
from broker.protocol.topics import Topics
from tests.helpers.support import eventually


class Sharer:
    """`ask` takes a `Sync` to the hub, and returns its `Page`."""

    def __init__(self, folder, name, group=None, replace=False):
        self.path = folder.root.with_name(f"{name}-{secrets.token_hex(4)}.credentials")
        add_till(folder, name, self.path, group=group, replace=replace)
        self.name, self.folder, self.identity = name, folder, load_identity(self.path)
        self.root = load_endpoint(self.path).root
        self.number, self.group, self.marks, self.cursor, self.got = 0, None, [], Cursor(), []
        self.ask = None

    @property
    def admission(self):
        return open_admission(self.folder.admission(self.name).read_bytes(), self.name, self.root)

    @property
    def keys(self):
        return unwrap_keys(self.admission.wrapped, self.admission.group, self.identity)

    def adopt(self):
        admission = self.admission
        if (group := admission.group and admission.group.id) != self.group:
            self.marks, self.cursor = [], Cursor()
        self.number, self.group = admission.number, group
        return self

    def record(self, change, customer, body=b"", subject=None, **links):
        name = hashlib.sha256(str(customer).encode()).digest()[:16]
        links = {link: frozenset(map(self.subject, entries)) for link, entries in links.items()}
        header = Header(Change(change), name, subject or secrets.token_hex(8), "0" * 16, **links)
        return Entry(sign_record(self.group, encode(Content(header, body)), self.identity))

    def subject(self, entry):
        return open_record(self.group, entry.record, self.root).content.header.subject

    def request(self, entries=(), waiting=0):
        token = secrets.token_hex(8)
        return Sync(token, self.number, self.group, self.marks, self.cursor, [*entries], waiting)

    def sync(self, *entries, waiting=0):
        page = self.ask(self.request(entries, waiting))
        if page.head and page.rewind is None:
            self.marks = [*(mark for mark in self.marks if mark.run != page.head.run), page.head]
            self.cursor = page.cursor
            self.got += page.entries
        return page

    def send(self, *entries, waiting=0):
        """The fates of them all, however many turns that takes."""
        fates = []
        while len(fates) < len(entries):
            page = self.sync(*entries[len(fates) :], waiting=waiting)
            assert page.fates
            fates += page.fates
        return fates

    def holds(self):
        """Every record that the hub would give a new till."""
        self.cursor, self.got = Cursor(), []
        while self.sync().behind:
            pass
        return [entry.record for entry in self.got]


class Wire(ExitStack):
    """Connects a `Sharer` to the broker."""

    def __init__(self, till, shares=True):
        super().__init__()
        self.till, self.topics, self.assembly = till, Topics("local"), Assembly()
        self.link = self.enter_context(Link(till.path, self.topics.to_till(till.name, "+")))
        eventually(lambda: self.link.connection)
        till.ask, self.orders = self.ask, []
        self.status = Status(secrets.token_hex(8), 1, 0, revision=2 if shares else 1)
        self.report()

    def report(self):
        self.status = structs.replace(self.status, sequence=self.status.sequence + 1)
        topic = self.topics.from_till(self.till.name, "status")
        self.link.publish(topic, sign(topic, self.status, self.till.identity.key), retain=True)

    def post(self, sync):
        topic = self.topics.from_till(self.till.name, CHANNEL)
        for piece in pieces(sign(topic, sync, self.till.identity.key)):
            self.link.publish(topic, piece)

    def hear(self, wanted, seconds):
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            topic, payload = self.link.receive(0.05) or ("", b"")
            if topic.endswith("orders"):
                self.orders.append(open_from_coordinator(topic, payload, self.till.root, 0)[0])
            elif topic.endswith(CHANNEL) and (signed := self.assembly.take(payload)):
                body = open_from_coordinator(topic, signed, self.till.root, 0)[0]
                if wanted(message := decode(body, Page | Nudge)):
                    return message
        return None

    def ask(self, sync):
        def attempt():
            self.post(sync)
            return self.hear(lambda m: isinstance(m, Page) and m.request == sync.request, 1)

        return eventually(attempt)

    def nudged(self, seconds=30):
        return self.hear(lambda message: isinstance(message, Nudge), seconds) is not None
