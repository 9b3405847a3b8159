"""Run a recipe: seeded, with checkpoints, and with validation on separate writers."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from msgspec.structs import replace
from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from broker.support.errors import TillsignError
from edge_agent.arrays import Weights
from edge_agent.augment.augmenters import augmenter_of
from edge_agent.matchers.loading import load_matcher
from edge_agent.release.file import SYNTHETIC, load_release
from edge_agent.release.runtime import Device
from edge_agent.release.spec import Network
from trainer.corpus.writers import CorpusError, Writer, by_corpus, hashes_of, hold_out, refuse_seen
from trainer.evaluation.metrics import headline_eer
from trainer.export.graphs import graph_of
from trainer.networks.description import Setup, describe
from trainer.networks.recipe import Recipe
from trainer.training.checkpoint import Checkpoint, Run, has_checkpoint, load_checkpoint
from trainer.training.curves import CURVES, Curves, write_curves
from trainer.training.processes import Processes, join_processes
from trainer.training.tuned import Tuned

log = logging.getLogger(__name__)

CHECKPOINT_STEPS = 250
VALIDATIONS = 5  # in a run, if it is long enough
_UNREAD_STEPS = 50  # on a GPU, since reading a loss waits for its step to end
_HEADS = "heads/"


@dataclass(frozen=True)
class Start:
    """Weights to begin with, and the writers behind them."""

    weights: Weights
    corpora: list[str]
    seen: list[str]
    network: Network


def load_start(path: Path) -> Start:
    """From a run's folder or a release."""
    if path.is_dir() and (has_checkpoint(path) or str(path) != SYNTHETIC):
        checkpoint = load_checkpoint(path)
        run = checkpoint.run
        return Start(checkpoint.weights, run.corpora, run.seen, run.recipe.network)
    release = load_release(path)
    model, provenance = release.model, release.manifest.provenance
    return Start(model.weights, provenance.corpora, provenance.trained_on, model.spec.network)


def train(
    writers: Sequence[Writer],
    recipe: Recipe,
    out: Path,
    *,
    paths: Sequence[Path] = (),
    device: Device = Device.AUTO,
    start: Start | None = None,
    tuned: Tuned | None = None,
) -> Checkpoint:
    """Train on `writers`, less the validation share. An unfinished run in `out` goes on.

    With `tuned` it trains twice, with that augmenter and without, and validation picks one.
    """
    training, validation = hold_out(writers, recipe.validation_share, recipe.seed)
    if len(training) < 2:
        raise CorpusError("training needs at least 2 writers")
    corpora, seen = set(by_corpus(training)), hashes_of(training)
    tuned_on = set[str]().union(*(writer.tuned_on for writer in training))
    if start:
        refuse_seen(validation, start.seen, "validate it")
        corpora, seen = corpora | set(start.corpora), seen | set(start.seen)
    processes = join_processes(device)
    recipe = replace(recipe, batches=math.ceil(recipe.batches / processes.count) * processes.count)
    run = Run(recipe, [str(path.resolve()) for path in paths], sorted(corpora), sorted(seen))
    run = replace(run, tuned_on=sorted(tuned_on))

    def fit(run: Run, folder: Path) -> tuple[float, Checkpoint]:
        trainer = Trainer(run, training, processes, start.weights if start else None)
        return _fit(trainer, validation, folder)

    if tuned is None:
        return fit(run, out)[1]
    tuned.check(recipe.network, validation)
    plain = replace(
        run, augmentation=tuned.augmentation, tuned_on=sorted(tuned_on.union(tuned.seen))
    )
    if has_checkpoint(out):
        held = load_checkpoint(out).run
        _refuse_other(replace(held, augmentation=plain.augmentation), plain, out)
    results = [fit(plain, out / "plain")]
    if not augmenter_of(tuned.augmenter).ON_FEATURES:
        augmentation = replace(tuned.augmentation, training=True)
        results.append(fit(replace(plain, augmentation=augmentation), out / "augmented"))
        log.info("validation EER: %.2f%% plain, %.2f%% augmented", *(100 * r[0] for r in results))
    best = min(results, key=lambda result: result[0])[1]
    if processes.leads:
        _save(best, out)
    return best


def _save(checkpoint: Checkpoint, out: Path) -> None:
    checkpoint.save(out)
    write_curves(checkpoint, out)


def _fit(trainer: "Trainer", validation: Sequence[Writer], out: Path) -> tuple[float, Checkpoint]:
    """The last validation EER, and the finished run."""

    def validate(checkpoint: Checkpoint) -> float:
        if not (validation and leads):
            return math.nan
        eer = headline_eer(load_matcher(checkpoint.exported(gradient=False)), validation)
        log.info(f"step {trainer.step}: EER {eer:.1%} on {len(validation)} validation writers")
        trainer.curves.eer[trainer.step - 1] = eer
        _save(trainer.checkpoint(), out)
        return eer

    if has_checkpoint(out):
        trainer.restore(load_checkpoint(out), out)
    steps, leads = trainer.run.recipe.steps, trainer.processes.leads
    between = max(math.ceil(steps / VALIDATIONS), 2 * CHECKPOINT_STEPS)
    bar = tqdm(total=steps, initial=trainer.step, desc="training", disable=None if leads else True)
    with bar, logging_redirect_tqdm():
        for loss in trainer.steps():
            bar.update()
            if leads and (trainer.step == steps or trainer.step % CHECKPOINT_STEPS == 0):
                _save(trainer.checkpoint(), out)
                bar.set_postfix(loss=f"{loss:.2f}")
            if trainer.step < steps and trainer.step % between == 0:
                validate(trainer.checkpoint())
    return validate(trainer.checkpoint()), trainer.checkpoint()


def _refuse_other(held: Run, run: Run, folder: Path) -> None:
    if (held.recipe, held.seen, held.augmentation) != (run.recipe, run.seen, run.augmentation):
        raise TillsignError(
            f"{folder} holds a run with other settings or writers; choose another folder"
        )


class Trainer:
    """Each step is seeded by its number, so a resumed run equals an unbroken one."""

    def __init__(
        self, run: Run, writers: Sequence[Writer], processes: Processes, start: Weights | None
    ):
        self.run, self.processes, self.step = run, processes, 0
        self.curves = Curves.blank(run.recipe.steps)
        self._mean, self._unread = math.nan, list[torch.Tensor]()
        torch.manual_seed(run.recipe.seed)
        graph = partial(graph_of, run.recipe.layout)
        setup = Setup(run.recipe, run.spec, writers, processes.device, graph)
        self._method = describe(run.recipe.network).method(setup)
        if start is not None:
            self._method.load(start)
        self._loss, self._parameters = (
            processes.share(self._method),
            list(self._method.parameters()),
        )
        self._optimiser = self._method.optimiser(self._parameters)

    def steps(self) -> Iterator[float]:
        """Take the remaining steps, yielding a running mean of the loss after each."""
        every = 1 if self.processes.device == "cpu" else _UNREAD_STEPS
        while self.step < self.run.recipe.steps:
            self._unread.append(self._take_step())
            self.step += 1
            if self.step % every == 0 or self.step == self.run.recipe.steps:
                self._read_losses()
            yield self._mean

    def _read_losses(self) -> None:
        for step, tensor in enumerate(self._unread, self.step - len(self._unread)):
            if not math.isfinite(loss := tensor.item()):
                raise TillsignError(f"training diverged at step {step}; lower the learning rate")
            self._mean = loss if math.isnan(self._mean) else 0.99 * self._mean + 0.01 * loss
            self.curves.loss[step] = loss
        self._unread.clear()

    def _take_step(self) -> torch.Tensor:
        recipe, total = self.run.recipe, torch.zeros((), device=self.processes.device)
        numbers = range(self.step * recipe.batches, (self.step + 1) * recipe.batches)
        self._optimiser.zero_grad()
        for number in (ours := numbers[self.processes.rank :: self.processes.count]):
            loss = self._loss(number, np.random.default_rng([recipe.seed, number])) / len(ours)
            loss.backward()
            total += loss.detach()
        torch.nn.utils.clip_grad_norm_(self._parameters, self._method.MAX_GRADIENT_NORM)
        rate = self._method.rate(self.step, recipe.steps)
        self._optimiser.param_groups[0]["lr"] = recipe.learning_rate * rate
        self._optimiser.step()
        return total

    def checkpoint(self) -> Checkpoint:
        self._read_losses()
        state = self._method.heads.state_dict(prefix=_HEADS) | {
            f"{index}/{name}": value
            for index, moments in self._optimiser.state_dict()["state"].items()
            for name, value in moments.items()
        }
        arrays = {name: value.cpu().numpy().copy() for name, value in state.items()}
        arrays |= self.curves.as_state()
        return Checkpoint(replace(self.run, step=self.step), self._method.weights(), arrays)

    def restore(self, checkpoint: Checkpoint, source: Path) -> None:
        _refuse_other(checkpoint.run, self.run, source)
        self._method.load(checkpoint.weights)
        saved, heads = self._optimiser.state_dict(), {}
        for key, value in checkpoint.state.items():
            if key.startswith(CURVES):
                continue
            owner, name = key.split("/")
            if key.startswith(_HEADS):
                heads[name] = torch.tensor(value)
                continue
            # The fused optimiser needs each moment laid out in memory as its parameter is.
            like = self._parameters[int(owner)] if value.ndim else torch.zeros(())
            moment = torch.empty_like(like).copy_(torch.tensor(value))
            saved["state"].setdefault(int(owner), {})[name] = moment
        self._method.heads.load_state_dict(heads)
        self._optimiser.load_state_dict(saved)
        self.step, self.curves = checkpoint.run.step, Curves.of(checkpoint)
