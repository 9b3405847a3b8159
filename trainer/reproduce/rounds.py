"""A federated round in one process: the tills' and the coordinator's own steps, with no broker."""

from collections.abc import Sequence

import numpy as np

from edge_agent.federation.task import local_update
from edge_agent.matching.episodes import Signer
from edge_agent.matching.fine_tune import Tuner
from edge_agent.model.spec import Model
from trainer.federation.aggregation import aggregate
from trainer.federation.settings import Settings


def local_round(
    model: Model,
    tuner: Tuner,
    tills: Sequence[Sequence[Signer]],
    settings: Settings,
    rng: np.random.Generator,
) -> Model:
    updates = [local_update(tuner, model, list(till), settings.training, rng) for till in tills]
    weights, _ = aggregate(model.weights, lambda: updates, len(tills), settings, {}, tuner.trained)
    return model.with_weights(weights)
