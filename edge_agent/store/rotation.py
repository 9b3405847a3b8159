"""Encrypt the whole store anew."""

import os

from broker.support.files import write_atomically
from edge_agent.store.audit import Audit
from edge_agent.store.cipher import KEY_BYTES, Cipher
from edge_agent.store.customers import Customers, sealed_record
from edge_agent.store.database import Database


def rotate_key(database: Database, key: bytes | None = None) -> None:
    """To the operator's `key`, or to a new key file. A crash leaves the old key or the new."""
    database.claim()
    new = Cipher(key or (made := os.urandom(KEY_BYTES)))
    if not key:
        write_atomically(database.next_key_file, made.hex().encode() + b"\n", private=True)
    old = database.cipher
    with database.transaction():
        Audit(database).record("rotate key")
        database.query("DELETE FROM templates")  # each is made again when it is needed
        for enrolment in Customers(database):
            owner = new.pseudonym(enrolment.record.customer)
            record = sealed_record(enrolment.record, owner, new)
            database.query(
                "UPDATE enrolments SET owner = ?, record = ? WHERE id = ?",
                (owner, record, enrolment.number),
            )
            for table in ("captures", "traces", "verdicts"):
                for number, role, sealed in database.query(
                    f"SELECT id, role, sealed FROM {table} WHERE enrolment = ?", (enrolment.number,)
                ):
                    again = new.seal(old.open(sealed, enrolment.owner, role), owner, role)
                    database.query(f"UPDATE {table} SET sealed = ? WHERE id = ?", (again, number))
        for name, sealed in database.query("SELECT name, sealed FROM facts"):
            again = new.seal(old.open(sealed, b"", name), b"", name)
            database.query("UPDATE facts SET sealed = ? WHERE name = ?", (again, name))
        database.query("UPDATE key_check SET value = ?", (new.check,))
    database.cipher = new
    if key:
        database.key_file.unlink(missing_ok=True)
    else:
        database.next_key_file.replace(database.key_file)
    database.flush_deletions()
