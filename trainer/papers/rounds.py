"""A federated round in one process: the tills' and the coordinator's own steps, with no broker."""

from collections.abc import Sequence

import numpy as np

from edge_agent.federation.task import local_update
from edge_agent.learning.episodes import Signer
from edge_agent.learning.fine_tune import Learner
from edge_agent.release.spec import Model
from trainer.coordinator.aggregation import aggregate
from trainer.coordinator.settings import Settings


def local_round(
    model: Model,
    learner: Learner,
    tills: Sequence[Sequence[Signer]],
    settings: Settings,
    rng: np.random.Generator,
) -> Model:
    updates = [local_update(learner, model, list(till), settings.training, rng) for till in tills]
    weights, _ = aggregate(
        model.weights, lambda: updates, len(tills), settings, {}, learner.trained
    )
    return model.with_weights(weights)
