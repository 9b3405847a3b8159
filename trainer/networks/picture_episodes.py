"""Episodes of pictures, made cheap for a CPU: each picture is described only once."""

from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from edge_agent.arrays import Floats
from edge_agent.augment.image_changes import quality_gains
from edge_agent.features.image import descriptors, frontend, quality
from edge_agent.features.packing import Packed, pack
from edge_agent.learning.episodes import REFERENCES, SIZE, pick_episode
from edge_agent.signatures.kinds import Kind
from trainer.networks.description import Setup
from trainer.networks.elastic import Episodes, squares_of
from trainer.networks.turns import MIRRORS, SIDEWAYS, turned

CACHED = 30_000  # pictures, of about 60 kB each
SIDEWAYS_SHARE = 0.3
GREY_ODDS = 3
"""Only scans in grey can teach how a line pales, so they are drawn this much more often."""


class PictureEpisodes(Episodes):
    def __init__(self, setup: Setup):
        super().__init__(setup)
        odds = self._odds * [GREY_ODDS if _is_grey(w.genuine[0]) else 1 for w in setup.writers]
        self._odds = odds / odds.sum()
        self._features = lru_cache(CACHED)(described)
        if setup.device == "cpu":
            self.mixed = bool(torch.cpu.get_capabilities().get("avx512_bf16"))

    def forward(self, number: int, rng: np.random.Generator) -> Tensor:
        spec = self._setup.spec
        if spec.augmentation and spec.augmentation.training:  # each duplicate is a new picture
            return super().forward(number, rng)
        index = int(rng.choice(len(self._odds), p=self._odds))
        signatures, _ = pick_episode(spec, self._setup.writers, index, rng)
        episode = _changed([self._features(signature) for signature in signatures], rng)
        return self.encoder.loss_of(self._gaps(self._encode(**episode.inputs), episode.spans))

    def _gaps(self, rows: Tensor, spans: list[slice]) -> Tensor:
        """(REFERENCES, SIZE). Only the pairs of points that count are differentiated."""
        counts = np.array([span.stop - span.start for span in spans])
        owners, held = np.repeat(np.arange(SIZE), counts), rows.detach().cpu().numpy()
        ours, everyone = np.arange(spans[REFERENCES].start), np.arange(len(owners))
        products = held[: len(ours)] @ held[: len(everyone)].T
        pairs = [(ours, span.start + products[:, span].argmax(1)) for span in spans]
        pairs += [(span.start + products[span].argmax(0), everyone) for span in spans[:REFERENCES]]
        first, second = np.concatenate(pairs, axis=1)
        gaps, shares = (
            owners[first] * SIZE + owners[second],
            1 / (counts[:REFERENCES, None] + counts),
        )
        first, second, gaps = torch.as_tensor(np.array([first, second, gaps]), device=rows.device)
        paired = (rows.index_select(0, first) * rows.index_select(0, second)).sum(1)

        def mean(costs: Tensor) -> Tensor:
            sums = costs.new_zeros(shares.size).index_add(0, gaps, costs)
            return sums.view(shares.shape) * costs.new_tensor(shares)

        return self.encoder.gap(squares_of(2 * paired, self.encoder.ROW_SQUARE), mean)


def described(signature: Any) -> Floats:
    return frontend.features(signature, Kind.IMAGE).astype(np.float16)


def _is_grey(signature: Any) -> bool:
    return bool(np.frombuffer(signature.ink.greys, np.uint8).std() > 5)


def _changed(sequences: list[Floats], rng: np.random.Generator) -> Packed:
    """One change makes a new writer of them all, and each gets another pen."""
    if rng.random() < SIDEWAYS_SHARE:
        turn = SIDEWAYS[rng.integers(len(SIDEWAYS))]
    else:
        turn = list(MIRRORS)[rng.choice(len(MIRRORS), p=list(MIRRORS.values()))]
    episode, whole = pack(sequences, frontend, round_up=True), rng.normal(0, 0.4, (3, 1))
    for span, gains in zip(episode.spans, quality_gains(len(sequences), rng), strict=True):
        own = episode.frames[:, span]
        own[descriptors.WHOLE] += whole + rng.normal(0, 0.08, (3, 1))
        own[descriptors.SHAPE_CHANNELS :] = quality.scaled(own[descriptors.SHAPE_CHANNELS :], gains)
    episode.frames[:] = turned(episode.frames, turn)
    return episode
