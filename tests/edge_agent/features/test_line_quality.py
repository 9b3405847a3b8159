import cv2
import numpy as np
import pytest

from edge_agent import ImageSignature, Kind
from edge_agent.features.image import descriptors, frontend
from edge_agent.features.image.quality import line_quality
from edge_agent.signatures.image import Ink


def wave(widths, greys):
    """A line whose width and grey run from the first of each to the second."""
    pixels, x = np.full((200, 560), 255, np.uint8), np.arange(20, 540)
    points = np.column_stack([x, 100 + 70 * np.sin(x / 40)]).astype(int).tolist()
    each = np.linspace(*widths, len(x)), np.linspace(*greys, len(x))
    for point, width, grey in zip(points, *each, strict=True):
        cv2.circle(pixels, point, round(width / 2), int(grey), -1)
    return Ink.pack(pixels)


def along(ink):
    """How much wider, and how much darker, the line's left is than its right."""
    left = ink.outline[0].real < 300
    return line_quality(ink)[:, left].mean(axis=1) - line_quality(ink)[:, ~left].mean(axis=1)


def test_a_stroke_that_tapers_or_pales_shows_it():
    assert along(wave((6, 6), (60, 60))) == pytest.approx([0, 0], abs=0.1)
    wider, darker = along(wave((9, 3), (60, 60)))
    assert wider > 1 and abs(darker) < 0.1
    wider, darker = along(wave((6, 6), (20, 160)))
    assert abs(wider) < 0.1 and darker > 1


def test_the_pens_own_width_and_darkness_do_not_show():
    dark, pale = (line_quality(wave((9, 3), greys)) for greys in ((15, 135), (135, 195)))
    np.testing.assert_allclose(dark, pale, atol=0.1)
    thin, thick = (line_quality(wave((width, width), (60, 60))) for width in (4, 10))
    assert thin.mean(axis=1) == pytest.approx(thick.mean(axis=1), abs=0.15)


def test_grey_never_reaches_the_channels_that_earlier_releases_read():
    plain, shaded = (
        frontend.features(ImageSignature(wave((9, 3), greys)), Kind.IMAGE)
        for greys in ((0, 0), (20, 160))
    )
    shape = frontend.EARLIER[1]["CHANNELS"]
    assert np.array_equal(plain[:shape], shaded[:shape])
    assert not np.allclose(plain[shape:], shaded[shape:], atol=0.5)


def test_noise_with_very_many_edges_has_finite_features():
    noise = np.random.default_rng(0).integers(0, 2, (110, 110)).repeat(4, 0).repeat(4, 1)
    found = frontend.features(ImageSignature(Ink.pack((255 * noise).astype("B"))), Kind.IMAGE)
    assert len(found) == descriptors.CHANNELS and np.isfinite(found).all()
