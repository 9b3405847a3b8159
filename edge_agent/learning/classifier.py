"""The paper's local training: plain SGD on shuffled batches."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from broker.protocol.messages import Training
from edge_agent.arrays import Floats, Weights
from edge_agent.features.pen.coordinates import FORGED, GENUINE, LENGTH, coordinates
from edge_agent.learning.episodes import Signer
from edge_agent.learning.fine_tune import GRADIENT
from edge_agent.release.runtime import Device, Graph
from edge_agent.release.spec import Model

RUNNING = "running/"

Direction = Callable[[Any], Any]
"""From a gradient, as an array or a tensor, to the way that a step goes against."""


class ClassifierLearner:
    NOISE = 0
    """How many normal draws the gradient graph takes with each signature."""

    def __init__(self, model: Model, device: Device = Device.CPU):
        blank = {
            "coordinates": np.zeros((2, 2, LENGTH), "f"),
            "classes": np.eye(2, dtype="f"),
            "noise": np.zeros((2, self.NOISE), "f"),
        }
        self._graph = Graph(model.graphs["gradient"], device, blank | model.weights)
        self.trained = [name for name in model.weights if ".running_" not in name]

    @staticmethod
    def optimiser() -> Direction:
        """A new one for each round."""
        return lambda gradient: gradient

    @classmethod
    def draw(cls, count: int, training: Training, rng: np.random.Generator) -> tuple[Any, Floats]:
        """For each epoch: the order of the signatures, and their noise."""
        orders = np.array([rng.permutation(count) for _ in range(training.epochs)])
        orders = orders[:, : training.max_count]
        return orders, rng.standard_normal((*orders.shape, cls.NOISE), np.float32)

    def fine_tune(
        self,
        start: Weights,
        signers: Sequence[Signer],
        training: Training,
        rng: np.random.Generator,
        cancelled: Callable[[], bool] = lambda: False,
    ) -> Weights:
        places, classes = labelled(signers)
        weights = {name: tensor.copy() for name, tensor in start.items()}
        directions: dict[str, Direction] = defaultdict(self.optimiser)
        for order, noise in zip(*self.draw(len(classes), training, rng), strict=True):
            for first in range(0, len(order), training.batch_size):
                if cancelled():
                    return weights
                batch = order[part := slice(first, first + training.batch_size)]
                inputs = {"coordinates": places[batch], "classes": classes[batch]}
                found = self._graph.run(inputs | {"noise": noise[part]} | weights)
                outputs = dict(zip(self._graph.outputs, found, strict=True))
                for name, tensor in weights.items():
                    if name not in self.trained:
                        weights[name] = outputs[RUNNING + name]
                        continue
                    if training.proximal:
                        outputs[GRADIENT + name] += training.proximal * (tensor - start[name])
                    tensor -= training.learning_rate * directions[name](outputs[GRADIENT + name])
        return weights


def labelled(signers: Sequence[Signer]) -> tuple[Floats, Floats]:
    """Every signature's coordinates, and its class as a one-hot row."""
    genuine = [signature for signer in signers for signature in signer.genuine]
    forged = [signature for signer in signers for signature in signer.forged]
    classes = np.repeat([GENUINE, FORGED], [len(genuine), len(forged)])
    return coordinates(genuine + forged), np.eye(2, dtype=np.float32)[classes]


LEARNER = ClassifierLearner
