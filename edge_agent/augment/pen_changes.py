"""Random changes to pen signatures, for training."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from edge_agent.arrays import Floats
from edge_agent.augment.distortion import distortion
from edge_agent.augment.terminal import on_terminal, sampled
from edge_agent.augment.trial import PACES, hurried
from edge_agent.errors import CaptureError
from edge_agent.features.pen.clock import clock_of
from edge_agent.features.pen.kinematics import features
from edge_agent.features.pen.resampling import MAX_PAUSE_MS
from edge_agent.signatures.kinds import Kind, shared_kind
from edge_agent.signatures.pen import PenSignature

KIND_SHARES = {Kind.SHAPE: 0.1, Kind.RHYTHM: 0.35, Kind.TIME: 0.15, Kind.PRESSURE: 0.4}
HURRIED_SHARE = 0.55
OTHER_PAD_SHARE = 0.2

Change = Callable[[PenSignature], PenSignature]


def episode_features(
    signatures: Sequence[PenSignature],
    kind: Kind,
    rng: np.random.Generator,
    duplicate: Callable[[PenSignature], PenSignature] | None,
) -> list[Floats]:
    """One change makes a new writer of them all, and each gets a small one of its own."""
    change = another_writer(rng)
    vary = duplicate or (lambda signature: another_day(signature, rng))
    try:
        changed = [vary(change(signature)) for signature in signatures]
        if kind is Kind.RHYTHM:
            changed = _on_one_terminal(changed, rng)
        else:
            changed = [
                another_pad(s, rng) if rng.random() < OTHER_PAD_SHARE else s for s in changed
            ]
        return [features(signature, kind) for signature in changed]
    except CaptureError:  # a barely usable signature, which the changes tipped over
        return [features(s, shared_kind([kind, s.kind])) for s in signatures]


def at_some_pace(
    forgery: PenSignature, references: Sequence[PenSignature], rng: np.random.Generator
) -> PenSignature:
    """A forger who takes their time, hurries, or takes about as long as the customer."""
    if rng.random() >= HURRIED_SHARE:
        return forgery
    pace = list(PACES.values())[rng.integers(len(PACES))]
    return hurried(forgery, pace(forgery, references) * np.exp(rng.normal(0, 0.08)))


def _on_one_terminal(
    signatures: list[PenSignature], rng: np.random.Generator
) -> list[PenSignature]:
    """Some pad's rate and pixels, on the first one's clock. A few stay as from a tablet."""
    rate, pixels = np.clip(110 * np.exp(rng.normal(0, 0.55)), 30, 400), np.exp(rng.uniform(5.5, 7))
    least = rng.uniform(2, 5) if rng.random() < 0.15 else 0

    def recorded(signature: PenSignature) -> PenSignature:
        if signature.time is None or not signature.has_time:
            return signature
        steps = np.diff(signature.time, prepend=signature.time[0]).clip(1, MAX_PAUSE_MS)
        return on_terminal(sampled(signature, steps.cumsum() * rate / 1000), pixels, least)

    shown = [s if rng.random() < OTHER_PAD_SHARE else recorded(s) for s in signatures]
    clock = clock_of(shown[:1])
    return list(map(clock.set, shown))


def another_writer(rng: np.random.Generator) -> Change:
    """One change for all of a writer's signatures, which makes a new writer of them.

    Shape, pace and pressure vary with the place on the page, so every signature of the
    writer, and every forgery, changes alike.
    """
    mirror = np.diag(rng.choice([1.0, -1.0], 2, p=[0.75, 0.25]))
    matrix = distortion(rng, turn=0.3, stretch=0.2, slant=0.2) @ mirror
    tempo, response = np.exp(rng.normal(0, [0.15, 0.4]))
    backwards = rng.random() < 0.25
    # Three waves for each of x, y, pace and pressure.
    frequencies, phases = rng.normal(0, 1, (2, 12)), rng.uniform(0, 2 * np.pi, 12)
    amplitudes = np.eye(4).repeat(3, axis=0) * rng.normal(0, [0.25, 0.25, 0.15, 0.075], (12, 4))

    def change(signature: PenSignature) -> PenSignature:
        xy = signature.upright @ matrix.T
        xy -= xy.mean(axis=0)
        xy /= xy.std()
        fields = np.sin(xy @ frequencies + phases, dtype=np.float32) @ amplitudes
        time, pressure = signature.time, signature.pressure
        if time is not None:
            time = retimed(time, tempo * np.exp(fields[:, 2]))
        if pressure is not None:
            level = (pressure - min(pressure.min(), 0)) / (np.abs(pressure).max() + 1e-12)
            pressure = level**response * np.exp(fields[:, 3])
        changed = PenSignature(xy + fields[:, :2], signature.starts, time, pressure)
        return _reversed(changed) if backwards else changed

    return change


def another_day(signature: PenSignature, rng: np.random.Generator) -> PenSignature:
    """The small differences of posture and pace between two visits."""
    matrix = distortion(rng, turn=0.06, stretch=0.06, slant=0.05)
    time = None if signature.time is None else signature.time * np.exp(rng.normal(0, 0.04))
    return replace(signature, xy=signature.xy @ matrix.T, time=time)


def another_pad(signature: PenSignature, rng: np.random.Generator) -> PenSignature:
    """The same strokes from a touch screen: about 60 Hz, on coarse pixels."""
    keep = np.ones(len(signature.xy), bool)
    if signature.time is not None:
        tick = (signature.time - signature.time[0]) // rng.uniform(12, 18)
        keep = np.append(True, np.diff(tick) != 0) | signature.starts
        keep |= np.append(signature.starts[1:], True)
    pixel = np.ptp(signature.xy, axis=0).max() / rng.uniform(200, 600)
    return replace(
        signature,
        xy=np.round(signature.xy[keep] / pixel),
        starts=signature.starts[keep],
        time=None if signature.time is None else signature.time[keep],
        pressure=None if signature.pressure is None else signature.pressure[keep],
    )


def imitation(signature: PenSignature, rng: np.random.Generator) -> PenSignature:
    """A stand-in for a forgery: nearly the shape, more slowly, in another rhythm and pressure."""
    wave = waves(len(signature.xy), rng)
    size = np.sqrt(signature.xy.var(axis=0).sum())
    time, pressure = signature.time, signature.pressure
    if time is not None:
        time = retimed(time, rng.uniform(1.0, 1.8) * np.exp(0.3 * wave[:, 2]))
    if pressure is not None:
        pressure = pressure + 0.7 * pressure.std() * wave[:, 3]
    xy = signature.xy + 0.05 * size * wave[:, :2]
    return _evenly_paced(replace(signature, xy=xy, time=time, pressure=pressure), rng)


def _evenly_paced(signature: PenSignature, rng: np.random.Generator) -> PenSignature:
    """Forgers draw rather than write: their speed varies less along the line."""
    if signature.time is None:
        return signature
    lengths = np.hypot(*np.diff(signature.xy, axis=0, prepend=signature.xy[:1]).T) + 1e-6
    steps = np.diff(signature.time, prepend=signature.time[0]).clip(1, MAX_PAUSE_MS)
    evenness = rng.uniform(0.1, 0.6)
    paced = steps ** (1 - evenness) * lengths**evenness
    return replace(signature, time=np.cumsum(paced * steps.sum() / paced.sum()))


def waves(count: int, rng: np.random.Generator) -> Floats:
    """(count, 4): smooth random channels of unit variance, along a signature's points."""
    angles = np.linspace(0, 2 * np.pi, count)[:, None, None] * rng.uniform(0.5, 9, (4, 6))
    summed: Floats = np.sin(angles + rng.uniform(0, 2 * np.pi, (4, 6))).sum(axis=2) / np.sqrt(3)
    return summed


def retimed(time: Floats, slowing: Floats) -> Floats:
    return np.cumsum(np.diff(time, prepend=time[0]) * slowing)


def _reversed(signature: PenSignature) -> PenSignature:
    return replace(
        signature,
        xy=signature.xy[::-1],
        starts=np.append(True, signature.starts[:0:-1]),
        time=None if signature.time is None else -signature.time[::-1],
        pressure=None if signature.pressure is None else signature.pressure[::-1],
    )
