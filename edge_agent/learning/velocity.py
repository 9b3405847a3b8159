"""Our recipe's local training: adaptive steps, on signatures that the gradient graph varies."""

from edge_agent.learning.classifier import ClassifierLearner, Direction
from edge_agent.learning.elastic import Adam


class VelocityLearner(ClassifierLearner):
    NOISE = 8

    @staticmethod
    def optimiser() -> Direction:
        return Adam().direction


LEARNER = VelocityLearner
