"""Fit the encoder through the alignment."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from msgspec.structs import replace
from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from broker.errors import TillsignError
from edge_agent.arrays import Weights
from edge_agent.errors import DeviceError
from edge_agent.model.release import Model, load_release
from edge_agent.model.runtime import Device
from edge_agent.pen.episodes import align_episode, draw_episode
from edge_agent.pen.matcher import Aligner, PenMatcher
from trainer.corpus.writers import CorpusError, Writer, by_corpus, hold_out, marks_of, refuse_seen
from trainer.evaluation.metrics import headline_eer
from trainer.export.graphs import align_graph, encoder_graph
from trainer.training.checkpoint import Checkpoint, Run, has_checkpoint, load_checkpoint
from trainer.training.loss import episode_loss
from trainer.training.network import PenEncoder
from trainer.training.recipe import Recipe

log = logging.getLogger(__name__)

CHECKPOINT_STEPS = 250
VALIDATION_STEPS = 2000
WEIGHT_DECAY = 0.05
WARM_UP = 0.1


@dataclass(frozen=True)
class Start:
    """Weights to begin with, and the writers behind them."""

    weights: Weights
    corpora: list[str]
    seen: list[str]


def load_start(path: Path) -> Start:
    """From a run's folder or a release."""
    if path.is_dir():
        checkpoint = load_checkpoint(path)
        return Start(checkpoint.weights, checkpoint.run.corpora, checkpoint.run.seen)
    release = load_release(path)
    provenance = release.manifest.provenance
    return Start(release.model.weights, provenance.corpora, provenance.trained_on)


def train(
    writers: Sequence[Writer],
    recipe: Recipe,
    out: Path,
    *,
    paths: Sequence[Path] = (),
    device: Device = Device.AUTO,
    start: Start | None = None,
) -> Checkpoint:
    """Train on `writers`, less the validation share. An unfinished run in `out` goes on."""
    training, validation = hold_out(writers, recipe.validation_share, recipe.seed)
    if len(training) < 2:
        raise CorpusError("training needs at least 2 writers")
    corpora, seen = set(by_corpus(training)), marks_of(training)
    if start:
        refuse_seen(validation, start.seen, "validate it")
        corpora, seen = corpora | set(start.corpora), seen | set(start.seen)
    run = Run(recipe, [str(path.resolve()) for path in paths], sorted(corpora), sorted(seen))
    trainer = Trainer(run, training, device, start.weights if start else None)
    if has_checkpoint(out):
        trainer.restore(load_checkpoint(out), out)
    bar = tqdm(total=recipe.steps, initial=trainer.step, desc="training", disable=None)
    with bar, logging_redirect_tqdm():
        for loss in trainer.steps():
            bar.update()
            last = trainer.step == recipe.steps
            if last or trainer.step % CHECKPOINT_STEPS == 0:
                trainer.checkpoint().save(out)
                bar.set_postfix(loss=f"{loss:.2f}")
            if validation and (last or trainer.step % VALIDATION_STEPS == 0):
                graphs = {"encoder": encoder_graph(recipe.width), "align": align_graph()}
                eer = headline_eer(PenMatcher(Model(graphs, trainer.weights())), validation)
                log.info(
                    f"step {trainer.step}: EER {eer:.1%} on {len(validation)} validation writers"
                )
    return trainer.checkpoint()


class Trainer:
    """Each step is seeded by its number, so a resumed run equals an unbroken one."""

    def __init__(self, run: Run, writers: Sequence[Writer], device: Device, start: Weights | None):
        if device is Device.CUDA and not torch.cuda.is_available():
            raise DeviceError("CUDA does not work here: torch finds no GPU, or is a CPU build")
        self._cuda = device is not Device.CPU and torch.cuda.is_available()
        self._run, self._writers, self.step = run, writers, 0
        self._aligner = Aligner(align_graph())
        torch.set_num_threads(1)  # an episode is too small to share out
        torch.manual_seed(run.recipe.seed)
        self._network = PenEncoder(run.recipe.width).to("cuda" if self._cuda else "cpu")
        if start is not None:
            self._load(start)
        self._optimiser = torch.optim.AdamW(
            self._network.parameters(), weight_decay=WEIGHT_DECAY, fused=True
        )

    def steps(self) -> Iterator[float]:
        """Take the remaining steps, yielding a running mean of the loss after each."""
        mean = None
        while self.step < self._run.recipe.steps:
            loss = self._take_step()
            if not math.isfinite(loss):
                raise TillsignError(
                    f"training diverged at step {self.step}; lower the learning rate"
                )
            mean = loss if mean is None else 0.99 * mean + 0.01 * loss
            self.step += 1
            yield mean

    def _take_step(self) -> float:
        recipe = self._run.recipe
        rng = np.random.default_rng([recipe.seed, self.step])
        index = int(rng.integers(len(self._writers)))
        episode = draw_episode(self._writers, index, rng, round_up=self._cuda)
        embedding = self._network(**self._tensors(episode.inputs))
        paths = align_episode(episode, embedding.detach().cpu().numpy(), self._aligner)
        loss = episode_loss(embedding, **self._tensors(paths))
        self._optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        torch.nn.utils.clip_grad_norm_(self._network.parameters(), 1.0)
        done = (self.step + 1) / recipe.steps
        rate = min(done / WARM_UP, 1) * (0.5 + 0.5 * math.cos(math.pi * self.step / recipe.steps))
        self._optimiser.param_groups[0]["lr"] = recipe.learning_rate * rate
        self._optimiser.step()
        return loss.item()

    def weights(self) -> Weights:
        return {name: t.cpu().numpy().copy() for name, t in self._network.state_dict().items()}

    def checkpoint(self) -> Checkpoint:
        optimiser = {
            f"{index}/{name}": value.cpu().numpy().copy()
            for index, state in self._optimiser.state_dict()["state"].items()
            for name, value in state.items()
        }
        return Checkpoint(replace(self._run, step=self.step), self.weights(), optimiser)

    def restore(self, checkpoint: Checkpoint, source: Path) -> None:
        if (checkpoint.run.recipe, checkpoint.run.seen) != (self._run.recipe, self._run.seen):
            raise TillsignError(
                f"{source} holds a run with other settings or writers; choose another folder"
            )
        self._load(checkpoint.weights)
        saved = self._optimiser.state_dict()
        for key, value in checkpoint.optimiser.items():
            index, name = key.split("/")
            saved["state"].setdefault(int(index), {})[name] = torch.tensor(value)
        self._optimiser.load_state_dict(saved)
        self.step = checkpoint.run.step

    def _load(self, weights: Weights) -> None:
        try:
            self._network.load_state_dict(self._tensors(weights))
        except RuntimeError as error:
            raise TillsignError("the weights do not fit this network; check --width") from error

    def _tensors(self, arrays: Weights) -> dict[str, torch.Tensor]:
        device = "cuda" if self._cuda else "cpu"
        return {name: torch.as_tensor(array, device=device) for name, array in arrays.items()}
