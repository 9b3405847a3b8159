"""The coordinator's volunteers: some train the network in each round, and some judge it."""

import hashlib
from collections.abc import Sequence
from importlib.metadata import version

import numpy as np
from msgspec.structs import replace

from broker.protocol.messages import Training
from edge_agent.learning.loading import load_learner
from edge_agent.matchers.loading import load_matcher
from edge_agent.release.file import Release
from edge_agent.release.finder import own_finder
from edge_agent.release.runtime import Device
from edge_agent.release.spec import Model
from edge_agent.signatures.kinds import Kind
from trainer.coordinator.gate import GATE_REFERENCES, OVERALL, STRANGERS, Candidate, Errors
from trainer.corpus.writers import CorpusError, Writer, by_corpus, hashes_of, hold_out, in_modality
from trainer.evaluation.calibrate import calibrate, calibration_gaps
from trainer.evaluation.evaluate import joined
from trainer.evaluation.metrics import adversaries, equal_error
from trainer.evaluation.trials import Gaps, draw_trials

VALIDATION_SHARE = 0.25


class Volunteers:
    def __init__(self, start: Release, volunteers: Sequence[Writer], device: Device = Device.AUTO):
        self._writers, self._device = in_modality(volunteers, start.model.spec.modality), device
        self.lineage: int | None = None
        """The number of the published or restored release that they were last suited to."""
        self.suit(start)

    def suit(self, start: Release) -> None:
        """Another model has other graphs, and may have been trained on others of them."""
        self.training, self.validation = split_volunteers(start, self._writers)
        self._learner = load_learner(start.model, self._device)
        before = start.manifest.provenance
        provenance = replace(
            before,
            corpora=sorted({*before.corpora, *by_corpus(self.training), "federated"}),
            trained_on=sorted(hashes_of(self.training).union(before.trained_on)),
            calibrated_on=sorted(hashes_of(self.validation).union(before.calibrated_on)),
        )
        self._manifest = replace(start.manifest, provenance=provenance)
        self._finder = own_finder(start)
        digests = sorted(s.fingerprint for w in self.validation for s in (*w.genuine, *w.forged))
        self.basis = hashlib.sha256("".join([version("tillsign"), *digests]).encode()).hexdigest()
        """Errors compare only if the same code measured them on the same signatures."""
        self.trained = self._learner.trained

    def train(self, model: Model, training: Training, rng: np.random.Generator) -> Model:
        return model.with_weights(
            self._learner.fine_tune(model.weights, self.training, training, rng)
        )

    def appraise(self, model: Model) -> Candidate:
        """Measure the model, recalibrate it, and pack it as a release."""
        gaps = calibration_gaps(load_matcher(model, self._device), self.validation)
        release = Release(model, replace(self._manifest, calibration=calibrate(gaps)), self._finder)
        return Candidate(release.to_bytes(), release.name, _errors(gaps))


def split_volunteers(
    start: Release, volunteers: Sequence[Writer]
) -> tuple[list[Writer], list[Writer]]:
    """Training and validation writers. The second are never ones that the model trained on."""
    provenance = start.manifest.provenance
    trained_on, calibrated_on = set(provenance.trained_on), set(provenance.calibrated_on)
    unseen = [writer for writer in volunteers if not writer.hashes & trained_on]
    validation = [writer for writer in unseen if writer.hashes & calibrated_on]
    if len(validation) < 2 or len(validation) > len(volunteers) - 2:
        share = VALIDATION_SHARE * len(volunteers) / max(len(unseen), 1)
        few = share >= 1 or len(unseen) < 4
        validation = unseen if few else hold_out(unseen, share, seed=0)[1]
    training = [writer for writer in volunteers if writer not in validation]
    if len(validation) < 2 or len(training) < 2:
        raise CorpusError(
            "the volunteers must include 2 writers that the release never trained on, and 2 more; "
            f"these are {len(volunteers)}, of whom it trained on {len(volunteers) - len(unseen)}"
        )
    return training, validation


def _errors(gaps: dict[Kind, list[Gaps]]) -> Errors:
    """Each kind's EER, as a mean over numbers of references, which steadies it."""
    errors: Errors = {}
    on_strangers = []
    for kind, tables in gaps.items():
        draws = [trials for count in GATE_REFERENCES if (trials := draw_trials(tables, count))]
        rates = [equal_error(joined(t, "genuine"), adversaries(t))[0] for t in draws]
        errors[kind.value] = float(np.mean(rates))
        on_strangers += [
            equal_error(joined(t, "genuine"), joined(t, "strangers"))[0] for t in draws
        ]
    overall = float(np.mean(list(errors.values())))
    return {OVERALL: overall, **errors, STRANGERS: float(np.mean(on_strangers))}
