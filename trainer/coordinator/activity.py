"""The tills' counts for one model, day by day. It is a part of that model's ledger."""

import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import astuple

from broker.protocol.operations import Counts
from broker.support.sqlite import Sqlite

DAY = 86400
KEPT_DAYS = 90
RECENT_DAYS = 14
MOST_IN_A_DAY = 100_000
"""Of any one count at one till, whatever it claims."""

_FIELDS = Counts.__struct_fields__
_SUMS = ", ".join(f"sum({name})" for name in _FIELDS)
SCHEMA = """
CREATE TABLE totals (device TEXT PRIMARY KEY, release INTEGER, counts TEXT, heard_at REAL);
CREATE TABLE counts (day INTEGER, device TEXT, trial INTEGER, release INTEGER, accepted INTEGER,
    reviewed INTEGER, rejected INTEGER, confirmed INTEGER, forged INTEGER, forged_accepted INTEGER,
    PRIMARY KEY (day, device, trial, release)) WITHOUT ROWID;
CREATE TABLE events (id INTEGER PRIMARY KEY, at REAL, text TEXT);
"""
_ADD = f"""INSERT INTO counts VALUES (?, ?, ?, ?{", ?" * len(_FIELDS)}) ON CONFLICT DO UPDATE SET
    {", ".join(f"{name} = min({name} + excluded.{name}, {MOST_IN_A_DAY})" for name in _FIELDS)}"""


class Heard(NamedTuple):
    """A till's running totals, and the release that it runs from then on."""

    till: str
    release: int
    counts: Counts
    at: float


def today() -> int:
    """Days are UTC's, by the hub's clock."""
    return int(time.time() // DAY)


class Activity:
    def __init__(self, db: Sqlite):
        self._db = db

    def add(self, heard: Iterable[Heard], trial: int) -> None:
        """`trial` is the number of the release that is on trial, or 0. Call it in a transaction."""
        for till, release, counts, at in heard:
            last = self.latest(till).get(till) or Heard(till, 0, Counts(), 0)
            rises = [
                new - old for new, old in zip(*map(astuple, (counts, last.counts)), strict=True)
            ]
            # Totals that fall are those of a new or restored store, and only set a new start.
            if any(rises) and min(rises) >= 0:
                capped = (min(rise, MOST_IN_A_DAY) for rise in rises)
                self._db.query(_ADD, (int(at // DAY), till, trial, last.release, *capped))
            row = till, release, msgspec.json.encode(counts), at
            self._db.query("INSERT OR REPLACE INTO totals VALUES (?, ?, ?, ?)", row)
        self._db.query("DELETE FROM counts WHERE day <= ?", (today() - KEPT_DAYS,))

    def latest(self, till: str | None = None) -> dict[str, Heard]:
        """Of one till, or of all that have ever sent counts."""
        where, values = ("WHERE device = ?", [till]) if till else ("", [])
        return {
            name: Heard(name, release, msgspec.json.decode(counts, type=Counts), at)
            for name, release, counts, at in self._db.query(f"SELECT * FROM totals {where}", values)
        }

    def by_till(self, days: int = RECENT_DAYS) -> dict[str, Counts]:
        return self._summed("device", "day > ?", today() - days)

    def before(self, trial: int) -> dict[str, Counts]:
        """By till, and without its turns as a canary, which would make it look unlike the rest."""
        where = "day > ? AND trial != ? AND (trial = 0 OR trial != release)"
        return self._summed("device", where, today() - RECENT_DAYS, trial)

    def during(self, trial: int, release: int) -> dict[str, Counts]:
        """By till, what they counted on `release` while another, or the same, was on trial."""
        return self._summed("device", "trial = ? AND release = ?", trial, release)

    def by_day(self, days: int, tills: Sequence[str] | None = None) -> list[Counts]:
        """Oldest first, up to today."""
        first = today() - days + 1
        where = "day >= ?1 AND (?2 = 'null' OR device IN (SELECT value FROM json_each(?2)))"
        found = self._summed("day || ''", where, first, msgspec.json.encode(tills).decode())
        return [found.get(str(first + day), Counts()) for day in range(days)]

    def _summed(self, key: str, where: str, *values: object) -> dict[str, Counts]:
        rows = self._db.query(f"SELECT {key}, {_SUMS} FROM counts WHERE {where} GROUP BY 1", values)
        return {name: Counts(*sums) for name, *sums in rows}

    def note(self, text: str) -> None:
        """Something that the operator or a trial did."""
        self._db.query("INSERT INTO events (at, text) VALUES (?, ?)", (time.time(), text))

    def events(self, most: int) -> list[tuple[float, str]]:
        """Newest first."""
        return self._db.query("SELECT at, text FROM events ORDER BY id DESC LIMIT ?", (most,))
