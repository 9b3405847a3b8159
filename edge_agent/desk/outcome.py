"""What became of a file or an enrolment, as a command reports it."""

import time
from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import Struct

from edge_agent.errors import NotEnrolledError, TillsignError
from edge_agent.matchers.verdict import Verdict
from edge_agent.release.calibration import Decision
from edge_agent.store.enrolment import Record

ENROLLED, ERROR = "enrolled", "error"
_STATUS = {Decision.ACCEPT: 0, Decision.REJECT: 1, Decision.REVIEW: 3}
_BY_GRAVITY = (0, 3, 1, NotEnrolledError.exit_status, TillsignError.exit_status)


class Outcome(Struct, frozen=True):
    decision: str
    """A verdict's, or `ENROLLED`, or `ERROR`."""
    status: int
    reasons: list[str]
    facts: dict[str, Any]
    """What `--json` says of it."""
    culprits: list[int] = []
    """Of an enrolment: the positions of the references that are in doubt."""
    time: float = msgspec.field(default_factory=time.time)


def outcome_of(customer: str, result: Verdict | Record | TillsignError) -> Outcome:
    if isinstance(result, TillsignError):
        facts = {"customer": customer, "error": str(result)}
        culprits = getattr(result, "culprits", None) or []
        return Outcome(ERROR, result.exit_status, [str(result)], facts, culprits)
    facts = msgspec.to_builtins(result)
    if isinstance(result, Record):
        return Outcome(ENROLLED, 0, result.warnings, facts)
    facts = {name: value for name, value in facts.items() if name != "id" and value is not None}
    return Outcome(result.decision.value, _STATUS[result.decision], result.reasons, facts)


def exit_status(outcomes: Iterable[Outcome]) -> int:
    return max((outcome.status for outcome in outcomes), key=_BY_GRAVITY.index)
