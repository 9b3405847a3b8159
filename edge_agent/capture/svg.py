"""SVG whose paths, polylines and lines follow the pen."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

import numpy as np

from edge_agent.arrays import Complexes, Floats
from edge_agent.capture import markup
from edge_agent.capture.strokes import evenly_spaced, joined, refuse_over_limit, starts_of
from edge_agent.errors import CaptureError
from edge_agent.signatures.kinds import Kind
from edge_agent.signatures.pen import MAX_POINTS, PenSignature

NAME = "svg"
MAX_BYTES = 2**20  # several thousand curves, which are slow to parse
MAX_DEPTH = 64
MAX_CURVE_POINTS = 8
CURVE_STEP = 0.004  # of the drawing's size
RULE_SHARE = 0.6  # of the drawing's width, that a level line to sign on covers at least

_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_GROUPS = ("svg", "g", "a", "switch")
_INHERITED = ("fill", "stroke", "stroke-dasharray", "visibility")


def recognise(data: bytes) -> bool:
    """One that only frames a picture is a wrapper."""
    return markup.opens(data, "svg") and b"data:image/" not in data


def decode(data: bytes) -> PenSignature:
    if len(data) > MAX_BYTES:
        raise CaptureError("the SVG is over the limit of 1 MiB")
    root = markup.parse(data)
    drawn = _drawn(root, curves=True)
    if drawn.kind is Kind.SHAPE or len((ends := _drawn(root, curves=False)).xy) == len(drawn.xy):
        return drawn
    # Points that we put along a curve were not taken on a clock, and must not look so.
    return ends if ends.kind is Kind.RHYTHM else evenly_spaced(drawn, CURVE_STEP)


def _drawn(root: Element, curves: bool) -> PenSignature:
    """Without `curves`, only their ends."""
    pieces: list[Complexes] = []
    count = 0
    try:
        with np.errstate(all="ignore"):
            for piece in _pieces(root, np.eye(3), {}, 0, curves):
                refuse_over_limit(count := count + len(piece))
                pieces.append(piece)
    except (ValueError, IndexError, AssertionError, ArithmeticError) as error:
        raise CaptureError(f"the SVG has a damaged shape or transform: {error!s:.60}") from error
    if not pieces:
        raise CaptureError("the SVG holds no pen strokes; text and filled shapes are not read")
    rule = RULE_SHARE * np.ptp(np.concatenate(pieces).real)
    ink = [p for p in pieces if len(p) != 2 or p[0].imag != p[1].imag or abs(p[1] - p[0]) < rule]
    points = np.concatenate(ink or pieces)
    starts = starts_of([len(piece) for piece in ink or pieces])
    return joined(np.column_stack([points.real, points.imag]), starts)


def _pieces(
    element: Element, matrix: Floats, inherited: dict[str, str], depth: int, curves: bool
) -> Iterator[Complexes]:
    """Each unbroken line that is drawn, in the order of drawing."""
    tag = element.tag.rpartition("}")[2]
    if depth > MAX_DEPTH or tag in ("use", "image"):
        raise CaptureError(
            f"an SVG with <use>, <image> or groups over {MAX_DEPTH} deep is not read; "
            "export its strokes alone, or a PNG"
        )
    rules = (rule.partition(":") for rule in element.get("style", "").split(";"))
    facts = inherited | element.attrib | {name.strip(): value.strip() for name, _, value in rules}
    if facts.get("display") == "none" or facts.get("opacity") == "0":
        return
    if "transform" in facts:
        matrix = matrix @ _transform(facts["transform"])
    if tag in _GROUPS:
        passed = {name: facts[name] for name in _INHERITED if name in facts}
        for child in element:
            yield from _pieces(child, matrix, passed, depth + 1, curves)
    elif facts.get("visibility") != "hidden" and not _dashed(facts):
        (a, c, e), (b, d, f), _ = matrix.tolist()
        for piece in _shape(tag, facts, curves):
            yield piece.real * complex(a, b) + piece.imag * complex(c, d) + complex(e, f)


def _dashed(facts: dict[str, str]) -> bool:
    """A guide. A single long dash is how a signature is animated."""
    return len({*_numbers(facts.get("stroke-dasharray", "")[:40])} & {*range(1, 21)}) > 0


def _numbers(text: str) -> list[float]:
    return list(map(float, _NUMBER.findall(text)))


def _shape(tag: str, facts: dict[str, str], curves: bool) -> list[Complexes]:
    stroked = facts.get("stroke", "none") != "none"
    if tag == "path":
        pieces = _path(facts.get("d", ""), curves)
    elif tag in ("polyline", "polygon"):
        pieces = (
            _path(f"M{facts['points']}" + "Z" * (tag == "polygon")) if facts.get("points") else []
        )
    elif tag == "line":
        pieces = _path("M{} {} {} {}".format(*(facts.get(n, 0) for n in ("x1", "y1", "x2", "y2"))))
    elif tag == "circle" and facts.get("fill") != "none":
        return [np.array([complex(*(_numbers(facts.get(n, "0"))[0] for n in ("cx", "cy")))])]
    else:
        return []
    closed = [len(piece) > 3 and abs(piece[0] - piece[-1]) < 1e-6 for piece in pieces]
    if not stroked and facts.get("fill") != "none" and any(closed):
        if sum(map(len, pieces)) > 5:
            raise CaptureError(
                "the SVG draws the ink's filled outline, not the pen's path; export a PNG"
            )
        return []  # a background
    if facts.get("stroke") == "none":
        return []
    return [p for p, loop in zip(pieces, closed, strict=True) if not (loop and _is_frame(p))]


def _is_frame(piece: Complexes) -> bool:
    return len(piece) <= 6 and len(set(piece.real)) == len(set(piece.imag)) == 2


def _path(text: str, curves: bool = False) -> list[Complexes]:
    from svg.path import Arc, Close, Line, Move, parse_path

    # The parser would stop at a stray character without a word.
    rest, numbers = _NUMBER.subn("", text)
    if stray := re.search(r"[^MZLHVCSQTAmzlhvcsqta\s,]", rest):
        raise ValueError(f"{stray[0]!r} in a path")
    refuse_over_limit(max(numbers // 6, len(re.findall("[A-Za-z]", rest))))
    pieces: list[list[complex]] = []
    count = 0
    for part in parse_path(text):
        if isinstance(part, Move):
            pieces.append([])
        elif curves and not isinstance(part, Line | Close) and count <= MAX_POINTS:
            chord = part.end - part.start
            bend = max(abs(part.point(t) - part.start - t * chord) for t in (0.25, 0.75))
            steps = int(min(12 * (bend / (abs(chord) + 1e-9)) ** 0.5, MAX_CURVE_POINTS))
            steps = MAX_CURVE_POINTS if isinstance(part, Arc) else steps
            pieces[-1] += [part.point(step / steps) for step in range(1, steps)]
            count += steps
        pieces[-1].append(part.end)
    return [np.array(piece) for piece in pieces if len(piece) > 1 or len(pieces) == 1]


def _transform(text: str) -> Floats:
    matrix = np.eye(3)
    if len(text) > 1000 or re.sub(r"\b\w++\s*+\([^()]*+\)|[\s,]|none", "", text):
        raise ValueError(text)
    for name, values in re.findall(r"(\w+)\s*\(([^()]*)\)", text):
        match name, _numbers(values):
            case "matrix", [a, b, c, d, e, f]:
                step = [a, c, e], [b, d, f]
            case "translate", [x, *y]:
                step = [1, 0, x], [0, 1, sum(y)]
            case "scale", [x, *y]:
                step = [x, 0, 0], [0, y[0] if y else x, 0]
            case "rotate", [angle, *centre]:
                turn = np.exp(1j * np.radians(angle))
                shift = complex(*centre[:2]) * (1 - turn)
                step = [turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]
            case "skewX", [angle]:
                step = [1, np.tan(np.radians(angle)), 0], [0, 1, 0]
            case "skewY", [angle]:
                step = [1, 0, 0], [np.tan(np.radians(angle)), 1, 0]
            case _:
                raise ValueError(f"{name}({values})")
        matrix = matrix @ np.array([*step, [0, 0, 1]])
    return matrix
