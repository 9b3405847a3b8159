import asyncio

import pytest

from edge_agent import ConflictError, NotEnrolledError, StoreError
from edge_agent.service.payment_queue import MOST_TOGETHER, PaymentQueue
from edge_agent.store.audit import ACTOR
from tests.helpers.support import writer

OWN = writer(1).genuine


def at_once(till, *payments):
    """Each is a customer, a query and a key. The first goes alone, as it finds nobody waiting."""

    async def pay(queue, number, customer, query, key):
        ACTOR.set(f"lane {number}")
        return (await queue.verify(lambda: till.examine(customer, query), key)).decision

    async def everyone():
        queue = PaymentQueue(till)
        paying = (pay(queue, number, *payment) for number, payment in enumerate(payments))
        return await asyncio.gather(*paying, return_exceptions=True)

    return asyncio.run(everyone())


def actors(till):
    return [entry.actor for entry, _ in till.store.audit.entries() if entry.event == "verify"]


@pytest.fixture
def commits(till, monkeypatch):
    seen, query = [], till.store.database.query

    def counting(sql, *rest):
        seen.extend([sql] * (sql == "COMMIT"))
        return query(sql, *rest)

    monkeypatch.setattr(till.store.database, "query", counting)
    return seen


def test_those_who_wait_share_a_sync_and_are_judged_in_order(till, commits):
    queries = [OWN[5], OWN[6], OWN[7], OWN[6]]
    decisions = at_once(till, *(("c-17", query, None) for query in queries))
    assert decisions == ["accept", "accept", "accept", "reject"]
    assert len(commits) == 2
    assert actors(till) == [f"lane {number}" for number in range(4)]


def test_a_long_queue_is_settled_in_parts(till, commits):
    count = MOST_TOGETHER + 2
    assert at_once(till, *count * [("c-17", OWN[5], "retried")]) == count * ["accept"]
    assert (len(commits), actors(till)) == (3, ["lane 0"])


def test_one_payments_error_is_no_others(till):
    outcomes = at_once(
        till,
        ("c-17", OWN[5], "first"),
        ("c-17", OWN[6], None),
        ("nobody", OWN[7], None),
        ("c-17", OWN[8], "first"),
        ("c-17", OWN[7], None),
    )
    assert outcomes[:2] + outcomes[4:] == 3 * ["accept"]
    assert list(map(type, outcomes[2:4])) == [NotEnrolledError, ConflictError]
    assert actors(till) == ["lane 0", "lane 1", "lane 4"]


def test_nobody_is_accepted_when_the_sync_fails(till, monkeypatch):
    query = till.store.database.query
    failing = lambda sql, *rest: query("no such statement" if sql == "COMMIT" else sql, *rest)  # noqa: E731
    with monkeypatch.context() as patch:
        patch.setattr(till.store.database, "query", failing)
        outcomes = at_once(till, *(("c-17", signature, None) for signature in OWN[5:8]))
    assert (list(map(type, outcomes)), actors(till)) == (3 * [StoreError], [])
    assert till.verify("c-17", OWN[6]).decision == "accept"
