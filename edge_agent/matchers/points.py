"""The elastic matcher, on the points that a release's convolutions describe."""

from edge_agent.matchers.elastic import ElasticMatcher
from edge_agent.release.points import Points
from edge_agent.release.runtime import Device
from edge_agent.release.spec import Model


class PointsMatcher(ElasticMatcher):
    def __init__(self, model: Model, device: Device = Device.CPU):
        super().__init__(model, device, Points(model.graphs, device))


MATCHER = PointsMatcher
