"""The coordinator's state for one model, in one SQLite file. What it tells a till is here first."""

import time
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import safetensors.numpy
from msgspec import Struct

from broker.protocol.messages import Outcome, decode, encode
from broker.protocol.reports import Report
from broker.protocol.updates import Encoded, Update
from broker.support.errors import TillsignError
from broker.support.sqlite import Sqlite
from edge_agent.arrays import Weights
from edge_agent.release.file import Release, parse_release
from edge_agent.signatures.kinds import Modality
from trainer.coordinator import activity
from trainer.coordinator.gate import Candidate, Errors, Variant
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

_ADD_THE_FIELD = """
CREATE TABLE populations (device TEXT PRIMARY KEY, name TEXT);
CREATE TABLE variants (number INTEGER PRIMARY KEY, variants BLOB);
CREATE TABLE surveys (model TEXT PRIMARY KEY, last TEXT);
CREATE TABLE reports (model TEXT, device TEXT, at REAL, payload BLOB, PRIMARY KEY (model, device));
"""

T = TypeVar("T")

REPORT_SECONDS = 30 * 24 * 3600
"""A till's report counts until its next one, or for this long."""

_parsed = lru_cache(maxsize=4)(parse_release)  # every round looks at the same few, several times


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
    survey: int | None = None
    """For a survey, the number of the release that it measures, or 0 for the candidate."""
    fleet: int = 0
    """How many tills there were at a survey."""
    last_before_survey: bool = True

    @property
    def title(self) -> str:
        return self.summary({}, "").title

    def summary(self, outcomes: dict[str, Outcome], note: str) -> "Summary":
        invited, survey = len(self.invited), self.survey is not None
        return Summary(self.number, self.id, invited, outcomes, False, note, survey=survey)


class Surveyed(Struct, frozen=True):
    """How things stood at a model's last survey."""

    at: float
    invited: int
    populations: dict[str, str]
    fleet: int
    least_tills: int | None


class Summary(Struct, frozen=True):
    """A round that has ended. Surveys are numbered along with the rounds of training."""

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
    survey: bool = False

    @property
    def title(self) -> str:
        return f"{'survey' if self.survey else 'round'} {self.number}"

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
    """One thread's connection. `releases` may change the file while the coordinator runs.

    The `second` ledger is for the modality that the fleet's credentials do not name.
    """

    def __init__(self, folder: Path, create: bool = False, second: bool = False):
        self.path, self.second = _path(folder, second), second
        if create:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        elif not self.path.exists():
            raise TillsignError(f"no coordinator has run with the state folder {folder}")
        self._db = Sqlite(self.path)
        self._db.use_write_ahead_log()
        self._db.migrate([_SCHEMA, _NEST_STRATEGY_OPTIONS, _ADD_THE_FIELD, activity.SCHEMA])
        self.activity = activity.Activity(self._db)
        self.transaction, self.snapshot = self._db.transaction, self._db.snapshot

    def close(self) -> None:
        self._db.close()

    @property
    def revision(self) -> int:
        """Changes when another connection has written."""
        return int(self._query("PRAGMA data_version")[0][0])

    @property
    def modality(self) -> Modality | None:
        """None until a coordinator has said, or there is a release."""
        if held := self._get("modality"):
            return Modality(held)
        return next((self.release(e.number).model.spec.modality for e in self.releases()), None)

    def set_modality(self, modality: Modality) -> None:
        if self.modality not in (None, modality):
            raise TillsignError(f"{self.path.parent} is the state of another fleet")
        self._set("modality", modality)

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
        return _parsed(self.release_data(number))

    def add_release(self, candidate: Candidate, origin: str, basis: str, promoted: bool) -> int:
        number = self.highest_number() + 1
        errors = msgspec.json.encode(candidate.errors)
        values = number, candidate.name, origin, errors, basis, promoted, candidate.release
        self._query("INSERT INTO releases VALUES (?, ?, ?, ?, ?, ?, 0, ?)", *values)
        if candidate.variants:
            variants = msgspec.msgpack.encode(candidate.variants)
            self._query("INSERT INTO variants VALUES (?, ?)", number, variants)
        return number

    def variants(self, number: int) -> tuple[Variant, ...]:
        rows = self._query("SELECT variants FROM variants WHERE number = ?", number)
        return msgspec.msgpack.decode(rows[0][0], type=tuple[Variant, ...]) if rows else ()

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
        self.set_candidate(None)

    def candidate(self) -> Candidate | None:
        """That model as a release, while it waits for a survey."""
        held = self._get("candidate")
        return msgspec.msgpack.decode(held, type=Candidate) if held else None

    def set_candidate(self, candidate: Candidate | None) -> None:
        self._set("candidate", candidate and msgspec.msgpack.encode(candidate))

    # The field. A model is known here by its digest.

    def populations(self) -> dict[str, str]:
        """For each till that is in a named one."""
        return dict(self._query("SELECT device, name FROM populations ORDER BY 1"))

    def set_population(self, name: str, tills: Sequence[str]) -> None:
        self._query("DELETE FROM populations WHERE name = ?", name)
        for till in tills:
            self._query("INSERT OR REPLACE INTO populations VALUES (?, ?)", till, name)

    def surveyed(self, model: str) -> Surveyed | None:
        rows = self._query("SELECT last FROM surveys WHERE model = ?", model)
        return msgspec.json.decode(rows[0][0], type=Surveyed) if rows else None

    def set_surveyed(self, model: str, last: Surveyed) -> None:
        self._query(
            "INSERT OR REPLACE INTO surveys VALUES (?, ?)", model, msgspec.json.encode(last)
        )

    def keep_reports(self, model: str, survey: Surveyed) -> None:
        """The open survey's. A till that now declines has withdrawn its earlier one."""
        self.set_surveyed(model, survey)
        self._query(
            "INSERT OR REPLACE INTO reports SELECT ?, device, ?, payload FROM answers",
            model,
            survey.at,
        )
        self._query(
            "DELETE FROM reports WHERE payload IS NULL OR at < ?", survey.at - REPORT_SECONDS
        )

    def reports(self, model: str) -> dict[str, Report]:
        rows = self._query("SELECT device, payload FROM reports WHERE model = ?", model)
        return {till: decode(payload, Report) for till, payload in rows}

    def reporters(self, model: str | None = None) -> list[str]:
        sql = "SELECT DISTINCT device FROM reports WHERE model = coalesce(?, model)"
        return [till for (till,) in self._query(sql, model)]

    def forget_reports_of(self, tills: Sequence[str]) -> None:
        for till in tills:
            self._query("DELETE FROM reports WHERE device = ?", till)

    def keep_reports_on(self, models: Collection[str]) -> None:
        for (model,) in self._query("SELECT model FROM surveys"):
            if model not in models:
                self._query("DELETE FROM surveys WHERE model = ?", model)
                self._query("DELETE FROM reports WHERE model = ?", model)

    # Rounds

    def open_round(self) -> OpenRound | None:
        held = self._get("round")
        return msgspec.json.decode(held, type=OpenRound) if held else None

    def has_ended(self, round: OpenRound) -> bool:
        return bool(self._query("SELECT 1 FROM rounds WHERE number = ?", round.number))

    def begin_round(self, round: OpenRound) -> None:
        self._set("round", msgspec.json.encode(round))

    def record_answer(self, till: str, outcome: Outcome, answer: Encoded | Report | None) -> None:
        """A till's first answer stands."""
        payload = encode(answer) if answer else None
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

    def last_round(self) -> int:
        return int(self._query("SELECT max(number) FROM rounds")[0][0] or 0)

    def fact(self, name: str, kind: type[T]) -> T | None:
        """Something small that another module keeps here."""
        return None if (held := self._get(name)) is None else msgspec.json.decode(held, type=kind)

    def set_fact(self, name: str, value: object) -> None:
        self._set(name, None if value is None else msgspec.json.encode(value))

    def _get(self, name: str) -> Any:
        rows = self._query("SELECT value FROM state WHERE name = ?", name)
        return rows[0][0] if rows else None

    def _set(self, name: str, value: object) -> None:
        self._query("INSERT OR REPLACE INTO state VALUES (?, ?)", name, value)

    def _query(self, sql: str, *values: object) -> list[Any]:
        return self._db.query(sql, values)


def open_ledger(folder: Path, modality: Modality | None) -> Ledger:
    """None means the fleet's first model."""
    ledger = Ledger(folder)
    if modality is None or ledger.modality is modality:
        return ledger
    ledger.close()
    if not _path(folder, second=True).exists():
        raise TillsignError(f"{folder} has no {modality} model yet; start the coordinator once")
    return Ledger(folder, second=True)


def _path(folder: Path, second: bool) -> Path:
    return folder / ("second.sqlite" if second else "coordinator.sqlite")
