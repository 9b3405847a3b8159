"""The matcher that runs a model, and the learner that trains it."""

from typing import TYPE_CHECKING

from edge_agent.errors import ReleaseError
from edge_agent.matchers.elastic import ElasticMatcher
from edge_agent.matchers.matcher import Matcher
from edge_agent.release.runtime import Device
from edge_agent.release.spec import Model, Network

if TYPE_CHECKING:
    from edge_agent.learning.fine_tune import Learner


def load_matcher(model: Model, device: Device = Device.CPU) -> Matcher:
    try:
        if model.spec.network is Network.SIGNET:
            from edge_agent.matchers.svm import SvmMatcher

            return SvmMatcher(model, device)
        if model.spec.network is Network.PAPER_CNN:
            from edge_agent.matchers.classifier import Classifier

            return Classifier(model, device)
        return ElasticMatcher(model, device)
    except KeyError as error:
        raise ReleaseError(f"the model lacks its {error.args[0]}") from error


def load_learner(model: Model, device: Device = Device.CPU) -> "Learner":
    from edge_agent.learning.classifier import ClassifierLearner
    from edge_agent.learning.fine_tune import EpisodeLearner

    if "gradient" not in model.graphs:
        raise ReleaseError(f"a {model.spec.network} release cannot be fine-tuned or federated")
    return (EpisodeLearner if model.spec.network.verifies else ClassifierLearner)(model, device)
