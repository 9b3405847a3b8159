"""Embed pen signatures, and measure how far a query lies from a customer's references."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from edge_agent.arrays import Floats, Ints
from edge_agent.errors import ReleaseError
from edge_agent.model.release import Model
from edge_agent.model.runtime import Device, Graph, load_graph
from edge_agent.pen.features import CHANNELS, features
from edge_agent.pen.packing import STRIDE, pack
from edge_agent.pen.signature import Kind, PenSignature

BATCH = 16  # signatures in one run of the encoder, which bounds its memory


@dataclass(frozen=True)
class Template:
    """A customer's references, ready to compare."""

    embeddings: list[Floats]
    spread: float


class Aligner:
    """Dynamic time warping of two embeddings. It runs on the CPU, as it is sequential."""

    def __init__(self, onnx: bytes):
        self._graph = Graph(onnx)

    def align(self, first: Floats, second: Floats) -> tuple[float, Ints]:
        """The gap, which is the mean cost along the path, and the (2, length) path."""
        gap, path = self._graph.run({"first": first, "second": second})
        return float(gap), path


class PenMatcher:
    def __init__(self, model: Model, device: Device = Device.CPU):
        warm_up = pack([np.zeros((CHANNELS, 64 * STRIDE), np.float32)]).inputs
        self._encoder = load_graph(model.graphs["encoder"], device, warm_up, model.weights)
        self._aligner = Aligner(model.graphs["align"])

    @property
    def device(self) -> Device:
        return self._encoder.device

    def embed(self, signatures: Sequence[PenSignature], kind: Kind) -> list[Floats]:
        """For each signature, (steps, width) with rows of unit length."""
        embeddings = []
        for start in range(0, len(signatures), BATCH):
            sequences = [features(s, kind) for s in signatures[start : start + BATCH]]
            packed = pack(sequences, round_up=self.device is Device.CUDA)
            (steps,) = self._encoder.run(packed.inputs)
            if not np.isfinite(steps).all():
                raise ReleaseError("the model gave an embedding that is not finite")
            embeddings += [steps[span] for span in packed.spans]
        return embeddings

    def gaps(self, references: Sequence[Floats], query: Floats) -> Floats:
        return np.array([self._aligner.align(reference, query)[0] for reference in references])

    def mutual_gaps(self, embeddings: Sequence[Floats]) -> Floats:
        """The symmetric matrix of gaps, with zeros on its diagonal."""
        gaps = np.zeros((len(embeddings), len(embeddings)))
        for i, j in combinations(range(len(embeddings)), 2):
            gaps[i, j] = gaps[j, i] = self._aligner.align(embeddings[i], embeddings[j])[0]
        return gaps

    def template(self, references: Sequence[PenSignature], kind: Kind) -> Template:
        embeddings = self.embed(references, kind)
        return Template(embeddings, spread(self.mutual_gaps(embeddings)))

    def distance(self, template: Template, query: PenSignature, kind: Kind) -> float:
        (embedding,) = self.embed([query], kind)
        return float(distance(self.gaps(template.embeddings, embedding), template.spread))


def spread(mutual_gaps: Floats) -> float:
    """The mean gap between two references. One reference has none, and counts as 1."""
    count = len(mutual_gaps)
    return float(mutual_gaps.sum() / (count * (count - 1))) if count > 1 else 1.0


def distance(gaps: Floats, spread: float) -> Floats:
    """What a verdict rests on, from (references, ...) gaps. Lower is more alike.

    A writer whose references differ is given room, but only by the root of their spread.
    """
    result: Floats = np.log((gaps.min(axis=0) + gaps.sum(axis=0) / len(gaps)) / (2 * spread**0.5))
    return result
