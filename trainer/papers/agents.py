"""A fleet's local training in torch, with the signatures and weights kept on the device.

It takes the steps of the network's learner, and a test holds the two equal. The steps are too small
to fill a GPU, so there each agent replays a recorded round on a stream of its own.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor

from broker.protocol.messages import Training
from broker.protocol.updates import Update
from edge_agent.arrays import Floats, Weights
from edge_agent.learning.classifier import RUNNING, labelled
from edge_agent.learning.episodes import Signer
from edge_agent.learning.fine_tune import GRADIENT
from trainer.coordinator.aggregation import aggregate
from trainer.coordinator.settings import Settings
from trainer.networks.description import new_encoder
from trainer.networks.paper_cnn import PaperCnn, quickest_precision
from trainer.networks.recipe import Layout


class Agents:
    def __init__(
        self, layout: Layout, tills: Sequence[Sequence[Signer]], training: Training, device: str
    ):
        network = new_encoder(layout).to(device)
        assert isinstance(network, PaperCnn)
        network.precision = quickest_precision(device)
        self._network, self._training, self._device = network, training, device
        self._trained = [name for name, _ in network.named_parameters()]
        self._running = [name for name in network.tensors() if name not in self._trained]
        self._shapes = {n: network.tensors()[n].shape for n in self._trained + self._running}
        self._sizes = [shape.numel() for shape in self._shapes.values()]
        # A recorded round knows its inputs only by address, so they must stay alive here.
        self._data = [[torch.tensor(a, device=device) for a in labelled(till)] for till in tills]
        self._counts = [len(classes) for _, classes in self._data]
        self._weights = torch.zeros(len(tills), sum(self._sizes), device=device)
        self._losses = torch.zeros(len(tills), device=device)
        self._draws = [
            [torch.tensor(array, device=device) for array in draw]
            for draw in self._draw(np.random.default_rng(0))
        ]
        self._streams = [
            torch.cuda.Stream() if device == "cuda" else None  # type: ignore[no-untyped-call]
            for _ in tills
        ]
        self._rounds = [
            _recorded(partial(self._train, number, *held), self._streams[number])
            for number, held in enumerate(self._data)
        ]

    def round(
        self, start: Weights, moments: Weights, settings: Settings, rng: np.random.Generator
    ) -> tuple[Weights, Weights, float]:
        """The coordinator's next weights and moments, and the agents' mean loss."""
        training, counts = self._training, self._counts
        flat = np.concatenate([start[name].ravel() for name in self._shapes])
        begun = torch.tensor(flat, device=self._device)
        self._weights[:], self._losses[:] = begun, 0
        for held, drawn in zip(chain(*self._draws), chain(*self._draw(rng)), strict=True):
            held.copy_(torch.from_numpy(drawn), non_blocking=True)
        for stream, train in zip(self._streams, self._rounds, strict=True):
            if stream:
                stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                train()
        for stream in filter(None, self._streams):
            stream.synchronize()
        updates = [
            Update({name: t.numpy() for name, t in self._named(delta).items()}, count)
            for delta, count in zip((self._weights - begun).cpu(), counts, strict=True)
        ]
        bounded = [update.within(training.max_norm) for update in updates]
        after = aggregate(start, lambda: bounded, len(counts), settings, moments, self._trained)
        return *after, self._losses.sum().item() / (training.epochs * sum(counts))

    def _draw(self, rng: np.random.Generator) -> list[tuple[Any, Floats]]:
        draw = self._network.LEARNER.draw
        return [draw(count, self._training, rng) for count in self._counts]

    def _train(self, number: int, coordinates: Tensor, classes: Tensor) -> None:
        flat, training = self._weights[number], self._training
        direction = self._network.LEARNER.optimiser()
        weights = {
            name: view.detach().requires_grad_(name in self._trained)
            for name, view in self._named(flat).items()
        }
        orders, noises = (
            [batch for epoch in drawn for batch in epoch.split(training.batch_size)]
            for drawn in self._draws[number]
        )
        for rows, noise in zip(orders, noises, strict=True):
            batch = {"coordinates": coordinates[rows], "classes": classes[rows], "noise": noise}
            outputs = self._network.step(batch | weights)
            gradient = torch.cat([outputs[GRADIENT + name].flatten() for name in self._trained])
            flat[: len(gradient)].sub_(direction(gradient), alpha=training.learning_rate)
            flat[len(gradient) :] = torch.cat([outputs[RUNNING + name] for name in self._running])
            self._losses[number].add_(outputs["loss"].detach(), alpha=len(rows))

    def _named(self, flat: Tensor) -> dict[str, Tensor]:
        parts = zip(self._shapes.items(), torch.split(flat, self._sizes), strict=True)
        return {name: part.view(shape) for (name, shape), part in parts}


def _recorded(work: Callable[[], None], stream: torch.cuda.Stream | None) -> Callable[[], None]:
    """As a CUDA graph. The libraries set themselves up in a first run, which is not recorded."""
    if stream is None:
        return work
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        work()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), stream=stream):
        work()
    return graph.replay
