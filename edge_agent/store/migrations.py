"""The store's tables, as the steps that made them. Never change a step that was released."""

import logging
import secrets
from contextlib import suppress
from functools import partial

import msgspec

from broker.support.sqlite import Migration, Sqlite
from edge_agent.errors import CaptureError, DamagedError
from edge_agent.guards.clock import EARLIEST
from edge_agent.signatures.kinds import Kind
from edge_agent.store.cipher import Cipher
from edge_agent.store.codec import load_capture
from edge_agent.store.enrolment import Record
from edge_agent.store.ids import normalised

log = logging.getLogger(__name__)

# The names of facts.
AUDIT_HEAD = "audit head"
RETENTION = "retention"
RECEIPT_DAYS = "receipt days"
RECEIPT_KEY = "receipt key"
GROUP = "group"
PROGRESS = "progress"

# Enrolment numbers are never reused, so work begun for a replaced enrolment cannot land on its
# successor.
_NUMBER = "id INTEGER PRIMARY KEY AUTOINCREMENT"
_ENROLMENT = "enrolment INTEGER NOT NULL REFERENCES enrolments ON DELETE CASCADE"
_CUSTOMER = "customer INTEGER NOT NULL REFERENCES customers ON DELETE CASCADE"
_OWNER = "owner BLOB NOT NULL REFERENCES customers (owner) ON DELETE CASCADE ON UPDATE CASCADE"


def migrations(db: Sqlite, cipher: Cipher) -> list[Migration]:
    steps = (
        _create,
        _put_customers_above_enrolments,
        _add_receipts,
        _add_sharing,
        _add_drills,
        _find_rhythm,
        _add_counts,
    )

    return [partial(step, db, cipher) for step in steps]


def _create(db: Sqlite, cipher: Cipher) -> None:
    row = f"{_NUMBER}, {_ENROLMENT}, role TEXT NOT NULL"
    db.query(f"""
    CREATE TABLE key_check (value BLOB NOT NULL);
    CREATE TABLE facts (name TEXT PRIMARY KEY, sealed BLOB NOT NULL);
    CREATE TABLE audit (id INTEGER PRIMARY KEY, entry BLOB NOT NULL);
    CREATE TABLE enrolments ({_NUMBER},
        owner BLOB NOT NULL, modality TEXT NOT NULL, record BLOB NOT NULL, used_at REAL NOT NULL,
        failures INTEGER DEFAULT 0, failed_at REAL DEFAULT 0, UNIQUE (owner, modality));
    CREATE TABLE consents ({_ENROLMENT} PRIMARY KEY);
    CREATE TABLE captures ({row}, verdict INTEGER, sealed BLOB);
    CREATE TABLE traces ({row}, sealed BLOB);
    CREATE TABLE verdicts ({row}, decision TEXT, request BLOB, sealed BLOB);
    CREATE INDEX captures_of ON captures (enrolment, role);
    CREATE INDEX traces_of ON traces (enrolment, role);
    CREATE INDEX verdicts_of ON verdicts (enrolment, role);
    CREATE TABLE templates ({_ENROLMENT}, kind TEXT, model TEXT, sealed BLOB,
        UNIQUE (enrolment, kind));
    CREATE TABLE outbox (round TEXT PRIMARY KEY, modality TEXT NOT NULL, payload BLOB NOT NULL);
    CREATE TABLE outbox_sources (round TEXT REFERENCES outbox ON DELETE CASCADE,
        enrolment INTEGER PRIMARY KEY REFERENCES consents ON DELETE CASCADE);
    CREATE TRIGGER discard_update BEFORE DELETE ON consents BEGIN DELETE FROM outbox
        WHERE round IN (SELECT round FROM outbox_sources WHERE enrolment = old.enrolment); END;
    """)
    db.query("INSERT INTO key_check VALUES (?)", (cipher.check,))
    _add_fact(db, cipher, AUDIT_HEAD, b"")


def _put_customers_above_enrolments(db: Sqlite, cipher: Cipher) -> None:
    """Consent, tries, traces and verdicts become the customer's, and outlast a replacement.

    Every table hangs from `customers`, so deleting that row leaves nothing of them.
    """
    db.query(f"""
    CREATE TABLE customers (id INTEGER PRIMARY KEY, owner BLOB NOT NULL UNIQUE, name BLOB NOT NULL,
        trains INTEGER DEFAULT 0, used_at REAL, failures INTEGER DEFAULT 0,
        failed_at REAL DEFAULT 0);
    INSERT INTO customers
        SELECT min(id), owner, owner, count(enrolment) > 0,
            iif(min(used_at) < {EARLIEST}, NULL, max(used_at)), max(failures), max(failed_at)
        FROM enrolments LEFT JOIN consents ON enrolment = id GROUP BY owner;
    DROP TABLE consents;
    """)
    owned = "JOIN enrolments ON enrolments.id = enrolment JOIN customers USING (owner)"
    _rebuild(
        db,
        "outbox_sources",
        f"round TEXT REFERENCES outbox ON DELETE CASCADE, {_ENROLMENT} PRIMARY KEY",
        "SELECT * FROM outbox_sources",
    )
    _rebuild(
        db,
        "traces",
        f"""{_NUMBER}, {_CUSTOMER}, enrolment INTEGER REFERENCES enrolments ON DELETE CASCADE,
            role TEXT NOT NULL, sealed BLOB""",
        f"""SELECT traces.id, customers.id,
            iif(role IN ('reference trace', 'learned trace'), enrolment, NULL), role, sealed
            FROM traces {owned}""",
    )
    _rebuild(
        db,
        "verdicts",
        f"""{_NUMBER}, {_CUSTOMER}, modality TEXT NOT NULL, decision TEXT, request BLOB,
            genuine INTEGER, sealed BLOB""",
        f"""SELECT verdicts.id, customers.id, modality, decision, request, NULL, sealed
            FROM verdicts {owned}""",
    )
    _rebuild(
        db,
        "enrolments",
        f"{_NUMBER}, {_OWNER}, modality TEXT, record BLOB NOT NULL, UNIQUE (owner, modality)",
        "SELECT id, owner, modality, record FROM enrolments",
    )
    db.query("""
    CREATE INDEX customers_named ON customers (name);
    CREATE INDEX customers_used ON customers (used_at);
    CREATE INDEX customers_training ON customers (owner) WHERE trains;
    CREATE INDEX traces_of ON traces (customer, role);
    CREATE INDEX traces_of_references ON traces (enrolment) WHERE enrolment IS NOT NULL;
    CREATE INDEX verdicts_of ON verdicts (customer);
    CREATE TRIGGER discard_update BEFORE DELETE ON enrolments BEGIN DELETE FROM outbox
        WHERE round IN (SELECT round FROM outbox_sources WHERE enrolment = old.id); END;
    """)
    for owner, sealed in db.query("SELECT owner, record FROM enrolments"):
        with suppress(DamagedError):
            stored = msgspec.msgpack.decode(cipher.recover(sealed, owner, "record"))["customer"]
            if (customer := normalised(stored)) != stored:
                name = cipher.pseudonym(customer)
                db.query("UPDATE customers SET name = ? WHERE owner = ?", (name, owner))
    if db.query("SELECT 1 FROM customers GROUP BY name HAVING count(*) > 1"):
        log.warning("some customers' ids differ only in spelling; tillsign status lists them")
    # Staff's answers were only in the audit log, as "12: forged". A log that came with a restore
    # may use a verdict's number twice, so the last entry about each number counts.
    db.query("""
    WITH entries AS MATERIALIZED (
        SELECT id, CAST(entry AS TEXT) AS entry FROM audit WHERE json_valid(CAST(entry AS TEXT))),
    last AS (
        SELECT CAST(entry ->> 'detail' AS INTEGER) AS verdict, entry, max(id) FROM entries
        WHERE entry ->> 'event' IN ('verify', 'feedback') GROUP BY verdict)
    UPDATE verdicts SET genuine = entry ->> 'detail' LIKE '%genuine'
    FROM last WHERE verdict = verdicts.id AND entry ->> 'event' = 'feedback'
    """)


def _add_receipts(db: Sqlite, cipher: Cipher) -> None:
    db.query(f"""
    CREATE TABLE payments ({_NUMBER}, {_OWNER}, name BLOB NOT NULL UNIQUE,
        ticket TEXT NOT NULL UNIQUE, screen TEXT NOT NULL, verdict INTEGER, made_at REAL NOT NULL,
        sealed BLOB NOT NULL);
    CREATE INDEX payments_of ON payments (owner);
    CREATE INDEX payments_shown ON payments (screen);
    CREATE TABLE receipts (id INTEGER PRIMARY KEY, name BLOB NOT NULL, owner BLOB, verdict INTEGER,
        made_at REAL, signed BLOB NOT NULL, personal BLOB);
    CREATE INDEX receipts_named ON receipts (name);
    CREATE INDEX receipts_of ON receipts (owner);
    CREATE INDEX captures_pending ON captures (verdict) WHERE role = 'pending';
    ALTER TABLE verdicts ADD COLUMN made_at REAL;
    """)
    _add_fact(db, cipher, RECEIPT_KEY, secrets.token_bytes(31))  # below the curve's order


def _add_sharing(db: Sqlite, _: Cipher) -> None:
    db.query(f"""
    ALTER TABLE customers ADD COLUMN alias BLOB;
    ALTER TABLE customers ADD COLUMN dispute INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE enrolments ADD COLUMN subjects TEXT NOT NULL DEFAULT '';
    ALTER TABLE enrolments ADD COLUMN unshared TEXT DEFAULT 'brought';
    CREATE TABLE rivals (id INTEGER PRIMARY KEY, {_OWNER}, sealed BLOB);
    CREATE TABLE news (id INTEGER PRIMARY KEY, change TEXT NOT NULL,
        {_OWNER.replace("NOT NULL", "")}, trace INTEGER, alias BLOB, subject TEXT, why TEXT);
    CREATE TABLE shared (id INTEGER PRIMARY KEY, alias BLOB NOT NULL, change TEXT NOT NULL,
        subject TEXT NOT NULL, digest BLOB NOT NULL, header BLOB NOT NULL, author TEXT NOT NULL,
        effect INTEGER NOT NULL, owed INTEGER, sequence INTEGER, stamp BLOB, data BLOB);
    CREATE INDEX customers_aliased ON customers (alias) WHERE alias IS NOT NULL;
    CREATE INDEX customers_disputed ON customers (dispute) WHERE dispute;
    CREATE INDEX enrolments_unshared ON enrolments (id) WHERE unshared IS NOT NULL;
    CREATE INDEX rivals_of ON rivals (owner);
    CREATE INDEX news_of ON news (owner);
    CREATE INDEX news_in_order ON news (change = 'erasure');
    CREATE INDEX shared_of ON shared (alias);
    CREATE INDEX shared_owed ON shared (owed) WHERE owed IS NOT NULL;
    """)


def _add_drills(db: Sqlite, _: Cipher) -> None:
    writer = "INTEGER NOT NULL REFERENCES drill_writers ON DELETE CASCADE"
    db.query(f"""
    CREATE TABLE drill_writers (id INTEGER PRIMARY KEY CHECK (id < 0), modality TEXT NOT NULL,
        sealed BLOB NOT NULL);
    CREATE TABLE drill_captures ({_NUMBER}, writer {writer}, hand {writer}, role TEXT NOT NULL,
        made_at REAL NOT NULL, sealed BLOB NOT NULL);
    CREATE INDEX drill_captures_of ON drill_captures (writer);
    CREATE TRIGGER discard_answer BEFORE DELETE ON drill_writers
        BEGIN DELETE FROM outbox WHERE modality = old.modality; END;
    """)


def _find_rhythm(db: Sqlite, cipher: Cipher) -> None:
    """So that customers who enrolled on a terminal need not sign again."""
    sql = (
        "SELECT sealed, role FROM captures WHERE enrolment = ? AND role IN ('reference', 'learned')"
    )
    for number, owner, sealed in db.query("SELECT id, owner, record FROM enrolments"):
        with suppress(DamagedError, CaptureError):
            record = msgspec.msgpack.decode(cipher.open(sealed, owner, "record"), type=Record)
            rows = db.query(sql, (number,)) if record.kind is Kind.SHAPE else []
            references = (load_capture(cipher.open(data, owner, role)) for data, role in rows)
            if (found := record.with_rhythm_of(references)) != record:
                changed = found.sealed(owner, cipher), number
                db.query("UPDATE enrolments SET record = ? WHERE id = ?", changed)


def _add_counts(db: Sqlite, _: Cipher) -> None:
    """They name nobody, so they outlast erasures. The columns are those of `Counts`."""
    db.query("""
    CREATE TABLE counts (modality TEXT PRIMARY KEY, accepted DEFAULT 0, reviewed DEFAULT 0,
        rejected DEFAULT 0, confirmed DEFAULT 0, forged DEFAULT 0, forged_accepted DEFAULT 0)
        WITHOUT ROWID;
    INSERT INTO counts (modality) VALUES ('pen'), ('image');
    CREATE TRIGGER count_verdict AFTER INSERT ON verdicts BEGIN UPDATE counts SET
        accepted = accepted + (new.decision = 'accept'),
        reviewed = reviewed + (new.decision = 'review'),
        rejected = rejected + (new.decision = 'reject')
        WHERE modality = new.modality; END;
    CREATE TRIGGER count_answer AFTER UPDATE OF genuine ON verdicts
        WHEN new.genuine IS NOT old.genuine BEGIN UPDATE counts SET
        confirmed = confirmed + (new.genuine IS 1),
        forged = forged + (new.genuine IS 0),
        forged_accepted = forged_accepted + (new.genuine IS 0 AND new.decision = 'accept')
        WHERE modality = new.modality; END;
    """)


def _add_fact(db: Sqlite, cipher: Cipher, name: str, value: bytes) -> None:
    db.query("INSERT INTO facts VALUES (?, ?)", (name, cipher.seal(value, b"", name)))


def _rebuild(db: Sqlite, table: str, columns: str, rows: str) -> None:
    """SQLite cannot alter a constraint. The new table goes on numbering where the old one ended."""
    db.query(f"""
    CREATE TABLE rebuilt ({columns});
    UPDATE sqlite_sequence SET name = 'rebuilt' WHERE name = '{table}';
    INSERT INTO rebuilt {rows};
    DROP TABLE {table};
    ALTER TABLE rebuilt RENAME TO {table};
    """)
