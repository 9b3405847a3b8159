"""Work through a manifest's tasks on all cores, going on from where an earlier run stopped."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from broker.support.parallel import cores
from edge_agent.desk.batch import Job, checked, shared
from edge_agent.desk.journal import Journal
from edge_agent.desk.outcome import ERROR, Outcome, outcome_of
from edge_agent.desk.tasks import Enrolling, Task
from edge_agent.errors import TillsignError
from edge_agent.matchers.verdict import Verdict
from edge_agent.release.runtime import Device
from edge_agent.store.enrolment import Record
from edge_agent.till.verifier import Verifier

Results = Iterator[Verdict | Record | TillsignError]


@dataclass(frozen=True)
class Run:
    job: Job
    out: Path
    """The folder for the journal and the results."""
    records: bool = False
    """Whether it verifies. Unless it does, or is `enrolling`, it scores."""
    enrolling: Enrolling | None = None

    def terms(self) -> str:
        """The till and the options. Making them shows early that both are sound."""
        job = self.job
        with Verifier(job.home, job.model, Device.CPU, create=bool(self.enrolling)) as till:
            store = till.home.resolve(), till.store.database.cipher.pseudonym("\nmanifest").hex()
        model = job.model and job.model.resolve()
        return ascii((store, model, job.rates, job.reading, self.records, self.enrolling))

    @contextmanager
    def begun(self, terms: str, tasks: Sequence[Task]) -> Iterator[tuple[int, Iterator[Outcome]]]:
        """How many tasks an earlier run did, and every task's outcome. Errors are tried again."""
        with closing(Journal(self.out / "journal.sqlite")) as journal:
            token, done = self._resume(journal, terms, tasks)
            left = [task for task in tasks if not task.problem and task.key not in done]
            with self._work(left, token) as results:
                yield sum(t.key in done for t in tasks), self._merged(tasks, done, results, journal)

    def _resume(
        self, journal: Journal, terms: str, tasks: Sequence[Task]
    ) -> tuple[str, dict[str, Outcome]]:
        (token, held, recorded), done = journal.run() or (None, None, False), journal.done()
        same = held == terms
        # Tomorrow's manifest under today's name must not get today's `accept` for a repeated row.
        if recorded and done and not (same and done.keys() <= {task.key for task in tasks}):
            other = "rows or files" if same else "options, or at another till"
            raise TillsignError(
                f"{self.out} holds verdicts that were recorded with other {other}. To go on with "
                "that run, put those back; for new signatures, give --out a new folder"
            )
        if token and same:
            return token, done
        return journal.begin(terms, self.records, token), {}

    def _work(self, tasks: Sequence[Task], token: str) -> AbstractContextManager[Results]:
        if self.enrolling:
            return self._enrol(self.enrolling, tasks)
        claims = [t.claims[0]._replace(idempotency_key=f"{token} {t.key}") for t in tasks]
        return checked(self.job, claims, cores(), self.records)

    @contextmanager
    def _enrol(self, enrolling: Enrolling, tasks: Sequence[Task]) -> Iterator[Results]:
        with shared(partial(enrolling.enrol, self.job), tasks, cores()) as made, self.job.verifier:
            yield made

    def _merged(
        self, tasks: Sequence[Task], done: dict[str, Outcome], results: Results, journal: Journal
    ) -> Iterator[Outcome]:
        failed = False
        for task in tasks:
            outcome = done.get(task.key) or outcome_of(task.customer, task.problem or next(results))
            failed |= outcome.decision == ERROR
            if outcome.decision != ERROR and task.key not in done:
                journal.add(task.key, outcome)
            yield outcome
        # The next run should ask the till again, unless that would record something twice.
        if not (self.records or (self.enrolling and failed)):
            journal.clear()
