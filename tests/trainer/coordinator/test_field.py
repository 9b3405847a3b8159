"""Thresholds and the gate, from histograms whose true rates are known."""

import pytest
from msgspec.structs import replace

from broker.protocol.messages import decode, encode
from broker.protocol.reports import Report
from broker.support.errors import ProtocolError
from edge_agent.release.calibration import RATES, Calibration, Curves, KindCalibration, Policy
from edge_agent.signatures.kinds import Kind
from tests.helpers import reports
from tests.helpers.reports import share_within
from trainer.coordinator import thresholds
from trainer.coordinator.field import Field, credible, enough_of
from trainer.coordinator.field_gate import changes
from trainer.coordinator.gate import objection_to_rises

KIND, PROMISE = Kind.IMAGE, Policy().forgeries_accepted


def report(**middles):
    return reports.report([KIND], **middles)


def field(*groups):
    """From pairs of a number of tills and their report."""
    held = {f"{at}-{n}": one for at, (tills, one) in enumerate(groups) for n in range(tills)}
    return Field(credible(held), enough_of(len(held)))


def accepting(distance):
    flat = [distance] * len(RATES)
    curves = Curves(flat, flat, [*[1.0] * (len(RATES) - 1), -0.5], 0.0, 1.0)
    return Calibration({KIND: KindCalibration([curves], 0.1, 1.0)}, 30, True)


def limits(calibration, references=5):
    return calibration.kinds[KIND].curves(references).thresholds(Policy())


def accept(found, start=-0.9):
    return limits(thresholds.fitted(accepting(start), found, [KIND])).accept


def test_strong_evidence_keeps_the_promise_with_a_margin_that_shrinks():
    few, many = (accept(field((tills, report(forged=[-0.25])))) for tills in (5, 100))
    assert 0.002 < share_within(few, -0.25) < share_within(many, -0.25) < PROMISE
    assert share_within(many, -0.25) > 0.7 * PROMISE


def test_the_promise_holds_for_the_pace_that_suits_a_forger_best():
    found = field((10, report(hurried=[-0.3])))
    assert share_within(accept(found), -0.3) < PROMISE
    (rates,) = found.rates(accepting(-0.3), Policy())
    assert rates.forgeries_accepted == pytest.approx(0.5, abs=0.02)
    assert rates.forgeries_bound > rates.forgeries_accepted


def test_weak_evidence_tightens_and_never_loosens():
    found = field((3, report()))
    assert accept(found) == -0.9
    assert share_within(accept(found, start=0.0), 0) == pytest.approx(PROMISE, abs=0.01)
    assert thresholds.fitted(accepting(0.0), found, [KIND], same_model=False) is None


def test_five_tills_are_not_enough_in_a_large_fleet():
    assert accept(Field(field((5, report())).reports, enough_of(500))) == -0.9


@pytest.mark.parametrize("people", [2, 1000])
def test_two_hostile_tills_of_ten_cannot_open_the_door(people):
    hostile = report(genuine=[2.0], forged=[4.0], strangers=[5.0], people=people)
    found = field((8, report(forged=[-0.25])), (2, hostile))
    assert share_within(accept(found), -0.25) < 1.25 * PROMISE
    assert limits(thresholds.fitted(accepting(0.0), found, [KIND])).reject < 0.6


def test_lazy_forgers_widen_nothing_past_what_genuine_signatures_need():
    assert share_within(accept(field((10, report(forged=[0.45])))), -0.5) < 0.96


@pytest.mark.parametrize("tills", [0, 8])
def test_a_few_tills_cannot_shut_every_shop(tills):
    alarming = report(forged=[-5, 0, 0], strangers=[-5, 0.5, 0.5])
    found = field((tills, report()), (max(tills // 4, 1), alarming))
    assert share_within(accept(found, start=-0.3), -0.5) > 0.45


def test_many_tills_can():
    found = field((6, report()), (4, report(forged=[-0.8, 0, 0])))
    assert share_within(accept(found, start=-0.3), -0.5) < 0.05


def test_a_till_whose_drills_are_upside_down_is_set_aside():
    assert len(field((9, report()), (1, report(genuine=[0], forged=[-0.5]))).reports) == 9


@pytest.mark.parametrize(
    ("honest", "hostile", "passes"),
    [(-0.2, None, True), (-0.3, None, False), (-0.3, 3.0, False), (-0.2, -0.45, True)],
)
def test_the_gate_follows_the_honest_tills(honest, hostile, passes):
    def on(forged, lie):
        return field(
            (8, report(forged=[forged])), (2, report(forged=[lie] if hostile else [forged]))
        )

    before = on(-0.25, -0.45 if hostile and hostile > 0 else 3.0)
    assert (objection_to_rises(changes(before, on(honest, hostile))) is None) == passes


@pytest.mark.parametrize(("made", "hurried"), [(-0.05, -0.2), (0.1, -0.4)])
def test_a_gain_at_one_pace_buys_no_loss_at_another(made, hurried):
    before, after = report(hurried=[-0.3]), report(forged=[made], hurried=[hurried])
    assert objection_to_rises(changes(field((5, before)), field((5, after))))


def test_the_gate_does_not_mind_a_models_scale():
    shifted = report(genuine=[0.5], forged=[0.75], strangers=[1.5])
    rises = changes(field((5, report(forged=[-0.25]))), field((5, shifted)))
    assert rises["overall"] == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize(
    "spoil", [{"people": 1}, {"first": 599}, {"counts": []}, {"counts": [-1, 99]}, {"people": 999}]
)
def test_a_histogram_out_of_bounds_is_refused(spoil):
    def spoilt(held):
        values = {"people": held.people, "first": held.first, "counts": held.counts} | spoil
        return list(values.values())

    sound = report()
    cell = replace(sound.cells[0], genuine=spoilt(sound.cells[0].genuine))
    with pytest.raises(ProtocolError):
        decode(encode(replace(sound, cells=[cell])), Report)
