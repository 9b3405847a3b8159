"""Stores in a given state, and looking into them."""

import os

from msgspec.structs import replace

from edge_agent import Verifier
from edge_agent.store.codec import pack_capture
from tests.helpers.support import run

SECRET = "a long enough passphrase"


def names(till):
    return sorted({enrolment.record.customer for enrolment in till.store.customers})


def captures(till, customer, role):
    return [
        s for e in till.store.customers.find_all(customer) for s in till.store.captures.of(e, role)
    ]


def events(till):
    return [(entry.event, entry.detail) for entry, _ in till.store.audit.entries()]


def tillsign(home, *arguments, **options):
    environment = os.environ | {"TILLSIGN_PASSPHRASE": SECRET}
    return run("tillsign", *arguments, "--home", home, env=environment, **options)


def damage(db, table, where="1", column="sealed", count=1):
    """Flip a bit in each of `count` bytes of the first such row."""
    ((row, data),) = db.query(f"SELECT rowid, {column} FROM {table} WHERE {where} LIMIT 1")
    spoiled = data[:20] + bytes(byte ^ 4 for byte in data[20 : 20 + count]) + data[20 + count :]
    db.query(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", (spoiled, row))


def fill(home, references, count):
    """Customer "n" has set n of `references`, modulo their number. Copying beats enrolling."""
    with Verifier(home, device="cpu") as till:
        store, model, originals = till.store, till.models.get().release.name, []
        for number, signatures in enumerate(references[:count]):
            record = till.enrol(str(number), signatures)
            held = store.customers.find(str(number))
            template = store.templates.get(held, record.kind, model)
            packed = list(map(pack_capture, store.captures.references(held)))
            originals.append((record, packed, template, store.traces.of(held.owner)))
        for start in range(len(originals), count, 1000):
            with store.database.transaction():
                for number in range(start, min(start + 1000, count)):
                    record, packed, template, traces = originals[number % len(originals)]
                    enrolment = store.customers.add(replace(record, customer=str(number)))
                    store.visits.note(enrolment.owner)
                    store.templates.put(enrolment, record.kind, model, template)
                    store.captures.add_references(enrolment, packed)
                    for traced in traces:
                        store.traces.add(enrolment, traced.role, traced.data)
