"""The matcher that runs a model."""

from edge_agent.errors import ReleaseError
from edge_agent.matching.elastic import ElasticMatcher
from edge_agent.matching.matcher import Matcher
from edge_agent.model.runtime import Device
from edge_agent.model.spec import Model, Network


def load_matcher(model: Model, device: Device = Device.CPU) -> Matcher:
    try:
        if model.spec.network is Network.SIGNET:
            from edge_agent.image.svm import SvmMatcher

            return SvmMatcher(model, device)
        return ElasticMatcher(model, device)
    except KeyError as error:
        raise ReleaseError(f"the model lacks its {error.args[0]}") from error
