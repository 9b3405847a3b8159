"""Holding the reproduction's agents to the tills."""

from unittest import mock

import numpy as np
import torch

from trainer.coordinator.settings import Settings
from trainer.papers.agents import Agents


def in_process(recipe, model, tills, training):
    """The weights after a round, in float32 as on a till."""
    with mock.patch("trainer.papers.agents.quickest_precision", lambda _: torch.float32):
        agents = Agents(recipe.layout, tills, training, "cpu")
    return agents.round(model.weights, {}, Settings(training), np.random.default_rng(0))[0]


def assert_same_step(start, first, second, slack=0.01):
    for name in start:
        if not (name.startswith("convolutions") and name.endswith("bias")):
            step = np.linalg.norm(second[name] - start[name])
            assert np.linalg.norm(first[name] - second[name]) <= slack * step, name
