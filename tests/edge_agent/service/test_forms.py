"""Whole documents over HTTP."""

import numpy as np

from edge_agent.signatures.cleaning import extract_ink
from tests.helpers import paperwork
from tests.helpers.pictures import page, pages_saved, saved
from tests.helpers.service import OWN, failure


def test_a_verdict_says_where_it_looked_and_an_unsigned_page_has_none(manager, checkout):
    form, rng = paperwork.box(), np.random.default_rng(0)
    inks = (extract_ink(page(signature)) for signature in OWN.genuine[:4])
    *references, signed = (paperwork.written(form.pixels, ink, form.place, rng)[0] for ink in inks)
    files = [("files", ("f", saved(reference))) for reference in references]
    enrolled = manager.post("/v1/enrol", data={"customer": "forms", "consent": "y"}, files=files)
    assert enrolled.json()["warnings"] == []

    def verify(**where):
        document = pages_saved([form.pixels, signed], "TIFF")
        return checkout.post("/v1/verify", params={"customer": "forms", **where}, content=document)

    assert failure(verify(page=1)) == (422, "no_signature_in_picture")
    assert failure(verify(region="0,0,800,100")) == (422, "no_signature_in_picture")
    assert failure(verify(page=3)) == (422, "unreadable")
    verdict = verify().json()
    assert (verdict["decision"], verdict["place"]["page"]) == ("accept", 2)
