"""Train, export and score a recipe once for each fold of writers."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from broker.support.parallel import mapped
from edge_agent.matchers.loading import load_matcher
from edge_agent.release.calibration import Calibration
from edge_agent.release.file import load_release
from edge_agent.release.runtime import Device
from edge_agent.signatures.kinds import Kind
from trainer.corpus.writers import FOLDS, CorpusError, Writer, hold_out
from trainer.evaluation.calibrate import calibrate, calibration_gaps
from trainer.evaluation.evaluate import Measured, measure
from trainer.evaluation.trials import Gaps, Scorer
from trainer.networks.recipe import Recipe
from trainer.training.checkpoint import load_checkpoint
from trainer.training.release import export_release
from trainer.training.train import train

Tables = dict[Kind, list[Gaps]]


def cross_validate(
    writers: Sequence[Writer],
    recipe: Recipe,
    out: Path,
    device: Device = Device.AUTO,
    baseline: Scorer | None = None,
    jobs: int = 1,
) -> tuple[list[Measured], Calibration]:
    """Each fold's measurements, and the calibration for a model trained on every writer.

    A fold's own thresholds come from validation writers of the other folds. A recipe that keeps
    none trains on all of those, and takes them from the other folds' tests. Finished work in
    `out` is kept.
    """
    if len({writer.fold for writer in writers}) < FOLDS:
        raise CorpusError(f"cross-validation needs writers in all {FOLDS} folds")
    folds = _Folds(writers, recipe, out, device, baseline)
    gaps = list(mapped(folds.tested, range(FOLDS), jobs, spawn=True))
    measured = mapped(partial(folds.measured, gaps), range(FOLDS), jobs, spawn=True)
    return list(measured), calibrate(_pooled(gaps))


@dataclass(frozen=True)
class _Folds:
    writers: Sequence[Writer]
    recipe: Recipe
    out: Path
    device: Device
    baseline: Scorer | None

    def tested(self, fold: int) -> Tables:
        test, rest = self._split(fold)
        checkpoint = train(rest, self.recipe, self.out / f"fold-{fold}", device=self.device)
        return calibration_gaps(
            load_matcher(checkpoint.exported(gradient=False), self.device), test
        )

    def measured(self, gaps: Sequence[Tables], fold: int) -> Measured:
        (test, rest), recipe, folder = self._split(fold), self.recipe, self.out / f"fold-{fold}"
        if not (path := folder / f"{recipe.network}.tillsign").exists():
            validation = hold_out(rest, recipe.validation_share, recipe.seed)[1]
            basis = validation or calibrate(_pooled([*gaps[:fold], *gaps[fold + 1 :]]))
            export_release(load_checkpoint(folder), basis).save(path)
        return measure(load_release(path), test, self.device, self.baseline)

    def _split(self, fold: int) -> tuple[list[Writer], list[Writer]]:
        test = [writer for writer in self.writers if writer.fold == fold and not writer.synthetic]
        test = test or [writer for writer in self.writers if writer.fold == fold]
        return test, [writer for writer in self.writers if writer not in test]


def _pooled(folds: Sequence[Tables]) -> Tables:
    pooled: Tables = defaultdict(list)
    for gaps in folds:
        for kind, tables in gaps.items():
            pooled[kind] += tables
    return pooled
