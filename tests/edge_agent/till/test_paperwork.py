"""Signatures on forms that the finder has not seen."""

import json
from dataclasses import replace

import numpy as np
import pytest

from edge_agent import (
    EnrolmentError,
    ImageSignature,
    Modality,
    UnsignedError,
    Verifier,
    decode_signature,
)
from edge_agent.guards import leftovers
from edge_agent.release.file import load_release, starter_path
from edge_agent.signatures.boxes import Box
from edge_agent.signatures.cleaning import extract_ink
from edge_agent.signatures.finder import Finder
from edge_agent.signatures.image import Ink
from edge_agent.store.captures import Role
from edge_agent.till.models import installed_path
from edge_agent.till.recleaning import census
from tests.helpers import paperwork
from tests.helpers.pictures import page, pages_saved, saved
from tests.helpers.support import run, writer

OWN = [extract_ink(page(signature)) for signature in writer(1).genuine[:7]]
STRANGER = extract_ink(page(writer(2).genuine[0]))
FORMS = {
    "box": paperwork.box(),
    "squared paper": paperwork.ruled(squared=True),
    "receipt": paperwork.receipt(),
    "cheque": paperwork.cheque(),
}
CHEQUE, BOX = FORMS["cheque"], FORMS["box"]


def signed(form, ink, seed=0):
    return paperwork.written(form.pixels, ink, form.place, np.random.default_rng(seed))[0]


def on(form, inks):
    return [ImageSignature(signed(form, ink, seed)) for seed, ink in enumerate(inks)]


def bare(inks):
    return [ImageSignature(np.pad(ink, 30, constant_values=255)) for ink in inks]


@pytest.fixture
def till(tmp_path):
    with Verifier(tmp_path / "home") as verifier:
        yield verifier


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    with Verifier(tmp_path_factory.mktemp("home")) as verifier:
        verifier.enrol("c", bare(OWN[:5]))
        yield verifier


@pytest.mark.parametrize("name", FORMS)
def test_only_the_handwriting_counts_on_a_shared_form(till, name):
    form = FORMS[name]
    assert not till.enrol("c", on(form, OWN[:3])).doubt
    for _ in range(3):
        with pytest.raises(UnsignedError, match="no signature was found"):
            till.verify("c", ImageSignature(form.pixels))
    verdicts = [till.verify("c", query) for query in on(form, [OWN[5], STRANGER])]
    assert [verdict.decision for verdict in verdicts] == ["accept", "reject"]


@pytest.mark.parametrize("quarters", range(4))
def test_a_turned_cheque_says_where_it_is_signed_and_not_where_it_is_filled_in(clean, quarters):
    rng = np.random.default_rng(quarters)
    filled = paperwork.filled_in(CHEQUE, [STRANGER], rng)
    pixels = paperwork.written(filled.pixels, OWN[5], CHEQUE.place, rng)[0]
    verdict = clean.score("c", ImageSignature(np.rot90(pixels, quarters).copy()))
    ys, xs = np.nonzero(np.rot90(pixels != filled.pixels, quarters))
    inked = Box(xs.min(), ys.min(), np.ptp(xs), np.ptp(ys))
    assert (verdict.decision, inked.overlap(Box(*verdict.place.box)) > 0.8) == ("accept", True)


def test_a_photo_on_a_desk_is_read(clean):
    """Its blur can cost a genuine signature a review."""
    rng = np.random.default_rng(0)
    photos = (paperwork.photographed(signed(CHEQUE, ink), rng) for ink in (OWN[5], STRANGER))
    genuine, stranger = (clean.score("c", decode_signature(saved(p, "JPEG"))) for p in photos)
    assert (genuine.decision != "reject", stranger.decision) == (True, "reject")


def test_a_clean_crop_is_not_searched(clean):
    finder, asked = clean.models.finder(), []
    spy = Finder("", lambda name, view: asked.append(name) or finder.networks(name, view))
    (found,) = spy.find(page(writer(1).genuine[5]))
    assert asked == ["glance"]
    np.testing.assert_array_equal(found.ink, OWN[5])


@pytest.mark.parametrize("format", ["PDF", "TIFF"])
def test_the_signed_page_is_found_among_others(clean, format):
    data = pages_saved([BOX.pixels, signed(BOX, OWN[5])], format)
    verdict = clean.score("c", decode_signature(data))
    assert (verdict.decision, verdict.place.page) == ("accept", 2)
    with pytest.raises(UnsignedError):
        clean.score("c", decode_signature(data, page=1))


def test_several_signatures_are_one_try_and_no_reference(clean, till):
    data = pages_saved([signed(BOX, OWN[5]), signed(BOX, STRANGER)], "TIFF")
    till.enrol("other", bare([extract_ink(page(one)) for one in writer(2).genuine[1:6]]))
    verdicts = clean.score("c", decode_signature(data)), till.score("other", decode_signature(data))
    assert verdicts[0].place == verdicts[1].place
    assert sorted(verdict.decision for verdict in verdicts) == ["accept", "reject"]
    assert "2 signatures" in verdicts[0].reasons[-1]
    with pytest.raises(EnrolmentError, match=r"several signatures .* name the page"):
        till.enrol("c", [decode_signature(data)])


def test_a_query_in_doubt_is_never_accepted(clean):
    queries = [one.as_found("it is smudged") for one in bare([OWN[5], STRANGER])]
    genuine, stranger = (clean.verify("c", query) for query in queries)
    assert (genuine.decision, stranger.decision) == ("review", "reject")
    assert genuine.reasons[0].startswith("it is smudged")


def test_a_reference_in_doubt_is_left_out_or_else_brings_reviews(till):
    smudged, *others = bare([STRANGER, *OWN[:3]])
    with pytest.raises(EnrolmentError, match="repeats") as refused:
        till.enrol("c", [smudged.as_found("smudged"), *others, others[0]])
    assert (refused.value.culprits, refused.value.copied) == ([4], {4: 1})
    record = till.enrol("c", [smudged.as_found("smudged"), *others])
    assert (record.references, record.warnings) == (3, ["reference 1 was left out: smudged"])
    till.enrol("c", [one.as_found("smudged") for one in others], replace=True)
    assert till.verify("c", *bare([OWN[5]])).decision == "review"


def test_print_that_the_finder_misses_is_known_by_being_identical(till):
    def missed(ink):
        pixels = np.pad(ink, ((0, 70), (0, 0)), constant_values=255)
        pixels[-35:, :300] = BOX.pixels[68:103, 40:340]
        return ImageSignature(pixels).as_found()

    assert not leftovers.doubt_about([one.as_found() for one in bare(OWN)])
    record = till.enrol("c", list(map(missed, OWN[:2])))
    assert record.warnings[0].startswith(leftovers.SHARED_PRINT)
    assert till.verify("c", missed(OWN[5])).decision == "review"


def _stored_uncleaned(till, customer, pages, learned=()):
    """As version 0.1.0 kept them: all that is dark."""
    till.enrol(customer, bare(OWN[: len(pages)]))
    store = till.store
    with store.database.transaction():
        held = store.customers.find(customer, Modality.IMAGE)
        store.captures.clear(held, Role.REFERENCE)
        for role, some in ((Role.REFERENCE, pages), (Role.LEARNED, learned)):
            for one in some:
                store.captures.add(held, role, ImageSignature(Ink.pack(extract_ink(one.picture))))
        store.customers.update(held, doubt=None, learned=len(learned))


def test_stored_references_are_cleaned_again(till):
    _stored_uncleaned(till, "c", references := on(CHEQUE, OWN[:3]), learned=on(CHEQUE, [STRANGER]))
    queries = *on(CHEQUE, [OWN[5], STRANGER]), references[2]
    assert [till.verify("c", query).decision for query in queries] == ["accept", "reject", "reject"]
    held = till.store.customers.find("c", Modality.IMAGE)
    assert (held.record.learned, len(till.store.captures.of(held, Role.UNCLEANED))) == (0, 3)


def test_references_that_cannot_be_saved_bring_reviews_and_are_counted(till):
    _stored_uncleaned(till, "lost", [ImageSignature(BOX.pixels)])
    _stored_uncleaned(till, "sound", bare(OWN[:2]))
    before = till.references("sound")
    assert census(till.store, till.models, 0) == ([], 2)
    status = json.loads(run("tillsign", "status", "--home", till.home, "--json").stdout)
    assert (status["to_enrol_anew"], till.references("sound")) == (1, before)
    assert till.verify("lost", *on(BOX, [OWN[5]])).decision == "review"
    till.enrol("lost", on(BOX, OWN[:3]), replace=True)
    assert census(till.store, till.models, 0) == ([], 0)
    assert till.verify("lost", *on(BOX, [OWN[6]])).decision == "accept"


def test_a_release_with_no_finder_uses_the_starters(till):
    (path := installed_path(till.home, Modality.IMAGE)).parent.mkdir(exist_ok=True)
    replace(load_release(starter_path(Modality.IMAGE)), finder=None).save(path)
    till.enrol("c", on(BOX, OWN[:2]))
    with pytest.raises(UnsignedError):
        till.verify("c", ImageSignature(BOX.pixels))


def test_inspect_lists_and_saves_what_was_found(tmp_path):
    (file := tmp_path / "scan.tif").write_bytes(
        pages_saved([CHEQUE.pixels, signed(CHEQUE, OWN[5])], "TIFF")
    )

    def inspected(*options):
        return json.loads(run("tillsign", "inspect", file, "--json", *options).stdout)

    shown = inspected("--region", "900,300,480,260", "--save", tmp_path / "kept")
    (found,) = shown["signatures"]
    assert (found["page"], CHEQUE.place.overlap(Box(*found["box"])) > 0.4) == (2, True)
    kept = decode_signature((tmp_path / "kept" / "scan.signature-1.png").read_bytes()).ink
    assert kept.width / kept.height == pytest.approx(found["box"][2] / found["box"][3], 0.05)
    assert inspected("--page", 1)["signatures"] == []
