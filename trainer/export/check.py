"""Compare the exported graphs with torch. An exporter can freeze an axis without a word."""

import numpy as np
import torch

from broker.errors import TillsignError
from edge_agent.arrays import Floats
from edge_agent.model.release import Model
from edge_agent.model.runtime import Graph
from edge_agent.pen.episodes import SIZE, align_episode
from edge_agent.pen.features import CHANNELS
from edge_agent.pen.matcher import Aligner
from edge_agent.pen.packing import Packed, pack
from edge_agent.pen.trace import MAX_FRAMES, MIN_FRAMES
from trainer.training.loss import episode_gaps, episode_loss
from trainer.training.network import PenEncoder

TOLERANCE = 1e-4


def check_export(model: Model, width: int) -> dict[str, float]:
    """Each graph's worst relative error, over several lengths and batch sizes."""
    network = PenEncoder(width)
    network.load_state_dict(_tensors(model.weights))
    encoder, gradient = (
        Graph(model.graphs[n], constants=model.weights) for n in ("encoder", "gradient")
    )
    aligner = Aligner(model.graphs["align"])
    rng = np.random.default_rng(0)

    def batch(*lengths: int) -> Packed:
        return pack([rng.standard_normal((CHANNELS, n), np.float32) for n in lengths])

    errors: dict[str, list[float]] = {"encoder": [], "align": [], "gradient": []}
    for packed in (
        batch(MIN_FRAMES),
        batch(101),
        batch(MAX_FRAMES),
        batch(60, 333),
        batch(*[90] * 16),
    ):
        errors["encoder"].append(
            _error(encoder.run(packed.inputs)[0], network(**_tensors(packed.inputs)))
        )
    for longest in (60, MAX_FRAMES):
        episode = batch(*rng.integers(MIN_FRAMES, longest, SIZE))
        embedding = network(**_tensors(episode.inputs))
        steps = embedding.detach().numpy()
        paths = align_episode(episode, steps, aligner)
        gaps = [aligner.align(steps[episode.spans[0]], steps[s])[0] for s in episode.spans[1:]]
        errors["align"].append(
            _error(np.array(gaps), episode_gaps(embedding, **_tensors(paths))[0, 1:])
        )
        names, parameters = zip(*network.named_parameters(), strict=True)
        expected = torch.autograd.grad(episode_loss(embedding, **_tensors(paths)), parameters)
        actual = dict(zip(gradient.outputs, gradient.run(episode.inputs | paths), strict=True))
        errors["gradient"] += [
            _error(actual[f"grad/{n}"], e) for n, e in zip(names, expected, strict=True)
        ]

    worst = {graph: float(np.max(values)) for graph, values in errors.items()}
    for graph, error in worst.items():
        if not error <= TOLERANCE:
            raise TillsignError(f"the exported {graph} graph differs from torch by {error:.1e}")
    return worst


def _error(actual: Floats, expected: torch.Tensor) -> float:
    wanted = expected.detach().numpy()
    if actual.shape != wanted.shape:
        return float("inf")
    return float(np.linalg.norm(actual - wanted) / max(float(np.linalg.norm(wanted)), 1e-12))


def _tensors(arrays: dict[str, Floats]) -> dict[str, torch.Tensor]:
    return {name: torch.tensor(array) for name, array in arrays.items()}
