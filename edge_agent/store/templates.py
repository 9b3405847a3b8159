"""Templates, kept so that a payment need not embed the references. Any can be made again."""

from contextlib import suppress

from edge_agent.errors import DamagedError
from edge_agent.matchers.matcher import Template
from edge_agent.signatures.kinds import Kind
from edge_agent.store.database import Database
from edge_agent.store.enrolment import Enrolment
from edge_agent.store.template_bytes import dump_template, load_template


class StoredTemplates:
    def __init__(self, database: Database):
        self._db = database

    def get(self, enrolment: Enrolment, kind: Kind, model: str) -> Template | None:
        label = enrolment.label(model)
        for (sealed,) in self._db.query(
            "SELECT sealed FROM templates WHERE enrolment = ? AND kind = ? AND model = ?",
            (enrolment.number, kind, label),
        ):
            with suppress(DamagedError):
                data = self._db.cipher.open(sealed, enrolment.owner, kind + label)
                return load_template(data)
        return None

    def put(self, enrolment: Enrolment, kind: Kind, model: str, template: Template) -> None:
        label = enrolment.label(model)
        sealed = self._db.cipher.seal(dump_template(template), enrolment.owner, kind + label)
        self._db.query(
            "INSERT OR REPLACE INTO templates SELECT id, ?, ?, ? FROM enrolments WHERE id = ?",
            (kind, label, sealed, enrolment.number),
        )
