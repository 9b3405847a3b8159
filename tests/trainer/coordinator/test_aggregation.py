import math

import numpy as np
import pytest

from broker.protocol.messages import Training
from broker.protocol.updates import Update
from broker.support.errors import TillsignError
from edge_agent.federation.task import local_update
from edge_agent.learning.loading import load_learner
from tests.helpers.support import writer
from trainer.coordinator.aggregation import aggregate, vet
from trainer.coordinator.gate import objection
from trainer.coordinator.privacy import epsilon
from trainer.coordinator.settings import Settings
from trainer.coordinator.strategies.fedadam import FedAdam
from trainer.coordinator.strategies.fedavg import FedAvg
from trainer.coordinator.strategies.median import Median
from trainer.coordinator.strategies.trimmed_mean import TrimmedMean


def tensors(**values):
    return {name: np.array(value, np.float32) for name, value in values.items()}


def combined(values, counts=None, **settings):
    updates = [
        Update(tensors(w=[v]), n) for v, n in zip(values, counts or [1] * len(values), strict=True)
    ]
    weights, _ = aggregate(
        tensors(w=[10]), lambda: iter(updates), len(values), Settings(**settings), {}, {"w"}
    )
    assert weights["w"].dtype == np.float32
    return weights["w"].item() - 10


def test_fedavg_weighs_by_count_up_to_the_bound():
    assert combined([1, 5], [3, 1]) == 2
    assert combined([1, 5], [10**9, 1], training=Training(max_count=3)) == 2


def test_among_five_no_update_counts_far_more_than_the_median_one():
    assert combined([4, 4, 4, 5, 3], [10, 10, 10, 20, 10]) == pytest.approx(250 / 60)
    assert combined([4, 4, 4, 4, -99], [10, 10, 10, 10, 999]) == pytest.approx((160 - 5 * 20) / 60)


def test_robust_strategies_ignore_outliers_and_counts():
    values, counts = [-90, 1, 2, 6, 99], [999, 1, 1, 1, 1]
    assert combined(values, counts, strategy=Median()) == 2
    assert combined(values, counts, strategy=TrimmedMean()) == 3
    assert combined([1, 3], strategy=TrimmedMean()) == 2
    assert combined([0, 1, 3, 9], strategy=Median()) == 2


def test_fedadam_steps_trained_weights_and_only_averages_the_rest():
    settings = Settings(strategy=FedAdam(server_rate=0.5))
    weights, update = tensors(w=[0], variance=[1]), Update(tensors(w=[2], variance=[-0.75]), 1)
    weights, moments = aggregate(weights, lambda: [update], 1, settings, {}, {"w"})
    assert weights["w"] == pytest.approx(0.5 * 0.2 / (0.2 + 1e-3))
    assert weights["variance"] == 0.25
    coasted, _ = aggregate(
        weights, lambda: [Update(tensors(w=[0], variance=[0]), 1)], 1, settings, moments, {"w"}
    )
    assert coasted["w"] > weights["w"]
    assert coasted["variance"] == 0.25


def test_privacy_adds_the_stated_noise_to_an_unweighted_mean():
    settings = Settings(Training(max_norm=200), FedAvg(noise=0.01))
    updates = [Update(tensors(w=[v] * 10_000), count) for v, count in ((1, 999), (0, 1))]
    noisy = aggregate(tensors(w=[0] * 10_000), lambda: updates, 2, settings, {}, {"w"})[0]["w"]
    assert (noisy.mean(), noisy.std()) == pytest.approx((0.5, 1.0), abs=0.06)


def test_epsilon_composes_and_a_round_without_noise_ends_it():
    # The exact value for a Gaussian with sigma equal to its sensitivity, at delta 1e-5, is 4.38.
    assert 4.38 <= epsilon([2.0]) <= 4.9
    assert epsilon([4.0] * 4) == pytest.approx(epsilon([2.0]))
    assert epsilon([2.0, 0.0]) == math.inf


@pytest.mark.parametrize(
    ("delta", "outcome"),
    [
        (tensors(b=[4], a=[3, 0]), "accepted"),
        (tensors(a=[3, 1], b=[4]), "over-norm"),
        (tensors(a=[np.nan, 0], b=[0]), "not-finite"),
        (tensors(a=[0], b=[0, 0]), "misshapen"),
        (tensors(a=[0, 0]), "misshapen"),
        ({"a": np.zeros(2), "b": np.zeros(1)}, "misshapen"),
    ],
)
def test_vetting(delta, outcome):
    assert vet(Update(delta, 1), tensors(a=[0, 0], b=[0]), Training(max_norm=5)) == outcome


def test_the_gate_measures_against_the_best_so_that_losses_cannot_add_up():
    released = [{"overall": 0.10, "shape": 0.15}, {"overall": 0.09, "shape": 0.165}]
    assert objection({"overall": 0.09, "shape": 0.16}, released) is None
    assert "overall" in objection({"overall": 0.091, "shape": 0.1}, released)
    assert "shape" in objection({"overall": 0.08, "shape": 0.18}, released)
    assert objection({"overall": math.nan, "shape": 0.1}, released)


@pytest.mark.parametrize(
    "settings",
    [{"quorum": 0}, {"training": Training(epochs=0)}, {"deadline": math.inf}],
)
def test_impossible_settings_are_refused(settings):
    with pytest.raises(TillsignError):
        Settings(**settings)


def test_local_training_moves_every_weight_and_keeps_to_the_round_s_limits(starter):
    def update(**training):
        signers, rng = [writer(1), writer(2)], np.random.default_rng(0)
        return local_update(
            load_learner(starter.model), starter.model, signers, Training(**training), rng
        )

    plain = update(epochs=3)
    assert plain.count == 80
    assert all(np.abs(delta).max() > 0 for delta in plain.delta.values())
    assert update(epochs=3, proximal=100.0).norm < plain.norm / 2
    assert update(max_norm=0.01).norm == pytest.approx(0.01)
