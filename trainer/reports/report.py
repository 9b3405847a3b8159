"""Measurements as results.json and report.html."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from broker.support.files import write_atomically
from trainer.reports import pages

Table = tuple[list[str], list[list[str]]]


@dataclass(frozen=True)
class Report:
    title: str
    facts: Mapping[str, object]
    """What was measured, and how."""
    results: Mapping[str, object]
    tables: Mapping[str, Table]
    figures: Mapping[str, str]
    """HTML, by caption."""
    findings: Sequence[str] = ()
    """What the reader must not miss, a sentence each."""

    def as_json(self) -> bytes:
        return msgspec.json.encode({**self.facts, **self.results})

    def write(self, out: Path, caution: str) -> None:
        facts = [[name.replace("_", " "), str(value)] for name, value in self.facts.items()]
        parts = [pages.tag("p", sentence) for sentence in (caution, *self.findings)]
        parts.append(pages.table(["", ""], facts))
        tables = {caption: pages.table(*table) for caption, table in self.tables.items()}
        parts += [
            pages.tag("h2", name) + html for name, html in (*tables.items(), *self.figures.items())
        ]
        write_atomically(out / "results.json", msgspec.json.format(self.as_json()))
        # It may show people's signatures.
        write_atomically(out / "report.html", pages.page(self.title, *parts), private=True)
