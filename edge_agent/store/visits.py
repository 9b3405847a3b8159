"""When each customer last enrolled, was accepted or was confirmed. Retention counts from there.

A visit cannot be earlier than one that came before it. Where the clock says so, it is wrong: the
visit stays undated, and cannot expire, until the clock is right again.
"""

import time

from edge_agent.guards.clock import DAY, is_plausible
from edge_agent.store.database import Database


class Visits:
    def __init__(self, database: Database):
        self._db = database

    def now(self) -> float | None:
        """None if the clock is behind."""
        now, ((latest,),) = time.time(), self._db.query("SELECT max(used_at) FROM customers")
        return now if is_plausible(now) and now > (latest or 0) - DAY else None

    def last(self, owner: bytes) -> float | None:
        rows = self._db.query("SELECT used_at FROM customers WHERE owner = ?", (owner,))
        return rows[0][0] if rows else None

    def note(self, owner: bytes) -> None:
        self.set(owner, self.now())

    def set(self, owner: bytes, when: float | None) -> None:
        dated = when if when and is_plausible(when) else None
        self._db.query("UPDATE customers SET used_at = ? WHERE owner = ?", (dated, owner))

    def date_the_undated(self) -> None:
        self._db.query("UPDATE customers SET used_at = ? WHERE used_at IS NULL", (self.now(),))

    def trust_the_clock(self) -> None:
        """Visits that lie in its future were dated by a clock that ran ahead."""
        if is_plausible(now := time.time()):
            self._db.query("UPDATE customers SET used_at = NULL WHERE used_at > ?", (now + DAY,))

    def before(self, when: float) -> list[bytes]:
        """The owners whose last visit was earlier."""
        rows = self._db.query("SELECT owner FROM customers WHERE used_at < ?", (when,))
        return [owner for (owner,) in rows]
