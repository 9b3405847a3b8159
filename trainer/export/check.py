"""Compare the exported graphs with torch. An exporter can freeze an axis without a word."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np
import torch
from torch import Tensor

from broker.support.errors import TillsignError
from edge_agent.arrays import Floats, Weights
from edge_agent.features.frontend import frontend_of
from edge_agent.features.image.canvas import CROPPED
from edge_agent.features.packing import Packed, pack
from edge_agent.features.pen.coordinates import LENGTH
from edge_agent.features.pen.resampling import MAX_FRAMES, MIN_FRAMES
from edge_agent.learning.episodes import SIZE, align_episode
from edge_agent.matchers.aligner import Aligner
from edge_agent.release.runtime import Graph
from edge_agent.release.spec import Model, Network
from trainer.networks import paper_cnn
from trainer.networks.loss import episode_gaps, episode_step
from trainer.networks.networks import new_encoder, tensors_of
from trainer.networks.recipe import Layout

TOLERANCE = 1e-4
_BATCHES = ([MIN_FRAMES], [101], [MAX_FRAMES], [60, 333], [90] * 16)
# Now and then a ReLU's input is 0 but for rounding, and the two take different slopes.
# So a gradient's error is the median of several tries.
_TRIES = 5


def check_export(model: Model, layout: Layout) -> dict[str, float]:
    """Each graph's worst relative error, over several lengths and batch sizes."""
    errors = defaultdict(list)
    for graph, error in _Comparison(model, layout).errors():
        errors[graph].append(error)
    worst = {graph: float(np.max(values)) for graph, values in errors.items()}
    for graph, error in worst.items():
        if not error <= TOLERANCE:
            raise TillsignError(f"the exported {graph} graph differs from torch by {error:.1e}")
    return worst


class _Comparison:
    def __init__(self, model: Model, layout: Layout):
        self._model, self._network = model, new_encoder(layout).eval()
        self._weights = {name: model.weights[name] for name in tensors_of(self._network)}
        self._network.load_state_dict(_tensors(self._weights))
        self._rng = np.random.default_rng(0)

    def errors(self) -> Iterator[tuple[str, float]]:
        encoder = self._graph("encoder")
        for lengths in _BATCHES:
            inputs = self._inputs(lengths)
            yield "encoder", _error(encoder.run(inputs)[0], self._network(**_tensors(inputs)))
        if "align" in self._model.graphs:
            yield from self._on_episodes()
        elif isinstance(self._network, paper_cnn.PaperCnn):
            yield from self._on_batches(self._network.train())

    def _on_episodes(self) -> Iterator[tuple[str, float]]:
        aligner, gradient = Aligner(self._model.graphs), self._graph("gradient")
        for longest in (60, MAX_FRAMES):
            errors = []
            for _ in range(_TRIES):
                episode = self._packed(self._rng.integers(MIN_FRAMES, longest, SIZE).tolist())
                embedding = self._network(**_tensors(episode.inputs)).detach()
                first, *others = (embedding.numpy()[span] for span in episode.spans)
                paths = align_episode(episode, embedding.numpy(), aligner.align)
                gaps = np.array([aligner.align(first, other)[0] for other in others])
                expected = episode_gaps(self._network, embedding, **_tensors(paths))[0, 1:]
                yield "align", _error(gaps, expected)
                yield "gaps", _error(aligner.gaps(others, first), expected)
                inputs = episode.inputs | paths
                tensors = _tensors(inputs) | dict(self._network.named_parameters())
                errors.append(_worst(gradient, inputs, episode_step(self._network, tensors)))
            yield "gradient", float(np.median(errors))

    def _on_batches(self, network: paper_cnn.PaperCnn) -> Iterator[tuple[str, float]]:
        gradient, held = self._graph("gradient"), tensors_of(network)
        for size in (1, 3):
            errors = []
            for _ in range(_TRIES):
                # Soft, since a sure and right network would leave no gradient to compare.
                classes = self._rng.dirichlet([1, 1], size).astype(np.float32)
                inputs = self._inputs([LENGTH] * size) | {"classes": classes}
                tensors = _tensors(inputs) | held | dict(network.named_parameters())
                expected = paper_cnn.step(network, tensors)
                for layer in range(len(network.convolutions)):  # batch norm cancels these
                    del expected[f"grad/convolutions.{layer}.bias"]
                errors.append(_worst(gradient, inputs, expected))
            yield "gradient", float(np.median(errors))

    def _graph(self, name: str) -> Graph:
        return Graph(self._model.graphs[name], constants=self._weights)

    def _inputs(self, lengths: list[int]) -> Weights:
        if self._model.spec.network is Network.SIGNET:
            return {"pictures": self._rng.random((len(lengths), 1, *CROPPED), np.float32) ** 20}
        if self._model.spec.network is Network.PAPER_CNN:
            return {"coordinates": self._rng.random((len(lengths), 2, LENGTH), np.float32) - 0.5}
        return self._packed(lengths).inputs

    def _packed(self, lengths: list[int]) -> Packed:
        frontend = frontend_of(self._model.spec.modality)
        shapes = [(frontend.CHANNELS, length) for length in lengths]
        return pack([self._rng.standard_normal(shape, np.float32) for shape in shapes], frontend)


def _worst(graph: Graph, inputs: Weights, expected: Mapping[str, Tensor]) -> float:
    actual = dict(zip(graph.outputs, graph.run(inputs), strict=True))
    return float(np.max([_error(actual[name], tensor) for name, tensor in expected.items()]))


def _error(actual: Floats, expected: Tensor) -> float:
    wanted = expected.detach().numpy()
    if actual.shape != wanted.shape:
        return float("inf")
    return float(np.linalg.norm(actual - wanted) / max(float(np.linalg.norm(wanted)), 1e-12))


def _tensors(arrays: Weights) -> dict[str, Tensor]:
    return {name: torch.tensor(array) for name, array in arrays.items()}
