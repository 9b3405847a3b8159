"""Describe the ink around points along the strokes. The encoder learns what in that matters."""

import cv2
import numpy as np

from edge_agent.arrays import Complexes, Floats, Ints
from edge_agent.features.image.quality import CHANNELS as QUALITY_CHANNELS
from edge_agent.features.image.quality import around_points

ORIENTATIONS = 6
CELL = 0.06  # in units: the geometric mean of the ink's spread along and across its main axis
POINT_SPACING = 0.17
MAX_POINTS = 320
POSITIONS = 6
"""The last channels of shape say where on the signature a point lies."""

_RING = np.exp(2j * np.pi * np.arange(8) / 8)
# Where the maps are read around a point, and how much they are blurred there. Both in cells.
RINGS = (
    (np.append(0, 2.5 * _RING), 1.0),
    (6 * _RING * np.exp(1j * np.pi / 8), 2.2),
    (13 * _RING, 4.5),
)
_BORDER = 16
SHAPE_CHANNELS = ORIENTATIONS * sum(len(offsets) for offsets, _ in RINGS) + 3 + POSITIONS
WHOLE = slice(SHAPE_CHANNELS - POSITIONS - 3, SHAPE_CHANNELS - POSITIONS)
"""The signature's height, tilt and length of line, which are the same at every point."""
CHANNELS = SHAPE_CHANNELS + QUALITY_CHANNELS


def features(outline: Complexes, quality: Floats) -> Floats:
    """(CHANNELS, points) float32: the shape of the two-level ink, and then the line's quality."""
    places, spans, tilt = _straightened(outline.astype(np.complex128))
    lengths = np.abs(spans)
    corner = _corner(places)
    maps = _orientation_maps((places - corner) / CELL, spans)
    points, owners = _points(places - corner, lengths)

    columns = []
    for offsets, blur in RINGS:
        blurred = cv2.GaussianBlur(maps, (0, 0), blur).reshape(-1, ORIENTATIONS)
        around = blurred[_cell(points[:, None] / CELL + offsets, maps.shape[1])]
        columns.append(np.sqrt(around.reshape(len(points), -1) * (6 * blur**0.7 / CELL)) - 0.6)

    share, points = lengths / lengths.sum(), points + corner
    variance = places.real**2 @ share + 1e-6
    slope = (places.real * places.imag) @ share / variance
    height = np.sqrt((places.imag - slope * places.real) ** 2 @ share) + 1e-3
    whole = 2 * np.log(height / 0.6), 3 * tilt, 2 * np.log(lengths.sum() / 50)
    x, y = points.real / np.sqrt(variance), (points.imag - slope * points.real) / height
    angles = np.column_stack([0.8 * x, 1.6 * x, 0.5 * y])
    columns += [np.tile(whole, (len(points), 1)), np.cos(angles), np.sin(angles)]
    columns.append(around_points(quality, lengths, owners, points))
    return np.hstack(columns, dtype=np.float32).T


def point_places(outline: Complexes) -> Complexes:
    """For each point of `features`, the nearest place on the outline."""
    places, spans, _ = _straightened(outline.astype(np.complex128))
    points = _points(places - _corner(places), np.abs(spans))[0] + _corner(places)
    nearest: Complexes = outline[0, np.abs(points[:, None] - places).argmin(axis=1)]
    return nearest


def _corner(places: Complexes) -> complex:
    return complex(places.real.min(), places.imag.min()) - _BORDER * CELL * (1 + 1j)


def _straightened(outline: Complexes) -> tuple[Complexes, Complexes, float]:
    """Centred, in units, and level, as far as the signature has a clear main axis."""
    places, spans = outline
    share = np.abs(spans) / np.abs(spans).sum()
    places = places - places @ share
    moment, elongation = np.abs(places) ** 2 @ share, places**2 @ share
    axis = np.angle(elongation) / 2
    clear = np.clip((abs(elongation) / moment - 0.3) / 0.4, 0, 1)
    tilt = float(axis * clear * np.clip((1.4 - abs(axis)) / 0.4, 0, 1))
    unit = max(max(moment**2 - abs(elongation) ** 2, 0) ** 0.25 / 2**0.5, moment**0.5 / 3.5)
    turn = np.exp(-1j * tilt) / unit
    places, spans = places * turn, spans * turn
    # Far-off strays would blow up the maps.
    return places.real.clip(-12, 12) + 1j * places.imag.clip(-12, 12), spans, tilt


def _orientation_maps(cells: Complexes, spans: Complexes) -> Floats:
    """(rows, columns, ORIENTATIONS): the length of line in each cell, by direction."""
    rows, columns = int(cells.imag.max()) + _BORDER + 2, int(cells.real.max()) + _BORDER + 2
    part, lower = np.modf(np.angle(spans) % np.pi * (ORIENTATIONS / np.pi))
    bins = (
        _cell(cells, columns) * ORIENTATIONS
        + (lower.astype(int) + np.array([[0], [1]])) % ORIENTATIONS
    )
    lengths = np.abs(spans) * [1 - part, part]
    counts = np.bincount(bins.ravel(), lengths.ravel(), rows * columns * ORIENTATIONS)
    return counts.astype(np.float32).reshape(rows, columns, ORIENTATIONS)


def _points(places: Complexes, lengths: Floats) -> tuple[Complexes, Ints]:
    """The centre of the ink in each square of a grid, for squares that a stroke really crosses.

    And for each piece the number of its point, which is past the last if it has none.
    """
    spacing = POINT_SPACING
    while True:
        _, square = np.unique(_cell(places / spacing, 4096), return_inverse=True)
        ink = np.bincount(square, lengths)
        crossed = ink >= min(0.35 * spacing, ink.max())
        if np.count_nonzero(crossed) <= MAX_POINTS:
            x, y = (np.bincount(square, lengths * part) for part in (places.real, places.imag))
            numbers = np.where(crossed, crossed.cumsum() - 1, len(crossed))
            return np.asarray((x + 1j * y)[crossed] / ink[crossed]), numbers[square]
        spacing *= 1.15


def _cell(places: Complexes, columns: int) -> Ints:
    return np.asarray(np.rint(places.imag) * columns + np.rint(places.real), int)
