"""Make a payment's receipt, find it again, and add staff's answer to it."""

import secrets
import time
from typing import NamedTuple

from msgspec.structs import replace

from edge_agent.errors import ConflictError, NotEnrolledError
from edge_agent.matchers.verdict import Verdict
from edge_agent.release.calibration import Policy
from edge_agent.store.audit import ACTOR
from edge_agent.store.ids import normalised
from edge_agent.store.receipt import Personal, Receipt, StaffAnswer
from edge_agent.store.receipts import Filed
from edge_agent.store.store import Store

MAX_TRANSACTION = 1000


class Payment(NamedTuple):
    """What a receipt needs beside the verdict."""

    transaction: str
    capture: bytes
    policy: Policy


def transaction_text(text: str) -> str:
    return normalised(text, "a transaction", MAX_TRANSACTION)


def issue(store: Store, payment: Payment, verdict: Verdict) -> None:
    """Call it inside the verdict's transaction."""
    personal = Personal(verdict.customer, secrets.token_bytes(16), payment.capture)
    receipt = Receipt(
        serial=secrets.token_hex(12),
        transaction=payment.transaction,
        time=round(time.time(), 3),
        customer_hash=personal.customer_hash,
        capture_hash=personal.capture_hash,
        decision=verdict.decision,
        score=verdict.score,
        reasons=verdict.reasons,
        model=verdict.model,
        policy=payment.policy,
        actor=ACTOR.get(),
    )
    store.receipts.add(receipt, personal, store.visits.now(), verdict.id)


def find(store: Store, transaction: str, customer: str | None) -> list[Filed]:
    """A receipt for each try, oldest first. They are never two customers'."""
    found = store.receipts.of_transaction(transaction_text(transaction))
    if customer is not None:
        wanted = normalised(customer)
        found = [f for f in found if f.personal and normalised(f.personal.customer) == wanted]
    if not found:
        raise NotEnrolledError(f"this till has no receipt for the transaction {transaction!r}")
    if len(names := sorted({f.personal.customer for f in found if f.personal})) > 1:
        choices = ", ".join(map(repr, names))
        raise ConflictError(f"several customers signed for this transaction; give one of {choices}")
    return found


def add_answer(store: Store, filed: Filed, genuine: bool) -> None:
    receipt, answer = filed.signed.receipt, StaffAnswer(genuine, round(time.time(), 3), ACTOR.get())
    store.receipts.sign_again(filed, replace(receipt, answers=(*receipt.answers, answer)))
