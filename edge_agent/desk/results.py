"""A run's results: a CSV of every row, and sheets of the doubtful signatures."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from itertools import islice
from pathlib import Path

from broker.support.files import write_atomically
from broker.support.parallel import cores
from broker.support.spreadsheet import write_csv
from edge_agent.desk.batch import Job, shared
from edge_agent.desk.outcome import ENROLLED, ERROR, Outcome
from edge_agent.desk.tasks import Task
from edge_agent.release.calibration import Decision
from edge_agent.release.runtime import Device
from edge_agent.till import pages
from edge_agent.till.drawing import svg

TABLE, SHEET = "results.csv", "sheet.html"
PER_SHEET = 200
_COLUMNS = "line customer file decision score reasons page region transaction model time"
_ORDER = (ENROLLED, Decision.ACCEPT, Decision.REVIEW, Decision.REJECT, ERROR)

Done = tuple[Task, Outcome]


def summary(done: Sequence[Done]) -> str:
    counts = Counter(outcome.decision for _, outcome in done)
    return ", ".join(f"{counts[name]:,} {name}" for name in _ORDER if counts[name])


def write_table(out: Path, done: Sequence[Done]) -> None:
    rows = []
    for task, outcome in done:
        facts, place = outcome.facts, outcome.facts.get("place") or {}
        said = (
            outcome.decision,
            f"{facts['score']:.4f}" if "score" in facts else "",
            "; ".join(outcome.reasons),
            place.get("page", ""),
            ",".join(map(str, place.get("box", ()))),
        )
        made = facts.get("model", ""), f"{datetime.fromtimestamp(outcome.time, UTC):%FT%TZ}"
        rows += [(r.line, r.customer, r.file, *said, r.transaction, *made) for r in task.rows]
    write_csv(out / TABLE, _COLUMNS.split(), sorted(rows), private=True)


def doubtful(done: Sequence[Done]) -> list[Done]:
    """Reviews come first, since they wait for a person."""
    wanted = (d for d in done if d[1].culprits or d[1].decision in _ORDER[2:4])
    return sorted(wanted, key=lambda d: _ORDER.index(d[1].decision))


def write_sheets(job: Job, out: Path, title: str, done: Sequence[Done]) -> Iterator[None]:
    """It yields for each of the `doubtful`, which are read again and drawn."""
    shown = doubtful(done)
    others = [(t, o) for t, o in done if o.decision in (ERROR, ENROLLED) and o.reasons]
    count = max(-(-max(len(shown), len(others)) // PER_SHEET), 1)
    names = [SHEET, *(f"sheet-{number}.html" for number in range(2, count + 1))]
    job = replace(job, device=Device.CPU)
    with shared(partial(_drawn, job), shown, cores()) as drawings, job.verifier:
        drawn = zip(shown, drawings, strict=True)
        for at, name in enumerate(names):
            parts = [pages.tag("p", summary(done)), pages.links(names, name) * (count > 1)]
            for (task, outcome), figures in islice(drawn, PER_SHEET):
                if not isinstance(figures, str):
                    figures = pages.tag("p", f"It cannot be drawn: {figures}")
                parts.append(pages.card(_heading(task, outcome), figures, outcome.reasons))
                yield
            if listed := others[at * PER_SHEET : (at + 1) * PER_SHEET]:
                rows = [
                    [str(t.rows[0].line), t.customer, o.decision, "; ".join(o.reasons)]
                    for t, o in listed
                ]
                parts.append(pages.tag("h2", "Errors and warnings"))
                parts.append(pages.table(["Line", "Customer", "Result", "Why"], rows))
            write_atomically(out / name, pages.page(title, *parts), private=True)
    for stale in out.glob("sheet-*.html"):
        if stale.name not in names and stale.stem.removeprefix("sheet-").isdecimal():
            stale.unlink()


def _heading(task: Task, outcome: Outcome) -> str:
    said = f"{outcome.decision}, score {outcome.facts['score']:.2f}" if not outcome.culprits else ""
    return f"Line {task.rows[0].line}, {task.customer}: {said or 'not enrolled'}"


def _drawn(job: Job, done: Done) -> str:
    (task, outcome), till = done, job.verifier
    if outcome.culprits:
        styles = [Decision.REJECT * (at in outcome.culprits) for at in range(len(task.rows))]
        drawings = [svg(till.usable(job.read(claim))) for claim in task.claims]
        return "".join(map(pages.framed, drawings, (row.file for row in task.rows), styles))
    query, reference = till.side_by_side(task.customer, job.read(task.claims[0]))
    return pages.side_by_side(
        pages.framed(query, task.rows[0].file, outcome.decision),
        pages.framed(reference, "The nearest reference"),
    )
