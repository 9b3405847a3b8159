"""What both papers' reports share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from broker.support.files import write_atomically
from trainer.evaluation.report import Table
from trainer.papers.workspace import Budget
from trainer.reports import pages


@dataclass(frozen=True)
class Report:
    title: str
    facts: Mapping[str, object]
    """The budget, the seeds and the corpora."""
    results: Mapping[str, object]
    tables: Mapping[str, Table]
    figures: Mapping[str, str]
    """SVG, by caption."""

    @property
    def caution(self) -> str:
        if self.facts["budget"] == Budget.QUICK or self.facts["synthetic"]:
            return "A quick run, or one on synthetic writers, checks the set-up and is no figure."
        return ""

    def as_json(self) -> bytes:
        return msgspec.json.encode({**self.facts, **self.results})

    def write(self, out: Path) -> None:
        facts = [[name.replace("_", " "), str(value)] for name, value in self.facts.items()]
        parts = [pages.tag("p", self.caution), pages.table(["", ""], facts)]
        for caption, table in self.tables.items():
            parts += [pages.tag("h2", caption), pages.table(*table)]
        for caption, figure in self.figures.items():
            parts += [pages.tag("h2", caption), figure]
        write_atomically(out / "results.json", msgspec.json.format(self.as_json()))
        write_atomically(out / "report.html", pages.page(self.title, *parts))


def percents(*values: float | None) -> Sequence[str]:
    return ["-" if value is None else f"{100 * value:.2f}" for value in values]
