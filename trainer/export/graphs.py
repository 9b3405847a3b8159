"""A release's ONNX graphs. Weights are inputs, so a round can change them."""

import logging
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch._decomp import get_decompositions
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.experimental.symbolic_shapes import DimDynamic, ShapeEnv, StatelessSymbolicContext

from edge_agent.features.frontend import frontend_of
from edge_agent.features.image.canvas import CROPPED
from edge_agent.features.pen.coordinates import LENGTH
from edge_agent.learning.episodes import SIZE
from edge_agent.release.spec import Model, Network
from trainer.export.aligners import pairing_graphs
from trainer.networks import paper_cnn
from trainer.networks.loss import episode_step
from trainer.networks.networks import new_encoder, tensors_of
from trainer.networks.recipe import Layout
from trainer.training.checkpoint import Checkpoint

_STEPS, _REFERENCE_STEPS, _BATCH = 157, 41, 11  # for tracing: equal to no size of the network
_FREE_AXES = {"frames": [1], "paths": [0, 1], "members": [1]}  # others: the first
_INPUTS = {Network.SIGNET: ["pictures"], Network.PAPER_CNN: ["coordinates"]}

Named = dict[str, Tensor]


def exported(checkpoint: Checkpoint, gradient: bool = True) -> Model:
    layout = checkpoint.run.recipe.layout
    graphs = {"encoder": encoder_graph(layout)}
    if layout.network in (Network.PEN, Network.IMAGE):
        graphs |= pairing_graphs(layout.network)
    if gradient and layout.network is not Network.SIGNET:
        graphs["gradient"] = gradient_graph(layout)
    return Model(checkpoint.run.spec, graphs, checkpoint.weights)


@cache
def encoder_graph(layout: Layout) -> bytes:
    """The encoder's inputs and weights to the embedding."""
    encoder = new_encoder(layout).eval()
    weights, names = tensors_of(encoder), _INPUTS.get(layout.network, ["frames", "mask", "order"])

    def embed(*inputs: Tensor) -> Tensor:
        named = dict(zip(weights, inputs[len(names) :], strict=True))
        embedding: Tensor = torch.func.functional_call(encoder, named, inputs[: len(names)])
        return embedding

    return _export(embed, _examples(layout.network, *names), weights, ["embedding"])


@cache
def gradient_graph(layout: Layout) -> bytes:
    """A batch and the weights to the loss, `grad/NAME` for each, and any running statistics."""
    encoder = new_encoder(layout)
    weights = tensors_of(encoder) | dict(encoder.named_parameters())
    step: Callable[[torch.nn.Module, Named], Named]
    if isinstance(encoder, paper_cnn.PaperCnn):
        step, names = paper_cnn.step, ["coordinates", "classes"]
    else:
        step, names = episode_step, ["frames", "mask", "order", "paths", "members"]
    examples = _examples(layout.network, *names)
    inputs = examples | weights

    def outputs(*values: Tensor) -> list[Tensor]:
        return list(step(encoder, dict(zip(inputs, values, strict=True))).values())

    aten = torch.ops.aten
    backward: Any = get_decompositions(
        [aten._native_batch_norm_legit, aten.native_batch_norm_backward]
    )
    backward[aten.convolution_backward.default] = _convolution_backward
    traced = make_fx(outputs, backward, tracing_mode="symbolic")(*_symbolic(examples, weights))
    return _export(traced, examples, weights, list(step(encoder, inputs)))


def _symbolic(examples: Named, weights: Named) -> list[Tensor]:
    """Stand-ins whose free axes alone are symbols. With every size one, tracing takes minutes."""
    mode = FakeTensorMode(shape_env=ShapeEnv(), allow_non_fake_inputs=True)
    fakes: list[Tensor] = []
    for name, tensor in (examples | weights).items():
        free = _FREE_AXES.get(name, [0]) if name in examples else []
        sizes = [DimDynamic.DUCK if n in free else DimDynamic.STATIC for n in range(tensor.ndim)]
        fakes.append(mode.from_tensor(tensor, symbolic_context=StatelessSymbolicContext(sizes)))
    return fakes


def _examples(network: Network, *names: str) -> Named:
    frontend = frontend_of(network.modality)
    shapes = {
        "frames": (frontend.CHANNELS, frontend.STRIDE * _STEPS),
        "mask": (_STEPS,),
        "order": (_STEPS,),
        "paths": (_REFERENCE_STEPS, _STEPS),
        "members": (SIZE, _STEPS),
        "pictures": (2, 1, *CROPPED),
        "coordinates": (_BATCH, 2, LENGTH),
        "classes": (_BATCH, 2),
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
    free = [dict.fromkeys(_FREE_AXES.get(name, [0]), torch.export.Dim.DYNAMIC) for name in examples]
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
    unused = set(examples) - {name for node in graph.node for name in node.input}
    for given in [given for given in graph.input if given.name in unused]:
        graph.input.remove(given)
    return bytes(model.SerializeToString())
