"""Try a release on made-up signatures before a till depends on it."""

import numpy as np

from edge_agent.augment.pen_changes import another_day
from edge_agent.errors import ReleaseError
from edge_agent.guards.references import ADVISED_REFERENCES
from edge_agent.matchers.loading import load_matcher
from edge_agent.release.calibration import Decision
from edge_agent.release.file import Release
from edge_agent.release.runtime import Device
from edge_agent.signatures.pen import PenSignature
from edge_agent.signatures.signature import as_modality


def self_test(release: Release, device: Device) -> None:
    """For every kind, it must know a scribble again, and not accept another."""
    matcher, rng = load_matcher(release.model, device), np.random.default_rng(0)
    scribble, other = _scribble(rng, seconds=2.0), _scribble(rng, seconds=3.0)
    days = [another_day(scribble, rng) for _ in range(ADVISED_REFERENCES)]
    *references, stranger = (as_modality(s, release.model.spec.modality) for s in (*days, other))
    for kind, calibration in release.manifest.calibration.kinds.items():
        template = matcher.template(references, kind)
        thresholds = calibration.curves(len(references)).thresholds(release.manifest.policy)
        own, foreign = (
            matcher.compare(template, q, kind).distance for q in (references[0], stranger)
        )
        if not release.model.spec.network.verifies:  # a classifier gives no verdict to check
            return
        if thresholds.decide(own) is Decision.REJECT or not own < foreign:
            raise ReleaseError(f"the self-test failed: it rejects a reference's own {kind}")
        if thresholds.decide(foreign) is Decision.ACCEPT:
            raise ReleaseError(f"the self-test failed: it accepts a stranger's {kind}")


def _scribble(rng: np.random.Generator, seconds: float) -> PenSignature:
    time = np.arange(0, seconds, 0.01)
    phases = 2 * np.pi * (time[:, None, None] * rng.uniform(0.5, 5, (3, 4)) + rng.random((3, 4)))
    x, y, pressure = np.sin(phases).sum(axis=2).T
    return PenSignature(np.column_stack([x + 8 * time, y]), time == 0, 1000 * time, pressure + 5)
