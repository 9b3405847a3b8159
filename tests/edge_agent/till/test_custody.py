import csv
import io
import json
import os
import resource
import time

import pytest

from edge_agent import StoreError, Verifier
from edge_agent.store.customers import Role
from edge_agent.store.rotation import rotate_key
from edge_agent.till import audit_export
from edge_agent.till.backup import backup, restore, send
from edge_agent.till.retention import set_retention, sweep
from tests.helpers.kills import lost_after_kills
from tests.helpers.support import run, save, writer

OWN, OTHER = writer(1), writer(2)
SECRET = "a long enough passphrase"


@pytest.fixture
def other(tmp_path):
    with Verifier(tmp_path / "other") as verifier:
        yield verifier


def names(till):
    return sorted(enrolment.record.customer for enrolment in till.store.customers)


def tillsign(till, *arguments, **options):
    environment = os.environ | {"TILLSIGN_PASSPHRASE": SECRET}
    return run("tillsign", *arguments, "--home", till.home, env=environment, **options)


def test_a_backup_brings_back_scores_consent_traces_and_the_log(tmp_path, till, other):
    till.set_training_consent("c-17", True)
    till.verify("c-17", OWN.genuine[7])
    backup(till, tmp_path / "b", SECRET)
    assert b"c-17" not in (tmp_path / "b").read_bytes()
    assert restore(other, tmp_path / "b", SECRET)["added"] == 1
    assert list(audit_export.rows(other))[:-1] == list(audit_export.rows(till))
    assert other.score("c-17", OWN.genuine[8]) == till.score("c-17", OWN.genuine[8])
    assert (
        len(other.store.customers.captures(other.store.customers.find("c-17"), Role.GENUINE)) == 1
    )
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
    backup(till, path := tmp_path / "b", SECRET)
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(StoreError, match=cause):
        restore(other, path, passphrase)
    assert names(other) == []


def test_erasure_and_withdrawal_outlast_a_lost_store_and_an_old_backup(tmp_path, till):
    till.enrol("stays", OTHER.genuine[:2], allow_training=True)
    assert tillsign(till, "backup", tmp_path / "b").returncode == 0
    till.erase("c-17")
    till.set_training_consent("stays", False)
    assert "in use" in tillsign(till, "restore", tmp_path / "b", "--set-aside").stderr
    till.close()
    (till.home / "store.sqlite").write_bytes(b"junk" * 999)
    assert tillsign(till, "restore", tmp_path / "b").returncode == 2
    result = tillsign(till, "restore", tmp_path / "b", "--set-aside", "--json")
    assert json.loads(result.stdout) == {"added": 1, "already here": 0, "erased": 1}
    with Verifier(till.home) as restored:
        assert [(e.record.customer, e.allows_training) for e in restored.store.customers] == [
            ("stays", False)
        ]


def test_a_customer_who_enrols_again_after_erasure_is_restored(tmp_path, till, other, monkeypatch):
    till.erase("c-17")
    monkeypatch.setattr(time, "time", lambda: 5.0)  # the clock's battery died
    till.enrol("c-17", OWN.genuine[:2])
    backup(till, tmp_path / "b", SECRET)
    assert restore(other, tmp_path / "b", SECRET)["added"] == 1


def test_a_transfer_moves_only_the_chosen_and_revives_nobody(tmp_path, till, other, monkeypatch):
    till.enrol("stays", OTHER.genuine[:2])
    assert tillsign(till, "transfer", tmp_path / "t", "c-17", "--remove").returncode == 0
    restore(other, tmp_path / "t", SECRET)
    assert (names(till), names(other)) == (["stays"], ["c-17"])
    assert other.verify("c-17", OWN.genuine[7]).decision == "accept"
    other.erase("c-17")
    assert restore(other, tmp_path / "t", SECRET)["erased"] == 1
    with pytest.raises(StoreError, match="exists already"):
        send(till, ["stays"], tmp_path / "t", SECRET, keep=False)
    monkeypatch.setattr(time, "time", lambda now=time.time(): now + 8 * 86400)  # noqa: B008
    with pytest.raises(StoreError, match="days old"):
        restore(till, tmp_path / "t", SECRET)


def test_retention_takes_those_who_stayed_away_but_not_a_wrong_clocks_word(till, monkeypatch):
    till.enrol("away", OTHER.genuine[:2])
    set_retention(till, 30)
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now + 40 * 86400)
    sweep(till)
    assert names(till) == ["away", "c-17"]
    till.verify("c-17", OWN.genuine[7])
    sweep(till)
    assert names(till) == ["c-17"]


def test_rotation_leaves_nothing_under_the_old_key(till):
    verdict = till.verify("c-17", OWN.genuine[7], idempotency_key="k")
    old = till.store.database.key_file.read_text()
    pieces = [row[0][20:60] for row in till.store.database.query("SELECT sealed FROM captures")]
    assert "in use" in tillsign(till, "rotate-key").stderr
    till.close()
    assert tillsign(till, "rotate-key").returncode == 0
    assert not any(piece in till.store.database.path.read_bytes() for piece in pieces)
    with pytest.raises(StoreError, match="not the one"):
        Verifier(till.home, key=bytes.fromhex(old))
    with Verifier(till.home) as rotated:
        assert rotated.verify("c-17", OWN.genuine[7], idempotency_key="k") == verdict
        assert rotated.verify("c-17", OWN.genuine[8]).decision == "accept"
        assert len(list(audit_export.rows(rotated))) == 4


def test_a_rotation_that_is_cut_off_after_its_commit_is_finished(till):
    old = till.store.database.key_file.read_bytes()
    rotate_key(till.store.database)
    till.close()
    till.store.database.key_file.rename(till.store.database.next_key_file)
    till.store.database.key_file.write_bytes(old)
    with Verifier(till.home) as again:
        assert names(again) == ["c-17"]


def test_the_log_is_safe_in_a_spreadsheet_and_forgets_the_erased(till):
    till.enrol("=cmd();@x", OTHER.genuine[:2])
    till.erase("c-17")
    rows = list(csv.DictReader(io.StringIO(tillsign(till, "audit", "--format", "csv").stdout)))
    assert [(row["event"], row["customer"]) for row in rows] == [
        ("enrol", ""),
        ("enrol", "'=cmd();'@x"),
        ("erase", ""),
    ]


@pytest.mark.parametrize(
    "sql",
    [
        "UPDATE audit SET entry = replace(entry, 'reject', 'accept')",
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
        list(audit_export.rows(till))


def test_tampering_with_an_export_shows(till):
    till.verify("c-17", OTHER.genuine[0])
    lines = tillsign(till, "audit").stdout.splitlines()
    till.erase("c-17")
    assert audit_export.check(till, lines) == (2, 1)
    with pytest.raises(StoreError, match="entry 2 differs"):
        audit_export.check(till, [line.replace("reject", "accept") for line in lines])


def test_kills_lose_nothing_that_was_acknowledged(tmp_path):
    acknowledged, lost = lost_after_kills(tmp_path, 8)
    assert (acknowledged > 0, lost) == (True, set())


def test_a_full_disk_refuses_the_enrolment_and_keeps_the_others(tmp_path, till):
    def full():
        resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))

    till.close()
    result = tillsign(till, "enrol", "new", *save(tmp_path, OTHER.genuine[:9]), preexec_fn=full)
    assert (result.returncode, "cannot be used" in result.stderr) == (2, True)
    with Verifier(till.home) as again:
        assert names(again) == ["c-17"]
