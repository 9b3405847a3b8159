"""SigNet-F, whose features an SVM for each customer judges: the second paper's verifier."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from edge_agent.arrays import Pixels, Weights
from edge_agent.augment.augmenters import training_duplicate
from edge_agent.features.image.canvas import CROPPED, crop, two_level
from edge_agent.matchers.svm import NEGATIVES
from trainer.networks.description import Description, Encoder, GraphSource, Method, Setup


class SigNet(Encoder):
    """Hafemann et al., 2017. At a width of 96 it is theirs; every layer scales with it."""

    def __init__(self, width: int):
        super().__init__()
        narrow, wide, self.size = (max(width * full // 96, 1) for full in (256, 384, 2048))

        def convolution(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Module:
            padding = size // 2 if stride == 1 else 0
            layer = nn.Conv2d(inputs, outputs, size, stride, padding, bias=False)
            return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU())

        def dense(inputs: int) -> nn.Module:
            layer = nn.Linear(inputs, self.size, bias=False)
            return nn.Sequential(layer, nn.BatchNorm1d(self.size), nn.ReLU())

        self.layers = nn.Sequential(
            convolution(1, width, 11, stride=4),
            nn.MaxPool2d(3, 2),
            convolution(width, narrow, 5),
            nn.MaxPool2d(3, 2),
            convolution(narrow, wide, 3),
            convolution(wide, wide, 3),
            convolution(wide, narrow, 3),
            nn.MaxPool2d(3, 2),
            nn.Flatten(),
            dense(narrow * 3 * 5),
            dense(self.size),
        )

    def forward(self, pictures: Tensor) -> Tensor:
        """(batch, 1, 150, 220) to (batch, size)."""
        features: Tensor = self.layers(pictures)
        return features

    def graphs(self) -> dict[str, GraphSource]:
        def pictures(rng: np.random.Generator, count: int) -> Weights:
            return {"pictures": rng.random((count, 1, *CROPPED), np.float32) ** 20}  # mostly paper

        return {"encoder": GraphSource(self.embed, pictures, [2, 1, 16])}


class SigNetF(Method):
    """Tell writers apart, and genuine signatures from forgeries, on random crops."""

    BATCH = 32
    FORGERY_SHARE = 0.95
    MOST_NEGATIVES = 1000

    def __init__(self, setup: Setup):
        super().__init__(setup)
        writers, device = setup.writers, setup.device
        assert isinstance(self.encoder, SigNet)
        self.encoder.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.heads["writer"] = nn.Linear(self.encoder.size, len(writers), device=device)
        self.heads["forgery"] = nn.Linear(self.encoder.size, 1, device=device)
        self._samples: list[tuple[Any, int, bool]] = [
            (signature, number, forged)
            for number, writer in enumerate(writers)
            for forged, signatures in ((False, writer.genuine), (True, writer.forged))
            for signature in signatures
        ]
        self._pictures: dict[object, Pixels] = {}

    def forward(self, number: int, rng: np.random.Generator) -> Tensor:
        batch = [self._samples[i] for i in rng.integers(len(self._samples), size=self.BATCH)]
        signatures, writers, flags = zip(*batch, strict=True)
        duplicate = training_duplicate(self._setup.spec.augmentation, rng)
        pictures = [
            two_level(duplicate(s)) if duplicate and rng.random() < 0.5 else self._picture(s)
            for s in signatures
        ]
        features = self._embed(pictures, rng)
        who, forged = (
            torch.tensor(labels, device=self._setup.device) for labels in (writers, flags)
        )
        naming = functional.cross_entropy(self.heads["writer"](features), who, reduction="none")
        spotting = functional.binary_cross_entropy_with_logits(
            self.heads["forgery"](features)[:, 0], forged.float()
        )
        on_genuine = naming[~forged].sum() / (~forged).sum().clamp(min=1)
        return (1 - self.FORGERY_SHARE) * on_genuine + self.FORGERY_SHARE * spotting

    def rate(self, step: int, steps: int) -> float:
        return 0.1 ** (3 * step // steps)

    def weights(self) -> Weights:
        """With the features of an even sample of genuine signatures, as every SVM's negatives."""
        genuine = [signature for signature, _, forged in self._samples if not forged]
        pictures = [self._picture(s) for s in genuine[:: -(-len(genuine) // self.MOST_NEGATIVES)]]
        self.encoder.eval()
        with torch.no_grad():
            starts = range(0, len(pictures), self.BATCH)
            negatives = torch.cat([self._embed(pictures[i : i + self.BATCH]) for i in starts])
        self.encoder.train()
        return super().weights() | {NEGATIVES: negatives.cpu().numpy()}

    def load(self, weights: Weights) -> None:
        super().load({name: array for name, array in weights.items() if name != NEGATIVES})

    def _embed(self, pictures: Sequence[Pixels], rng: np.random.Generator | None = None) -> Tensor:
        return self._encode(pictures=np.stack([crop(picture, rng) for picture in pictures]))

    def _picture(self, signature: Any) -> Pixels:
        if signature not in self._pictures:
            self._pictures[signature] = two_level(signature)
        return self._pictures[signature]


DESCRIPTION = Description(
    lambda layout: SigNet(layout.width),
    SigNetF,
    {"steps": 4500, "learning_rate": 1e-3, "width": 24},
)
