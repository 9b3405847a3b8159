import numpy as np
import pytest

from edge_agent.features.image import descriptors, quality
from edge_agent.signatures.render import render
from tests.helpers.support import writer
from trainer.networks.turns import MIRRORS, SIDEWAYS, turned

# Round, so that it has no main axis to be levelled by.
PLACES, SPANS = render(writer(1).genuine[0]).ink.outline.astype(complex)
WHITEN = np.linalg.inv(np.linalg.cholesky(np.cov([PLACES.real, PLACES.imag], aweights=abs(SPANS))))
OUTLINE = np.array([[1, 1j] @ WHITEN @ [part.real, part.imag] for part in (PLACES, SPANS)])
QUALITY = np.array([np.sin(OUTLINE[0].real + 2 * OUTLINE[0].imag), np.cos(OUTLINE[0].real)])


@pytest.mark.parametrize("turn", [*MIRRORS, *SIDEWAYS])
def test_reordering_the_features_is_like_turning_the_ink(turn):
    def moved(places):
        return places.real * turn[0] + places.imag * turn[1]

    reordered = turned(descriptors.features(OUTLINE, QUALITY), turn)
    real = descriptors.features(moved(OUTLINE), QUALITY)
    ours, theirs = (
        moved(descriptors.point_places(OUTLINE)),
        descriptors.point_places(moved(OUTLINE)),
    )
    real = real[:, np.abs(ours[:, None] - theirs).argmin(axis=1)]
    parts = [
        np.arange(descriptors.WHOLE.start),
        descriptors.SHAPE_CHANNELS + quality.SLOPES.ravel(),
    ]
    parts += [np.arange(descriptors.WHOLE.stop, descriptors.SHAPE_CHANNELS)] * (turn in MIRRORS)
    for channels in parts:
        assert np.corrcoef(reordered[channels].ravel(), real[channels].ravel())[0, 1] > 0.9


def test_scaling_the_channels_is_like_scaling_the_quality():
    gains, first = np.array([[0.7], [0.0]]), descriptors.SHAPE_CHANNELS
    plain, real = (descriptors.features(OUTLINE, g * QUALITY)[first:] for g in (1, gains))
    np.testing.assert_allclose(quality.scaled(plain, gains), real, atol=0.05)
