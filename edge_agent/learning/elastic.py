"""Fine-tune on episodes: an ONNX graph gives the gradient, and NumPy takes Adam's steps."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from broker.protocol.messages import Training
from edge_agent.arrays import Floats, Weights
from edge_agent.features.packing import blank
from edge_agent.learning.episodes import SIZE, Signer, align_episode, draw_episode
from edge_agent.learning.fine_tune import GRADIENT, count_signatures
from edge_agent.matchers.aligner import Aligner
from edge_agent.release.runtime import Device, Graph
from edge_agent.release.spec import Model

MAX_GRADIENT_NORM = 1.0


class Adam:
    def __init__(self) -> None:
        self._steps = 0
        self._mean: Floats | float = 0.0
        self._square: Floats | float = 0.0

    def direction(self, gradient: Floats) -> Floats:
        self._steps += 1
        self._mean = 0.9 * self._mean + 0.1 * gradient
        self._square = 0.999 * self._square + 0.001 * gradient * gradient
        scale: Floats = (self._square / (1 - 0.999**self._steps)) ** 0.5 + 1e-8
        return self._mean / (1 - 0.9**self._steps) / scale


class EpisodeLearner:
    def __init__(self, model: Model, device: Device = Device.CPU):
        self._spec, self._aligner = model.spec, Aligner(model.graphs)
        episode = blank(model.spec.frontend, SIZE)
        inputs = episode.inputs | model.weights
        self._encoder = Graph(model.graphs["encoder"], device, inputs)
        paths = align_episode(episode, self._encoder.run(inputs)[0], self._aligner.align)
        self._gradient = Graph(model.graphs["gradient"], device, inputs | paths)
        self.trained = [name.removeprefix(GRADIENT) for name in self._gradient.outputs[1:]]

    def fine_tune(
        self,
        start: Weights,
        signers: Sequence[Signer],
        training: Training,
        rng: np.random.Generator,
        cancelled: Callable[[], bool] = lambda: False,
    ) -> Weights:
        """The weights after `training`. An epoch shows about as many signatures as there are."""
        origin = np.concatenate([start[name].ravel() for name in self.trained])
        flat = origin.copy()
        parts = np.split(flat, np.cumsum([start[name].size for name in self.trained])[:-1])
        weights = start | {
            name: part.reshape(start[name].shape)  # views, which follow `flat`
            for name, part in zip(self.trained, parts, strict=True)
        }
        signatures = training.epochs * min(count_signatures(signers), training.max_count)
        # Everyone takes part, or an update could come from fewer customers than it seems to.
        steps = math.ceil(max(signatures / SIZE, len(signers)) / training.batch_size)
        order = np.resize(rng.permutation(len(signers)), (steps, training.batch_size))
        optimiser = Adam()
        for step, batch in enumerate(order):
            if cancelled():
                break
            gradient = np.mean([self._episode(weights, signers, i, rng) for i in batch], axis=0)
            gradient *= MAX_GRADIENT_NORM / max(float(np.linalg.norm(gradient)), MAX_GRADIENT_NORM)
            gradient += training.proximal * (flat - origin)
            # Up and down again: the optimiser starts cold, and the last step should be a small one.
            rate = training.learning_rate * math.sin(math.pi * (step + 0.5) / steps)
            flat -= rate * optimiser.direction(gradient)
        return weights

    def _episode(
        self, weights: Weights, signers: Sequence[Signer], index: int, rng: np.random.Generator
    ) -> Floats:
        episode = draw_episode(
            self._spec, signers, index, rng, round_up=self._encoder.device is Device.CUDA
        )
        inputs = episode.inputs | weights
        paths = align_episode(episode, self._encoder.run(inputs)[0], self._aligner.align)
        _loss, *gradients = self._gradient.run(inputs | paths)
        return np.concatenate([gradient.ravel() for gradient in gradients])


LEARNER = EpisodeLearner
