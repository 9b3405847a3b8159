"""The three ONNX graphs of a pen release. Weights are inputs, so a round can change them."""

import logging
import warnings
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import onnx
import onnx.parser
import torch
from torch import Tensor
from torch.fx.experimental.proxy_tensor import make_fx

from edge_agent.pen.episodes import SIZE
from edge_agent.pen.features import CHANNELS
from edge_agent.pen.packing import STRIDE
from edge_agent.pen.trace import MAX_FRAMES
from trainer.training.loss import COST_FLOOR, episode_loss
from trainer.training.network import PenEncoder

_STEPS, _REFERENCE_STEPS = 157, 41  # for tracing: equal to no size of the network

# The operator takes a worse path where two sums tie exactly, so it gets costs with a fixed,
# tiny dither. The gap is read from the true costs.
_ALIGN = """
<ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
align (float[n, width] first, float[m, width] second) => (float gap, int32[2, length] path)
<float base = {{{base}}}, float zero = {{0}}, float one = {{1}},
 float cells = {{{cells}}}, int64[2] square = {{{side}, {side}}}, int64[2] origin = {{0, 0}},
 float scramble = {{43758.547}}, float tiny = {{2e-4}}>
{{
    squares = Gemm <alpha = -2.0, transB = 1> (first, second, base)
    costs = Sqrt (squares)
    size = Shape (costs)

    count = Range (zero, cells, one)
    wave = Sin (count)
    angle = Mul (wave, scramble)
    noise = Sin (angle)
    flat = Mul (noise, tiny)
    field = Reshape (flat, square)
    dither = Slice (field, origin, size)
    dithered = Add (costs, dither)
    path = com.microsoft.DynamicTimeWarping (dithered)

    pairs = Transpose (path)
    indices = Cast <to = 7> (pairs)
    along = GatherND (costs, indices)
    gap = ReduceMean <keepdims = 0> (along)
}}
"""


@cache
def align_graph() -> bytes:
    side = MAX_FRAMES // STRIDE
    text = _ALIGN.format(base=2 + COST_FLOOR, side=side, cells=side * side)
    return bytes(onnx.parser.parse_model(text).SerializeToString())


@cache
def encoder_graph(width: int) -> bytes:
    """Frames, mask and weights to the embedding."""
    network = PenEncoder(width)
    weights = dict(network.named_parameters())

    def embed(frames: Tensor, mask: Tensor, *values: Tensor) -> Tensor:
        named = dict(zip(weights, values, strict=True))
        embedding: Tensor = torch.func.functional_call(network, named, (frames, mask))
        return embedding

    return _export(embed, _examples("frames", "mask"), weights, ["embedding"])


@cache
def gradient_graph(width: int) -> bytes:
    """An aligned episode and weights to the loss, and `grad/NAME` for every weight."""
    network = PenEncoder(width)
    weights = dict(network.named_parameters())

    def gradients(
        frames: Tensor, mask: Tensor, paths: Tensor, members: Tensor, *values: Tensor
    ) -> list[Tensor]:
        named = dict(zip(weights, values, strict=True))
        embedding = torch.func.functional_call(network, named, (frames, mask))
        loss = episode_loss(embedding, paths, members)
        return [loss, *torch.autograd.grad(loss, values)]

    examples = _examples("frames", "mask", "paths", "members")
    backward = {torch.ops.aten.convolution_backward.default: _convolution_backward}
    traced = make_fx(gradients, backward, tracing_mode="symbolic")(
        *examples.values(), *weights.values()
    )
    return _export(traced, examples, weights, ["loss", *(f"grad/{name}" for name in weights)])


def _examples(*names: str) -> dict[str, Tensor]:
    shapes = {
        "frames": (CHANNELS, STRIDE * _STEPS),
        "mask": (_STEPS,),
        "paths": (_REFERENCE_STEPS, _STEPS),
        "members": (SIZE, _STEPS),
    }
    return {name: torch.ones(shapes[name]) for name in names}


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


class _Function(torch.nn.Module):
    def __init__(self, function: Callable[..., Any]):
        super().__init__()
        self._function = [function]  # in a list, so that it is not taken for a submodule

    def forward(self, inputs: list[Tensor]) -> Any:
        return self._function[0](*inputs)


def _export(
    function: Callable[..., Any],
    examples: dict[str, Tensor],
    weights: dict[str, torch.nn.Parameter],
    outputs: Sequence[str],
) -> bytes:
    sizes = (_STEPS, STRIDE * _STEPS, _REFERENCE_STEPS)
    free = [
        {axis: torch.export.Dim.DYNAMIC for axis, size in enumerate(example.shape) if size in sizes}
        for example in examples.values()
    ]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _Function(function).eval(),
            ([*examples.values(), *(weight.detach() for weight in weights.values())],),
            input_names=[*examples, *weights],
            output_names=outputs,
            dynamic_shapes=([*free, *[None] * len(weights)],),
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
    return bytes(model.SerializeToString())
