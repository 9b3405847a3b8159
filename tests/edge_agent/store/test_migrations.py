"""What commit e15146a stored opens whole."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import closing

import pytest

from broker.support.sqlite import Sqlite
from edge_agent import ConflictError, Modality, StoreError, Verifier, read_signature
from edge_agent.store.captures import Role
from edge_agent.store.outbox import Outbox
from edge_agent.store.rotation import rotate_key
from edge_agent.till.models import installed_path
from edge_agent.till.restore import Archive
from edge_agent.till.retention import retention_days, sweep
from tests.helpers.stores import SECRET, captures, damage, events, names, tillsign
from tests.helpers.support import ROOT, program

NFC, NFD = "Jos\u00e9", "Jose\u0301"


class Old:
    def __init__(self, folder):
        shutil.unpack_archive(ROOT / "tests/released/till/version-1.zip", folder)
        self.folder, self.home = folder, folder / "home"
        self.facts = json.loads((folder / "facts.json").read_text())

    def signature(self, customer, number):
        return read_signature(self.folder / f"{self.facts['writers'][customer]}-{number}.csv")

    def scores(self, till):
        """By the model that the facts were made with."""
        installed = installed_path(till.home, Modality.PEN)
        installed.parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / "tests/released/models/starter-pen.tillsign", installed)
        found = {name: till.score(name, self.signature(name, 8)) for name in self.facts["scores"]}
        return pytest.approx({name: verdict.score for name, verdict in found.items()}, abs=2e-3)

    def dump(self):
        with closing(Sqlite(self.home / "store.sqlite")) as db:
            tables = db.query("SELECT name, sql FROM sqlite_master WHERE type = 'table'")
            return db.version, {sql: db.query(f"SELECT * FROM {name}") for name, sql in tables}


@pytest.fixture
def old(tmp_path, monkeypatch):
    old = Old(tmp_path / "old")
    monkeypatch.setattr(time, "time", lambda: old.facts["made_at"] + 600)
    return old


def test_a_store_opens_whole(old):
    with Verifier(old.home) as till:
        assert old.facts["scores"] == old.scores(till)
        assert till.store.database.query("PRAGMA integrity_check") == [("ok",)]
        assert till.store.database.query("PRAGMA foreign_key_check") == []
        record = till.store.customers.find("regular").record
        assert (record.consent, record.learned, retention_days(till.store)) == ("form 7", 1, 30)
        assert len(captures(till, "regular", Role.GENUINE)) == 1
        assert [e.allows_training for e in till.store.customers.find_all("both")] == [True, True]
        assert "<svg" in till.comparison("regular", old.facts["review"]).query
        assert Outbox(till.store.database).payload("round") == b"update"
        assert len(events(till)) == 18 + 1  # and the view just now
        till.erase("regular")
        assert Outbox(till.store.database).round() is None


def test_its_guards_remember(old):
    with Verifier(old.home) as till:
        paid = old.signature("regular", 7)
        assert till.verify("regular", paid, idempotency_key="paid").decision == "accept"
        for customer, copy in [
            ("regular", paid),
            ("undated", old.signature("undated", 0)),
            ("both", read_signature(old.folder / "5-reference.png")),
        ]:
            assert "replay" in till.verify(customer, copy).reasons[0]
        fraud = till.verify("spaced", old.signature("spaced ", 5), idempotency_key="fraud")
        assert fraud.decision == "reject"
        assert "failed tries" in till.verify("spaced", old.signature("spaced ", 8)).reasons[0]


def test_numbers_are_not_used_again(old):
    with Verifier(old.home) as till:
        till.enrol("new", [old.signature("regular", 0)])
        assert till.store.customers.find("new").number == 9  # "erased" was 8
        assert till.verify("new", old.signature("regular", 8)).id == 4


def test_two_spellings_of_one_id_stay_two_customers_and_are_named(old, caplog):
    with Verifier(old.home) as till:
        assert "differ only in spelling" in caplog.text
        rotate_key(till.store)
        assert old.facts["scores"] == old.scores(till)
        with pytest.raises(ConflictError, match="2 customers have this id"):
            till.erase(f"{NFC} ")
    warnings = json.loads(tillsign(old.home, "status", "--json").stdout)["warnings"]
    assert sum("same id" in warning for warning in warnings) == 2
    assert "was not erased" in tillsign(old.home, "erase", NFC, "--yes").stderr
    with Verifier(old.home) as till:
        assert [name for name in names(till) if name.startswith("Jos")] == [NFD]


def test_a_customer_from_1970_survives_the_sweep(old):
    with Verifier(old.home) as till:
        sweep(till)
        assert "undated" in names(till)


def test_a_backup_and_a_transfer_restore(old, tmp_path):
    with Verifier(tmp_path / "a") as till:
        assert Archive(old.folder / "backup", SECRET).restore(till.store)["added"] == 8
        assert old.facts["scores"] == old.scores(till)
        assert "replay" in till.verify("regular", old.signature("regular", 7)).reasons[0]
        assert events(till)[0] == ("enrol", "pen; consent to verification and training")
    with Verifier(tmp_path / "b") as till:
        assert Archive(old.folder / "transfer", SECRET).restore(till.store)["added"] == 2


def test_its_erasures_and_withdrawals_hold(old):
    assert tillsign(old.home, "restore", old.folder / "backup", "--set-aside").returncode == 0
    with Verifier(old.home) as till:
        assert names(till) == sorted(old.facts["writers"])
        assert not till.store.customers.find("spaced").allows_training
        assert till.store.customers.find("regular").allows_training


def test_damage_does_not_stop_it_and_a_wrong_key_changes_nothing(old):
    with closing(Sqlite(old.home / "store.sqlite")) as db:
        damage(db, "enrolments", "id = 1", "record")
        damage(db, "enrolments", "id = 7", "record", count=2)
    before = old.dump()
    with pytest.raises(StoreError, match="not the one"):
        Verifier(old.home, key=os.urandom(32))
    assert old.dump() == before
    with Verifier(old.home) as till:
        assert till.verify("regular", old.signature("regular", 8)).decision == "accept"
        till.erase("undated")


KILLED = """
import os, sys
from broker.support.sqlite import Sqlite
from edge_agent import Verifier
query = Sqlite.query
def dying(db, sql, *rest):
    rows = query(db, sql, *rest)
    return os.kill(os.getpid(), 9) if sys.argv[2] in sql else rows
Sqlite.query = dying
Verifier(sys.argv[1])
"""


@pytest.mark.parametrize("after", ["DROP TABLE traces", "user_version=3"])
def test_a_kill_leaves_the_store_as_it_was(old, after):
    before = old.dump()
    assert subprocess.call([sys.executable, "-c", KILLED, old.home, after]) in (-9, 9)
    assert old.dump() == before
    with Verifier(old.home) as till:
        assert old.facts["scores"] == old.scores(till)


def test_processes_that_open_it_at_once_migrate_it_once(old):
    command = [program("tillsign"), "customers", "--json", "--home", old.home]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(3)]
    assert [len(process.communicate()[0].splitlines()) for process in processes] == [7] * 3
