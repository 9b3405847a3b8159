"""The browser library signature_pad's `toData()`, versions 2 to 5."""

import re

from edge_agent.capture import json_points

NAME = "signature-pad"

decode = json_points.decode


def recognise(data: bytes) -> bool:
    return bool(re.match(rb"\s*\[\s*(\]|\[\s*\{|\{(?=.{0,999}\"points\"))", data, re.DOTALL))
