"""Find customers by a part of their id, which the database holds only encrypted."""

import heapq
import threading
import unicodedata

from edge_agent.guards.tries import FREE_TRIES
from edge_agent.store.enrolment import Enrolment
from edge_agent.store.ids import normalised
from edge_agent.store.store import Store


class Search:
    """The first search decrypts every id, and keeps it in memory. Later ones read only the new."""

    def __init__(self, store: Store):
        self._store, self._lock = store, threading.Lock()
        self._ids: dict[int, str] = {}
        """Folded, by enrolment number. Those only rise, and are never used again."""
        self._last = 0

    def containing(self, text: str, most: int) -> list[Enrolment]:
        """The whole id first, then those that begin so, then the rest, each in order."""
        part = _folded(normalised(text, "a search"))
        with self._lock:
            self._catch_up()
            found = [(not id.startswith(part), id, n) for n, id in self._ids.items() if part in id]
        return self._enrolments([number for *_, number in heapq.nsmallest(most, found)])

    def held(self, most: int) -> list[Enrolment]:
        """Of the customers whose next signature a person must check, the latest first."""
        sql = """SELECT enrolments.id FROM customers JOIN enrolments USING (owner)
            WHERE failures >= ? ORDER BY failed_at DESC LIMIT ?"""
        return self._enrolments([n for (n,) in self._store.database.query(sql, (FREE_TRIES, most))])

    def _catch_up(self) -> None:
        for enrolment in self._store.customers.after(self._last):
            self._last = enrolment.number
            self._ids[enrolment.number] = _folded(enrolment.record.customer)
        query, known = self._store.database.query, "FROM enrolments WHERE id <= ?"
        if query(f"SELECT count(*) {known}", (self._last,)) != [(len(self._ids),)]:
            left = query(f"SELECT id {known}", (self._last,))
            self._ids = {n: self._ids.get(n, "") for (n,) in left}  # "" for a damaged one

    def _enrolments(self, numbers: list[int]) -> list[Enrolment]:
        sql = "SELECT owner FROM enrolments WHERE id = ?"
        return [
            enrolment
            for number in numbers
            for (owner,) in self._store.database.query(sql, (number,))
            for enrolment in self._store.customers.readable(owner)
            if enrolment.number == number
        ]


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()
