"""The finder's networks as ONNX graphs, with their weights inside at one byte each."""

from typing import Any

import numpy as np
import torch
from onnx import TensorProto, helper, numpy_helper

from broker.support.errors import TillsignError
from edge_agent.release.runtime import Graph
from trainer.export.check import TOLERANCE, relative_error
from trainer.export.graphs import to_onnx
from trainer.finder.networks import Network

_LEAST_PACKED = 4096  # weights: smaller tensors stay as they are


def graph_of(network: Network) -> bytes:
    network.cpu().eval().to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    darkness = torch.rand(1, 1, network.VIEW.height, network.VIEW.width) ** 8
    network.requires_grad_(False)
    model = to_onnx(network, {"darkness": darkness}, [[]], ["answers"])
    (answers,) = Graph(model.SerializeToString()).run({"darkness": darkness.numpy()})
    if not (error := relative_error(answers, network(darkness))) <= TOLERANCE:
        raise TillsignError(f"the exported finder differs from torch by {error:.1e}")
    _pack(model.graph)
    return bytes(model.SerializeToString())


def _pack(graph: Any) -> None:
    """ONNX Runtime multiplies them out once, as it loads the graph."""
    for tensor in list(graph.initializer):
        weights, name = numpy_helper.to_array(tensor), tensor.name
        if weights.size < _LEAST_PACKED or weights.ndim != 4:
            continue
        steps = np.abs(weights).max(axis=(1, 2, 3), keepdims=True) / 127 + np.float32(1e-12)
        packed = np.rint(weights / steps).astype(np.int8)
        tensor.CopyFrom(numpy_helper.from_array(packed, f"{name}.packed"))
        graph.initializer.append(numpy_helper.from_array(steps, f"{name}.steps"))
        graph.node.insert(0, helper.make_node("Mul", [f"{name}.whole", f"{name}.steps"], [name]))
        cast = helper.make_node("Cast", [f"{name}.packed"], [f"{name}.whole"], to=TensorProto.FLOAT)
        graph.node.insert(0, cast)
