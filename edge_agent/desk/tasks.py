"""A manifest's rows as tasks: a row for a verdict, or all of a customer's for an enrolment."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from edge_agent.capture.read import MAX_BYTES
from edge_agent.desk.batch import Claim, Job, attempt
from edge_agent.desk.manifest import Row, locate
from edge_agent.errors import ConflictError, TillsignError
from edge_agent.guards.references import check_count
from edge_agent.guards.replay import trace_of
from edge_agent.signatures.signature import Signature
from edge_agent.store.enrolment import Enrolment, Record
from edge_agent.store.ids import normalised
from edge_agent.store.store import Store
from edge_agent.store.traces import Seen


@dataclass(frozen=True)
class Task:
    rows: list[Row]
    claims: list[Claim]
    key: str = ""
    """The same in each run for as long as its cells and its files' contents are."""
    problem: TillsignError | None = None
    """Why it cannot be tried."""

    @property
    def customer(self) -> str:
        return self.rows[0].customer


def by_customer(rows: Iterable[Row]) -> list[list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        customer = row.customer or f"\n{row.line}"
        with suppress(TillsignError):
            customer = normalised(customer)
        groups[customer].append(row)
    return list(groups.values())


def tasks_of(
    groups: Iterable[list[Row]], folder: Path, page: int | None, region: str | None
) -> Iterator[Task]:
    """`page` and `region` are for the rows that give none."""
    seen = Counter[str]()

    def task(rows: list[Row]) -> Task:
        claims = [_claim(row, folder, page, region, named=len(rows) > 1) for row in rows]
        facts = [claim._replace(file=_digest(claim.file)) for claim in claims]
        key = hashlib.sha256(ascii(facts).encode()).hexdigest()[:32]
        seen[key] += 1  # a repeated row is a second try, not the first one's retry
        return Task(rows, claims, f"{key} {seen[key]}")

    for rows in groups:
        made = attempt(task, rows)
        yield made if isinstance(made, Task) else Task(rows, [], problem=made)


def _claim(row: Row, folder: Path, page: int | None, region: str | None, named: bool) -> Claim:
    where = f"line {row.line}: " * named
    if row.problem:
        raise TillsignError(where + row.problem)
    if row.page:
        number = row.page.removesuffix(".0")  # as a data frame writes a column that has gaps
        if not (number.isdecimal() and len(number) < 10):
            raise TillsignError(f"{where}a page is a whole number, not {row.page[:20]!r}")
        page = int(number)
    file = str(locate(folder, row.file))
    return Claim(row.customer, file, page, row.region or region, row.transaction or None)


def _digest(file: str) -> str:
    with open(file, "rb") as opened:
        return hashlib.sha256(opened.read(MAX_BYTES + 1)).hexdigest()


@dataclass(frozen=True)
class Enrolling:
    """The options of `enrol`."""

    replace: bool
    add: bool
    allow_training: bool | None
    consent: str

    def enrol(self, job: Job, task: Task) -> Record:
        check_count(len(task.claims))
        till = job.verifier
        references = [till.usable(job.read(claim)) for claim in task.claims]
        try:
            return till.enrol(
                task.customer,
                references,
                replace=self.replace,
                add=self.add,
                allow_training=self.allow_training,
                consent=next((row.consent for row in task.rows if row.consent), self.consent),
            )
        except ConflictError:
            # A run may have been killed between this enrolment and the journal's note of it.
            held = _enrolled_from(till.store, task.customer, references)
            if held and self.allow_training in (None, held.allows_training):
                return held.record
            raise


def _enrolled_from(
    store: Store, customer: str, references: Sequence[Signature]
) -> Enrolment | None:
    for held in store.customers.of(customer):
        own = (held.number, Seen.REFERENCE)
        traces = [t.data for t in store.current_traces(held.owner) if (t.enrolment, t.role) == own]
        if len(traces) == len(references) and all(trace_of(r).repeats(traces) for r in references):
            return held
    return None
