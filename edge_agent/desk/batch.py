"""Check many files. Other processes read and match, and this one records, in order."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypeVar

from broker.support.console import explain
from broker.support.parallel import cores, workers
from edge_agent.capture.read import read_signature
from edge_agent.errors import DamagedError, DeviceError, ReleaseError, StoreError, TillsignError
from edge_agent.matchers.verdict import Verdict
from edge_agent.release.runtime import Device
from edge_agent.signatures.signature import Signature
from edge_agent.till.checkout import Examined
from edge_agent.till.verifier import Verifier

MANY = 64  # fewer pen captures do not repay starting the processes
CHUNK = 16
MOST_WORKERS = 3  # more would only wait for the one that records

T = TypeVar("T")
R = TypeVar("R")


class Claim(NamedTuple):
    """That a file is a customer's signature."""

    customer: str
    file: str
    page: int | None = None
    region: str | None = None
    transaction: str | None = None
    idempotency_key: str | None = None


@dataclass(frozen=True)
class Job:
    """What all claims of a command share."""

    home: Path | None
    model: Path | None
    device: Device
    rates: dict[str, float]
    reading: tuple[str | None, bool | None, str | None, float | None, float | None]
    """The format, the direction of y, the unit of time, the aspect and the rate."""

    @cached_property
    def verifier(self) -> Verifier:
        """Each process opens its own."""
        return Verifier(self.home, self.model, self.device, self.rates, create=False)

    def read(self, claim: Claim) -> Signature:
        format, y_up, time_unit, aspect, rate = self.reading
        where = claim.page, claim.region
        return read_signature(claim.file, format, y_up, time_unit, aspect, *where, rate)

    def examine(self, claim: Claim) -> Examined:
        query = self.read(claim)
        return self.verifier.examine(claim.customer, query, transaction=claim.transaction)

    def score(self, claim: Claim) -> Verdict:
        return self.verifier.score(claim.customer, self.read(claim))


def workers_for(files: int) -> int:
    return min(cores(), MOST_WORKERS) if files >= MANY else 1


@contextmanager
def checked(
    job: Job, claims: Sequence[Claim], count: int, record: bool
) -> Iterator[Iterator[Verdict | TillsignError]]:
    """The results are those of verifying one file after the other, or else of scoring it."""
    check: Callable[[Claim], Examined | Verdict] = job.examine if record else job.score
    with shared(check, claims, count) as results, job.verifier as till:
        yield (
            attempt(partial(_record, till, claim), result)
            if isinstance(result, Examined)
            else result
            for claim, result in zip(claims, results, strict=True)
        )


@contextmanager
def shared(
    function: Callable[[T], R], items: Sequence[T], count: int
) -> Iterator[Iterator[R | TillsignError]]:
    """In order, from `count` processes. Enter it with no store open: one must not cross a fork."""
    if min(count, len(items)) < 2:
        yield (attempt(function, item) for item in items)
        return
    size = min(len(items) // (4 * count) + 1, CHUNK)
    chunks = (items[start : start + size] for start in range(0, len(items), size))
    with workers(partial(_attempt_each, function), min(count, len(items))) as (pool, call):
        pending = deque(pool.submit(call, chunk) for chunk in islice(chunks, 2 * count))

        def results() -> Iterator[R | TillsignError]:
            while pending:
                pending.extend(pool.submit(call, chunk) for chunk in islice(chunks, 1))
                yield from pending.popleft().result()

        yield results()


def attempt(function: Callable[[T], R], item: T) -> R | TillsignError:
    """One item's failure is its result. A failure of the till itself ends the whole batch."""
    try:
        return function(item)
    except TillsignError as error:
        of_till = isinstance(error, StoreError | ReleaseError | DeviceError)
        if of_till and not isinstance(error, DamagedError):
            raise
        return error
    except Exception as error:
        return TillsignError(explain(error))


def _attempt_each(function: Callable[[T], R], items: Sequence[T]) -> list[R | TillsignError]:
    return [attempt(function, item) for item in items]


def _record(till: Verifier, claim: Claim, examined: Examined) -> Verdict:
    """An earlier file may have counted as a try since, or have become a reference."""
    current = till.store.customers.confirm(examined.enrolment)
    if current.record != examined.enrolment.record:
        again = till.examine(current.record.customer, examined.query)
        examined = replace(examined, query=again.query, matched=again.matched, trace=again.trace)
    return till.record(replace(examined, enrolment=current), claim.idempotency_key)
