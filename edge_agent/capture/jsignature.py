"""jSignature's native JSON: a list of strokes, each with an `x` and a `y` list."""

import re

from edge_agent.capture import json_points

NAME = "jsignature"

decode = json_points.decode


def recognise(data: bytes) -> bool:
    return bool(re.match(rb'\s*\[\s*\{\s*"[xy]"\s*:\s*\[', data))
