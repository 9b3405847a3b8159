"""A pen capture, as the pad recorded it."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edge_agent.arrays import Bools, Complexes, Floats
from edge_agent.errors import CaptureError
from edge_agent.signatures.kinds import Kind
from edge_agent.signatures.spacing import on_a_clock

MAX_POINTS = 100_000
MAX_MAGNITUDE = 1e19  # admits epoch nanoseconds, and keeps every square finite
MAX_ONE_LEVEL = 0.9  # the share of points at one pressure, from which it was not measured
RATES = (10.0, 2000.0)  # the least and the most points in a second

_MILLISECONDS = {"ms": 1.0, "s": 1e3, "us": 1e-3, "µs": 1e-3, "ns": 1e-6}


def milliseconds(unit: str) -> float:
    if unit.lower() not in _MILLISECONDS:
        raise CaptureError(f"the unit of time {unit[:20]!r} is not one of ms, s, us and ns")
    return _MILLISECONDS[unit.lower()]


@dataclass(frozen=True, eq=False)
class PenSignature:
    """The n points at which the pen touched the pad, in order.

    `xy` is (n, 2) in any unit, `starts` marks the first point of each stroke,
    `time` is in milliseconds from any origin, and `pressure` is in any unit.
    """

    xy: Floats
    starts: Bools
    time: Floats | None = None
    pressure: Floats | None = None
    y_up: bool = False
    format: str = "memory"
    name: str = ""
    """Where it came from, for error messages. It is never stored."""
    aspect: float = 1.0
    """The length of a step in y, in steps of x."""
    tick: float | None = 1.0
    """The milliseconds in a unit of the file's clock, or None if it did not say."""
    rate: float | None = None
    """The points in a second of a pad that gives no time, if the operator knows it."""

    def __post_init__(self) -> None:
        count = len(self.xy)
        if count == 0:
            raise self.refusal("the capture is empty: it holds no points")
        if count > MAX_POINTS:
            raise self.refusal(f"the capture has {count:,} points; the limit is {MAX_POINTS:,}")
        if not 0.01 <= self.aspect <= 100:
            raise self.refusal(f"the aspect must be from 0.01 to 100, not {self.aspect}")
        if self.rate is not None:
            if not RATES[0] <= self.rate <= RATES[1]:
                limits = "from {:g} to {:g} points a second".format(*RATES)
                raise self.refusal(f"the rate must be {limits}, not {self.rate:g}")
            object.__setattr__(self, "rate", float(self.rate))
        object.__setattr__(self, "aspect", float(self.aspect))  # the store takes no NumPy scalar
        object.__setattr__(self, "y_up", bool(self.y_up))
        self._adopt("xy", np.float64, (count, 2))
        self._adopt("starts", np.bool_, (count,))
        for channel in ("time", "pressure"):
            if getattr(self, channel) is not None:
                self._adopt(channel, np.float64, (count,))

    def _adopt(self, channel: str, dtype: type, shape: tuple[int, ...]) -> None:
        """Replace a channel by a checked, read-only copy."""
        values: Floats = np.array(getattr(self, channel), dtype=dtype, order="C")
        if values.shape != shape:
            raise self.refusal(f"{channel} has shape {values.shape}, not {shape}")
        if channel == "starts":
            values[0] = True
        elif np.count_nonzero(usable := np.abs(values) < MAX_MAGNITUDE) < values.size:
            point = np.argwhere(~usable)[0][0] + 1
            raise self.refusal(f"{channel} of point {point} is NaN, infinite or too large")
        values.flags.writeable = False
        object.__setattr__(self, channel, values)

    def refusal(self, cause: str) -> CaptureError:
        return CaptureError(f"{self.name}: {cause}" if self.name else cause)

    @cached_property
    def has_time(self) -> bool:
        """A pad with no clock often fills the channel with a constant."""
        return self.time is not None and bool(np.count_nonzero(self.time != self.time[0]))

    @cached_property
    def has_pressure(self) -> bool:
        """A mouse or a finger gives one level throughout, but for a 0 as it lands or lifts."""
        if self.pressure is None:
            return False
        levels = np.sort(self.pressure[self.pressure != 0])
        middle = levels[len(levels) // 2 :][:1]
        return bool(np.count_nonzero(levels == middle) < MAX_ONE_LEVEL * len(levels))

    @cached_property
    def kind(self) -> Kind:
        if not self.has_time:
            return Kind.RHYTHM if on_a_clock(self.points, self.starts) else Kind.SHAPE
        return Kind.PRESSURE if self.has_pressure else Kind.TIME

    @property
    def upright(self) -> Floats:
        """`xy` as on a screen: y grows downwards, in the same unit as x."""
        return self.xy * (1, -self.aspect if self.y_up else self.aspect)

    @property
    def points(self) -> Complexes:
        """`upright` as x + iy. It may be read-only."""
        if self.aspect != 1:
            return self.upright.view(np.complex128)[:, 0]
        points = self.xy.view(np.complex128)[:, 0]
        return points.conj() if self.y_up else points

    @property
    def strokes(self) -> list[Floats]:
        return np.split(self.xy, np.flatnonzero(self.starts)[1:])

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two copies of one capture, wherever each lies and whichever way y grows."""
        return hashlib.sha256(np.abs(self.xy - self.xy[0]).tobytes()).hexdigest()[:32]
