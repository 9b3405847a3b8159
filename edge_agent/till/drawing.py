"""A signature as SVG, with places marked on it."""

from base64 import b64encode
from collections.abc import Sequence

import numpy as np

from edge_agent.capture import picture
from edge_agent.signatures.image import ImageSignature
from edge_agent.signatures.signature import Signature

WIDTH = 1000


def svg(signature: Signature, marks: Sequence[complex] = ()) -> str:
    """`marks` are x + iy: upright pad units for a pen, and pixels of the ink for a picture."""
    if isinstance(signature, ImageSignature):
        low, size = np.zeros(2), np.array([signature.ink.width, signature.ink.height])
    else:
        low, size = signature.upright.min(axis=0), np.ptp(signature.upright, axis=0)
    scale = WIDTH / size.max()
    width, height = (size * scale).tolist()
    spots = "".join(
        f'<circle cx="{x:.0f}" cy="{y:.0f}" r="26"/>'
        for x, y in ((np.array([mark.real, mark.imag]) - low) * scale for mark in marks)
    )
    if isinstance(signature, ImageSignature):
        data = b64encode(picture.encode(signature, margin=False)).decode()
        box = f'width="{width:.0f}" height="{height:.0f}"'
        ink = f'<image {box} href="data:image/png;base64,{data}"/>'
    else:
        strokes = np.split((signature.upright - low) * scale, np.flatnonzero(signature.starts)[1:])
        path = "".join("M" + " ".join(f"{x:.1f},{y:.1f}" for x, y in s) + "h0" for s in strokes)
        ink = (
            f'<path d="{path}" fill="none" stroke="#16306b" stroke-width="2" '
            'stroke-linecap="round" stroke-linejoin="round" vector-effect="non-scaling-stroke"/>'
        )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" '
        f'viewBox="-30 -30 {width + 60:.0f} {height + 60:.0f}">'
        f'{ink}<g fill="#e5484d" opacity=".3">{spots}</g></svg>'
    )
