import csv
import io
import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from broker.support.sqlite import Sqlite
from edge_agent import Modality, StoreError, Verifier
from edge_agent.signatures.signature import as_modality
from edge_agent.store import database
from edge_agent.store.archive import write_archive
from edge_agent.store.captures import Role
from edge_agent.store.key_file import read_key
from edge_agent.store.rotation import rotate_key
from edge_agent.till import audit_export
from edge_agent.till.backup import backup, send
from edge_agent.till.restore import Archive
from tests.helpers.kills import lost_after_kills
from tests.helpers.stores import SECRET, captures, events, names, tillsign
from tests.helpers.support import eventually, save, writer

OWN, OTHER = writer(1), writer(2)


@pytest.fixture
def other(tmp_path):
    with Verifier(tmp_path / "other") as verifier:
        yield verifier


def restore(till, path, passphrase):
    return Archive(path, passphrase).restore(till.store)


def test_a_backup_brings_back_scores_consent_traces_and_the_log(tmp_path, till, other):
    till.set_training_consent("c-17", True)
    till.verify("c-17", OWN.genuine[7])
    backup(till.home, tmp_path / "b", SECRET)
    assert b"c-17" not in (tmp_path / "b").read_bytes()
    assert restore(other, tmp_path / "b", SECRET)["added"] == 1
    assert list(audit_export.rows(other.store))[:-1] == list(audit_export.rows(till.store))
    assert other.score("c-17", OWN.genuine[8]) == till.score("c-17", OWN.genuine[8])
    assert len(captures(other, "c-17", Role.GENUINE)) == 1
    assert "replay" in other.verify("c-17", OWN.genuine[7]).reasons[0]
    assert restore(other, tmp_path / "b", SECRET)["already here"] == 1


@pytest.mark.parametrize(
    ("spoil", "passphrase", "cause"),
    [
        (lambda data: data, "another passphrase", "passphrase is wrong"),
        (lambda data: data[:-20], SECRET, "cut short"),
        (lambda data: data[:-99] + bytes([data[-99] ^ 1]) + data[-98:], SECRET, "damaged"),
        (lambda data: b"PK" + data, SECRET, "not a backup"),
    ],
)
def test_a_bad_backup_restores_nothing(tmp_path, till, other, spoil, passphrase, cause):
    backup(till.home, path := tmp_path / "b", SECRET)
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(StoreError, match=cause):
        restore(other, path, passphrase)
    assert names(other) == []


def test_erasure_and_withdrawal_outlast_a_lost_store_and_an_old_backup(tmp_path, till):
    till.enrol("stays", OTHER.genuine[:2], allow_training=True)
    assert tillsign(till.home, "backup", tmp_path / "b").returncode == 0
    till.erase("c-17")
    till.set_training_consent("stays", False)
    assert "in use" in tillsign(till.home, "restore", tmp_path / "b", "--set-aside").stderr
    till.close()
    (till.home / "store.sqlite").write_bytes(b"junk" * 999)
    assert tillsign(till.home, "restore", tmp_path / "b").returncode == 2
    result = tillsign(till.home, "restore", tmp_path / "b", "--set-aside", "--json")
    assert json.loads(result.stdout) == {"added": 1, "already here": 0, "erased": 1}
    with Verifier(till.home) as restored:
        assert [(e.record.customer, e.allows_training) for e in restored.store.customers] == [
            ("stays", False)
        ]


def test_a_customer_who_enrols_again_after_erasure_is_restored(tmp_path, till, other, monkeypatch):
    till.erase("c-17")
    monkeypatch.setattr(time, "time", lambda: 5.0)  # the clock's battery died
    till.enrol("c-17", OWN.genuine[:2])
    backup(till.home, tmp_path / "b", SECRET)
    assert restore(other, tmp_path / "b", SECRET)["added"] == 1


def test_a_transfer_moves_only_the_chosen_and_revives_nobody(tmp_path, till, other, monkeypatch):
    till.enrol("stays", OTHER.genuine[:2])
    assert tillsign(till.home, "transfer", tmp_path / "t", "c-17", "--remove").returncode == 0
    restore(other, tmp_path / "t", SECRET)
    assert (names(till), names(other)) == (["stays"], ["c-17"])
    assert other.verify("c-17", OWN.genuine[7]).decision == "accept"
    other.erase("c-17")
    assert restore(other, tmp_path / "t", SECRET)["erased"] == 1
    with pytest.raises(StoreError, match="exists already"):
        send(till.store, ["stays"], tmp_path / "t", SECRET, keep=False)
    monkeypatch.setattr(time, "time", lambda now=time.time(): now + 8 * 86400)  # noqa: B008
    with pytest.raises(StoreError, match="days old"):
        restore(till, tmp_path / "t", SECRET)


def test_rotation_leaves_nothing_under_the_old_key(till):
    verdict = till.verify("c-17", OWN.genuine[7], idempotency_key="k")
    old = read_key(till.store.database.key_file)
    pieces = [row[0][20:60] for row in till.store.database.query("SELECT sealed FROM captures")]
    assert "in use" in tillsign(till.home, "rotate-key").stderr
    till.close()
    assert tillsign(till.home, "rotate-key").returncode == 0
    assert not any(piece in till.store.database.path.read_bytes() for piece in pieces)
    with pytest.raises(StoreError, match="not the one"):
        Verifier(till.home, key=old)
    with Verifier(till.home) as rotated:
        assert rotated.verify("c-17", OWN.genuine[7], idempotency_key="k") == verdict
        assert rotated.verify("c-17", OWN.genuine[8]).decision == "accept"
        assert len(list(audit_export.rows(rotated.store))) == 4


def test_a_rotation_that_is_cut_off_after_its_commit_is_finished(till):
    old = till.store.database.key_file.read_bytes()
    rotate_key(till.store)
    till.close()
    till.store.database.key_file.rename(till.store.database.next_key_file)
    till.store.database.key_file.write_bytes(old)
    with Verifier(till.home) as again:
        assert names(again) == ["c-17"]


def test_the_log_is_safe_in_a_spreadsheet_and_forgets_the_erased(till):
    till.enrol("=cmd();@x", OTHER.genuine[:2])
    till.erase("c-17")
    rows = list(csv.DictReader(io.StringIO(tillsign(till.home, "audit", "--format", "csv").stdout)))
    assert [(row["event"], row["customer"]) for row in rows] == [
        ("enrol", ""),
        ("enrol", "'=cmd();'@x"),
        ("erase", ""),
    ]


@pytest.mark.parametrize(
    "sql",
    [
        "UPDATE audit SET entry = (SELECT entry FROM audit WHERE id = 1) WHERE id = 2",
        "DELETE FROM audit WHERE id = 2",
        "DELETE FROM audit WHERE id = 1",
        "DELETE FROM audit; DELETE FROM facts",
    ],
)
def test_tampering_with_the_log_shows(till, sql):
    till.verify("c-17", OTHER.genuine[0])
    for statement in sql.split(";"):
        till.store.database.query(statement)
    with pytest.raises(StoreError, match="tampered"):
        list(audit_export.rows(till.store))


def test_tampering_with_an_export_shows(till):
    till.verify("c-17", OTHER.genuine[0])
    lines = tillsign(till.home, "audit").stdout.splitlines()
    till.erase("c-17")
    assert audit_export.check(till.store, lines) == (2, 1)
    with pytest.raises(StoreError, match="entry 2 differs"):
        audit_export.check(till.store, [line.replace("reject", "accept") for line in lines])


def test_kills_lose_nothing_that_was_acknowledged(tmp_path):
    acknowledged, lost = lost_after_kills(tmp_path, 8)
    assert (acknowledged > 0, lost) == (True, set())


def test_a_full_disk_refuses_the_enrolment_and_keeps_the_others(tmp_path, till):
    resource = pytest.importorskip("resource")

    def full():
        resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))

    till.close()
    result = tillsign(
        till.home, "enrol", "new", *save(tmp_path, OTHER.genuine[:9]), preexec_fn=full
    )
    assert (result.returncode, "cannot be used" in result.stderr) == (2, True)
    with Verifier(till.home) as again:
        assert names(again) == ["c-17"]


def test_a_backup_works_from_a_home_that_takes_no_more(tmp_path, till, other, monkeypatch):
    query = Sqlite.query

    def on_a_full_disk(db, sql, *rest):
        if db.path.parent == till.home and sql.startswith("INSERT"):
            db.query("PRAGMA query_only=ON")
        return query(db, sql, *rest)

    till.enrol("only in the write-ahead log", OTHER.genuine[:1])
    monkeypatch.setattr(Sqlite, "query", on_a_full_disk)
    (warning,) = backup(till.home, tmp_path / "b", SECRET).warnings
    assert "full or read-only" in warning
    restore(other, tmp_path / "b", SECRET)
    assert names(other) == names(till)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["b", "home", "other"]


def test_a_restore_brings_back_no_modality_that_a_replacement_dropped(tmp_path, till):
    backup(till.home, tmp_path / "b", SECRET)
    till.enrol("c-17", [as_modality(OTHER.genuine[0], Modality.IMAGE)], replace=True)
    assert restore(till, tmp_path / "b", SECRET)["already here"] == 1
    assert [e.modality for e in till.store.customers] == ["image"]


def test_a_customer_who_came_back_after_erasure_can_be_sent_away_and_return(tmp_path, till, other):
    till.erase("c-17")
    till.enrol("c-17", OWN.genuine[:2])
    for number, (source, target) in enumerate([(till, other), (other, till)]):
        send(source.store, ["c-17"], path := tmp_path / str(number), SECRET, keep=False)
        assert restore(target, path, SECRET)["added"] == 1


def test_an_erasure_in_the_middle_of_a_backup_ends_at_once(tmp_path, till, other, monkeypatch):
    def erasing(path, passphrase, records):
        def interrupted():
            for record in records:
                yield record
                if b"first" in record:
                    till.erase("last")  # it raises if the backup keeps a read open

        write_archive(path, passphrase, interrupted())

    for name in ("first", "last"):
        till.enrol(name, OTHER.genuine[:1])
    monkeypatch.setattr("edge_agent.till.backup.write_archive", erasing)
    backup(till.home, tmp_path / "b", SECRET)
    restore(other, tmp_path / "b", SECRET)
    assert names(other) == ["c-17", "first"]


def test_an_erasure_that_waits_for_a_reader_holds_up_no_payment(till):
    till.enrol("leaving", OTHER.genuine[:1])
    with ThreadPoolExecutor(1) as pool, closing(Sqlite(till.store.database.path)) as reader:
        with reader.snapshot():
            reader.query("SELECT * FROM customers")
            erasing = pool.submit(till.erase, "leaving")
            eventually(lambda: names(till) == ["c-17"])
            assert till.verify("c-17", OWN.genuine[7]).decision == "accept"
            assert not erasing.done()
        erasing.result()


def test_a_restore_lets_payments_in_and_can_be_run_again(tmp_path, till, other, monkeypatch):
    def pay_then_die(_):
        if "c-17" in names(checkout):
            assert checkout.verify("c-17", OWN.genuine[7]).decision == "accept"
            raise KeyboardInterrupt

    till.enrol("last", OTHER.genuine[:1])
    backup(till.home, tmp_path / "b", SECRET)
    with Verifier(other.home) as checkout, monkeypatch.context() as patch:
        patch.setattr(database, "TURN_SECONDS", 0)
        patch.setattr(time, "sleep", pay_then_die)
        with pytest.raises(KeyboardInterrupt):
            restore(other, tmp_path / "b", SECRET)
    assert restore(other, tmp_path / "b", SECRET) == {"added": 1, "already here": 1, "erased": 0}
    assert [event for event, _ in events(other)] == [
        "enrol",
        "enrol",
        "backup",
        "verify",
        "restore",
    ]


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["retention", "--yes"], 2),
        (["retention", "--days", "9", "--yes"], 2),
        (["erase", "c-17", "--yes"], 4),
        (["consent", "c-17", "--withdraw-training"], 4),
        (["verify", "c-17", __file__], 4),
        (["restore", __file__], 2),
        (["customers"], 0),
        (["status"], 0),
    ],
)
def test_a_mistyped_home_gets_no_store(tmp_path, arguments, status):
    result = tillsign(tmp_path / "typo", *arguments)
    assert (result.returncode, list(tmp_path.iterdir())) == (status, [])


def test_status_works_without_the_services_key(tmp_path):
    with Verifier(tmp_path, key=os.urandom(32)) as till:
        till.enrol("c", OWN.genuine[:1])
    facts = json.loads(tillsign(tmp_path, "status", "--json").stdout)
    assert (facts["customers"], "without the key" in facts["warnings"][0]) == (1, True)
    assert not (tmp_path / "store.key").exists()
