"""A customer with only pictures on file signs with a pen."""

import time
from dataclasses import replace

import pytest
from msgspec import structs

from edge_agent import ImageSignature, Modality, Verifier
from edge_agent.features.turning import turned
from edge_agent.release.file import load_release, starter_path
from edge_agent.signatures.kinds import Kind
from edge_agent.store.captures import Role
from edge_agent.till.backup import backup
from edge_agent.till.restore import Archive
from edge_agent.till.templates import LEARNING_INTERVAL
from tests.helpers.pictures import page
from tests.helpers.stores import SECRET, captures, damage
from tests.helpers.support import writer

OWN, OTHER = writer(1), writer(2)


def with_card_thresholds(till, accept):
    """None takes them away. Otherwise `accept` moves, so that a test chooses the decision."""
    release = load_release(starter_path(Modality.IMAGE))
    calibration, cards = release.manifest.calibration, None
    if accept is not None:
        limits = calibration.kinds[Kind.IMAGE]
        moved = [
            structs.replace(curves, forgeries=[d + accept for d in curves.forgeries])
            for curves in limits.by_references
        ]
        cards = structs.replace(limits, by_references=moved)
    calibration = structs.replace(calibration, cards=cards)
    manifest = structs.replace(release.manifest, calibration=calibration)
    replace(release, manifest=manifest).save(till.home / "models" / "image.tillsign")


@pytest.fixture
def till(tmp_path):
    with Verifier(tmp_path / "home") as till:
        card = [ImageSignature(page(signature)) for signature in OWN.genuine[:3]]
        till.enrol("c", card, allow_training=True)
        yield till


def confirm(till, signature):
    """By a person, as a hold demands."""
    till.set_hold("c", True)
    verdict = till.verify("c", signature)
    assert verdict.decision == "review"
    till.feedback("c", verdict.id, genuine=True)
    return verdict


def gathered(till):
    (card,) = till.store.customers.find_all("c")
    assert card.record.from_visits == len(captures(till, "c", Role.VISIT))
    return card.record.from_visits


def test_a_card_checks_a_pen_at_any_turn(till):
    with_card_thresholds(till, 1)
    for query in (OWN.genuine[5], turned(OWN.genuine[5], 1), turned(OWN.genuine[5], 2)):
        verdict = till.score("c", query)
        assert (verdict.decision, verdict.reasons) == ("accept", ["it matches the signature card"])
    assert till.verify("c", OTHER.genuine[0]).decision == "reject"
    assert gathered(till) == 0


def test_a_model_without_thresholds_for_cards_leaves_it_to_a_person(till):
    with_card_thresholds(till, None)
    verdict = till.verify("c", OWN.genuine[5])
    assert verdict.decision == "review"
    assert "no thresholds" in verdict.reasons[0]
    shown = till.comparison("c", verdict.id)
    assert shown.query.startswith("<svg") and shown.reference.startswith("<svg")
    till.feedback("c", verdict.id, genuine=True)
    verdict = till.verify("c", OWN.genuine[6])
    assert (verdict.decision, verdict.model) == ("accept", till.models.get().release.name)


def test_the_signing_that_is_on_the_card_is_a_replay(till):
    verdict = till.verify("c", OWN.genuine[0])
    assert verdict.decision == "reject"
    assert "replay" in verdict.reasons[0]
    assert gathered(till) == 0


def test_close_matches_become_pen_references_one_a_day_and_five_at_most(till, monkeypatch):
    with_card_thresholds(till, 1)
    start, counts = time.time(), []
    for day, query in zip([0, 0, 1, 2, 3, 4, 5], OWN.genuine[3:], strict=False):
        monkeypatch.setattr(time, "time", lambda day=day: start + 1.1 * day * LEARNING_INTERVAL)
        assert till.verify("c", query).decision == "accept"
        counts.append(gathered(till))
    assert counts == [1, 1, 2, 3, 4, 5, 5]
    assert len(till.references("c")) == 8
    assert "replay" in till.verify("c", OWN.genuine[3]).reasons[0]
    # The image model's rounds must never meet a pen capture.
    assert not captures(till, "c", Role.GENUINE)


def test_a_match_that_is_not_close_needs_a_person(till):
    with_card_thresholds(till, -1)
    verdict = till.verify("c", OWN.genuine[5])
    assert (verdict.decision, gathered(till)) == ("review", 0)
    till.feedback("c", verdict.id, genuine=True)
    assert till.verify("c", OWN.genuine[6]).decision == "accept"
    assert gathered(till) == 1


def test_a_reported_forgery_undoes_the_visits(till):
    first = confirm(till, OWN.genuine[5])
    till.feedback("c", first.id, genuine=False)
    assert gathered(till) == 0
    assert not captures(till, "c", Role.FORGED)
    assert till.score("c", OWN.genuine[6]).model.startswith("image")


def test_confirming_the_wrong_person_does_not_hand_them_the_account(till):
    with_card_thresholds(till, None)
    confirm(till, OTHER.genuine[0])
    with_card_thresholds(till, 1)
    for query in (OTHER.genuine[1], OWN.genuine[5]):
        verdict = till.score("c", query)
        assert verdict.decision == "review"
        assert "disagree" in verdict.reasons[0]


def test_a_stranger_among_the_visits_is_left_out(till):
    with_card_thresholds(till, None)
    for query in (OTHER.genuine[0], *OWN.genuine[5:7]):
        confirm(till, query)
    assert till.score("c", OTHER.genuine[1]).decision == "reject"
    assert till.score("c", OWN.genuine[8]).decision == "accept"


def test_visits_outlive_a_backup_and_give_way_to_an_enrolment(till, tmp_path):
    confirm(till, OWN.genuine[5])
    backup(till.home, tmp_path / "saved", SECRET)
    with Verifier(tmp_path / "new") as new:
        Archive(tmp_path / "saved", SECRET).restore(new.store)
        assert gathered(new) == 1
        assert "replay" in new.verify("c", OWN.genuine[5]).reasons[0]
        damage(new.store.database, "captures", "role = 'visit'", count=40)
        assert new.score("c", OWN.genuine[6]).model.startswith("image")
        assert gathered(new) == 0
    till.enrol("c", OWN.genuine[6:9], add=True)
    assert not captures(till, "c", Role.VISIT)
