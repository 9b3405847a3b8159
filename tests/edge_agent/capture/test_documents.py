"""Pages and regions of PDFs and TIFFs."""

import numpy as np
import pytest

from edge_agent import CaptureError, decode_signature
from edge_agent.capture import pdf
from tests.helpers.pictures import pages_saved

PAGES = [np.full((120, 200), grey, np.uint8) for grey in (250, 200)]
PAGES[1][40:80, 80:160] = 0
FILES = {format: pages_saved(PAGES, format) for format in ("PDF", "TIFF")}


@pytest.mark.parametrize("format", FILES)
def test_a_page_and_a_region_are_in_the_scans_own_pixels(format):
    part = decode_signature(FILES[format], page=2, region=(60, 20, 500, 80))
    assert (part.source.shown.box, part.source.size) == ((60, 20, 140, 80), (200, 120))
    assert np.abs(part.picture.astype(int) - PAGES[1][20:100, 60:]).mean() < 2


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (FILES["PDF"], {"page": 3}, "no page 3"),
        (FILES["TIFF"], {"page": 0}, "count from 1"),
        (FILES["TIFF"], {"region": "200,0,10,10"}, "outside the page"),
        (FILES["TIFF"], {"region": "1,2,3"}, "LEFT,TOP,WIDTH,HEIGHT"),
        (FILES["TIFF"], {"region": (-5, 0, 9, 9)}, "LEFT,TOP,WIDTH,HEIGHT"),
        (FILES["PDF"][:-200], {}, "cut short"),
        (b"%PDF-1.4\nnothing\n%%EOF", {}, "damaged"),
        (pages_saved([PAGES[0][:9, :9]] * 51, "TIFF"), {}, "name the page"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_what_cannot_be_read_is_refused_with_its_cause(data, options, cause):
    with pytest.raises(CaptureError, match=cause):
        decode_signature(data, **options)


def test_a_pdf_that_takes_too_long_is_given_up(monkeypatch):
    monkeypatch.setattr(pdf, "SECONDS", 0)
    monkeypatch.setattr(pdf, "SECONDS_PER_PAGE", 0)
    with pytest.raises(CaptureError, match="too much time"):
        decode_signature(pages_saved([np.zeros((3000, 3000), np.uint8)], "PDF"))
