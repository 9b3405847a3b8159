"""Assemble a release from a training run."""

import logging
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from broker.support.errors import TillsignError
from edge_agent.matchers.loading import load_matcher
from edge_agent.matchers.matcher import FEW_REFERENCES
from edge_agent.release.calibration import Calibration, Policy
from edge_agent.release.file import Manifest, Provenance, Release
from edge_agent.release.spec import Model
from trainer.corpus.writers import Writer, hashes_of, refuse_seen
from trainer.evaluation.calibrate import calibrate, calibration_gaps
from trainer.evaluation.metrics import headline_eer
from trainer.export.check import check_export
from trainer.training.checkpoint import Checkpoint
from trainer.training.tuned import Tuned

log = logging.getLogger(__name__)


def export_release(
    checkpoint: Checkpoint,
    basis: Sequence[Writer] | Calibration,
    policy: Policy | None = None,
    tuned: Tuned | None = None,
) -> Release:
    """`basis` is the writers to calibrate on, or the calibration from the recipe's folds."""
    run = checkpoint.run
    if run.step < run.recipe.steps:
        raise TillsignError(
            f"the run stopped at step {run.step} of {run.recipe.steps}; "
            "repeat the train command to finish it"
        )
    validation = [] if isinstance(basis, Calibration) else basis
    refuse_seen(validation, run.seen, "calibrate it")
    if isinstance(basis, Calibration) and basis.richest.modality is not run.spec.modality:
        raise TillsignError(f"the calibration is not for a {run.spec.modality} model")
    chosen_on, augmentation = hashes_of(validation).union(run.tuned_on), run.augmentation
    if tuned:
        tuned.check(run.recipe.network, validation)
        if augmentation and augmentation.training:
            raise TillsignError("the run trained with an augmenter, and its release keeps that one")
        chosen_on, augmentation = chosen_on.union(tuned.seen), tuned.augmentation
    model = checkpoint.exported().with_augmentation(augmentation)
    errors = check_export(model, run.recipe.layout)
    log.info("ONNX against torch: %s", ", ".join(f"{g} {e:.1e}" for g, e in errors.items()))
    if not isinstance(basis, Calibration):
        model = _with_duplicates_if_better(model, basis)
        basis = calibrate(calibration_gaps(load_matcher(model), basis))
    provenance = Provenance(
        run.corpora, msgspec.to_builtins(run.recipe), run.seen, sorted(chosen_on - set(run.seen))
    )
    return Release(model, Manifest(basis, provenance, policy or Policy()))


def _with_duplicates_if_better(model: Model, validation: Sequence[Writer]) -> Model:
    if model.spec.augmentation is None:
        return model
    count = load_matcher(model).DUPLICATES
    filled = model.with_augmentation(replace(model.spec.augmentation, duplicates=count))
    few = range(1, FEW_REFERENCES + 1)
    without, with_them = (headline_eer(load_matcher(m), validation, few) for m in (model, filled))
    log.info(
        f"validation EER with few references: {without:.2%} alone, {with_them:.2%} with duplicates"
    )
    return filled if with_them < without else model
