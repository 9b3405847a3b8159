import gzip
import io
import json
import zipfile
from base64 import b64encode, encodebytes, urlsafe_b64encode
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pytest
from PIL import Image

from edge_agent import CaptureError, decode_signature
from edge_agent.capture.read import is_quick
from edge_agent.signatures.render import render
from tests.helpers.encoders import encode
from tests.helpers.support import writer

STROKES = [[[300 + 9 * n, 400 + n * n] for n in range(12)], [[700, 420], [705, 428], [709, 431]]]
WRAPPERS = {
    "base64": b64encode,
    "base64 in lines": encodebytes,
    "data URL": lambda data: b"data:text/plain;charset=utf-8;base64," + b64encode(data) + b"\n",
    "escaped data URL": lambda data: f"data:text/plain,{quote(data)}".encode(),
    "JSON": lambda data: json.dumps({"id": "ab" * 8, "sig": {"data": b64encode(data).decode()}}),
    "pair": lambda data: json.dumps(["image/png;base64", b64encode(data).decode()]),
    "UTF-16": lambda data: b64encode(data).decode().encode("utf-16"),
    "img": lambda data: b'<img alt="" src="data:image/png;base64,' + b64encode(data) + b'">',
}


def decode(data, format=None):
    return decode_signature(data.encode() if isinstance(data, str) else data, format)


def saved(image, format="PNG", **options):
    image.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


@pytest.fixture(scope="module")
def scan():
    return Image.fromarray(np.pad(render(writer(1).genuine[0]).ink.pixels(), 20, "maximum"))


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("name", ["csv", "topaz", "inkml", "signature-pad", "point-array-le"])
def test_any_format_is_read_inside_any_wrapper(wrapper, name):
    data, format = encode(name, STROKES)
    for given in (format, name):
        assert [s.tolist() for s in decode(WRAPPERS[wrapper](data), given).strokes] == STROKES


def test_a_wrapped_picture_is_the_same_picture_and_is_not_quick(scan):
    for wrap in (*WRAPPERS.values(), urlsafe_b64encode):
        assert np.array_equal(decode(wrap(saved(scan))).picture, scan)
    assert not is_quick(b64encode(saved(scan)))
    assert is_quick(encode("csv", STROKES)[0])


def test_inkml_in_utf_16():
    text = '<?xml version="1.0" encoding="UTF-16"?><ink><trace>1 2, 3 4</trace></ink>'
    for encoding in ("utf-16", "utf-16-be", "utf-8"):
        assert decode(text.encode(encoding)).xy.tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize("format", ["GIF", "AVIF"])
def test_further_picture_formats(scan, format):
    assert np.abs(decode(saved(scan, format)).picture - np.asarray(scan, int)).mean() < 2


def test_heic():
    picture = decode(Path(__file__).with_name("half-black.heic").read_bytes()).picture
    assert picture[:, :30].max() < 20 < 235 < picture[:, 34:].min()


@pytest.mark.parametrize("colour", ["white", "yellow", "black", "navy"])
def test_ink_of_any_colour_on_transparency(scan, colour):
    image = Image.new("RGBA", scan.size, colour)
    image.putalpha(scan.point(lambda grey: 255 - grey))
    ink, expected = decode(saved(image)).ink, decode(saved(scan)).ink
    assert ink.mask().sum() == pytest.approx(expected.mask().sum(), rel=0.1)


def test_svg_follows_transforms_and_curves_and_leaves_out_what_is_not_ink():
    signature = decode(
        '<svg><path d="M0 0H500V200H0Z" fill="white"/><text>Sign here</text>'
        '<defs><path d="M7 7L8 9"/></defs><path d="M7 7L8 9" style="display: none"/>'
        '<line x1="0" y1="150" x2="500" y2="150" stroke="grey"/>'
        '<g transform="translate(100 50) scale(2)" stroke="black">'
        '<path transform="rotate(90)" d="M10 0A10 10 0 0 1 -10 0"/></g>'
        '<circle cx="3" cy="4" r="1.5"/></svg>'
    )
    arc, dot = signature.strokes
    assert np.hypot(*(arc - (100, 50)).T) == pytest.approx([20] * 9)
    assert arc[[0, 4]].round().tolist() == [[100, 70], [80, 50]]
    assert dot.tolist() == [[3, 4]]


def zipped(name):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(name, "")
    return file.getvalue()


def nested(data, times):
    return nested(b64encode(data), times - 1) if times else data


REFUSED = [
    (b"%PDF-1.4\n" + b"\xff" * 8, "PDF is damaged"),
    (b"data:application/pdf;base64," + b64encode(b"%PDF-1.7\n"), "PDF is damaged"),
    (b"RlP27RoBGwECGEVD", "Wacom FSS"),
    (b"SDI\x00020\x00\x01", "19794-7"),
    (b"\x00\x80\x01" + b"\x07" * 128, "ISF"),
    (zipped("[Content_Types].xml"), "office file"),
    (zipped("a.csv"), "zip archive"),
    (gzip.compress(b"x,y\n1,2\n"), "gzip"),
    (nested(b"x,y\n1,2\n", 5), "more than 4 times"),
    (b"data:image/png;base64,", "empty"),
    (b'{"a": [[1, 2], [3, 4]], "b": [[5, 6], [7, 8]]}', "several drawings"),
    (json.dumps({"a": "A" * 300, "b": "B" * 400}), "several strings"),
    (b"[[1, 2], [3, 4, 5, 6, 7, 8]]", "up to three more values"),
    (b"<svg>" + b" " * 2**20 + b"</svg>", "1 MiB"),
    (b'{"name": "a"}', "holds no points"),
    (b'[{"x": 1, "y": 2}, {"x": 1, "y": ', "cut short"),
    (b'[{"x": 1, "y": 2}, {"x": 1}]', "point 2 has no value for y"),
    (b'[{"x": 1, "y": 2}, 7]', "same way"),
    (b'<!DOCTYPE svg [<!ENTITY a "b">]><svg>&a;</svg>', "entities"),
    (b'<svg><path d="M0 0L5 1L9 7L8 9L4 3L1 2Z"/></svg>', "filled outline"),
    (b'<svg><path d="M0 0L5 1 NaN 7 8 9"/></svg>', "damaged"),
    (b'<svg><path d="L5 1"/></svg>', "damaged"),
    (b'<svg><path transform="spin(3)" d="M0 0L5 1"/></svg>', "damaged"),
    (b"<svg><text>A name</text></svg>", "no pen strokes"),
    (b'<svg><use href="#a"/></svg>', "<use>"),
    (b"<svg>" + b"<g>" * 99 + b"</g>" * 99 + b"</svg>", "deep"),
    (b'<svg><path d="M0 0' + b"l1 1" * 200_000 + b'"/></svg>', "limit"),
    (
        saved(
            Image.new("L", (9, 9)), "GIF", append_images=[Image.new("L", (9, 9), 9)], save_all=True
        ),
        "animated",
    ),
]


@pytest.mark.parametrize(("data", "cause"), REFUSED, ids=[cause for _, cause in REFUSED])
def test_what_is_not_read_is_named_in_one_line(data, cause):
    with pytest.raises(CaptureError, match=cause) as refusal:
        decode(data)
    assert "\n" not in str(refusal.value)


def test_a_point_array_in_the_wrong_order_or_cut_short_is_refused():
    with pytest.raises(CaptureError, match="other order"):
        decode(encode("point-array-le", STROKES)[0], "point-array-be")
    for name in ("nibbles", "decimals", "hex"):
        with pytest.raises(CaptureError, match="cut short"):
            decode(encode(f"point-array-le {name}", STROKES)[0][:-1], "point-array-le")
