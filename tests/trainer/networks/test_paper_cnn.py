from functools import cache

import numpy as np
import pytest
import torch
from msgspec.structs import replace

from broker.protocol.messages import Training
from edge_agent.features.pen.coordinates import LENGTH, coordinates
from edge_agent.federation.membership import Membership
from edge_agent.federation.task import CustomerTask
from edge_agent.learning.loading import load_learner
from edge_agent.release.file import load_release
from edge_agent.release.spec import Network
from edge_agent.signatures.pen import PenSignature
from edge_agent.till.models import installed_path
from tests.helpers.classifiers import assert_same_step, in_process
from tests.helpers.rig import Rig, assert_works
from tests.helpers.support import eventually, writer
from trainer.coordinator.volunteers import Volunteers
from trainer.corpus.synthetic import synthetic_writer, synthetic_writers
from trainer.corpus.writers import hold_out
from trainer.networks.description import recipe_for
from trainer.networks.paper_cnn import PaperCnn, cross_entropy
from trainer.networks.wide_convolution import convolve
from trainer.simulation.fleet import set_up_till
from trainer.training.release import export_release
from trainer.training.train import train

pytestmark = pytest.mark.xdist_group("paper-cnn")

RECIPE = recipe_for(Network.PAPER_CNN, steps=12, width=16)
WRITERS = synthetic_writers(8, seed=3, genuine=6, forged=4)


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    trained = train(WRITERS, RECIPE, tmp_path_factory.mktemp("run"))
    return export_release(trained, hold_out(WRITERS, RECIPE.validation_share, 0)[1])


@cache
def customers(till):
    return [synthetic_writer(10 * till + n, genuine=3 + till, forged=2) for n in (1, 2)]


def test_it_has_the_papers_size():
    assert sum(p.numel() for p in PaperCnn(128, 61).parameters()) == 642_018


@pytest.mark.parametrize(("channels", "kernel"), [(2, 61), (8, 3), (8, 11), (8, 21), (8, 61)])
@pytest.mark.parametrize(("precision", "slack"), [(torch.float32, 1e-5), (torch.bfloat16, 0.02)])
def test_outputs_and_gradients_agree_with_the_plain_layer(channels, kernel, precision, slack):
    torch.manual_seed(0)
    layer = torch.nn.Conv1d(channels, 6, kernel, 2, kernel // 2)
    signal, upstream = torch.randn(3, channels, 200, requires_grad=True), torch.randn(3, 6, 100)
    fast = convolve(layer, signal.permute(2, 0, 1).to(precision)).permute(1, 2, 0).float()
    ours, theirs = (
        (output, *torch.autograd.grad(output, [signal, *layer.parameters()], upstream))
        for output in (fast, layer(signal))
    )
    for actual, expected in zip(ours, theirs, strict=True):
        assert (actual - expected).norm() <= slack * expected.norm()


def test_the_whole_network_agrees_with_its_plain_form():
    torch.manual_seed(0)
    network, batch = PaperCnn(32, 61), torch.tensor(coordinates(writer(1).genuine[:8]))
    # Batch norm cancels a convolution's bias, which leaves it no gradient to compare.
    weights = [p for n, p in network.named_parameters() if n[:4] != "conv" or "weight" in n]
    ours, theirs = (
        (logits, *torch.autograd.grad(cross_entropy(logits, torch.eye(2).repeat(4, 1)), weights))
        for logits in (network.fast(batch), network.plain(batch))
    )
    for actual, expected in zip(ours, theirs, strict=True):
        assert (actual - expected).norm() <= 0.01 * expected.norm()


def test_input_is_centred_scaled_and_padded_and_a_long_one_keeps_its_end():
    short = PenSignature(np.array([[0, 10], [1, 10], [5, 40]]), np.zeros(3, bool))
    expected = np.zeros((2, LENGTH))
    expected[:, :3] = [[-0.4, -0.2, 0.6], [-1 / 3, -1 / 3, 2 / 3]]
    np.testing.assert_allclose(coordinates([short])[0], expected, atol=1e-7)
    line = np.linspace(0, 1, 3000)
    long = PenSignature(np.column_stack([line, line > 0.9]), np.zeros(3000, bool))
    np.testing.assert_allclose(coordinates([long])[0, :, -1], [0.5, 0.9], atol=1e-3)


def test_a_round_over_mqtt_agrees_with_one_in_process(release, broker, tmp_path):
    """One batch holds all of a till's signatures, so that their order cannot matter."""
    training, tills = (
        Training(2, 64, 0.01, max_norm=1e6, quantised=False),
        [customers(1), customers(2)],
    )
    with Rig(broker, tmp_path, release) as rig:
        for number, members in enumerate(tills):
            set_up_till(broker.folder, tmp_path / f"till-{number}", members, forgeries=True)
            rig.agent(f"till-{number}", CustomerTask(rig.till(f"till-{number}").store, "cpu", 1))
        rig.coordinate(2, training=training)
        till = rig.till("till-0")
        eventually(lambda: Membership(till.home).memory.release == 2)
        held = installed_path(till.home, Network.PAPER_CNN)
        eventually(lambda: load_release(held).name == rig.release(2).name)
        assert_works(till)  # with the starter, as before
        over_mqtt = rig.release(2).model.weights
    model, rng = release.model, np.random.default_rng(0)
    here = in_process(RECIPE, model, tills, training)
    assert_same_step(model.weights, over_mqtt, here, slack=0.03)

    first, second = (
        load_learner(model).fine_tune(model.weights, till, training, rng) for till in tills
    )
    for name in ("norms.0.running_mean", "norms.2.running_var"):
        np.testing.assert_allclose(
            over_mqtt[name], (12 * first[name] + 14 * second[name]) / 26, rtol=1e-3, atol=1e-5
        )


def test_the_coordinator_trains_and_judges_it(release):
    volunteers = Volunteers(release, WRITERS, "cpu")
    model = volunteers.train(
        release.model, replace(Training(), batch_size=32), np.random.default_rng()
    )
    candidate = volunteers.appraise(model)
    assert candidate.name != release.name
    assert candidate.errors["strangers"] == pytest.approx(0.5, abs=0.05)
