"""A payment that the till's software starts, and that the customer signs for on a screen.

Its outcome follows from the till's own verdicts and from staff's answers, never from the screen.
No timer runs: whoever looks at a payment first stores what has fallen due.
"""

import secrets
import time
from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from edge_agent.errors import ConflictError, NotEnrolledError
from edge_agent.guards.clock import DAY
from edge_agent.release.calibration import Decision
from edge_agent.signatures.signature import Signature
from edge_agent.store.database import turns
from edge_agent.store.ids import normalised
from edge_agent.store.payments import Payment, State, StoredPayments, Terms
from edge_agent.till.receipts import transaction_text
from edge_agent.till.verifier import Verifier

TRIES = 3
REVIEW_SECONDS = 600
SHOWN_SECONDS = 10
"""How long a screen shows the outcome."""
RETRY_SECONDS = 60
"""How long after a payment's end its start may still be repeated."""
KEPT_DAYS = 7
CLOCK_SLACK = 5
"""Seconds. A clock that goes back by more ends the payment, which could otherwise stay open."""
MAX_AMOUNT = 40


class ClosedError(ConflictError):
    """The payment takes no more signatures."""


class ScreenBusyError(ConflictError):
    """The screen shows another payment, which waits for a signature."""


class Payments:
    def __init__(self, till: Verifier):
        self._till, self._store = till, till.store
        self._stored = StoredPayments(till.store.database)

    # For the software

    def start(self, asked: Terms) -> Payment:
        """A retry gives the same payment, as it stands by now."""
        terms = replace(
            asked,
            customer=normalised(asked.customer),
            amount=normalised(asked.amount, "an amount", MAX_AMOUNT),
            transaction=None if asked.transaction is None else transaction_text(asked.transaction),
        )
        self._store.despite_damage(lambda: self._add(terms, asked.customer))
        return self.named(terms.starter, terms.id)

    def named(self, starter: str, id: str) -> Payment:
        return _found(self._current(lambda: self._stored.named(starter, id)))

    def cancel(self, starter: str, id: str) -> Payment:
        """One that has ended stays as it is."""
        ticket = self.named(starter, id).ticket
        return self._change(ticket, lambda p: p if p.state.final else self._end(p, State.CANCELLED))

    # For the screen

    def shown_on(self, screen: str) -> Payment | None:
        last = self._current(lambda: self._stored.last_on(screen))
        stale = last and last.state.final and abs(time.time() - last.since) > SHOWN_SECONDS
        return None if stale else last

    def with_ticket(self, screen: str, ticket: str) -> Payment:
        found = self._current(lambda: self._stored.with_ticket(ticket))
        return _found(found if found and found.terms.screen == screen else None)

    def sign(self, payment: Payment, query: Signature, digest: str) -> Payment:
        """`digest` is of the capture. The same one again is no new try, even after a crash."""
        if not _is_new_try(payment, digest):
            return payment
        terms = payment.terms
        verdict = self._till.verify(
            terms.customer,
            query,
            stricter=terms.stricter,
            idempotency_key=f"{payment.ticket} {digest}",
            transaction=terms.transaction,
        )

        def tried(current: Payment) -> Payment:
            if not _is_new_try(current, digest):
                return current
            current = replace(current, tries=(*current.tries, digest), verdict=verdict.id)
            if verdict.decision is Decision.ACCEPT:
                return _moved(current, State.ACCEPTED)
            if verdict.decision is Decision.REVIEW:
                return _moved(current, State.REVIEW)
            return _moved(current, State.WAITING if len(current.tries) < TRIES else State.REFUSED)

        return self._change(payment.ticket, tried)

    def decline(self, payment: Payment) -> Payment:
        return self._change(
            payment.ticket,
            lambda p: self._end(p, State.DECLINED) if p.state is State.WAITING else p,
        )

    # For staff, and for the hourly sweep

    def of_verdict(self, verdict: int) -> Payment | None:
        return self._current(lambda: self._stored.of_verdict(verdict))

    def remove_old(self) -> None:
        for turn in turns(self._stored.before(time.time() - KEPT_DAYS * DAY)):
            with self._store.database.transaction():
                for number in turn:
                    self._stored.remove(number)

    def _add(self, terms: Terms, spelt: str) -> None:
        with self._store.database.transaction():
            if earlier := self._stored.named(terms.starter, terms.id):
                # A reused id must not fetch an old `accepted` for the same customer and amount.
                old = earlier.state.final and abs(time.time() - earlier.since) > RETRY_SECONDS
                if old or earlier.terms != terms:
                    raise ConflictError("this id was used for another payment")
                return
            enrolment = self._store.customers.find_all(spelt)[0]
            if last := self._stored.last_on(terms.screen):
                if (due := self._due(last)).state is State.WAITING:
                    raise ScreenBusyError(f"the screen {terms.screen} waits for another signature")
                self._stored.update(due)
            new = Payment(terms, secrets.token_hex(16), State.WAITING, time.time())
            self._stored.add(enrolment.owner, new)
            self._store.audit.record("payment", enrolment.record.handle, f"on {terms.screen}")

    def _current(self, find: Callable[[], Payment | None]) -> Payment | None:
        """It writes only if something has fallen due, and before anybody is told of that."""
        found = self._store.despite_damage(find)
        if found and self._store.despite_damage(lambda: self._due(found)) is not found:
            with suppress(NotEnrolledError):
                return self._change(found.ticket, lambda payment: payment)
            return None
        return found

    def _change(self, ticket: str, change: Callable[[Payment], Payment]) -> Payment:
        def changed() -> Payment:
            with self._store.database.transaction():
                before = _found(self._stored.with_ticket(ticket))
                if (after := change(self._due(before))) is not before:
                    self._stored.update(after)
                return after

        return self._store.despite_damage(changed)

    def _due(self, payment: Payment) -> Payment:
        """What staff's answer or the time has made of it."""
        if payment.state in (State.REVIEW, State.ACCEPTED):
            genuine = self._answer(payment)
            if genuine is False:
                return _moved(payment, State.REFUSED)
            if genuine and payment.state is State.REVIEW:
                return _moved(payment, State.ACCEPTED)
        if payment.state.final or payment.since - CLOCK_SLACK < time.time() < deadline(payment):
            return payment
        return replace(payment, state=State.EXPIRED, since=min(deadline(payment), time.time()))

    def _answer(self, payment: Payment) -> bool | None:
        with suppress(NotEnrolledError):  # the verdict is no longer a recent one
            owner = self._stored.owner(payment)
            return self._store.verdicts.find(owner, payment.verdict or 0).genuine
        return None

    def _end(self, payment: Payment, state: State) -> Payment:
        handle = self._store.customers.handle(self._stored.owner(payment))
        self._store.audit.record("payment", handle, state)
        return _moved(payment, state)


def deadline(payment: Payment) -> float:
    waiting = payment.state is State.WAITING
    return payment.since + (payment.terms.seconds if waiting else REVIEW_SECONDS)


def _is_new_try(payment: Payment, digest: str) -> bool:
    if digest in payment.tries:
        return False
    if payment.state is not State.WAITING:
        raise ClosedError(f"the payment takes no more signatures: its state is {payment.state}")
    return True


def _moved(payment: Payment, state: State) -> Payment:
    return replace(payment, state=state, since=time.time())


def _found(payment: Payment | None) -> Payment:
    if not payment:
        raise NotEnrolledError("there is no such payment, or its customer was erased")
    return payment
