"""The image starter's network: convolutions that read the line's quality, and `image`'s layers.

Training it takes a GPU. The convolutions are then fixed, and tills fine-tune the rest.
"""

from functools import lru_cache, partial
from types import SimpleNamespace
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from edge_agent.augment.augmenters import training_duplicate
from edge_agent.augment.image_changes import imitation
from edge_agent.features.frontend import Frontend
from edge_agent.features.image.plate import HEIGHT, WIDTH, plate_of
from edge_agent.learning.episodes import pick
from edge_agent.signatures.image import Ink
from trainer.corpus.writers import Split, Writer
from trainer.networks.description import (
    FIXED,
    Description,
    GraphSource,
    Method,
    Setup,
    Tensors,
    tensors,
)
from trainer.networks.elastic import odds_of, separation, squares_of
from trainer.networks.image import ImageEncoder
from trainer.networks.plate_changes import Dice, changed
from trainer.networks.trunk import Trunk, planes

REFERENCES, GENUINE, FORGED = 3, 3, 3
SIZE = REFERENCES + GENUINE + FORGED
CACHED_PLATES = 30_000  # 4.4 GB, on the device that trains


class CnnEncoder(ImageEncoder):
    THRESHOLD, GEOMETRIC = -0.3, False

    def __init__(self, width: int):
        trunk = Trunk(width)
        super().__init__(8 * width, trunk.channels, trunk.channels)
        self.trunk = trunk

    def frontend(self) -> Frontend:
        return cast(Frontend, SimpleNamespace(CHANNELS=self.trunk.channels, STRIDE=1, GAP=0))

    def points(self, inputs: Tensors) -> Tensors:
        weights = {n.removeprefix(FIXED): t for n, t in inputs.items() if n.startswith(FIXED)}
        batch = planes(inputs["plate"][None]), inputs["pose"][None]
        found = torch.func.functional_call(self.trunk, weights, batch)
        return dict(zip(("channels", "places", "inked"), (one[0] for one in found), strict=True))

    def graphs(self) -> dict[str, GraphSource]:
        def plate(rng: np.random.Generator, _size: None) -> dict[str, Any]:
            inked = rng.random((2, HEIGHT, WIDTH)) * rng.random((HEIGHT, 1)) * rng.random(WIDTH)
            return {"plate": (255 * inked).astype(np.uint8), "pose": rng.random(2, np.float32)}

        fixed: dict[str, list[int]] = {"plate": [], "pose": []}
        return super().graphs() | {"points": GraphSource(self.points, plate, [None], fixed)}


class PlateEpisodes(Method):
    """Several writers' episodes in each step. Each one's stranger is another of these writers."""

    EPISODES = 16
    WARM_UP = 40  # steps
    encoder: CnnEncoder

    def __init__(self, setup: Setup):
        super().__init__(setup)
        self.encoder.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        # For several references and for one, and again for a pen against a card.
        self.heads["thresholds"] = thresholds = nn.Embedding(2, 2, device=setup.device)
        nn.init.zeros_(thresholds.weight)
        self._odds = odds_of(setup.writers)
        self._plate = lru_cache(CACHED_PLATES)(partial(_plate, device=setup.device))

    def forward(self, number: int, rng: np.random.Generator) -> Tensor:
        device, count = self._setup.device, min(self.EPISODES, len(self._odds))
        chosen = rng.choice(len(self._odds), count, replace=False, p=self._odds)
        writers = [self._setup.writers[index] for index in chosen]
        signatures = [signature for writer in writers for signature in _episode(writer, rng)]
        if duplicate := training_duplicate(self._setup.spec.augmentation, rng):
            signatures = list(map(duplicate, signatures))
        plates, poses = map(
            torch.stack, zip(*(self._plate(s.ink) for s in signatures), strict=True)
        )
        (cards,) = tensors(
            {"": np.array([w.split is Split.CARD for w in writers])}, device
        ).values()
        dice = Dice(int(rng.integers(2**63)), count, SIZE, device)
        pictures, poses = changed(planes(plates), poses, dice)
        with torch.autocast(device, torch.bfloat16, enabled=self.mixed):
            channels, _, inked = self.encoder.trunk(
                pictures.contiguous(memory_format=torch.channels_last), poses
            )
        rows = self.encoder(channels.flatten(0, 1).T, inked.flatten(), inked.flatten())
        gaps = _gaps(rows.view(count, SIZE, *inked.shape[1:], -1), inked.view(count, SIZE, -1))
        return _loss(gaps, self.heads["thresholds"](cards.long()) + self.encoder.THRESHOLD)

    def rate(self, step: int, steps: int) -> float:
        return min((step + 1) / self.WARM_UP, 1.4 * (1 - step / steps), 1)


def _plate(ink: Ink, device: str) -> tuple[Tensor, Tensor]:
    plate, frame = plate_of(ink)
    return torch.as_tensor(plate, device=device), torch.as_tensor(frame.pose, device=device)


def _episode(writer: Writer, rng: np.random.Generator) -> list[Any]:
    """References, genuine queries and forgeries, as the writer's protocol sets them apart."""
    own: list[Any]
    if writer.split is Split.RANDOM:
        own, pool = pick(writer.genuine, len(writer.genuine), rng), len(writer.genuine) // 2
    else:
        own, pool = writer.genuine, writer.pool
    forged = writer.forged or [imitation(own[i], rng) for i in rng.choice(len(own), FORGED)]
    return (
        pick(own[:pool], REFERENCES, rng)
        + pick(own[pool:], GENUINE, rng)
        + pick(forged, FORGED, rng)
    )


def _gaps(rows: Tensor, inked: Tensor) -> Tensor:
    """(episodes, REFERENCES, SIZE + 1), from (episodes, SIZE, points, values) and a stranger."""
    queries, in_queries = (
        torch.cat([x, x.roll(1, 0)[:, REFERENCES, None]], 1) for x in (rows, inked)
    )
    references, in_references = rows[:, :REFERENCES], inked[:, :REFERENCES]
    there = _costs(references, in_references, queries, in_queries)
    back = _costs(queries, in_queries, references, in_references).transpose(1, 2)
    return (there + back) / (in_references.sum(2)[:, :, None] + in_queries.sum(2)[:, None])


def _costs(rows: Tensor, inked: Tensor, others: Tensor, in_others: Tensor) -> Tensor:
    """(episodes, signatures, other signatures): the summed distances to the nearest points."""
    episodes, count, points, size = rows.shape
    with torch.no_grad(), torch.autocast(rows.device.type, torch.float16, enabled=rows.is_cuda):
        # One more value keeps points that are not on ink from being anyone's nearest.
        ours = functional.pad(rows, (0, 8), value=0.5).flatten(1, 2)[:, None]
        theirs = torch.cat([others, (in_others - 1)[..., None].expand(-1, -1, -1, 8)], 3)
        nearest = (ours @ theirs.transpose(2, 3)).argmax(3)
    partners = others.gather(2, nearest[..., None].expand(-1, -1, -1, size))
    products = (partners.view(episodes, -1, count, points, size) * rows[:, None]).sum(4)
    return (squares_of(2 * products, 1.0).sqrt() * inked[:, None]).sum(3).transpose(1, 2)


def _loss(gaps: Tensor, thresholds: Tensor) -> Tensor:
    """As `StepEncoder.loss`, and with half the weight again for a single reference."""
    among = gaps[:, :, :REFERENCES]
    spread = (among.sum((1, 2)) - among.diagonal(dim1=1, dim2=2).sum(1)) / (
        REFERENCES * (REFERENCES - 1)
    )
    queries = gaps[:, :, REFERENCES:]
    several = queries.mean(1, keepdim=True).log() - 0.5 * spread.log()[:, None, None]
    several, single = (
        several - thresholds[:, :1, None],
        queries.log() - thresholds[:, 1:, None] + 0.2,
    )
    losses = [separation(d[..., :GENUINE], d[..., GENUINE:]) for d in (several, single)]
    return losses[0] + 0.5 * losses[1]


DESCRIPTION = Description(
    lambda layout: CnnEncoder(layout.width),
    PlateEpisodes,
    {"steps": 1500, "learning_rate": 4e-3, "width": 16},
)
