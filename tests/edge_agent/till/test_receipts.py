import json
import re
import time

import msgspec
import numpy as np
import pytest

from edge_agent import ConflictError, Modality, NotEnrolledError, Policy, TillsignError, Verifier
from edge_agent.errors import EvidenceError
from edge_agent.federation.membership import join
from edge_agent.federation.standing import member_of
from edge_agent.guards.clock import DAY
from edge_agent.signatures.signature import as_modality
from edge_agent.store import verdicts
from edge_agent.store.rotation import rotate_key
from edge_agent.till import evidence
from edge_agent.till.backup import backup, send
from edge_agent.till.restore import Archive
from edge_agent.till.retention import sweep
from tests.helpers.stores import SECRET, damage, tillsign
from tests.helpers.support import run, save, writer

OWN, OTHER = writer(1), writer(2)
ORDER = "order 7 <b>, 12,50 €"


def page(till, transaction=ORDER, customer=None):
    return evidence.write(till.store, transaction, customer, member_of(till.home))


def receipts(till, *asked):
    return evidence.check(page(till, *asked)).receipts


@pytest.fixture
def paid(till):
    return till.verify("c-17", OWN.genuine[7], transaction=ORDER, idempotency_key="k")


def test_each_try_gets_one_receipt_with_the_policy_and_staffs_answer(till):
    till.verify("c-17", OTHER.genuine[0], transaction=ORDER)
    asked = {"transaction": ORDER, "stricter": Policy(1e-4), "idempotency_key": "k"}
    verdict, _ = (till.verify("c-17", OWN.genuine[14], **asked) for _ in "12")
    till.feedback("c-17", verdict.id, genuine=True)
    first, second = receipts(till, f" {ORDER}\n")
    assert (first.decision, first.genuine, first.policy) == ("reject", None, Policy())
    assert (second.decision, second.genuine, second.policy) == ("review", True, Policy(1e-4))
    assert (second.model, second.score, second.transaction) == (verdict.model, verdict.score, ORDER)
    assert first.capture_hash != second.capture_hash
    text = page(till).decode()
    assert (text.count("<svg"), "<b>" in text, "c-17" in text) == (2, False, True)
    with pytest.raises(ConflictError):
        till.verify("c-17", OWN.genuine[14], **asked | {"transaction": "another order"})


def test_a_picture_gets_one_too(till):
    *references, query = (as_modality(s, Modality.IMAGE) for s in OTHER.genuine[:3])
    till.enrol("scanned", references)
    till.verify("scanned", query, transaction=ORDER)
    assert b"data:image/png" in page(till)


@pytest.mark.parametrize("text", ["", " ", "a\nb", "x" * 1001])
def test_a_bad_transaction_is_refused_and_is_no_try(till, text):
    with pytest.raises(TillsignError, match="a transaction has"):
        till.verify("c-17", OWN.genuine[7], transaction=text)
    assert till.verify("c-17", OWN.genuine[7]).decision == "accept"


def test_any_change_to_a_page_fails_its_check(till, paid):
    data, rng = page(till), np.random.default_rng(0)
    assert evidence.check(data.replace(b"\n", b"\r\n")) == evidence.check(data)
    places = [*rng.integers(len(data), size=600), *range(len(data) - 200, len(data))]
    changed = [data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :] for at in places]
    changed += [data.replace(b"Accepted", b"Rejected"), data + b"<p>Paid twice", data[9:], b""]
    for altered in changed:
        with pytest.raises(EvidenceError):
            evidence.check(altered)


def test_a_receipt_that_was_changed_in_the_store_fails_too(till, paid, monkeypatch):
    (filed,) = till.store.receipts.of_transaction(ORDER)
    fields = json.loads(filed.signed.text)
    for name, value in {
        "decision": "reject",
        "time": 1.0,
        "capture_hash": "0",
        "model": "x",
    }.items():
        signed = msgspec.structs.replace(filed.signed, text=json.dumps(fields | {name: value}))
        monkeypatch.setattr(
            evidence.receipts, "find", lambda *_, s=signed: [filed._replace(signed=s)]
        )
        with pytest.raises(EvidenceError, match="altered"):
            receipts(till)


def test_a_page_from_another_till_is_told_by_its_fingerprint(tmp_path, till, paid):
    ours = evidence.check(page(till)).fingerprint
    assert evidence.check(page(till), ours.upper().replace("-", " "))
    with Verifier(tmp_path / "forger") as forger:
        forger.enrol("c-17", OTHER.genuine[:1])
        forger.verify("c-17", OTHER.genuine[1], transaction=ORDER)
        with pytest.raises(EvidenceError, match="not the one that you trust"):
            evidence.check(page(forger), ours)


def test_a_fleets_till_signs_in_its_own_name(tmp_path, till, paid):
    alone = evidence.check(page(till))
    run("tillsign-broker", "init", cwd=tmp_path)
    run("tillsign-broker", "add-device", "till-4", cwd=tmp_path)
    join(till.home, next(tmp_path.rglob("till-4.credentials")))
    checked = evidence.check(page(till))
    assert (alone.till, checked.till, checked.receipts) == (None, "till-4", alone.receipts)
    assert checked.fingerprint != alone.fingerprint


def test_fraud_is_reported_by_transaction_long_after_the_verdict_is_gone(till, paid, monkeypatch):
    monkeypatch.setattr(verdicts, "MAX_VERDICTS", 1)
    till.verify("c-17", OWN.genuine[6])
    with pytest.raises(NotEnrolledError):
        till.feedback("c-17", paid.id, genuine=False)
    assert till.feedback_on(ORDER, genuine=False) is None
    assert receipts(till)[0].genuine is False
    assert till.verify("c-17", OWN.genuine[5]).decision == "review"
    with pytest.raises(ConflictError, match="final"):
        till.feedback_on(ORDER, genuine=True)


def test_two_customers_receipts_never_share_a_page(till, paid):
    till.enrol("other", OTHER.genuine[:2])
    till.verify("other", OTHER.genuine[5], transaction=ORDER)
    with pytest.raises(ConflictError, match="'c-17', 'other'"):
        page(till)
    assert b"c-17" not in page(till, ORDER, "other")


@pytest.mark.parametrize("left", [False, True])
def test_erasure_takes_the_signature_and_the_name_and_leaves_the_receipt(
    tmp_path, till, paid, left
):
    before, (sealed,) = (
        receipts(till),
        till.store.database.query("SELECT personal FROM receipts")[0],
    )
    backup(till.home, tmp_path / "b", SECRET)
    if left:
        send(till.store, ["c-17"], tmp_path / "t", SECRET, keep=False)
        assert b"<svg" in page(till)
    till.erase("c-17")
    assert all(sealed[40:80] not in path.read_bytes() for path in till.home.glob("store.sqlite*"))
    assert (receipts(till), re.search(b"<svg|c-17", page(till))) == (before, None)
    till.feedback_on(ORDER, genuine=False)
    till.store.database.query("DELETE FROM receipts")
    Archive(tmp_path / "b", SECRET).restore(till.store)
    assert (receipts(till), re.search(b"<svg|c-17", page(till))) == (before, None)


def test_receipts_outlast_a_rotation_a_replacement_and_a_dead_till(tmp_path, till, paid):
    before = evidence.check(page(till))
    till.enrol("c-17", OWN.genuine[8:10], replace=True)
    backup(till.home, tmp_path / "b", SECRET)
    rotate_key(till.store)
    with Verifier(tmp_path / "new") as new:
        for _ in range(2):
            Archive(tmp_path / "b", SECRET).restore(new.store)
        for one in (till, new):
            assert (evidence.check(page(one)), b"<svg" in page(one)) == (before, True)


def test_a_damaged_signature_leaves_its_receipt(till, paid):
    damage(till.store.database, "receipts", column="personal")
    assert (len(receipts(till)), b"<svg" in page(till)) == (1, False)


def test_receipts_go_after_their_period_but_not_on_a_wrong_clocks_word(till, paid, monkeypatch):
    now = time.time()
    for days, transaction in ((-20_000, "in 1972"), (539, "recent")):
        monkeypatch.setattr(time, "time", lambda days=days: now + days * DAY)
        till.verify("c-17", OWN.genuine[5], transaction=transaction)
        sweep(till)
    for days, left in ((9999, 3), (541, 2)):
        monkeypatch.setattr(time, "time", lambda days=days: now + days * DAY)
        sweep(till)
        assert len(till.store.receipts) == left
    with pytest.raises(NotEnrolledError, match="no receipt"):
        page(till)


def test_the_commands_from_a_payment_to_the_banks_check(tmp_path, till):
    out, bank = tmp_path / "page.html", tmp_path / "bank"
    query = save(tmp_path, OWN.genuine[7:8])
    assert tillsign(till.home, "verify", "c-17", *query, "--transaction", ORDER).returncode == 0
    assert tillsign(till.home, "fraud", ORDER).returncode == 0
    assert tillsign(till.home, "evidence", "no such", "--out", out).returncode == 4
    fingerprint = tillsign(till.home, "evidence", ORDER, "--out", out).stdout.split()[-1]
    result = tillsign(bank, "evidence", "--check", out, "--trust", fingerprint)
    assert (result.returncode, "accept, then forged" in result.stdout) == (0, True)
    out.write_bytes(out.read_bytes().replace(b"12,50", b"92,50"))
    assert (tillsign(bank, "evidence", "--check", out).returncode, bank.exists()) == (2, False)
