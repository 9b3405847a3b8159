"""Assemble a release from a training run."""

import logging
from collections.abc import Sequence

import msgspec

from broker.errors import TillsignError
from edge_agent.model.calibration import Calibration, Policy
from edge_agent.model.release import Manifest, Model, Provenance, Release
from edge_agent.pen.matcher import PenMatcher
from trainer.corpus.writers import Writer, marks_of, refuse_seen
from trainer.evaluation.calibrate import calibrate, calibration_gaps
from trainer.export.check import check_export
from trainer.export.graphs import align_graph, encoder_graph, gradient_graph
from trainer.training.checkpoint import Checkpoint

log = logging.getLogger(__name__)


def export_release(
    checkpoint: Checkpoint, basis: Sequence[Writer] | Calibration, policy: Policy | None = None
) -> Release:
    """`basis` is the writers to calibrate on, or the calibration from the recipe's folds."""
    run, width = checkpoint.run, checkpoint.run.recipe.width
    if run.step < run.recipe.steps:
        raise TillsignError(
            f"the run stopped at step {run.step} of {run.recipe.steps}; "
            "repeat the train command to finish it"
        )
    calibrated_on: set[str] = set()
    if not isinstance(basis, Calibration):
        refuse_seen(basis, run.seen, "calibrate it")
        calibrated_on = marks_of(basis)
    graphs = {
        "encoder": encoder_graph(width),
        "align": align_graph(),
        "gradient": gradient_graph(width),
    }
    model = Model(graphs, checkpoint.weights)
    errors = check_export(model, width)
    log.info("ONNX against torch: %s", ", ".join(f"{g} {e:.1e}" for g, e in errors.items()))
    if not isinstance(basis, Calibration):
        basis = calibrate(calibration_gaps(PenMatcher(model), basis))
    provenance = Provenance(
        run.corpora, msgspec.to_builtins(run.recipe), run.seen, sorted(calibrated_on)
    )
    return Release(model, Manifest(basis, provenance, policy or Policy()))
