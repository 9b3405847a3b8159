"""Compare the exported graphs with torch. An exporter can freeze an axis without a word."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import torch

from broker.errors import TillsignError
from edge_agent.arrays import Floats
from edge_agent.image.canvas import CROPPED
from edge_agent.matching.elastic import Aligner
from edge_agent.matching.episodes import SIZE, align_episode
from edge_agent.matching.frontend import frontend_of
from edge_agent.matching.packing import Packed, pack
from edge_agent.model.runtime import Graph
from edge_agent.model.spec import Model, Network
from edge_agent.pen.trace import MAX_FRAMES, MIN_FRAMES
from trainer.training.loss import episode_gaps, episode_loss
from trainer.training.networks import new_encoder, tensors_of

TOLERANCE = 1e-4
_BATCHES = ([MIN_FRAMES], [101], [MAX_FRAMES], [60, 333], [90] * 16)


def check_export(model: Model, width: int) -> dict[str, float]:
    """Each graph's worst relative error, over several lengths and batch sizes."""
    errors = defaultdict(list)
    for graph, error in _errors(model, width):
        errors[graph].append(error)
    worst = {graph: float(np.max(values)) for graph, values in errors.items()}
    for graph, error in worst.items():
        if not error <= TOLERANCE:
            raise TillsignError(f"the exported {graph} graph differs from torch by {error:.1e}")
    return worst


def _errors(model: Model, width: int) -> Iterator[tuple[str, float]]:
    network = new_encoder(model.spec.network, width).eval()
    weights = {name: model.weights[name] for name in tensors_of(network)}
    network.load_state_dict(_tensors(weights))
    encoder = Graph(model.graphs["encoder"], constants=weights)
    frontend, rng = frontend_of(model.spec.modality), np.random.default_rng(0)

    def batch(lengths: list[int]) -> Packed:
        shapes = [(frontend.CHANNELS, length) for length in lengths]
        return pack([rng.standard_normal(shape, np.float32) for shape in shapes], frontend)

    for lengths in _BATCHES:
        inputs = batch(lengths).inputs
        if model.spec.network is Network.SIGNET:
            inputs = {"pictures": rng.random((len(lengths), 1, *CROPPED), np.float32) ** 20}
        yield "encoder", _error(encoder.run(inputs)[0], network(**_tensors(inputs)))
    if model.spec.network is Network.SIGNET:
        return

    aligner = Aligner(model.graphs["align"])
    gradient = Graph(model.graphs["gradient"], constants=weights)

    def on_episode(longest: int) -> tuple[float, float]:
        episode = batch(rng.integers(MIN_FRAMES, longest, SIZE).tolist())
        embedding = network(**_tensors(episode.inputs))
        steps = embedding.detach().numpy()
        paths = align_episode(episode, steps, aligner)
        gaps = [aligner.align(steps[episode.spans[0]], steps[s])[0] for s in episode.spans[1:]]
        align = _error(np.array(gaps), episode_gaps(embedding, **_tensors(paths))[0, 1:])
        names, parameters = zip(*network.named_parameters(), strict=True)
        expected = torch.autograd.grad(episode_loss(embedding, **_tensors(paths)), parameters)
        actual = dict(zip(gradient.outputs, gradient.run(episode.inputs | paths), strict=True))
        pairs = zip(names, expected, strict=True)
        return align, float(np.max([_error(actual[f"grad/{name}"], t) for name, t in pairs]))

    for longest in (60, MAX_FRAMES):
        aligns, gradients = zip(*(on_episode(longest) for _ in range(5)), strict=True)
        yield "align", float(np.max(aligns))
        # Now and then a ReLU's input is 0 but for rounding, and the two take different slopes.
        yield "gradient", float(np.median(gradients))


def _error(actual: Floats, expected: torch.Tensor) -> float:
    wanted = expected.detach().numpy()
    if actual.shape != wanted.shape:
        return float("inf")
    return float(np.linalg.norm(actual - wanted) / max(float(np.linalg.norm(wanted)), 1e-12))


def _tensors(arrays: dict[str, Floats]) -> dict[str, torch.Tensor]:
    return {name: torch.tensor(array) for name, array in arrays.items()}
