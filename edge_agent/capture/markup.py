"""XML, for InkML and SVG."""

import re
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from edge_agent.capture.strokes import refuse_over_limit
from edge_agent.capture.table import HEAD_BYTES
from edge_agent.errors import CaptureError


def opens(data: bytes, tag: str) -> bool:
    head = data[:HEAD_BYTES]
    found = head.lstrip().startswith(b"<") and re.search(rb"<(\w+:)?%s[\s>/]" % tag.encode(), head)
    return bool(found)


def parse(data: bytes) -> Element:
    refuse_over_limit(data.count(b"<") // 3)
    if re.search(rb"<!(ENTITY|ATTLIST)|\0", data):
        raise CaptureError("XML whose DOCTYPE declares entities is not read: they could be endless")
    try:
        # As text, since the declared encoding is often not the one that it was saved in.
        return ElementTree.fromstring(data.strip().decode(errors="replace"))
    except (ElementTree.ParseError, ValueError) as error:
        raise CaptureError(f"it is not well-formed XML: {error}") from error
