"""What is stored in few bytes comes back as it should."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_agent import Kind
from edge_agent.guards.replay import ink
from edge_agent.guards.replay.line import line_of
from edge_agent.store.shorthand import in_full, shortened
from edge_agent.store.template_bytes import dump_template, load_template
from tests.helpers.support import writer

OWN = writer(1)


def test_a_rounded_template_gives_the_same_distances_even_to_a_reference(till):
    matcher = till.models.get().matcher
    exact = matcher.template(OWN.genuine[:5], Kind.PRESSURE)
    rounded = load_template(data := dump_template(exact))
    assert len(data) < 0.3 * sum(array.nbytes for array in exact.embeddings + exact.profiles) + 2000
    queries = matcher.embed(OWN.genuine[:10] + OWN.forged[:5], Kind.PRESSURE)
    before, after = (matcher.distances(template, queries) for template in (exact, rounded))
    assert after[5:] == pytest.approx(before[5:], abs=3e-3)
    assert after[:5] == pytest.approx(before[:5], abs=0.01)
    assert np.vstack(rounded.profiles) == pytest.approx(np.vstack(exact.profiles), abs=0.05)


def test_a_template_scores_alike_whether_it_was_kept_or_not(till):
    kept = till.score("c-17", OWN.genuine[7])
    till.store.database.query("DELETE FROM templates")
    till.enrol("other", writer(2).genuine[:1])
    till.score("other", OWN.genuine[7])
    assert till.score("c-17", OWN.genuine[7]) == kept


@pytest.mark.parametrize("number", range(1, 5))
def test_packed_ink_keeps_its_points_and_directions(number):
    line = line_of(writer(number).genuine[0])
    points, directions = ink.unpack([ink.pack(line)], np.float32([line.length]))
    assert points[0] == pytest.approx(line.points, abs=0.003)
    assert directions[0] == pytest.approx(line.directions, abs=0.013)


@given(st.binary(max_size=3000))
def test_shorthand_loses_nothing(data):
    assert in_full(shortened(data)) == data
    assert in_full(b"{" + data) == b"{" + data


def test_a_payment_leaves_short_records(till):
    till.verify("c-17", OWN.genuine[7])
    for table, column in (("audit", "entry"), ("verdicts", "sealed")):
        sql = f"SELECT length({column}) FROM {table} ORDER BY id DESC LIMIT 1"
        assert till.store.database.query(sql)[0][0] < 90
