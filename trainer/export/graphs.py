"""A release's ONNX graphs. Weights are inputs, so a round can change them."""

import logging
import warnings
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch._decomp import get_decompositions
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.experimental.symbolic_shapes import DimDynamic, ShapeEnv, StatelessSymbolicContext

from trainer.networks.description import Tensors, new_encoder, tensors
from trainer.networks.recipe import Layout

_WITH_WEIGHTS = ("encoder", "gradient")


def graphs_of(layout: Layout, gradient: bool = True) -> dict[str, bytes]:
    """The gradient graph takes longest to export, and scoring does without it."""
    names = [name for name in new_encoder(layout).graphs() if gradient or name != "gradient"]
    return {name: graph_of(layout, name) for name in names}


@cache
def graph_of(layout: Layout, name: str) -> bytes:
    encoder = new_encoder(layout).train(name == "gradient")
    source, weights = encoder.graphs()[name], encoder.tensors() if name in _WITH_WEIGHTS else {}
    examples = tensors(source.example(np.random.default_rng(0), source.sizes[0]))
    inputs = examples | weights
    free = [source.free_axes.get(given, [0]) if given in examples else [] for given in inputs]

    def outputs(*values: Tensor) -> list[Tensor]:
        return list(source.function(dict(zip(inputs, values, strict=True))).values())

    function = _with_backward(outputs, inputs, free) if name == "gradient" else outputs
    model = to_onnx(function, inputs, free, list(source.function(inputs)))
    return bytes(model.SerializeToString())


def _with_backward(
    function: Callable[..., Any], inputs: Tensors, free: list[list[int]]
) -> Callable[..., Any]:
    """Trace a function that calls autograd into plain operators, which ONNX has."""
    aten = torch.ops.aten
    backward: Any = get_decompositions(
        [aten._native_batch_norm_legit, aten.native_batch_norm_backward]
    )
    backward[aten.convolution_backward.default] = _convolution_backward
    # Only the free axes are symbols. With a symbol for every size, tracing takes minutes.
    mode, fakes = FakeTensorMode(shape_env=ShapeEnv(), allow_non_fake_inputs=True), []
    for tensor, axes in zip(inputs.values(), free, strict=True):
        sizes = [DimDynamic.DUCK if n in axes else DimDynamic.STATIC for n in range(tensor.ndim)]
        fakes.append(mode.from_tensor(tensor, symbolic_context=StatelessSymbolicContext(sizes)))
    return make_fx(function, backward, tracing_mode="symbolic")(*fakes)


def _convolution_backward(
    grad: Tensor,
    inputs: Tensor,
    weight: Tensor,
    _bias_sizes: Any,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    _transposed: bool,
    _output_padding: Any,
    _groups: int,
    wanted: list[bool],
) -> tuple[Tensor | None, Tensor, Tensor]:
    """ONNX has no such operator. This covers our layers: only the first one has a stride."""
    padded = torch.nn.functional.pad(inputs[0], padding * 2)
    span = (grad.shape[2] - 1) * stride[0] + 1
    taps = [
        grad[0] @ padded[:, tap * dilation[0] : tap * dilation[0] + span : stride[0]].T
        for tap in range(int(weight.shape[2]))
    ]
    upstream = None
    if wanted[0]:
        reversed_weight = weight.transpose(0, 1).flip(2)
        upstream = torch.conv1d(grad, reversed_weight, padding=padding, dilation=dilation)
    return upstream, torch.stack(taps, 2), grad[0].sum(1)


def to_onnx(
    function: Callable[..., Any], inputs: Tensors, free: list[list[int]], outputs: list[str]
) -> Any:
    """`free` lists each input's axes that may vary."""
    module = torch.nn.Module().eval()  # the exporter takes nothing else
    module.forward = lambda inputs: function(*inputs)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module,
            ([tensor.detach() for tensor in inputs.values()],),
            input_names=list(inputs),
            output_names=outputs,
            dynamic_shapes=([dict.fromkeys(axes, torch.export.Dim.DYNAMIC) for axes in free],),
            opset_version=18,
            external_data=False,
            verbose=False,
        )
    assert program is not None
    model: Any = program.model_proto
    # The exporter's notes hold stack traces, and so the paths of the machine that ran it.
    graph = model.graph
    for part in (model, graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        del part.metadata_props[:]
    del graph.value_info[:]
    unused = set(inputs) - {name for node in graph.node for name in node.input}
    for given in [given for given in graph.input if given.name in unused]:
        graph.input.remove(given)
    return model
