"""Trials of a release, the fleet's policy, and the counts that both rest on."""

import time
from contextlib import closing

import numpy as np
import pytest
from msgspec.structs import replace

from broker.fleet.authority import move_till
from broker.protocol.operations import Counts, FleetPolicy, Rates
from edge_agent import Modality, Policy, TillsignError, Verifier
from edge_agent.federation.membership import Membership
from edge_agent.release.calibration import Decision
from edge_agent.release.file import load_release, parse_release
from edge_agent.store.counts import counts_of
from edge_agent.till.fleet_policy import adopt, policy_path
from tests.helpers.hubs import running_hub
from tests.helpers.rig import Prepared
from tests.helpers.support import ROOT, eventually, run, writer
from tests.helpers.trials import drawn, shifted, trial
from trainer.coordinator import rollout
from trainer.coordinator.activity import MOST_IN_A_DAY, Heard
from trainer.coordinator.canaries import Evidence, Ruling, judge, standing_out, wanted
from trainer.coordinator.gate import Candidate
from trainer.coordinator.ledger import Ledger
from trainer.coordinator.policies import set_policy
from trainer.corpus.synthetic import synthetic_writer

CANARIES, OTHERS = list("abcde"), list("fghij")
USUAL, DOUBLED = Counts(900, 100), Counts(800, 200)


def ruling(canaries, others=(USUAL,) * 5, **more):
    during = dict(zip(CANARIES, canaries, strict=False)) | dict(zip(OTHERS, others, strict=False))
    return judge(Evidence(CANARIES, OTHERS, more.pop("before", {}), during, **more)).ruling


@pytest.mark.parametrize(
    ("canaries", "others", "expected"),
    [
        ([USUAL] * 5, [USUAL] * 5, Ruling.PROMOTE),
        ([DOUBLED] * 5, [USUAL] * 5, Ruling.ROLL_BACK),
        ([Counts(700, 100, 200)] * 5, [USUAL] * 5, Ruling.ROLL_BACK),
        ([DOUBLED] * 5, [DOUBLED] * 5, Ruling.PROMOTE),  # a bad day everywhere
        ([Counts(18, 2)] * 5, [USUAL] * 5, Ruling.WAIT),
        ([USUAL] * 3, [USUAL] * 5, Ruling.PROMOTE),  # two canaries are switched off
        ([USUAL] * 5, [], Ruling.WAIT),
        # Two liars: among the canaries, among the others, or alone while the rest are silent.
        ([Counts(10**9)] * 2 + [DOUBLED] * 3, [USUAL] * 5, Ruling.ROLL_BACK),
        ([Counts(10**9)] * 2 + [Counts(16, 4)], [USUAL] * 5, Ruling.WAIT),
        ([Counts(10**9)] * 2, [USUAL] * 5, Ruling.WAIT),
        ([DOUBLED] * 5, [Counts(0, 10**9)] * 2 + [USUAL] * 3, Ruling.ROLL_BACK),
        ([Counts(0, 10**9, 0, 0, 99, 99)] * 2 + [USUAL] * 3, [USUAL] * 5, Ruling.PROMOTE),
        ([replace(USUAL, forged_accepted=1)] * 5, [USUAL] * 5, Ruling.ROLL_BACK),
    ],
)
def test_the_honest_canaries_decide(canaries, others, expected):
    assert ruling(canaries, others) is expected


def test_shops_that_always_had_more_reviews_do_not_fail_a_release():
    before = dict.fromkeys(CANARIES, DOUBLED) | dict.fromkeys(OTHERS, USUAL)
    assert ruling([DOUBLED] * 5, before=before) is Ruling.PROMOTE
    assert [ruling([], refusing=count) for count in (2, 3)] == [Ruling.WAIT, Ruling.ROLL_BACK]
    assert [wanted(tills, 0.1) for tills in (0, 1, 3, 10, 30, 500)] == [0, 1, 2, 5, 5, 50]


def test_liars_promote_no_release_that_doubles_the_reviews():
    rng = np.random.default_rng(1)
    assert Ruling.PROMOTE not in {trial(rng, 10, 2, liars=2)[0] for _ in range(20)}
    assert {trial(rng, 100, 1)[0] for _ in range(3)} == {Ruling.PROMOTE}


def test_only_tills_that_differ_by_more_than_chance_stand_out():
    rng = np.random.default_rng(0)
    counts = {f"{at}": drawn(rng, rng.integers(20, 900), 0.1) for at in range(200)}
    counts |= {"busy": Counts(60, 40), "lax": Counts(900), "robbed": replace(USUAL, forged=20)}
    found = {till: [odd.measure for odd in its] for till, its in standing_out(counts).items()}
    assert found == {"busy": ["reviews"], "lax": ["reviews"], "robbed": ["fraud"]}


def test_totals_are_counted_once_for_the_release_that_made_them(tmp_path):
    with closing(Ledger(tmp_path, create=True)) as ledger:
        said = (1, 5), (1, 5), (2, 8), (2, 12), (2, 1), (2, 2)  # then a restored store
        ledger.activity.add([Heard("a", on, Counts(n), time.time()) for on, n in said], 2)
        assert [ledger.activity.during(2, on)["a"].accepted for on in (0, 1, 2)] == [5, 3, 5]
        ledger.activity.add([Heard("b", 0, Counts(2**n), time.time()) for n in (39, 40)], 0)
        assert ledger.activity.by_day(2) == [Counts(), Counts(13 + MOST_IN_A_DAY)]


def test_a_rounds_release_is_tried_once_the_fleet_takes_payments(tmp_path):
    with closing(Ledger(tmp_path, create=True)) as ledger:
        for till, verdicts, tried in (("a", 500, False), ("b", 5, False), ("b", 100, True)):
            ledger.activity.add([Heard(till, 0, Counts(verdicts), time.time())], 0)
            rollout.release(ledger, Candidate(b"", "pen", {}), "round", "")
            assert rollout.needs_trial(ledger) is tried
        rollout.set_trial(ledger, rollout.Trial(3, ["a"], 0))
        rollout.tighten(ledger, {2: Candidate(b"", "pen", {})})
        assert (rollout.trial_of(ledger), rollout.canaries(ledger)) == (None, ["a"])
        assert rollout.set_canaries(ledger, []) and not rollout.canaries(ledger)


def test_a_till_counts_its_verdicts_and_answers_but_no_retries(till):
    for _ in range(2):
        verdict = till.verify("c-17", writer(1).genuine[6], idempotency_key="k")
        till.score("c-17", writer(1).genuine[7])
    till.verify("c-17", writer(2).genuine[0])
    for genuine in (True, False, False):
        till.feedback("c-17", verdict.id, genuine=genuine)
    till.erase("c-17")
    assert counts_of(till.store.database, Modality.PEN) == Counts(1, 0, 1, 1, 1, 1)


def test_a_till_can_only_tighten_its_fleets_policy(till):
    path, query = policy_path(till.home, Modality.PEN), writer(1).genuine[6]
    strict = FleetPolicy(7, Rates(forgeries_accepted=0.01))
    with Verifier(till.home, policy=Policy(0.5, 0.0005, 0.3)) as own:
        assert own.policy() == Policy(0.5, 0.0005, 0.3)
        for offered in (strict, None, FleetPolicy(6, Rates(0.3))):  # a hub that lost its state
            assert adopt(path, "ours", offered) == 7
            assert own.policy() == Policy(0.01, 0.0005, 0.02)
        own.verify("c-17", query, transaction="order 1")
        assert own.store.receipts.of_transaction("order 1")[0].signed.receipt.policy == own.policy()
        path.write_bytes(b"\xff")
        with pytest.raises(TillsignError, match="damaged"):
            own.verify("c-17", query)
        assert adopt(path, "ours", strict) == 7
        assert adopt(path, "another fleet", None) == 0
        assert own.policy().forgeries_accepted == 0.5


def test_the_policy_reaches_the_fleet_and_a_group(rig):
    a, b = rig.till("a"), rig.till("b")
    move_till(rig.broker.folder, "b", "north")
    places = "--state", rig.root / "state", "--fleet", rig.broker.folder.root
    with running_hub(rig.broker.folder, rig.root / "state"):
        for name in "ab":
            rig.agent(name, Prepared())
        set_policy(rig.ledger, None, {"forgeries_accepted": 0.1, "genuine_rejected": 0.05}, False)
        asked = "tillsign-trainer", "policy", "--forgeries-accepted", 0.01, *places, "--group"
        assert "the fleet has north" in run(*asked, "nort").stderr
        assert "group north  0.01" in run(*asked, "north").stdout
        wanted = Policy(0.1, 0.001, 0.05), Policy(0.01, 0.001, 0.05)
        eventually(lambda: (a.policy(), b.policy()) == wanted)
        set_policy(rig.ledger, "north", {}, reset=True)
        eventually(lambda: b.policy() == wanted[0])


def test_a_bad_release_is_rolled_back_and_a_good_one_promoted_with_no_operator(rig, monkeypatch):
    monkeypatch.setattr("trainer.coordinator.watch.SAVE_SECONDS", 0.1)
    own, bad = synthetic_writer(1, genuine=45, forged=0), shifted(rig.start, -1)
    for name in "ab":
        rig.till(name).enrol("c", own.genuine[:5])
        rig.agent(name, Prepared())
    rig.coordinate(3)  # never a quorum, so no rounds
    rig.wait_for_release(1)

    def staged(number):
        (canary,) = eventually(lambda: rollout.canaries(rig.ledger))
        eventually(lambda: rig.ledger.activity.latest()[canary].release == number)
        (other,) = set("ab") - {canary}
        assert Membership(rig.tills[other].home).memory.release == number - 1
        return canary, other

    (rig.root / "bad").write_bytes(bad.to_bytes())
    said = run(
        "tillsign-trainer", "releases", "publish", rig.root / "bad", "--state", rig.root / "state"
    )
    assert "release 2. It goes to a share" in said.stdout
    canary, other = staged(2)
    for name, count in ((other, 40), (canary, 20)):
        verdicts = [rig.tills[name].verify("c", query) for query in own.genuine[5 : 5 + count]]
    assert {verdict.decision for verdict in verdicts} == {Decision.REVIEW}
    # So few verdicts prove nothing against a rate that is nearly zero, so the test adds more.
    more = "UPDATE counts SET accepted = accepted + ? WHERE modality = 'pen'"
    rig.tills[other].store.database.query(more, (2000,))
    rig.wait_for_release(3)
    assert rig.release(3).name == rig.start.name and rig.ledger.releases()[1].withdrawn

    rollout.set_canaries(rig.ledger, [], rollout.Staging(hours=1))
    assert rollout.publish(rig.ledger, shifted(rig.start, 0.001)) == 4
    for name in staged(4):
        rig.tills[name].store.database.query(more, (20_000,))
    eventually(lambda: "all is well" in str(rig.coordinator.snapshot.findings))
    rollout.set_canaries(rig.ledger, [], rollout.Staging(hours=0))
    rig.wait_for_release(4)


def test_rounds_train_on_from_a_published_model_and_wait_for_its_trial(rig):
    release = shifted(rig.start, 0.001)
    release = type(release)(release.model, replace(release.manifest, policy=Policy(0.02)))
    task = Prepared()
    task.ready = lambda: len(rig.ledger.releases()) > 1
    rig.agent("a", task)
    rig.coordinate(1, interval=0, rounds=1)
    rollout.publish(rig.ledger, release)
    assert "still on trial" in rig.round(1).note
    next_one = parse_release(rig.volunteers.appraise(release.model).release)
    assert next_one.manifest.policy == Policy(0.02)
    classifier = load_release(ROOT / "tests/released/models/paper-cnn.tillsign")
    for refused, why in ((release, "already"), (classifier, "no references")):
        with pytest.raises(TillsignError, match=why):
            rollout.publish(rig.ledger, refused)
