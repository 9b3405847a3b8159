"""Train the finder's networks on pages that other processes make up meanwhile."""

import logging
import math
import time
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
import torch
from msgspec import Struct
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset
from tqdm import tqdm

from broker.support.errors import TillsignError
from trainer.finder.examples import examples
from trainer.finder.muon import Muon
from trainer.finder.networks import Network, reframed
from trainer.networks.paper_cnn import quickest_precision
from trainer.paperwork.supplies import Supplies

log = logging.getLogger(__name__)

REPORT_STEPS = 200
WARM_UP_STEPS = 40
DECAY = 0.05


class Recipe(Struct, frozen=True):
    steps: int = 12_000
    batch: int = 32
    learning_rate: float = 4e-3
    seed: int = 0
    minutes: float | None = None
    """Where the steps would take longer, the schedule follows the clock."""

    @property
    def pages(self) -> int:
        """New ones for each step. The rest of a batch is earlier ones, changed a little."""
        return math.ceil(self.batch / 16)

    @property
    def remembered(self) -> int:
        return 160 * self.batch


class _Pages(Dataset[Any]):
    def __init__(self, supplies: Supplies, recipe: Recipe):
        self._supplies, self._recipe = supplies, recipe

    def __len__(self) -> int:
        return self._recipe.steps

    def __getitem__(self, step: int) -> dict[str, list[np.ndarray]]:
        rng = np.random.default_rng([self._recipe.seed, step])
        made = examples(rng, self._supplies, self._recipe.pages)
        return {
            name: [np.stack(part) for part in zip(*some, strict=True)]
            for name, some in made.items()
        }


class _Memory:
    """The latest examples, on the device."""

    def __init__(self, size: int, device: str):
        self._size, self._device, self._count = size, device, 0
        self._held = torch.zeros((), device=device)
        self._parts: list[Tensor] = []

    def add(self, parts: list[Tensor]) -> None:
        self._parts = self._parts or [
            part.new_empty((self._size, *part.shape[1:]), device=self._device) for part in parts
        ]
        count = len(parts[0])
        start = min(self._count % self._size, self._size - count)
        for held, part in zip(self._parts, parts, strict=True):
            held[start : start + count].copy_(part, non_blocking=True)
        self._count += count
        self._held.fill_(min(self._count, self._size))

    def draw(self, count: int) -> list[Tensor]:
        chosen = (torch.rand(count, device=self._device) * (self._held - 0.01)).long()
        return [part[chosen].float() for part in self._parts]


def _loss(network: Network, views: Tensor, truth: Tensor, precision: torch.dtype) -> Tensor:
    """On views that are moved, zoomed, darker or paler, and half of them upside down."""
    chance = torch.rand(len(views), 6, device=views.device) * 2 - 1
    zoom = (1.03 + 0.08 * chance[:, :2]) * chance[:, 2:3].sign().add(0.5).sign()
    shift = 0.04 * chance[:, 3:5]
    views = reframed(views[:, None] / 255, zoom, shift) ** (0.3 * chance[:, 5:, None, None]).exp()
    with torch.autocast(
        views.device.type, precision, precision != torch.float32, cache_enabled=False
    ):
        answers = network(views)
    return network.loss(answers.float(), network.moved(truth, zoom, shift))


def _recorded(learn: Callable[[], None]) -> Callable[[], None]:
    """As one CUDA graph. Launching its many small kernels would take longer than running them."""
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()  # type: ignore[no-untyped-call]
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            learn()
    torch.cuda.current_stream().wait_stream(stream)
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):
        learn()
    return graph.replay


def train_finder(
    networks: dict[str, Network],
    supplies: Supplies,
    recipe: Recipe,
    device: str,
    jobs: int,
    save: Callable[[int], None],
) -> None:
    """`save` is called with the steps taken, now and then and at the end."""
    torch.manual_seed(recipe.seed)
    cv2.setNumThreads(1)  # before the fork, after which its threads could never be stopped
    started, seconds = time.monotonic(), 60 * (recipe.minutes or math.inf)
    cuda = device != "cpu"
    pages = iter(DataLoader(_Pages(supplies, recipe), None, num_workers=jobs, pin_memory=cuda))
    together = nn.ModuleDict(networks).to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    rate = torch.zeros((), device=device)
    kernels = [w for w in together.parameters() if w.ndim == 4 and min(w.shape[:2]) >= 16]
    others = [w for w in together.parameters() if not any(w is kernel for kernel in kernels)]
    muon, precision = Muon(kernels, rate, DECAY), quickest_precision(device)
    adam = torch.optim.AdamW(others, rate, (0.9, 0.98), weight_decay=DECAY, capturable=cuda)
    memories = {name: _Memory(recipe.remembered, device) for name in networks}
    means = {name: torch.zeros((), device=device) for name in networks}

    def learn() -> None:
        together.zero_grad()
        for name, network in networks.items():
            views, truth = memories[name].draw(recipe.batch * network.SHARE)
            loss = _loss(network, views, truth, precision)
            loss.backward()  # type: ignore[no-untyped-call]
            nn.utils.clip_grad_norm_(network.parameters(), 2.0)
            means[name].lerp_(loss.detach(), 0.01)
        muon.step()
        adam.step()

    take_step = learn
    for step, made in enumerate(tqdm(pages, "training", disable=None), 1):
        for name, parts in made.items():
            memories[name].add(parts)
        if cuda and step == 1:
            take_step = _recorded(learn)
        done = min(max(step / recipe.steps, (time.monotonic() - started) / seconds), 1)
        rate.fill_(recipe.learning_rate * min(step / WARM_UP_STEPS, 1, 0.01 + (1 - done) / 0.6))
        take_step()
        if done == 1 or step % REPORT_STEPS == 0:
            losses = {name: mean.item() / (1 - 0.99**step) for name, mean in means.items()}
            if not math.isfinite(sum(losses.values())):
                raise TillsignError(f"training diverged by step {step}")
            log.info("step %d: %s", step, ", ".join(f"{n} {v:.3f}" for n, v in losses.items()))
            save(step)
        elif cuda and step % 20 == 0:
            torch.cuda.synchronize()  # or the clock would run ahead of the steps
        if done == 1:
            return
