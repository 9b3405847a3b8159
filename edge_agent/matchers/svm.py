"""The paper's verifier: SigNet's features, and one RBF SVM for each writer."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from edge_agent.arrays import Floats
from edge_agent.features.image.canvas import CROPPED, crop, two_level
from edge_agent.matchers.matcher import Matcher, Template, finite
from edge_agent.release.runtime import Device, Graph
from edge_agent.release.spec import Model
from edge_agent.signatures.kinds import Kind

NEGATIVES = "negatives"
"""Among the weights: the features of training writers' signatures, never of customers'."""


class SvmMatcher(Matcher):
    DUPLICATES = 16
    picture = staticmethod(two_level)

    def __init__(self, model: Model, device: Device = Device.CPU):
        super().__init__(model)
        weights = dict(model.weights)
        negatives = weights.pop(NEGATIVES)
        # Features over their deviation, and gamma = 1 / width: the paper's 2 ** -11 at 2,048.
        deviation = negatives.std(axis=0)
        self._scale = 1 / (
            np.maximum(deviation, 0.1 * deviation.mean() + 1e-9) * len(deviation) ** 0.5
        )
        self._negatives = negatives * self._scale
        warm_up = {"pictures": np.zeros((1, 1, *CROPPED), np.float32)}
        self._encoder = Graph(model.graphs["encoder"], device, warm_up, weights)
        self.device = self._encoder.device

    def embed(self, signatures: Sequence[Any], kind: Kind) -> list[Floats]:
        pictures = (crop(self.picture(signature))[None] for signature in signatures)
        return [finite(self._encoder.run({"pictures": picture})[0]) for picture in pictures]

    def gaps(self, references: Sequence[Floats], query: Floats) -> Floats:
        """Euclidean, between the features as the network gives them."""
        gaps: Floats = np.linalg.norm(np.reshape(references, (-1, query.size)) - query, axis=1)
        return gaps

    def fit(self, references: Sequence[Sequence[Floats]]) -> Template:
        """`fit` is a coefficient for each positive and each negative, and then the intercept."""
        from sklearn.svm import SVC

        embeddings = [embedding for group in references for embedding in group]
        positives, count = np.concatenate(embeddings) * self._scale, len(embeddings)
        top = _kernel(positives, np.concatenate([positives, self._negatives]))
        gram = np.block([[top], [top[:, count:].T, self._negative_gram]])
        skew = len(self._negatives) / count
        svm = SVC(kernel="precomputed", C=1, class_weight={True: skew, False: 1})
        svm.fit(gram, np.arange(len(gram)) < count)
        fit = np.append(np.zeros(len(gram)), svm.intercept_)
        fit[svm.support_] = svm.dual_coef_[0]
        return Template(embeddings, fit)

    def distances(self, template: Template, queries: Sequence[Floats]) -> Floats:
        samples = np.concatenate(
            [np.concatenate(template.embeddings) * self._scale, self._negatives]
        )
        support = np.flatnonzero(template.fit[:-1])
        scaled = np.reshape(queries, (-1, len(self._scale))) * self._scale
        distances: Floats = -(
            _kernel(scaled, samples[support]) @ template.fit[support] + template.fit[-1]
        )
        return distances

    @cached_property
    def _negative_gram(self) -> Floats:
        return _kernel(self._negatives, self._negatives)


def _kernel(first: Floats, second: Floats) -> Floats:
    squares = (first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1) - 2 * first @ second.T
    kernel: Floats = np.exp(-squares, dtype=np.float64)
    return kernel


MATCHER = SvmMatcher
