"""What every strategy must do. A new one is tested here as soon as it is listed."""

from pathlib import Path

import msgspec
import numpy as np
import pytest

from broker.protocol.messages import Training, decode, encode
from broker.protocol.updates import Update
from broker.support.errors import TillsignError
from tests.helpers.support import run
from trainer.coordinator import strategies
from trainer.coordinator.aggregation import aggregate
from trainer.coordinator.settings import Settings
from trainer.coordinator.strategies import STRATEGIES, choose

each = pytest.mark.parametrize("name", STRATEGIES)
WEIGHTS = {"w": np.ones((2, 3), "f"), "variance": np.ones(3, "f")}


def updates(count):
    """They all raise `w` and lower `variance`, each by other amounts."""
    rng = np.random.default_rng(0)
    deltas = [
        {"w": rng.uniform(0.1, 0.2, (2, 3)), "variance": rng.uniform(-0.2, -0.1, 3)}
        for _ in range(count)
    ]
    return [Update({n: t.astype("f") for n, t in d.items()}, 9 + k) for k, d in enumerate(deltas)]


def combined(strategy, given, moments=None):
    settings = Settings(strategy=strategy)
    return aggregate(WEIGHTS, lambda: iter(given), len(given), settings, moments or {}, {"w"})


def test_every_file_is_listed():
    files = {path.stem for path in Path(strategies.__file__).parent.glob("[a-z]*.py")}
    assert files - {"strategy"} == {name.replace("-", "_") for name in STRATEGIES}


@each
@pytest.mark.parametrize("count", [1, 2, 7])
def test_it_follows_updates_that_agree_in_any_order_and_changes_no_input(name, count):
    given = updates(count)
    weights, moments = combined(choose(name, {}), given)
    assert (weights["w"] > 1).all()
    assert (weights["variance"] > 0).all() and (weights["variance"] < 1).all()
    backwards = combined(choose(name, {}), given[::-1])[0]
    for key, tensor in WEIGHTS.items():
        assert (weights[key].shape, weights[key].dtype) == (tensor.shape, tensor.dtype)
        np.testing.assert_allclose(backwards[key], weights[key], rtol=1e-6)
        np.testing.assert_array_equal(given[0].delta[key], updates(1)[0].delta[key])
        assert (tensor == 1).all()
    assert (combined(choose(name, {}), given, moments)[0]["w"] > 1).all()


@each
def test_updates_of_zero_change_nothing(name):
    still = [Update({key: 0 * tensor for key, tensor in WEIGHTS.items()}, 1)] * 5
    assert all((t == 1).all() for t in combined(choose(name, {}), still)[0].values())


@each
def test_each_of_its_options_has_an_effect_and_survives_a_restart(name):
    def effect(strategy):
        on_tills = decode(encode(strategy.on_tills(Training())), Training)
        moments = combined(strategy, updates(7))[1]
        return combined(strategy, updates(7), moments)[0]["w"].tolist(), on_tills

    default = choose(name, {})
    for option, value in msgspec.structs.asdict(default).items():
        changed = choose(name, {option: str(value / 2 or 1)})
        assert effect(changed) != effect(default), option
        settings = Settings(strategy=changed)
        assert msgspec.json.decode(msgspec.json.encode(settings), type=Settings) == settings
        for nonsense in ("nan", "inf", "-1", "", "much"):
            with pytest.raises(TillsignError, match="out of range"):
                choose(name, {option: nonsense})


@each
def test_another_strategys_option_is_an_error(name):
    options = {option for kind in STRATEGIES.values() for option in kind.__struct_fields__}
    for option in options - set(STRATEGIES[name].__struct_fields__):
        with pytest.raises(TillsignError, match="has no use for"):
            choose(name, {option: 0.1})


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("coordinate --corpus none --server-rate 0.1", "has no use for server-rate"),
        ("simulate --strategy median --noise 1", "has no use for noise"),
        ("simulate --strategy trimmed-mean --option trim=0.7", "out of range"),
    ],
)
def test_the_commands_refuse_them_before_any_work(tmp_path, arguments, cause):
    result = run("tillsign-trainer", *arguments.split(), cwd=tmp_path)
    assert (result.returncode, cause in result.stderr, list(tmp_path.iterdir())) == (2, True, [])


def test_momentum_adds_a_share_of_the_last_step():
    given = [Update({key: np.full_like(t, 0.1) for key, t in WEIGHTS.items()}, 1)]
    strategy = choose("fedavgm", {"momentum": 0.5})
    weights, _ = combined(strategy, given, combined(strategy, given)[1])
    np.testing.assert_allclose([weights["w"][0, 0], weights["variance"][0]], [1.15, 1.1])
