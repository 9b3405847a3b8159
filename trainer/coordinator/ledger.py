"""The coordinator's state, in one SQLite file. Whatever it has told a till is in here first."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
import safetensors.numpy
from msgspec import Struct

from broker.protocol.messages import Outcome, decode, encode
from broker.protocol.updates import Encoded, Update
from broker.support.errors import TillsignError
from broker.support.sqlite import Sqlite
from edge_agent.arrays import Weights
from edge_agent.release.file import Release, parse_release
from trainer.coordinator.gate import Candidate, Errors
from trainer.coordinator.settings import Settings

_SCHEMA = """
CREATE TABLE state (name TEXT PRIMARY KEY, value);
CREATE TABLE releases (number INTEGER PRIMARY KEY, name TEXT, origin TEXT,
    errors TEXT, basis TEXT, promoted INTEGER, withdrawn INTEGER DEFAULT 0, data BLOB);
CREATE TABLE canaries (device TEXT PRIMARY KEY);
CREATE TABLE answers (device TEXT PRIMARY KEY, outcome TEXT, payload BLOB);
CREATE TABLE rounds (number INTEGER PRIMARY KEY, summary TEXT);
"""


# An open round's settings held every strategy's options. A strategy skips those it has no use for.
_NEST_STRATEGY_OPTIONS = """
UPDATE state SET value = json_set(CAST(value AS TEXT),
    '$.settings.tills', CAST(value AS TEXT) -> '$.settings.devices',
    '$.settings.strategy', json_set(CAST(value AS TEXT) -> '$.settings',
        '$.type', CAST(value AS TEXT) -> '$.settings.strategy',
        '$.proximal', CAST(value AS TEXT) -> '$.settings.training.proximal'))
WHERE name = 'round' AND value IS NOT NULL
"""


class ReleaseEntry(Struct, frozen=True):
    number: int
    name: str
    origin: str
    errors: Errors
    basis: str
    promoted: bool
    """Every till gets it, not only the canaries."""
    withdrawn: bool


class OpenRound(Struct, frozen=True):
    id: str
    number: int
    key: bytes
    invited: list[str]
    settings: Settings

    def summary(self, outcomes: dict[str, Outcome], note: str) -> "Summary":
        return Summary(self.number, self.id, len(self.invited), outcomes, False, note)


class Summary(Struct, frozen=True):
    """A round that has ended."""

    number: int
    id: str
    invited: int
    outcomes: dict[str, Outcome]
    completed: bool
    note: str
    errors: Errors | None = None
    release: int | None = None
    noise: float = 0.0
    ended_at: float = msgspec.field(default_factory=time.time)
    unnamed: dict[Outcome, int] = {}

    @property
    def tally(self) -> Counter[Outcome]:
        return Counter(self.outcomes.values()) + Counter(self.unnamed)

    @property
    def accepted(self) -> int:
        return self.tally[Outcome.ACCEPTED]

    def without_names(self) -> "Summary":
        """Of a fixed size, however many tills took part."""
        return msgspec.structs.replace(self, outcomes={}, unnamed=dict(self.tally))


class Ledger:
    """One thread's connection. `releases` may change the file while the coordinator runs."""

    def __init__(self, folder: Path, create: bool = False):
        self.path = folder / "coordinator.sqlite"
        if create:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        elif not self.path.exists():
            raise TillsignError(f"no coordinator has run with the state folder {folder}")
        self._db = Sqlite(self.path)
        self._db.use_write_ahead_log()
        self._db.migrate([_SCHEMA, _NEST_STRATEGY_OPTIONS])
        self.transaction, self.snapshot = self._db.transaction, self._db.snapshot

    def close(self) -> None:
        self._db.close()

    @property
    def revision(self) -> int:
        """Changes when another connection has written."""
        return int(self._query("PRAGMA data_version")[0][0])

    # Releases

    def releases(self) -> list[ReleaseEntry]:
        rows = self._query(
            """SELECT number, name, origin, errors, basis, promoted, withdrawn
            FROM releases ORDER BY number"""
        )
        return [
            ReleaseEntry(n, name, origin, msgspec.json.decode(errors), basis, bool(up), bool(out))
            for n, name, origin, errors, basis, up, out in rows
        ]

    def release_data(self, number: int) -> bytes:
        rows = self._query("SELECT data FROM releases WHERE number = ?", number)
        if not rows:
            raise TillsignError(f"there is no release {number}")
        return bytes(rows[0][0])

    def release(self, number: int) -> Release:
        return parse_release(self.release_data(number))

    def add_release(self, candidate: Candidate, origin: str, basis: str, promoted: bool) -> int:
        number = self.highest_number() + 1
        errors = msgspec.json.encode(candidate.errors)
        values = number, candidate.name, origin, errors, basis, promoted, candidate.release
        self._query("INSERT INTO releases VALUES (?, ?, ?, ?, ?, ?, 0, ?)", *values)
        return number

    def set_errors(self, number: int, errors: Errors, basis: str) -> None:
        encoded = msgspec.json.encode(errors)
        self._query(
            "UPDATE releases SET errors = ?, basis = ? WHERE number = ?", encoded, basis, number
        )

    def highest_number(self) -> int:
        issued = self._query("SELECT max(number) FROM releases")[0][0]
        return int(max(issued or 0, self._get("floor") or 0))

    def number_above(self, number: int) -> None:
        """Tills hold this number already, so the next release needs a higher one."""
        self._set("floor", number)

    def promote(self, number: int) -> None:
        self._query("UPDATE releases SET promoted = 1 WHERE number = ?", number)

    def withdraw_after(self, number: int) -> None:
        self._query("UPDATE releases SET withdrawn = 1 WHERE number > ?", number)

    def canaries(self) -> list[str]:
        return [row[0] for row in self._query("SELECT device FROM canaries ORDER BY 1")]

    def set_canaries(self, tills: Sequence[str]) -> None:
        self._query("DELETE FROM canaries")
        for till in tills:
            self._query("INSERT OR IGNORE INTO canaries VALUES (?)", till)

    # The model that rounds are training, which may be ahead of the newest release

    def progress(self) -> tuple[bytes | None, Weights]:
        """The model, or None to start from the newest release, and the server's moments."""
        moments = self._get("moments")
        return self._get("model"), safetensors.numpy.load(moments) if moments else {}

    def set_progress(self, model: bytes | None, moments: Weights) -> None:
        self._set("model", model)
        self._set("moments", safetensors.numpy.save(moments) if moments else None)

    # Rounds

    def open_round(self) -> OpenRound | None:
        held = self._get("round")
        return msgspec.json.decode(held, type=OpenRound) if held else None

    def begin_round(self, round: OpenRound) -> None:
        self._set("round", msgspec.json.encode(round))

    def record_answer(self, till: str, outcome: Outcome, update: Encoded | None) -> None:
        """A till's first answer stands."""
        payload = encode(update) if update else None
        self._query("INSERT OR IGNORE INTO answers VALUES (?, ?, ?)", till, outcome, payload)

    def outcomes(self) -> dict[str, Outcome]:
        return {d: Outcome(o) for d, o in self._query("SELECT device, outcome FROM answers")}

    def updates(self) -> Iterator[Update]:
        """The accepted ones, read one at a time."""
        rows = self._query("SELECT device FROM answers WHERE payload IS NOT NULL ORDER BY 1")
        for (till,) in rows:
            ((payload,),) = self._query("SELECT payload FROM answers WHERE device = ?", till)
            yield decode(payload, Encoded).decoded()

    def end_round(self, summary: Summary) -> None:
        self._query(
            "INSERT INTO rounds VALUES (?, ?)", summary.number, msgspec.json.encode(summary)
        )
        self._query("DELETE FROM answers")
        self._set("round", None)

    def abandon_round(self, note: str) -> None:
        if round := self.open_round():
            self.end_round(round.summary(self.outcomes(), note))

    def flush_deletions(self) -> None:
        """A till's own update must not outlive its round, even in the write-ahead log."""
        self._query("PRAGMA wal_checkpoint(TRUNCATE)")

    def history(self, after: int = 0) -> Iterator[Summary]:
        """The rounds that have ended, read a few at a time."""
        query = "SELECT number, summary FROM rounds WHERE number > ? ORDER BY number LIMIT 100"
        while rows := self._query(query, after):
            after = rows[-1][0]
            yield from (msgspec.json.decode(summary, type=Summary) for _, summary in rows)

    def _get(self, name: str) -> Any:
        rows = self._query("SELECT value FROM state WHERE name = ?", name)
        return rows[0][0] if rows else None

    def _set(self, name: str, value: object) -> None:
        self._query("INSERT OR REPLACE INTO state VALUES (?, ?)", name, value)

    def _query(self, sql: str, *values: object) -> list[Any]:
        return self._db.query(sql, values)
