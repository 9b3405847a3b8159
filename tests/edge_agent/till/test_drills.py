"""Staff sign and imitate each other, and a till measures a model on them."""

import json
import time

import pytest

from broker.protocol.messages import Training, decode, encode
from broker.protocol.reports import DRAWS, Report
from edge_agent import EnrolmentError, NotEnrolledError, Verifier
from edge_agent.augment.trial import PACES
from edge_agent.capture.plain_csv import encode as as_csv
from edge_agent.errors import ConflictError
from edge_agent.federation.survey import Surveyor
from edge_agent.federation.task import CustomerTask
from edge_agent.guards.clock import DAY
from edge_agent.signatures.kinds import Kind, Modality
from edge_agent.store.outbox import Outbox
from edge_agent.store.rotation import rotate_key
from edge_agent.store.store import Store
from edge_agent.till import drills
from edge_agent.till.backup import backup
from edge_agent.till.restore import Archive
from tests.helpers.support import run, writer
from trainer.corpus.synthetic import synthetic_writers
from trainer.simulation.fleet import drill

PEN = Modality.PEN
STAFF = synthetic_writers(5, seed=3, genuine=10, forged=3)


@pytest.fixture
def till(tmp_path):
    with Verifier(tmp_path, device="cpu") as verifier:
        yield verifier


@pytest.fixture
def drilled(till):
    drill(till.store, STAFF)
    return till


def survey(till):
    return Surveyor(till.store, PEN, "cpu").measure(
        till.models.get().release.model, [Kind.SHAPE], lambda: False
    )


def numbers(till, held_out):
    return {each.number for each in till.store.drills.writers() if each.held_out == held_out}


def test_a_writer_is_asked_for_five_now_and_the_rest_on_later_days(till):
    def needs():
        (progress,) = drills.progress(till.store)
        return progress.sign_now, progress.sign_later

    own = writer(1).genuine
    drills.join(till.store, "ann", PEN)
    assert needs() == (5, 10)
    first = drills.add(till.store, "ann", own[:5], now=time.time() - 2 * DAY)
    assert drills.add(till.store, "ann", own[4:5]) == first[4:]
    assert needs() == (5, 5)
    drills.add(till.store, "ann", own[5:10])
    assert needs() == (0, 5)


def test_signatures_of_the_first_day_never_count_as_later_ones(till):
    ann = drills.join(till.store, "ann", PEN)
    drills.add(till.store, "ann", writer(1).genuine[:12])
    assert till.store.drills.load(ann).later == []
    with pytest.raises(ConflictError, match="tomorrow"):
        drills.add(till.store, "ann", writer(1).genuine[12:13])


def test_an_imitation_needs_an_original_another_hand_and_consent(till):
    own, forged = writer(1).genuine, writer(1).forged[:1]
    with pytest.raises(NotEnrolledError):
        drills.add(till.store, "ann", own[:5])
    for code in ("ann", "bo"):
        drills.join(till.store, code, PEN)
    with pytest.raises(ConflictError, match="must sign"):
        drills.add(till.store, "ann", forged, by="bo")
    drills.add(till.store, "ann", own[:5])
    for by, signatures, error in (
        ("ann", forged, EnrolmentError),
        ("cy", forged, NotEnrolledError),
        ("bo", own[:1], ConflictError),
    ):
        with pytest.raises(error):
            drills.add(till.store, "ann", signatures, by=by)


def test_a_drill_writer_cannot_pay(drilled):
    with pytest.raises(NotEnrolledError):
        drilled.verify("w0", STAFF[0].genuine[7])


def test_held_out_writers_measure_and_never_train(drilled):
    assert len(numbers(drilled, held_out=True)) == 2
    drilled.enrol("c", writer(9).genuine[:5], allow_training=True)
    task = CustomerTask(drilled.store, "cpu", min_customers=1)
    made = task.train(drilled.models.get().release.model, Training(max_count=9), lambda: False)
    assert set(made.enrolments) == numbers(drilled, held_out=False)

    report, _ = survey(drilled)
    assert decode(encode(report), Report) == report
    five = next(cell for cell in report.cells if cell.references == 5)
    assert (five.genuine.people, sum(five.genuine.counts)) == (2, 2 * 5 * DRAWS)
    assert five.genuine.middle < five.forged[0].middle < five.strangers.middle
    assert not any(cell.genuine for cell in report.cells if cell.references > 5)


def test_confirmed_fraud_counts_and_accepted_signatures_do_not(drilled):
    before, _ = survey(drilled)
    for number in (8, 9):
        assert survey(drilled)[0] == before  # one victim would stand out
        drilled.enrol(f"c{number}", writer(number).genuine[:5], allow_training=True)
        drilled.add_training_sample(f"c{number}", writer(number).genuine[6], genuine=True)
        drilled.add_training_sample(f"c{number}", writer(number).forged[0], genuine=False)
    (old, *_), (new, *_) = before.cells, survey(drilled)[0].cells
    assert sum(new.with_fraud.counts) == sum(old.forged[0].counts) + 2 * DRAWS
    assert new.genuine == old.genuine


def test_withdrawing_takes_their_imitations_and_the_unsent_answer(drilled):
    store, outbox = drilled.store, Outbox(drilled.store.database)
    _, sources = survey(drilled)
    assert outbox.put("round", b"report", sources)
    drills.withdraw(store, "w1")
    assert outbox.round() is None
    assert not outbox.put("round", b"report", sources)
    forged = {each.writer: each.forged for each in drills.progress(store)}
    assert forged == {"w0": 0, "w2": 3, "w3": 3, "w4": 3}
    assert survey(drilled) is None  # one person is too few


def test_one_who_comes_back_is_not_held_out(till):
    for code in ("ann", "bo"):
        drills.join(till.store, code, PEN)
    drills.withdraw(till.store, "bo")
    assert not drills.join(till.store, "bo", PEN).held_out
    assert drills.join(till.store, "cy", PEN).held_out


def test_drills_are_encrypted_and_outlive_a_new_key(till):
    ann = drills.join(till.store, "annabel-lee", PEN)
    drills.add(till.store, ann.code, writer(1).genuine[:5])
    assert not any(b"annabel" in file.read_bytes() for file in till.home.glob("*.sqlite*"))
    rotate_key(till.store)
    assert len(till.store.drills.load(till.store.drills.writers()[0]).references) == 5


def test_a_restore_brings_back_the_drills_but_nobody_who_withdrew(drilled, tmp_path):
    backup(drilled.home, file := tmp_path / "backup", secret := "a long passphrase")
    archive, before = Archive(file, secret), drills.progress(drilled.store)
    with Store(tmp_path / "new") as new:
        archive.restore(new)
        assert drills.progress(new) == before
        drills.withdraw(new, "w1")
        after = drills.progress(new)
        archive.restore(new)
        assert drills.progress(new) == after


def test_the_command(tmp_path):
    def drilling(*arguments):
        return run("tillsign", "drills", *arguments, "--home", tmp_path / "home")

    (file := tmp_path / "one.csv").write_bytes(as_csv(writer(1).genuine[0]))
    assert "to sign today" in drilling("join", "ann").stdout
    (ann,) = json.loads(drilling("add", "ann", file, "--json").stdout)["writers"]
    assert (ann["genuine"], ann["sign_now"]) == (1, 4)
    assert "has not joined" in drilling("withdraw", "bo").stderr


def test_forgeries_are_measured_at_every_pace(drilled):
    model = drilled.models.get().release.model
    report, _ = Surveyor(drilled.store, PEN, "cpu").measure(model, [Kind.TIME], lambda: False)
    made, *hurried = report.cells[0].forged
    assert len(hurried) == len(PACES)
    assert made not in hurried
