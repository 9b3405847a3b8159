"""The paper's local training: plain SGD on shuffled batches."""

from collections.abc import Callable, Sequence

import numpy as np

from broker.protocol.messages import Training
from edge_agent.arrays import Floats, Weights
from edge_agent.features.pen.coordinates import FORGED, GENUINE, LENGTH, coordinates
from edge_agent.learning.episodes import Signer
from edge_agent.learning.fine_tune import GRADIENT
from edge_agent.release.runtime import Device, Graph
from edge_agent.release.spec import Model

RUNNING = "running/"

Step = Callable[[Weights], Weights]
"""From a batch and the weights to the `loss`, the gradients, and the new running statistics."""


class ClassifierLearner:
    """`step` replaces the model's gradient graph, for a machine that has torch."""

    def __init__(self, model: Model, device: Device = Device.CPU, step: Step | None = None):
        self._step = step or _graph_step(model, device)
        self.trained = [name for name in model.weights if ".running_" not in name]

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
        for _ in range(training.epochs):
            order = rng.permutation(len(classes))[: training.max_count]
            for batch in np.split(order, range(0, len(order), training.batch_size)[1:]):
                if cancelled():
                    return weights
                inputs = {"coordinates": places[batch], "classes": classes[batch]}
                outputs = self._step(inputs | weights)
                for name, tensor in weights.items():
                    if name not in self.trained:
                        weights[name] = outputs[RUNNING + name]
                        continue
                    if training.proximal:
                        outputs[GRADIENT + name] += training.proximal * (tensor - start[name])
                    tensor -= training.learning_rate * outputs[GRADIENT + name]
        return weights


def labelled(signers: Sequence[Signer]) -> tuple[Floats, Floats]:
    """Every signature's coordinates, and its class as a one-hot row."""
    genuine = [signature for signer in signers for signature in signer.genuine]
    forged = [signature for signer in signers for signature in signer.forged]
    classes = np.repeat([GENUINE, FORGED], [len(genuine), len(forged)])
    return coordinates(genuine + forged), np.eye(2, dtype=np.float32)[classes]


def _graph_step(model: Model, device: Device) -> Step:
    blank = {"coordinates": np.zeros((2, 2, LENGTH), "f"), "classes": np.eye(2, dtype="f")}
    graph = Graph(model.graphs["gradient"], device, blank | model.weights)
    return lambda inputs: dict(zip(graph.outputs, graph.run(inputs), strict=True))


LEARNER = ClassifierLearner
