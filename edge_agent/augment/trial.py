"""A writer's signatures as they are tried on one kind of capture, with the forgers who hurry."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from edge_agent.augment.terminal import at_rate, on_terminal
from edge_agent.features.pen.clock import clock_of
from edge_agent.features.pen.resampling import MAX_PAUSE_MS, MIN_DURATION_MS, MIN_POINTS
from edge_agent.signatures.kinds import Kind
from edge_agent.signatures.pen import PenSignature
from edge_agent.signatures.signature import Signature

Pace = Callable[[PenSignature, Sequence[PenSignature]], float]
"""From a forgery and the references, the share of its time that the forger takes."""


class Tried(NamedTuple):
    genuine: Sequence[Signature]
    forged: Sequence[Signature]
    hurried: dict[str, Sequence[Signature]]
    """The same forgeries at each of `PACES`, for the kinds that show a pace."""


def _duration(signature: PenSignature) -> float:
    """In milliseconds, or in points where there is no time."""
    if signature.time is None or not signature.has_time:
        return len(signature.xy)
    return float(np.diff(signature.time).clip(0).sum())


def _writing(signature: PenSignature) -> float:
    """The same without lifts and pauses, which is all that a terminal shows."""
    if signature.time is None or not signature.has_time:
        return len(signature.xy)
    return float(np.diff(signature.time).clip(0, MAX_PAUSE_MS) @ ~signature.starts[1:]) or 1.0


def _matching(measure: Callable[[PenSignature], float]) -> Pace:
    def pace(forgery: PenSignature, references: Sequence[PenSignature]) -> float:
        alike = [measure(one) for one in references if one.has_time == forgery.has_time]
        return float(np.mean(alike)) / measure(forgery) if alike else 1.0

    return pace


PACES: dict[str, Pace] = {
    "0.75 of the time": lambda *_: 0.75,
    "half the time": lambda *_: 0.5,
    "the references' duration": _matching(_duration),
    "the references' writing time": _matching(_writing),
}


def hurried(forgery: PenSignature, share: float) -> PenSignature:
    """Written in that share of the time, but never too quickly to be a signature at all."""
    if forgery.time is None or not forgery.has_time:
        share = max(share, 2 * MIN_POINTS / len(forgery.xy))
        return replace(at_rate(forgery, share), rate=forgery.rate)
    share = max(share, 2 * MIN_DURATION_MS / _duration(forgery))
    return replace(forgery, time=forgery.time * share, tick=1.0)


def as_tried(
    genuine: Sequence[Any], forged: Sequence[Any], kind: Kind, pool: int, paces: bool = True
) -> Tried:
    """The first `pool` of `genuine` are the references. For rhythm, a tablet plays a terminal."""
    if Kind.RHYTHM not in kind.ladder:
        return Tried(genuine, forged, {})
    references = genuine[:pool]
    quick = {
        name: [_tried(forgery, kind, pace(forgery, references)) for forgery in forged]
        for name, pace in PACES.items()
        if paces and forged
    }
    groups = [[_tried(signature, kind) for signature in group] for group in (genuine, forged)]
    groups += quick.values()
    if kind is Kind.RHYTHM:
        clock = clock_of(groups[0][:pool])
        groups = [list(map(clock.set, group)) for group in groups]
    return Tried(groups[0], groups[1], dict(zip(quick, groups[2:], strict=True)))


def _tried(signature: PenSignature, kind: Kind, share: float = 1.0) -> PenSignature:
    tablet = kind is Kind.RHYTHM and signature.has_time
    if tablet:
        signature = replace(signature, time=None, rate=None)
    if share != 1:
        signature = hurried(signature, share)
    return on_terminal(signature) if tablet else signature
