"""What `enrol`, `verify` and `score` do with `--manifest`."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from broker.support.console import complain, plain, print_json
from broker.support.files import exclusive
from edge_agent.desk import results
from edge_agent.desk.batch import Job
from edge_agent.desk.manifest import read_manifest
from edge_agent.desk.outcome import ERROR, Outcome, exit_status
from edge_agent.desk.run import Run
from edge_agent.desk.tasks import Enrolling, Task, by_customer, tasks_of
from edge_agent.errors import TillsignError

SHOWN_ERRORS = 20

T = TypeVar("T")


def run_manifest(
    command: str,
    manifest: Path,
    out: Path | None,
    job: Job,
    where: tuple[int | None, str | None],
    json: bool,
    enrolling: Enrolling | None = None,
) -> int:
    """Returns the exit status."""
    rows = read_manifest(manifest)
    groups = by_customer(rows) if enrolling else [[row] for row in rows]
    out = out or manifest.with_name(f"{manifest.stem}-{command}")
    if (table := out / results.TABLE).resolve() == manifest.resolve():
        raise TillsignError(f"the results would overwrite {manifest}; give --out another folder")
    run, done = Run(job, out, command == "verify", enrolling), []
    terms = run.terms()
    with exclusive(out / "lock", "run"):
        tasks = list(tasks_of(_counted(groups, "reading", len(groups)), manifest.parent, *where))
        with run.begun(terms, tasks) as (earlier, outcomes):
            hidden = json and sys.stdout.isatty()
            for at, outcome in enumerate(_counted(outcomes, command, len(tasks), hidden)):
                done.append((tasks[at], outcome))
                if json:
                    print_json(_facts(tasks[at], outcome, bool(enrolling)))
        results.write_table(out, done)
        drawing = results.write_sheets(job, out, f"tillsign {command}: {manifest.name}", done)
        list(_counted(drawing, "drawing", len(results.doubtful(done))))
    failed = [(task, outcome) for task, outcome in done if outcome.decision == ERROR]
    for task, outcome in failed[:SHOWN_ERRORS]:
        complain(
            f"line {task.rows[0].line}, {task.customer or 'no customer'}: {outcome.reasons[0]}"
        )
    resumed = f" ({earlier:,} from an earlier run)" * bool(earlier)
    said = f"{results.summary(done)}{resumed}. See {table} and {out / results.SHEET}"
    print(plain(said), file=sys.stderr if json else sys.stdout)
    return exit_status(outcome for _, outcome in done)


def _facts(task: Task, outcome: Outcome, enrolling: bool) -> dict[str, object]:
    files = [row.file for row in task.rows]
    named: dict[str, object] = {"files": files} if enrolling else {"file": files[0]}
    return {"line": task.rows[0].line} | named | outcome.facts


def _counted(items: Iterable[T], doing: str, total: int, hidden: bool = False) -> Iterable[T]:
    """With a progress bar, on a terminal."""
    console = Console(stderr=True)
    with Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=console,
        transient=True,
        auto_refresh=False,  # its thread must not run while the workers are forked
        redirect_stdout=False,
        disable=hidden or not console.is_terminal,
    ) as bar:
        task, shown_at = bar.add_task(doing, total=total), 0.0
        for item in items:
            yield item
            bar.advance(task)
            if bar.get_time() > shown_at + 0.1:
                bar.refresh()
                shown_at = bar.get_time()
