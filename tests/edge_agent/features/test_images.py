import io
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from edge_agent import (
    CaptureError,
    EnrolmentError,
    ImageSignature,
    Modality,
    NotEnrolledError,
    Verifier,
    decode_signature,
)
from edge_agent.features.image import canvas
from edge_agent.features.usable import usable
from edge_agent.federation.self_test import self_test
from edge_agent.release.file import load_release, starter_path
from tests.helpers.pictures import OTHER_SCAN, SAME_INK, page, saved
from tests.helpers.support import run, writer

PAGES = [page(signature) for signature in writer(1).genuine[:7]]
STRANGER = page(writer(2).genuine[0])
TOLERANCE = 0.1


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    with Verifier(tmp_path_factory.mktemp("home")) as verifier:
        verifier.enrol("c", list(map(ImageSignature, PAGES[:5])))
        yield verifier


@pytest.mark.parametrize("name", SAME_INK)
def test_paper_ink_and_format_do_not_move_the_score(scans, name):
    for grey in (PAGES[5], page(writer(1).forged[0])):
        clean = scans.score("c", ImageSignature(grey)).score
        changed = scans.score("c", decode_signature(SAME_INK[name](grey))).score
        assert changed == pytest.approx(clean, abs=TOLERANCE)


@pytest.mark.parametrize("name", OTHER_SCAN)
def test_a_poorer_scan_keeps_the_decision(scans, name):
    queries = (decode_signature(OTHER_SCAN[name](grey)) for grey in (PAGES[5], STRANGER))
    assert [scans.score("c", query).decision for query in queries] == ["accept", "reject"]


def _with(pixels, where):
    pixels[where] = 0
    return saved(pixels)


def _two_pages():
    image, file = Image.fromarray(PAGES[0]), io.BytesIO()
    image.save(file, "TIFF", save_all=True, append_images=[image])
    return file.getvalue()


def _white(*shape):
    return np.full(shape, 255, np.uint8)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: saved(_white(200, 400)), "blank"),
        (lambda: saved(np.random.default_rng(0).normal(230, 3, (200, 400)).astype("B")), "blank"),
        (lambda: saved(0 * _white(200, 400)), "black"),
        (lambda: _with(_white(200, 400), np.s_[90:98, 90:98]), "dot"),
        (lambda: _with(_white(200, 400), np.s_[20:180, 90:93]), "straight line"),
        (lambda: saved(PAGES[0])[:-900], "cut short"),
        (lambda: saved(PAGES[0], "JPEG")[:-900], "cut short"),
        (lambda: saved(np.ones((6001, 6000), bool)), "limit is 36,000,000"),
        (_two_pages, "several pages"),
    ],
)
def test_what_is_no_signature_is_refused_with_its_cause(make, cause):
    with pytest.raises(CaptureError, match=cause):
        usable(decode_signature(make()))


@given(st.sampled_from(["PNG", "JPEG", "TIFF", "BMP", "WEBP"]), st.integers(0, 300), st.binary())
def test_a_damaged_file_is_read_or_refused(format, at, junk):
    data = saved(PAGES[0][::3, ::3], format)
    try:
        assert usable(decode_signature(data[:at] + junk + data[at + len(junk) :])).ink.bits
    except CaptureError as error:
        assert str(error).startswith("the capture: ")


def test_a_customer_may_have_both_kinds_and_erasing_takes_both(till):
    with pytest.raises(NotEnrolledError):
        till.verify("c-17", ImageSignature(PAGES[5]))
    with pytest.raises(EnrolmentError, match="separately"):
        till.enrol("x", [ImageSignature(PAGES[0]), writer(1).genuine[1]])
    till.enrol("c-17", list(map(ImageSignature, PAGES[:5])), add=True)
    queries = ImageSignature(PAGES[5]), writer(1).genuine[6]
    verdicts = [till.verify("c-17", query) for query in queries]
    assert [(v.decision, v.model[:3]) for v in verdicts] == [("accept", "ima"), ("accept", "pen")]
    till.erase("c-17")
    assert not list(till.store.customers)


def test_enrolment_catches_a_recoded_copy_and_a_stranger(till):
    first = list(map(ImageSignature, PAGES[:3]))
    with pytest.raises(EnrolmentError, match="repeats"):
        till.enrol("x", [*first, decode_signature(saved(PAGES[0], "JPEG", quality=90))])
    with pytest.raises(EnrolmentError, match="someone else's"):
        till.enrol("x", [*first, ImageSignature(STRANGER)])


def test_the_commands_take_pictures(tmp_path):
    paths = [tmp_path / f"{number}.png" for number in range(7)]
    for path, grey in zip(paths, [*PAGES[:6], STRANGER], strict=True):
        path.write_bytes(saved(grey))
    assert run("tillsign", "enrol", "c", *paths[:5], "--home", tmp_path).returncode == 0
    lines = run("tillsign", "verify", "c", *paths[5:], "--home", tmp_path, "--json").stdout
    assert [json.loads(line)["decision"] for line in lines.splitlines()] == ["accept", "reject"]
    shown = json.loads(run("tillsign", "inspect", paths[0], "--json").stdout)
    assert (shown["kind"], shown["format"], shown["height"]) == ("image", "png", len(PAGES[0]))


def test_the_papers_preprocessing_centres_inverts_and_crops():
    pixels = _white(300, 900) - 20
    pixels[20:60, 40:200] = 30
    picture = canvas.normalise(pixels)
    assert (picture.shape, canvas.crop(picture).shape) == ((170, 242), (1, 150, 220))
    assert (picture[0, 0], picture.max()) == (0, 255 - 30)
    np.testing.assert_allclose(np.argwhere(picture > 100).mean(axis=0), [85, 121], atol=1)


def test_the_starter_is_small_and_passes_the_self_test():
    assert starter_path(Modality.IMAGE).stat().st_size <= 10**7
    self_test(load_release(starter_path(Modality.IMAGE)), "cpu")
