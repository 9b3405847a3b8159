"""Files that other people's software wrote, and files that users reported."""

import json

import numpy as np
import pytest

from edge_agent import Verifier, decode_signature, read_signature
from tests.helpers.support import CORPORA, require


def sample(pattern):
    found = sorted(CORPORA.parent.glob(pattern))
    require(found, f"{pattern} beside TILLSIGN_CORPORA")
    return found


def strokes(path, format=None):
    return [stroke.tolist() for stroke in read_signature(path, format).strokes]


@pytest.mark.parametrize(
    ("pattern", "format"),
    [
        ("topaz/*.sigstring", None),
        ("three_byte_ascii/*.3ba", None),
        ("vector_text/*.txt", None),
        ("point_array/little*.bin", "point-array-le"),
        ("point_array/big*.bin", "point-array-be"),
    ],
)
def test_a_vendors_sample_gives_its_strokes(pattern, format):
    for path in sample(f"formats/{pattern}"):
        expected = path.with_name(path.name.split(".")[0] + ".expected.json")
        assert strokes(path, format) == json.loads(expected.read_text())


def test_the_browser_libraries_samples_agree_across_versions():
    first, *others = map(strokes, sample("formats/signature_pad/*.json"))
    assert len(first) == 3
    assert others == [first] * 3
    base30, native = map(strokes, sample("formats/jsignature/two_strokes.*"))
    assert base30 == native


def test_inkml_from_office_and_from_the_standard():
    (office,) = sample("formats/inkml/*.inkml")
    assert len(strokes(office)) == office.read_text("utf-8").count("<inkml:trace ")
    assert read_signature(office).aspect == pytest.approx(3971.75757 / 5295.24854)
    example = json.loads(sample("formats/inkml/w3c*")[0].read_text())
    signature = decode_signature(f"<ink><trace>{example['trace']}</trace></ink>".encode())
    assert signature.xy.tolist() == example["expected"]


def test_real_scans_hold_ink():
    for path in sample("formats/scans/*"):
        assert 0.005 < np.mean(read_signature(path).ink.mask()) < 0.3


@pytest.mark.parametrize("case", [14, 16, 17, 18, 19, 20, 22, 24, 25, 26])
def test_a_reported_genuine_file_is_read_and_accepted(tmp_path, case):
    (path,) = sample(f"cases/{case}-*")
    query = read_signature(path)
    modality = query.kind.modality
    assert modality == "image" or len(query.strokes) == 6
    with Verifier(tmp_path) as till:
        till.enrol("c", list(map(read_signature, sample(f"cases/references/{modality}/*"))))
        assert till.verify("c", query).decision == "accept"


def test_a_reported_point_array_in_nibbles_gives_its_strokes():
    assert len(strokes(*sample("cases/30-*"), "point-array-le")) == 6


def test_a_forgery_with_zero_rows_is_not_accepted(tmp_path):
    with Verifier(tmp_path) as till:
        till.enrol("c", list(map(read_signature, sample("cases/references/06/*"))))
        assert till.verify("c", read_signature(*sample("cases/06-*"))).decision != "accept"
