"""A release's ONNX graphs. Weights are inputs, so a round can change them."""

import logging
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.fx.experimental.proxy_tensor import make_fx

from edge_agent.image.canvas import CROPPED
from edge_agent.matching.episodes import SIZE
from edge_agent.matching.frontend import frontend_of
from edge_agent.model.spec import Model, Network
from trainer.export.aligners import align_graph
from trainer.training.checkpoint import Checkpoint
from trainer.training.loss import episode_loss
from trainer.training.networks import new_encoder, tensors_of

_STEPS, _REFERENCE_STEPS = 157, 41  # for tracing: equal to no size of the network
_FREE_AXES = {"frames": [1], "mask": [0], "paths": [0, 1], "members": [1], "pictures": [0]}


def exported(checkpoint: Checkpoint, gradient: bool = True) -> Model:
    network, width = checkpoint.run.recipe.network, checkpoint.run.recipe.width
    graphs = {"encoder": encoder_graph(network, width)}
    if network is not Network.SIGNET:
        graphs["align"] = align_graph(network)
        if gradient:
            graphs["gradient"] = gradient_graph(network, width)
    return Model(checkpoint.run.spec, graphs, checkpoint.weights)


@cache
def encoder_graph(network: Network, width: int) -> bytes:
    """The encoder's inputs and weights to the embedding."""
    encoder = new_encoder(network, width).eval()
    weights = tensors_of(encoder)
    names = ["pictures"] if network is Network.SIGNET else ["frames", "mask"]

    def embed(*inputs: Tensor) -> Tensor:
        named = dict(zip(weights, inputs[len(names) :], strict=True))
        embedding: Tensor = torch.func.functional_call(encoder, named, inputs[: len(names)])
        return embedding

    return _export(embed, _examples(network, *names), weights, ["embedding"])


@cache
def gradient_graph(network: Network, width: int) -> bytes:
    """An aligned episode and weights to the loss, and `grad/NAME` for every weight."""
    encoder = new_encoder(network, width)
    weights = dict(encoder.named_parameters())

    def gradients(
        frames: Tensor, mask: Tensor, paths: Tensor, members: Tensor, *values: Tensor
    ) -> list[Tensor]:
        named = dict(zip(weights, values, strict=True))
        embedding = torch.func.functional_call(encoder, named, (frames, mask))
        loss = episode_loss(embedding, paths, members)
        return [loss, *torch.autograd.grad(loss, values)]

    examples = _examples(network, "frames", "mask", "paths", "members")
    backward = {torch.ops.aten.convolution_backward.default: _convolution_backward}
    traced = make_fx(gradients, backward, tracing_mode="symbolic")(
        *examples.values(), *weights.values()
    )
    return _export(traced, examples, weights, ["loss", *(f"grad/{name}" for name in weights)])


def _examples(network: Network, *names: str) -> dict[str, Tensor]:
    frontend = frontend_of(network.modality)
    shapes = {
        "frames": (frontend.CHANNELS, frontend.STRIDE * _STEPS),
        "mask": (_STEPS,),
        "paths": (_REFERENCE_STEPS, _STEPS),
        "members": (SIZE, _STEPS),
        "pictures": (2, 1, *CROPPED),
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
    weights: Mapping[str, Tensor],
    outputs: Sequence[str],
) -> bytes:
    free = [dict.fromkeys(_FREE_AXES[name], torch.export.Dim.DYNAMIC) for name in examples]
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
