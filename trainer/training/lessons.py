"""What differs between networks in training: the batches, the loss and the schedule."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from broker.support.errors import TillsignError
from edge_agent.arrays import Floats, Pixels, Weights
from edge_agent.augment.augmenters import training_duplicate
from edge_agent.features.image.canvas import crop, two_level
from edge_agent.learning.classifier import labelled
from edge_agent.learning.episodes import align_episode, draw_episode
from edge_agent.matchers.aligner import Aligner
from edge_agent.matchers.svm import NEGATIVES
from edge_agent.release.spec import Network
from trainer.corpus.writers import CorpusError, Writer
from trainer.export.aligners import pairing_graphs
from trainer.networks.loss import episode_loss
from trainer.networks.networks import SigNet, new_encoder, tensors_of
from trainer.networks.paper_cnn import PaperCnn, cross_entropy, quickest_precision
from trainer.training.checkpoint import Run

WEIGHT_DECAY = 0.05


class Lesson(nn.Module, ABC):
    """`forward` gives the loss of the batch with that number."""

    MAX_GRADIENT_NORM = 1.0

    def __init__(self, run: Run, writers: Sequence[Writer], device: str):
        super().__init__()
        self._spec, self._writers, self._device = run.spec, writers, device
        self.encoder = new_encoder(run.recipe.layout).to(device)
        self.heads = nn.ModuleDict()
        """Layers that only training needs."""
        self.mixed = device == "cuda" and torch.cuda.is_bf16_supported(False)

    @abstractmethod
    def forward(self, number: int, rng: np.random.Generator) -> Tensor: ...

    @abstractmethod
    def rate(self, step: int, steps: int) -> float:
        """As a share of the peak learning rate."""

    def optimiser(self, parameters: list[nn.Parameter]) -> torch.optim.Optimizer:
        return torch.optim.AdamW(parameters, weight_decay=WEIGHT_DECAY, fused=True)

    def weights(self) -> Weights:
        return {name: t.cpu().numpy().copy() for name, t in tensors_of(self.encoder).items()}

    def load(self, weights: Weights) -> None:
        try:
            self.encoder.load_state_dict(
                self._tensors({n: w for n, w in weights.items() if n != NEGATIVES})
            )
        except RuntimeError as error:
            raise TillsignError(
                "the weights do not fit this network; check --network and --width"
            ) from error

    def _encode(self, **inputs: Floats) -> Tensor:
        """Only the encoder runs in mixed precision: a loss needs all its digits."""
        with torch.autocast(self._device, torch.bfloat16, enabled=self.mixed):
            encoded: Tensor = self.encoder(**self._tensors(inputs))
        return encoded.float()

    def _tensors(self, arrays: Weights) -> dict[str, Tensor]:
        return {name: torch.as_tensor(array, device=self._device) for name, array in arrays.items()}


class Episodes(Lesson):
    """One writer's episode in each step, differentiated along its alignments."""

    WARM_UP = 0.1
    FULL_POPULATION = 30  # writers: a smaller one gets a smaller share, or it is learned by heart

    def __init__(self, run: Run, writers: Sequence[Writer], device: str):
        super().__init__(run, writers, device)
        self._aligner = Aligner(pairing_graphs(run.spec.network))
        # Each population brings its own pad, script and forgers, so each counts the same.
        sizes = Counter(writer.population for writer in writers)
        odds = np.array([1 / max(sizes[w.population], self.FULL_POPULATION) for w in writers])
        self._odds = odds / odds.sum()
        torch.set_num_threads(1)  # an episode is too small to share out

    def forward(self, number: int, rng: np.random.Generator) -> Tensor:
        index = int(rng.choice(len(self._writers), p=self._odds))
        episode = draw_episode(self._spec, self._writers, index, rng, round_up=True)
        embedding = self._encode(**episode.inputs)
        paths = align_episode(episode, embedding.detach().cpu().numpy(), self._aligner.align)
        return episode_loss(self.encoder, embedding, **self._tensors(paths))

    def rate(self, step: int, steps: int) -> float:
        warm = min((step + 1) / steps / self.WARM_UP, 1)
        return warm * (0.5 + 0.5 * math.cos(math.pi * step / steps))


class SigNetF(Lesson):
    """Tell writers apart, and genuine signatures from forgeries, on random crops."""

    BATCH = 32
    FORGERY_SHARE = 0.95
    MOST_NEGATIVES = 1000

    def __init__(self, run: Run, writers: Sequence[Writer], device: str):
        super().__init__(run, writers, device)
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
        duplicate = training_duplicate(self._spec.augmentation, rng)
        pictures = [
            two_level(duplicate(s)) if duplicate and rng.random() < 0.5 else self._picture(s)
            for s in signatures
        ]
        features = self._embed(pictures, rng)
        who, forged = (torch.tensor(labels, device=self._device) for labels in (writers, flags))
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

    def _embed(self, pictures: Sequence[Pixels], rng: np.random.Generator | None = None) -> Tensor:
        return self._encode(pictures=np.stack([crop(picture, rng) for picture in pictures]))

    def _picture(self, signature: Any) -> Pixels:
        if signature not in self._pictures:
            self._pictures[signature] = two_level(signature)
        return self._pictures[signature]


class Classification(Lesson):
    """Genuine or forged, in shuffled epochs, by Adamax at a constant rate."""

    BATCH = 160
    MAX_GRADIENT_NORM = math.inf

    def __init__(self, run: Run, writers: Sequence[Writer], device: str):
        super().__init__(run, writers, device)
        if not any(writer.forged for writer in writers):
            raise CorpusError("paper-cnn learns from forgeries, and these writers have none")
        assert isinstance(self.encoder, PaperCnn)
        self.encoder.precision, self._seed = quickest_precision(device), run.recipe.seed
        self._coordinates, self._classes = (
            torch.tensor(a, device=device) for a in labelled(writers)
        )

    def forward(self, number: int, rng: np.random.Generator) -> Tensor:
        epoch, part = divmod(number, math.ceil(len(self._classes) / self.BATCH))
        order = np.random.default_rng([self._seed, epoch]).permutation(len(self._classes))
        batch = order[part * self.BATCH :][: self.BATCH]
        return cross_entropy(self.encoder(self._coordinates[batch]), self._classes[batch])

    def rate(self, step: int, steps: int) -> float:
        return 1.0

    def optimiser(self, parameters: list[nn.Parameter]) -> torch.optim.Optimizer:
        return torch.optim.Adamax(parameters)


LESSONS: dict[Network, type[Lesson]] = {
    Network.PEN: Episodes,
    Network.IMAGE: Episodes,
    Network.SIGNET: SigNetF,
    Network.PAPER_CNN: Classification,
}
