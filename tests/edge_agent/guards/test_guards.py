import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from edge_agent import ConflictError, PenSignature, Policy, Verifier
from edge_agent.guards.tries import HOLD_SECONDS
from edge_agent.store.captures import KEPT, Captures, Role
from tests.helpers.replays import plotted
from tests.helpers.support import writer

OWN, OTHER = writer(1), writer(2)
DAY = 86400


@pytest.fixture
def later(monkeypatch):
    def move(seconds):
        now = time.time() + seconds
        monkeypatch.setattr(time, "time", lambda: now)

    return move


def decisions(till, *queries):
    return [till.verify("c-17", query).decision for query in queries]


def learned(till):
    return till.store.customers.find("c-17").record.learned


def test_a_match_at_a_machines_pace_goes_to_a_person_and_is_not_learned(till, later):
    # One even reference is enough for a match, and not for the habit.
    till.enrol("c-17", [*OWN.genuine[:4], plotted(OWN.genuine[4])], replace=True)
    later(DAY)
    query = plotted(OWN.genuine[7])
    assert till.score("c-17", query).decision == "accept"
    verdict = till.verify("c-17", query)
    assert (verdict.decision, learned(till)) == ("review", 0)
    assert "machine" in verdict.reasons[0]


def test_a_customer_whose_references_are_as_even_is_accepted(till):
    even = list(map(plotted, OWN.genuine))
    till.enrol("c-17", even[:5], replace=True)
    assert decisions(till, even[7]) == ["accept"]


def test_junk_neither_grows_the_traces_nor_flushes_an_accepted_one(till):
    decisions(till, OWN.genuine[7], *OTHER.genuine, *writer(3).genuine)
    assert len(till.store.traces.of(till.store.customers.owner("c-17"))) == 5 + 1 + 4
    assert "replay" in till.verify("c-17", OWN.genuine[7]).reasons[0]


def test_one_signature_sent_many_times_at_once_pays_once(till):
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda q: till.verify("c-17", q).decision, [OWN.genuine[7]] * 8))
    assert found.count("accept") == 1


def test_after_two_failures_a_person_decides(till, later):
    good, bad = OWN.genuine[5:], OTHER.genuine
    assert decisions(till, bad[0], good[0], bad[1], good[1]) == ["reject", "accept"] * 2
    assert decisions(till, bad[2], bad[3], good[2], good[3])[2:] == ["review", "review"]
    till.feedback("c-17", till.verify("c-17", good[4]).id, genuine=True)
    assert decisions(till, good[5], bad[4], bad[5])[0] == "accept"
    later(HOLD_SECONDS + 1)
    assert decisions(till, good[6], good[7]) == ["review", "accept"]


def test_a_retry_gets_the_first_verdict_and_its_key_serves_nothing_else(till):
    first, again = (till.verify("c-17", OWN.genuine[7], idempotency_key="k") for _ in "12")
    assert (again, again.id, again.decision) == (first, first.id, "accept")
    with pytest.raises(ConflictError):
        till.verify("c-17", OTHER.genuine[0], idempotency_key="k")
    with pytest.raises(ConflictError):
        till.verify("c-17", OWN.genuine[7], idempotency_key="k", stricter=Policy(0.001))


def test_a_request_can_tighten_the_policy_and_not_loosen_it(till):
    tight, loose = Policy(forgeries_accepted=1e-4), Policy(0.5, 0.5, 0.5)
    assert till.verify("c-17", OWN.genuine[14], stricter=tight).decision == "review"
    with Verifier(till.home, policy=tight) as strict:
        assert strict.verify("c-17", OWN.genuine[15], stricter=loose).decision == "review"


def test_a_loop_is_flagged_at_enrolment_and_a_name_is_not(till):
    turn = np.linspace(0, 2 * np.pi, 80)
    loop = PenSignature(np.column_stack([np.cos(turn), np.sin(turn)]), turn == 0, 150 * turn)
    assert "too simple" in till.enrol("loop", [loop]).warnings[0]
    assert till.store.customers.find("c-17").record.warnings == []


@pytest.mark.parametrize(
    ("change", "word"),
    [
        (lambda s: replace(s, time=2.2 * s.time), "duration"),
        (lambda s: replace(s, pressure=-s.pressure), "pressure"),
        (lambda s: replace(s, xy=s.xy * [1, -1]), "shape"),
    ],
)
def test_the_reasons_lead_with_what_was_changed(till, change, word):
    with Verifier(till.home, policy=Policy(1e-4)) as strict:
        assert f"references in {word}" in strict.score("c-17", change(OWN.genuine[7])).reasons[0]


def test_the_template_learns_once_a_day_up_to_a_bound_and_keeps_the_originals(till, later):
    decisions(till, OWN.genuine[5])
    assert learned(till) == 0
    later(DAY)
    before = till.score("c-17", OWN.genuine[19]).score
    decisions(till, OWN.genuine[6], OWN.genuine[7])
    assert learned(till) == 1
    for query in OWN.genuine[8:19]:
        later(DAY)
        last = till.verify("c-17", query)
    assert learned(till) == KEPT[Role.LEARNED]
    references = till.store.captures.references(till.store.customers.find("c-17"))
    assert [r.fingerprint for r in references[:5]] == [r.fingerprint for r in OWN.genuine[:5]]
    assert till.score("c-17", OWN.genuine[19]).score > before
    till.feedback("c-17", last.id, genuine=False)
    assert (learned(till), till.score("c-17", OWN.genuine[19]).score) == (0, before)


def test_small_steps_do_not_walk_the_template_to_a_forgers_hand(till, later):
    for day, signature in enumerate(OWN.genuine[5:]):
        later(DAY)
        slanted = signature.xy @ [[1, 0], [0.15 * day, 1]]
        till.feedback("c-17", till.verify("c-17", replace(signature, xy=slanted)).id, genuine=True)
    assert learned(till) > 0
    assert (
        till.score(
            "c-17", replace(OWN.genuine[9], xy=OWN.genuine[9].xy @ [[1, 0], [2.1, 1]])
        ).decision
        != "accept"
    )


def test_learning_revises_the_template_into_what_the_references_would_give(till, later):
    def scores(verifier):
        return [verifier.score("c-17", query).score for query in (OWN.genuine[19], OWN.forged[0])]

    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(Captures, "references")  # a payment that read them would be slow
        for query in OWN.genuine[5:14]:
            later(DAY)
            till.verify("c-17", query)
        revised = scores(till)
    assert learned(till) == KEPT[Role.LEARNED]
    till.store.database.query("DELETE FROM templates")
    with Verifier(till.home) as anew:
        assert scores(anew) == pytest.approx(revised, abs=1e-3)
