"""Many files in one `verify`. Other processes read and match, and this one records, in order."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

from broker.support.parallel import cores, workers
from edge_agent.capture.read import read_signature
from edge_agent.errors import CaptureError, NotEnrolledError
from edge_agent.matchers.verdict import Verdict
from edge_agent.release.runtime import Device
from edge_agent.till.checkout import Examined
from edge_agent.till.verifier import Verifier

MANY = 64  # fewer files do not repay starting the processes
CHUNK = 16
MOST_WORKERS = 3  # more would only wait for the one that records

Refusal = CaptureError | NotEnrolledError


@dataclass(frozen=True)
class Job:
    customer: str
    home: Path | None
    model: Path | None
    device: Device
    rates: dict[str, float]
    reading: tuple[str | None, bool | None, str | None, float | None, int | None, str | None]
    """The rest of `read_signature`'s arguments."""
    transaction: str | None

    @cached_property
    def verifier(self) -> Verifier:
        """Each process opens its own."""
        return Verifier(self.home, self.model, self.device, self.rates, create=False)

    def examine(self, files: Sequence[str]) -> list[Examined | Refusal]:
        return [self._examine(file) for file in files]

    def _examine(self, file: str) -> Examined | Refusal:
        try:
            query = read_signature(file, *self.reading)
            return self.verifier.examine(self.customer, query, transaction=self.transaction)
        except (CaptureError, NotEnrolledError) as error:
            return error


def verify_files(job: Job, files: Sequence[str]) -> Iterator[Verdict | Refusal]:
    """The results are those of verifying one file after the other."""
    with ExitStack() as stack:
        examined: Iterator[Examined | Refusal]
        if len(files) < MANY or cores() < 2:
            examined = (job.examine([file])[0] for file in files)
        else:
            examined = _in_workers(job, files, stack)
        till = stack.enter_context(job.verifier)
        till.store.customers.find_all(job.customer)
        for item in examined:
            try:
                yield _record(till, item) if isinstance(item, Examined) else item
            except NotEnrolledError as error:
                yield error


def _in_workers(job: Job, files: Sequence[str], stack: ExitStack) -> Iterator[Examined | Refusal]:
    count = min(cores(), MOST_WORKERS)
    pool, call = stack.enter_context(workers(job.examine, count))
    chunks = (files[start : start + CHUNK] for start in range(0, len(files), CHUNK))
    # Now, before this process opens the store: a connection must not cross a fork.
    pending = deque(pool.submit(call, chunk) for chunk in islice(chunks, 2 * count))

    def results() -> Iterator[Examined | Refusal]:
        while pending:
            pending.extend(pool.submit(call, chunk) for chunk in islice(chunks, 1))
            yield from pending.popleft().result()

    return results()


def _record(till: Verifier, examined: Examined) -> Verdict:
    """An earlier file may have counted as a try since, or have become a reference."""
    current = till.store.customers.confirm(examined.enrolment)
    if current.record != examined.enrolment.record:
        again = till.examine(current.record.customer, examined.query)
        examined = replace(examined, query=again.query, matched=again.matched, trace=again.trace)
    return till.record(replace(examined, enrolment=current))
