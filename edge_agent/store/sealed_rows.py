"""Every encrypted row that hangs from a customer, for the jobs that must not miss one."""

from collections.abc import Iterator
from typing import NamedTuple

from edge_agent.store import rivals, verdicts
from edge_agent.store.database import CUSTOMER, Database

_QUERIES = {
    "captures": """SELECT id, CAST(role AS BLOB), sealed FROM captures
        WHERE enrolment IN (SELECT id FROM enrolments WHERE owner = ?)""",
    "traces": f"SELECT id, CAST(role AS BLOB), sealed FROM traces WHERE customer = {CUSTOMER}",
    "verdicts": f"""SELECT id, CAST('{verdicts.PURPOSE}' AS BLOB), sealed FROM verdicts
        WHERE customer = {CUSTOMER}""",
} | {
    table: f"SELECT id, CAST('{purpose}' AS BLOB), sealed FROM {table} WHERE owner = ?"
    for table, purpose in (
        ("rivals", rivals.PURPOSE),
        ("payments", "payment"),
    )
}


class SealedRow(NamedTuple):
    table: str
    number: int
    purpose: str
    sealed: bytes


def sealed_rows(database: Database, owner: bytes) -> Iterator[SealedRow]:
    """Templates are left out, since they are made again as they are needed."""
    for table, sql in _QUERIES.items():
        for number, purpose, sealed in database.query(sql, (owner,)):
            yield SealedRow(table, number, purpose.decode(errors="replace"), sealed)
