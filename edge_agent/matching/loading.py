"""The matcher that runs a model, and the tuner that trains it. Each is imported only if needed."""

from typing import TYPE_CHECKING

from edge_agent.errors import ReleaseError
from edge_agent.matching.elastic import ElasticMatcher
from edge_agent.matching.matcher import Matcher
from edge_agent.model.runtime import Device
from edge_agent.model.spec import Model, Network

if TYPE_CHECKING:
    from edge_agent.matching.fine_tune import Tuner


def load_matcher(model: Model, device: Device = Device.CPU) -> Matcher:
    try:
        if model.spec.network is Network.SIGNET:
            from edge_agent.image.svm import SvmMatcher

            return SvmMatcher(model, device)
        if model.spec.network is Network.PAPER_CNN:
            from edge_agent.classifier.matcher import Classifier

            return Classifier(model, device)
        return ElasticMatcher(model, device)
    except KeyError as error:
        raise ReleaseError(f"the model lacks its {error.args[0]}") from error


def load_tuner(model: Model, device: Device = Device.CPU) -> "Tuner":
    from edge_agent.classifier.tuner import ClassifierTuner
    from edge_agent.matching.fine_tune import EpisodeTuner

    if "gradient" not in model.graphs:
        raise ReleaseError(f"a {model.spec.network} release cannot be fine-tuned or federated")
    return (EpisodeTuner if model.spec.network.verifies else ClassifierTuner)(model, device)
