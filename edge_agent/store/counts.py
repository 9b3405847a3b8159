"""Running totals of verdicts and of staff's answers. Triggers on the verdicts keep them."""

from broker.protocol.operations import Counts
from edge_agent.signatures.kinds import Modality
from edge_agent.store.database import Database


def counts_of(database: Database, modality: Modality) -> Counts:
    columns = ", ".join(Counts.__struct_fields__)
    rows = database.query(f"SELECT {columns} FROM counts WHERE modality = ?", (modality,))
    return Counts(*rows[0]) if rows else Counts()


def count_open_reviews(database: Database) -> int:
    return int(database.query("SELECT count(*) FROM captures WHERE role = 'pending'")[0][0])
