"""A home's store: its tables, and the one connection that they share."""

from pathlib import Path

from edge_agent.store.audit import Audit
from edge_agent.store.customers import Customers
from edge_agent.store.database import Database
from edge_agent.store.erasures import Erasures
from edge_agent.store.traces import Traces
from edge_agent.store.verdicts import Verdicts


class Store:
    def __init__(self, home: Path, key: bytes | None = None):
        self.database = Database(home, key)
        self.customers, self.traces = Customers(self.database), Traces(self.database)
        self.verdicts, self.audit = Verdicts(self.database), Audit(self.database)
        self.erasures = Erasures(home)
