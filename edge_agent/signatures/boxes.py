"""A rectangle in a picture."""

from typing import NamedTuple


class Box(NamedTuple):
    left: int
    top: int
    width: int
    height: int

    @staticmethod
    def within(shape: tuple[int, ...], left: float, top: float, right: float, low: float) -> "Box":
        """From its edges, cut to a picture of this shape. It keeps at least one pixel."""
        x, y = min(max(round(left), 0), shape[1] - 1), min(max(round(top), 0), shape[0] - 1)
        width, height = min(round(right), shape[1]) - x, min(round(low), shape[0]) - y
        return Box(x, y, max(width, 1), max(height, 1))

    @property
    def edges(self) -> tuple[int, int, int, int]:
        return self.left, self.top, self.left + self.width, self.top + self.height

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)

    @property
    def area(self) -> int:
        return self.width * self.height

    def shared(self, other: "Box") -> int:
        """The area in both."""
        left, top, _, _ = map(max, self.edges, other.edges)
        _, _, right, bottom = map(min, self.edges, other.edges)
        return max(right - left, 0) * max(bottom - top, 0)

    def overlap(self, other: "Box") -> float:
        """Intersection over union."""
        return self.shared(other) / (self.area + other.area - self.shared(other))
