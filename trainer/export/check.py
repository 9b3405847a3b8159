"""Compare the exported graphs with torch. An exporter can freeze an axis without a word."""

import numpy as np
from torch import Tensor

from broker.support.errors import TillsignError
from edge_agent.arrays import Floats, Weights
from edge_agent.release.runtime import Graph
from edge_agent.release.spec import Model
from trainer.networks.description import GraphSource, new_encoder, tensors
from trainer.networks.recipe import Layout

TOLERANCE = 1e-4
# Now and then rounding decides a ReLU's slope, or which of two steps is nearer. So for all but
# the encoder, an error is the median of several tries.
_TRIES = 5


def check_export(model: Model, layout: Layout) -> dict[str, float]:
    """Each graph's worst relative error, over several lengths and batch sizes."""
    encoder, rng, worst = new_encoder(layout), np.random.default_rng(0), {}
    weights = {name: model.weights[name].copy() for name in encoder.tensors()}
    encoder.load_state_dict(tensors(weights))

    def error(graph: Graph, source: GraphSource, inputs: Weights) -> float:
        actual = dict(zip(graph.outputs, graph.run(inputs | weights), strict=True))
        expected = source.function(tensors(inputs) | encoder.tensors())
        checked = expected.keys() - source.unchecked
        return float(np.max([relative_error(actual[name], expected[name]) for name in checked]))

    for name, source in encoder.graphs().items():
        encoder.train(name == "gradient")
        graph, tries = Graph(model.graphs[name]), range(1 if name == "encoder" else _TRIES)
        errors = [
            [error(graph, source, source.example(rng, n)) for _ in tries] for n in source.sizes
        ]
        worst[name] = float(np.median(errors, axis=1).max())
        if not worst[name] <= TOLERANCE:
            raise TillsignError(
                f"the exported {name} graph differs from torch by {worst[name]:.1e}"
            )
    return worst


def relative_error(actual: Floats, expected: Tensor) -> float:
    wanted = expected.detach().numpy()
    if actual.shape != wanted.shape:
        return float("inf")
    return float(np.linalg.norm(actual - wanted) / max(float(np.linalg.norm(wanted)), 1e-12))
