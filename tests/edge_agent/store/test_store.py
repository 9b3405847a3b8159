import os
import subprocess
import sys

import pytest

from edge_agent import Kind, NotEnrolledError, StoreError, Verifier
from edge_agent.store.codec import pack_capture
from edge_agent.store.key_file import read_key
from edge_agent.store.outbox import Outbox
from edge_agent.store.template_bytes import dump_template
from tests.helpers.support import posix_only, program, save, writer

OWN = writer(1)


def on_disk(home):
    return b"".join(path.read_bytes() for path in home.glob("store.sqlite*"))


def test_nothing_readable_is_on_disk(till):
    till.enrol("a-memorable-customer", writer(2).genuine[:5])
    data = on_disk(till.home)
    assert b"a-memorable-customer" not in data
    assert OWN.genuine[0].xy[:3].tobytes() not in data
    assert pack_capture(OWN.genuine[0])[:40] not in data
    template = till.models.get().matcher.template(OWN.genuine[:5], Kind.PRESSURE)
    assert dump_template(template)[:40] not in data


@posix_only
def test_only_the_owner_can_look(till):
    for path in (till.home, till.home / "store.key", *till.home.glob("store.sqlite*")):
        assert path.stat().st_mode & 0o077 == 0


def test_records_are_bound_to_their_customer(till):
    till.enrol("thief", writer(2).genuine[:5])
    till.store.database.query(
        "UPDATE templates SET sealed = (SELECT sealed FROM templates WHERE enrolment = 2)"
    )
    assert till.verify("c-17", writer(2).genuine[7]).decision == "reject"
    till.store.database.query(
        """UPDATE customers SET name = (SELECT name FROM customers WHERE id = 1) WHERE id = 2;
        DELETE FROM customers WHERE id = 1"""
    )
    with pytest.raises(StoreError, match="damaged"):
        till.verify("c-17", writer(2).genuine[7])


def test_erase_leaves_no_ciphertext_behind(till):
    pieces = [row[0][20:60] for row in till.store.database.query("SELECT sealed FROM captures")]
    assert any(piece in on_disk(till.home) for piece in pieces)
    till.erase("c-17")
    assert not any(piece in on_disk(till.home) for piece in pieces)
    with pytest.raises(NotEnrolledError):
        till.score("c-17", OWN.genuine[7])


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("store.key", None, "key .* is missing"),
        ("store.key", b"00" * 32, "not the one"),
        ("store.key", b"zz", "hexadecimal"),
        ("store.sqlite", None, "missing or empty"),
        ("store.sqlite", b"", "missing or empty"),
        ("store.sqlite", b"junk" * 999, "not a database"),
    ],
    ids=range(6),
)
def test_a_lost_key_or_database_is_never_replaced(till, file, content, cause):
    till.close()
    path = till.home / file
    path.unlink() if content is None else path.write_bytes(content)
    with pytest.raises(StoreError, match=cause):
        Verifier(till.home)
    left = path.read_bytes() if path.exists() else None
    assert left == content or read_key(path).hex().encode() == content  # Windows protects it


def test_a_newer_store_is_refused(till):
    till.store.database.query("PRAGMA user_version=99")
    with pytest.raises(StoreError, match="version 99"):
        Verifier(till.home)


def test_the_operator_can_supply_the_key(tmp_path, monkeypatch):
    key = os.urandom(32)
    with Verifier(tmp_path, key=key) as verifier:
        verifier.enrol("c", OWN.genuine[:5])
    assert not (tmp_path / "store.key").exists()
    monkeypatch.setenv("TILLSIGN_KEY", key.hex())
    with Verifier(tmp_path) as verifier:
        assert verifier.verify("c", OWN.genuine[7]).decision == "accept"


def test_processes_that_create_one_store_at_once_lose_nothing(tmp_path):
    files = save(tmp_path, OWN.genuine[:2])
    command = [program("tillsign"), "enrol", "--home", tmp_path / "home"]
    processes = [subprocess.Popen([*command, f"c{n}", *files], stdout=sys.stderr) for n in range(4)]
    assert [process.wait() for process in processes] == [0] * 4
    with Verifier(tmp_path / "home") as verifier:
        assert len(verifier.store.customers) == 4


@pytest.mark.parametrize(
    "leave",
    [
        lambda till: till.erase("c-17"),
        lambda till: till.set_training_consent("c-17", False),
        lambda till: till.enrol("c-17", OWN.genuine[5:10], replace=True),
    ],
)
def test_an_update_goes_with_any_of_its_customers(till, leave):
    till.set_training_consent("c-17", True)
    for name in ("other", "bystander"):
        till.enrol(name, writer(2).genuine[:5], allow_training=True)
    outbox = Outbox(till.store.database)
    assert outbox.put("round", b"update", [1, 2])
    till.erase("bystander")
    assert outbox.payload("round") == b"update"
    leave(till)
    assert outbox.round() is None
    assert not outbox.put("round", b"trained before they left", [1, 2])
    assert outbox.round() is None
