"""The matcher that runs a model."""

from importlib import import_module

from edge_agent.errors import ReleaseError
from edge_agent.matchers.matcher import Matcher
from edge_agent.release.runtime import Device
from edge_agent.release.spec import Model


def load_matcher(model: Model, device: Device = Device.CPU) -> Matcher:
    """Only its own module is imported, since another may need an extra."""
    module = import_module(f"edge_agent.matchers.{model.spec.network.traits.matcher}")
    try:
        matcher: Matcher = module.MATCHER(model, device)
    except KeyError as error:
        raise ReleaseError(f"the model lacks its {error.args[0]}") from error
    return matcher
