"""The learner that fine-tunes a model."""

from importlib import import_module

from edge_agent.errors import ReleaseError
from edge_agent.learning.fine_tune import Learner
from edge_agent.release.runtime import Device
from edge_agent.release.spec import Model


def load_learner(model: Model, device: Device = Device.CPU) -> Learner:
    if not (name := model.spec.network.traits.learner) or "gradient" not in model.graphs:
        raise ReleaseError(f"a {model.spec.network} release cannot be fine-tuned or federated")
    learner: Learner = import_module(f"edge_agent.learning.{name}").LEARNER(model, device)
    return learner
