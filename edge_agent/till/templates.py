"""A customer's template: made from the references, kept in the store, and following their drift."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from edge_agent.errors import CaptureError, DamagedError, EnrolmentError
from edge_agent.features.usable import usable_references
from edge_agent.matchers.matcher import Template
from edge_agent.release.calibration import Decision, Policy
from edge_agent.signatures.kinds import Kind, Modality
from edge_agent.signatures.signature import Signature
from edge_agent.store.captures import KEPT, Role
from edge_agent.store.enrolment import Enrolment
from edge_agent.store.store import Store
from edge_agent.store.template_bytes import dump_template, load_template
from edge_agent.till.models import ActiveModels, Loaded
from edge_agent.till.recleaning import recleaned

LEARNING_INTERVAL = 20 * 3600  # seconds: at most one a day
LEARNING_POLICY = Policy(forgeries_accepted=0.01)


class Made(NamedTuple):
    """A template, and what the store files it under."""

    kind: Kind
    model: str
    template: Template


class Templates:
    def __init__(self, store: Store, models: ActiveModels):
        self._store, self._models = store, models
        # A retry or a batch asks for the same one again. Enrolment numbers are never reused.
        self._last: tuple[object, Template] | None = None

    def get(self, enrolment: Enrolment, kind: Kind, loaded: Loaded, keep: bool) -> Template:
        key, last = (enrolment.number, kind, enrolment.label(loaded.release.name)), self._last
        if last and last[0] == key:
            return last[1]
        if template := self._store.templates.get(enrolment, kind, loaded.release.name):
            self._last = key, template
        else:
            template = loaded.matcher.template(self.references(enrolment), kind)
            if keep:
                self._store.templates.put(enrolment, kind, loaded.release.name, template)
            template = load_template(dump_template(template))  # so that it scores as a kept one
        return template

    def forget(self) -> None:
        self._last = None

    def references(self, enrolment: Enrolment) -> list[Signature]:
        """The originals, and then those that were learned."""
        try:
            return usable_references(self._store.captures.references(enrolment))
        except CaptureError as error:
            raise EnrolmentError(
                f"the stored references cannot be used ({error}); replace the enrolment"
            ) from None

    def cleaned(self, enrolment: Enrolment) -> Enrolment:
        return recleaned(self._store, self._models, enrolment)

    def prepare(self, enrolment: Enrolment) -> None:
        enrolment = self.cleaned(enrolment)
        loaded = self._models.get(enrolment.modality)
        kind = loaded.release.manifest.calibration.usable(enrolment.record.kind)
        self.get(enrolment, kind, loaded, keep=True)

    def refresh(self, modality: Modality) -> Iterator[str]:
        """Embed every customer under the current release, yielding each id in turn.

        A query does this for its own customer when it must, so this only saves it the time.
        """
        for enrolment in self._store.customers:
            if enrolment.modality is not modality:
                continue
            try:
                self.prepare(enrolment)
            except (DamagedError, EnrolmentError):
                continue
            yield enrolment.record.customer

    def worth_learning(self, enrolment: Enrolment, query: Signature, now: float) -> bool:
        """Judged by the originals alone, so that small steps cannot add up to a forger's hand."""
        record = enrolment.record
        if (
            abs(now - (record.learned_at or record.enrolled_at)) < LEARNING_INTERVAL
            or enrolment.tries.failures
            or record.kind not in query.kind.ladder
        ):
            return False
        loaded = self._models.get(record.kind.modality)
        manifest = loaded.release.manifest
        kind = manifest.calibration.usable(record.kind)
        originals = self.get(enrolment, kind, loaded, keep=False)
        if record.learned:
            originals = self._revised(enrolment, range(record.references), [], loaded).template
        curves = manifest.calibration.kinds[kind].curves(record.references)
        distance = loaded.matcher.compare(originals, query, kind).distance
        return curves.thresholds(LEARNING_POLICY).decide(distance) is Decision.ACCEPT

    def after_learning(self, enrolment: Enrolment, query: Signature) -> Made:
        """The template once this query is its newest reference."""
        originals, learned = enrolment.record.references, enrolment.record.learned
        staying = range(originals, originals + learned)[1 - KEPT[Role.LEARNED] :]
        loaded = self._models.get(enrolment.modality)
        return self._revised(enrolment, [*range(originals), *staying], [query], loaded)

    def _revised(
        self, enrolment: Enrolment, kept: Sequence[int], added: list[Signature], loaded: Loaded
    ) -> Made:
        """Most visits of a regular come here, so the references are not embedded again."""
        kind = loaded.release.manifest.calibration.usable(enrolment.record.kind)
        current = self.get(enrolment, kind, loaded, keep=False)
        if not (template := loaded.matcher.revised(current, kept, added, kind)):
            references = self.references(enrolment)
            template = loaded.matcher.template([references[at] for at in kept] + added, kind)
        return Made(kind, loaded.release.name, template)
