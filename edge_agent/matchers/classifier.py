"""The classifier in a verifier's place, so that the same protocols can measure it."""

from collections.abc import Sequence

import numpy as np

from edge_agent.arrays import Floats
from edge_agent.features.pen.coordinates import FORGED, GENUINE, LENGTH, coordinates
from edge_agent.matchers.matcher import Matcher, Template, finite
from edge_agent.release.runtime import Device, Graph
from edge_agent.release.spec import Model
from edge_agent.signatures.kinds import Kind
from edge_agent.signatures.signature import Signature

BATCH = 32


class Classifier(Matcher):
    DUPLICATES = 0

    def __init__(self, model: Model, device: Device = Device.CPU):
        super().__init__(model)
        warm_up = {"coordinates": np.zeros((1, 2, LENGTH), np.float32)}
        self._network = Graph(model.graphs["encoder"], device, warm_up, model.weights)
        self.device = self._network.device

    def log_odds(self, signatures: Sequence[Signature]) -> Floats:
        """That each is a forgery."""
        odds = np.empty(len(signatures))
        for start in range(0, len(signatures), BATCH):
            batch = slice(start, start + BATCH)
            (logits,) = self._network.run({"coordinates": coordinates(signatures[batch])})
            odds[batch] = logits[:, FORGED] - logits[:, GENUINE]
        return finite(odds)

    def embed(self, signatures: Sequence[Signature], kind: Kind) -> list[Floats]:
        return list(self.log_odds(signatures)[:, None, None])

    def gaps(self, references: Sequence[Floats], query: Floats) -> Floats:
        gaps: Floats = np.abs(np.ravel(references) - query.item())
        return gaps

    def fit(self, references: Sequence[Sequence[Floats]]) -> Template:
        return Template([], np.empty(0))

    def distances(self, template: Template, queries: Sequence[Floats]) -> Floats:
        return np.ravel(queries)


MATCHER = Classifier
