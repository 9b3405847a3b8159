"""What a manifest's run has done so far, so that it can go on after a kill."""

import secrets
from pathlib import Path

import msgspec

from broker.support.sqlite import Sqlite
from edge_agent.desk.outcome import Outcome

# A till knows a retry among a customer's last 100 verdicts, which covers the rows not yet saved.
UNSAVED = 16
_SCHEMA = """
CREATE TABLE run (token TEXT NOT NULL, terms TEXT NOT NULL, records INTEGER NOT NULL);
CREATE TABLE done (key TEXT PRIMARY KEY, outcome BLOB NOT NULL)
"""


class Journal:
    def __init__(self, path: Path):
        self._db = Sqlite(path)
        self._db.use_write_ahead_log()
        self._db.migrate([_SCHEMA])
        self._unsaved: list[tuple[str, bytes]] = []

    def run(self) -> tuple[str, str, bool] | None:
        """Its random token, the terms that it began with, and whether it records verdicts."""
        return next(iter(self._db.query("SELECT token, terms, records FROM run")), None)

    def begin(self, terms: str, records: bool, token: str | None) -> str:
        """An earlier `token` is kept, since the till may hold verdicts that were not saved."""
        with self._db.transaction():
            self.clear()
            token = token or secrets.token_hex(16)
            self._db.query("INSERT INTO run VALUES (?, ?, ?)", (token, terms, records))
        return token

    def done(self) -> dict[str, Outcome]:
        rows = self._db.query("SELECT key, outcome FROM done")
        return {key: msgspec.json.decode(data, type=Outcome) for key, data in rows}

    def add(self, key: str, outcome: Outcome) -> None:
        self._unsaved.append((key, msgspec.json.encode(outcome)))
        if len(self._unsaved) >= UNSAVED:
            self._save()

    def clear(self) -> None:
        self._unsaved.clear()
        self._db.query("DELETE FROM done; DELETE FROM run")

    def close(self) -> None:
        self._save()
        self._db.close()

    def _save(self) -> None:
        with self._db.transaction():
            for item in self._unsaved:
                self._db.query("INSERT OR REPLACE INTO done VALUES (?, ?)", item)
        self._unsaved.clear()
