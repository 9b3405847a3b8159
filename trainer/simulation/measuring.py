"""Measure a simulated fleet's releases on the test writers."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from edge_agent.guards.references import ADVISED_REFERENCES
from edge_agent.matchers.loading import load_matcher
from edge_agent.release.file import Release
from edge_agent.release.runtime import Device
from edge_agent.signatures.kinds import Kind
from trainer.coordinator.surveys import key_of
from trainer.corpus.writers import Writer, by_corpus
from trainer.evaluation.metrics import adversaries, equal_error, most_references
from trainer.evaluation.trials import Trials, draw_trials, measure_gaps, richest_kind

STRANGERS = 20


class Measured(Struct, frozen=True):
    """With the advised number of references. A rate is None if nobody made such attempts."""

    eer: float
    """The mean over corpora."""
    genuine_accepted: float | None
    forgeries_accepted: float | None
    strangers_accepted: float | None
    hurried_accepted: float | None
    """Forgeries at the other pace that gets most of them through."""


class Tester:
    """Releases that differ only in their thresholds share the work."""

    def __init__(self, writers: Sequence[Writer], device: Device):
        self._corpora, self._device = by_corpus(writers), device
        self._trials: dict[tuple[str, str, Kind], list[Trials]] = {}

    def measure(self, release: Release) -> Measured:
        manifest, eers = release.manifest, []
        accepted: dict[str, list[np.ndarray]] = {"genuine": [], "forged": [], "strangers": []}
        paces: dict[str, list[np.ndarray]] = defaultdict(list)
        for corpus, members in self._corpora.items():
            kind = manifest.calibration.usable(richest_kind(members))
            trials = self._tried(release, corpus, kind)
            curves = manifest.calibration.kinds[kind].curves(len(trials[0].draws[0][0]))
            limit = curves.thresholds(manifest.policy).accept
            genuine = np.concatenate([t.genuine for t in trials])
            eers.append(equal_error(genuine, adversaries(trials))[0])
            for truth, outcomes in accepted.items():
                outcomes += [getattr(t, truth) <= limit for t in trials]
            for pace, distances in (pair for t in trials for pair in t.hurried.items()):
                paces[pace].append(distances <= limit)
        hurried = max((_share(outcomes) or 0 for outcomes in paces.values()), default=None)
        own, forged, strangers = map(_share, accepted.values())
        return Measured(float(np.mean(eers)), own, forged, strangers, hurried)

    def _tried(self, release: Release, corpus: str, kind: Kind) -> list[Trials]:
        if (key := (key_of(release), corpus, kind)) not in self._trials:
            matcher = load_matcher(release.model, self._device)
            gaps = list(measure_gaps(matcher, self._corpora[corpus], kind, STRANGERS, paces=True))
            self._trials[key] = draw_trials(gaps, most_references(gaps, ADVISED_REFERENCES))
        return self._trials[key]


def _share(outcomes: list[np.ndarray]) -> float | None:
    joined = np.concatenate(outcomes) if outcomes else ()
    return float(np.mean(joined)) if len(joined) else None
