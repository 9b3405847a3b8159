"""Encrypt the whole store anew."""

import os

from edge_agent.store.cipher import Cipher
from edge_agent.store.files import claim
from edge_agent.store.ids import normalised
from edge_agent.store.key_file import KEY_BYTES, write_key
from edge_agent.store.sealed_rows import sealed_rows
from edge_agent.store.store import Store


def rotate_key(store: Store, key: bytes | None = None) -> None:
    """To the operator's `key`, or to a new key file. A crash leaves the old key or the new."""
    database = store.database
    claim(database)
    new = Cipher(key or (made := os.urandom(KEY_BYTES)))
    if not key:
        write_key(database.next_key_file, made)
    store.despite_damage(lambda: _encrypt_anew(store, new))
    database.cipher = new
    if key:
        database.key_file.unlink(missing_ok=True)
    else:
        database.next_key_file.replace(database.key_file)
    database.flush_deletions()


def _encrypt_anew(store: Store, new: Cipher) -> None:
    database = store.database
    with database.transaction():
        store.audit.record("rotate key")
        database.query("DELETE FROM templates")  # each is made again when it is needed
        for owner in store.customers.owners():
            _move_customer(store, owner, new)
        store.receipts.encrypt_anew(new)
        store.drills.encrypt_anew(new)
        for (name,) in database.query("SELECT name FROM facts"):
            again = new.seal(database.fact(name) or b"", b"", name)
            database.query("UPDATE facts SET sealed = ? WHERE name = ?", (again, name))
        database.query("UPDATE key_check SET value = ?", (new.check,))


def _move_customer(store: Store, owner: bytes, new: Cipher) -> None:
    database = store.database
    if not (enrolments := store.customers.readable(owner)):
        # With the id lost, nobody could find them under the new key, not even to erase them.
        store.customers.remove(owner)
        store.audit.record("damage", detail="removed a customer whose id cannot be read")
        return
    customer = enrolments[0].record.customer
    moved = new.pseudonym(customer)
    for row in sealed_rows(database, owner):
        again = new.seal(database.cipher.open(row.sealed, owner, row.purpose), moved, row.purpose)
        database.query(f"UPDATE {row.table} SET sealed = ? WHERE id = ?", (again, row.number))
    for enrolment in enrolments:
        record = enrolment.record.sealed(moved, new)
        database.query("UPDATE enrolments SET record = ? WHERE id = ?", (record, enrolment.number))
    database.query(
        "UPDATE customers SET owner = ?, name = ? WHERE owner = ?",
        (moved, new.pseudonym(normalised(customer)), owner),
    )
