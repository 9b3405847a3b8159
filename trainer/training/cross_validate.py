"""Train, export and score a recipe once for each fold of writers."""

from collections import defaultdict
from collections.abc import Sequence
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
from trainer.training.release import export_release
from trainer.training.train import train


def cross_validate(
    writers: Sequence[Writer],
    recipe: Recipe,
    out: Path,
    device: Device = Device.AUTO,
    baseline: Scorer | None = None,
    jobs: int = 1,
) -> tuple[list[Measured], Calibration]:
    """Each fold's measurements, and the calibration for a model trained on every writer.

    A fold's own thresholds come from validation writers of the other folds. Finished work
    in `out` is kept.
    """
    if len({writer.fold for writer in writers}) < FOLDS or not recipe.validation_share:
        raise CorpusError(
            f"cross-validation needs writers in all {FOLDS} folds, and validation writers"
        )
    run_fold = partial(_fold, writers, recipe, out, device, baseline)
    folds = list(mapped(run_fold, range(FOLDS), jobs, spawn=True))
    pooled: dict[Kind, list[Gaps]] = defaultdict(list)
    for _, gaps in folds:
        for kind, tables in gaps.items():
            pooled[kind] += tables
    return [measured for measured, _ in folds], calibrate(pooled)


def _fold(
    writers: Sequence[Writer],
    recipe: Recipe,
    out: Path,
    device: Device,
    baseline: Scorer | None,
    fold: int,
) -> tuple[Measured, dict[Kind, list[Gaps]]]:
    test = [writer for writer in writers if writer.fold == fold and not writer.synthetic]
    test = test or [writer for writer in writers if writer.fold == fold]
    rest = [writer for writer in writers if writer not in test]
    out /= f"fold-{fold}"
    checkpoint = train(rest, recipe, out, device=device)
    path = out / f"{recipe.network}.tillsign"
    if not path.exists():
        validation = hold_out(rest, recipe.validation_share, recipe.seed)[1]
        export_release(checkpoint, validation).save(path)
    release = load_release(path)
    gaps = calibration_gaps(load_matcher(release.model, device), test)
    return measure(release, test, device, baseline), gaps
