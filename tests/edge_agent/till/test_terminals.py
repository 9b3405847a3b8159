"""Customers who sign on pads with no timestamps, through a till."""

import json
import shutil

import numpy as np
import pytest

from edge_agent import Kind, Verifier
from edge_agent.augment.pen_changes import waves
from edge_agent.augment.terminal import sampled
from edge_agent.service.reading import Reading
from edge_agent.store.captures import Role
from edge_agent.till.restore import Archive
from tests.helpers.stores import SECRET, captures, tillsign
from tests.helpers.support import ROOT, run, save, writer
from tests.helpers.terminals import evenly_spaced, simplified, terminal

OWN = writer(1).genuine
RELEASED = ROOT / "tests/released"


@pytest.mark.parametrize(
    ("enrolled", "paying"),
    [
        (terminal, terminal),
        (lambda s: terminal(s, 3), lambda s: terminal(s, 3)),
        (terminal, lambda s: terminal(s, 0.5)),
        (lambda s: s, terminal),
        (terminal, lambda s: s),
    ],
)
def test_a_customer_pays_on_a_terminal_or_a_tablet_wherever_they_enrolled(till, enrolled, paying):
    till.enrol("c", list(map(enrolled, OWN[:5])))
    assert till.verify("c", paying(OWN[7])).decision == "accept"
    assert till.verify("c", paying(writer(2).genuine[0])).decision == "reject"


def test_stolen_ink_is_not_accepted_for_a_random_rhythm(till):
    till.enrol("c", list(map(terminal, OWN[:5])))
    rng = np.random.default_rng(0)
    for stolen in map(evenly_spaced, OWN[5:10]):
        pace = np.exp(0.5 * waves(len(stolen.xy), rng)[:, 0])
        query = sampled(stolen, pace.cumsum() * len(OWN[0].xy) / pace.sum())
        assert query.kind is Kind.RHYTHM
        assert till.examine("c", query).matched.decision != "accept"


@pytest.mark.parametrize("pad", [lambda s: s, terminal])
@pytest.mark.parametrize("stolen", [evenly_spaced, simplified])
def test_ink_with_no_rhythm_gets_review_at_best(till, pad, stolen):
    till.enrol("c", list(map(pad, OWN[:5])))
    till.enrol("ink", [stolen(terminal(s)) for s in OWN[:5]])
    queries = [stolen(terminal(s)) for s in OWN[5:10]]
    assert "accept" in {till.score("ink", query).decision for query in queries}
    for verdict in (till.score("c", queries[0]), *(till.verify("c", q) for q in queries)):
        assert verdict.decision == "review"
        assert "lacks the rhythm" in verdict.reasons[0]


def test_a_release_that_cannot_read_rhythm_accepts_a_terminal_only_against_its_like(tmp_path):
    with Verifier(tmp_path, RELEASED / "models/starter-pen.tillsign") as till:
        till.enrol("tablet", OWN[:5])
        till.enrol("terminal", list(map(terminal, OWN[:5])))
        assert till.verify("terminal", terminal(OWN[7])).decision == "accept"
        assert till.verify("terminal", evenly_spaced(OWN[8])).decision == "review"
        verdict = till.verify("tablet", terminal(OWN[7]))
        assert (verdict.decision, "cannot read" in verdict.reasons[0]) == ("review", True)


def test_customers_of_a_released_store_or_backup_gain_their_rhythm(tmp_path):
    shutil.unpack_archive(RELEASED / "till/terminal.zip", tmp_path)
    with Verifier(tmp_path / "home") as upgraded, Verifier(tmp_path / "new") as restored:
        Archive(tmp_path / "backup", SECRET).restore(restored.store)
        for till in (upgraded, restored):
            kinds = {e.record.customer: e.record.kind for e in till.store.customers}
            assert kinds == {"terminal": Kind.RHYTHM, "traced": Kind.SHAPE}
            assert till.verify("terminal", terminal(OWN[7])).decision == "accept"
            assert till.verify("terminal", evenly_spaced(OWN[8])).decision == "review"


def test_a_rate_can_be_given_to_a_command_or_a_request(till, tmp_path):
    *references, query = save(tmp_path, [terminal(s) for s in (*OWN[:5], OWN[7])])
    assert "on rhythm" in tillsign(till.home, "enrol", "c", *references, "--rate", 100).stdout
    assert {s.rate for s in captures(till, "c", Role.REFERENCE)} == {100}
    assert tillsign(till.home, "verify", "c", query, "--rate", 100).returncode == 0
    shown = json.loads(run("tillsign", "inspect", query, "--json", "--rate", 90).stdout)
    assert (shown["has_rhythm"], shown["rate"], 60 < shown["inferred_rate"] < 170) == (
        True,
        90,
        True,
    )
    assert Reading(rate=133).decode(query.read_bytes()).rate == 133
