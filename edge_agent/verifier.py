"""Enrol customers and verify their signatures."""

import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

from edge_agent.enrolment import check_count, check_references
from edge_agent.errors import DeviceError, EnrolmentError
from edge_agent.kinds import Kind, Modality, shared_kind
from edge_agent.matching.matcher import Template
from edge_agent.model.active import ActiveModels, Loaded
from edge_agent.model.calibration import Decision, Policy
from edge_agent.model.runtime import Device
from edge_agent.signature import Signature, usable
from edge_agent.store.customers import Customer, Customers, Enrolment, Role
from edge_agent.store.database import Database
from edge_agent.verdict import Verdict, decide

HOME_VARIABLE = "TILLSIGN_HOME"


def find_home(home: str | os.PathLike[str] | None) -> Path:
    return Path(home or os.environ.get(HOME_VARIABLE) or "~/.tillsign").expanduser()


class Verifier:
    """A till's store and models. Threads may share one, and processes may share a home.

    `model` names a release to use for its modality, instead of the home's or the starter.
    `policy` replaces the release's error rates, and `key` the store's key file.
    """

    def __init__(
        self,
        home: str | os.PathLike[str] | None = None,
        model: str | os.PathLike[str] | None = None,
        device: str = Device.AUTO,
        policy: Policy | None = None,
        key: bytes | None = None,
    ):
        if device not in list(Device):
            raise DeviceError(f"the device must be one of {', '.join(Device)}, not {device!r}")
        self.home = find_home(home)
        self.policy = policy
        self.models = ActiveModels(self.home, Path(model) if model else None, Device(device))
        if device == Device.CUDA:
            self.models.get()  # what the caller asked for by name fails now, not at a checkout
        self.database = Database(self.home, key)
        self.customers = Customers(self.database)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.database.close()

    def enrol(
        self,
        customer: str,
        references: Sequence[Signature],
        *,
        replace: bool = False,
        allow_training: bool = False,
    ) -> Customer:
        """Store 1 to 12 references. They are on disk when this returns."""
        check_count(len(references))
        if len({reference.kind.modality for reference in references}) > 1:
            raise EnrolmentError(
                "enrol pen captures and pictures separately; a customer may have both"
            )
        loaded = self.models.get(references[0].kind.modality)
        calibration = loaded.release.manifest.calibration
        record = Customer(
            customer, shared_kind(r.kind for r in references), len(references), time.time()
        )
        kind = calibration.usable(record.kind)
        gaps = loaded.matcher.mutual_gaps(loaded.matcher.embed(references, kind))
        names = [r.name or f"reference {number}" for number, r in enumerate(references, 1)]
        check_references(gaps, names, calibration.kinds[kind])
        template = loaded.matcher.template(references, kind)
        with self.database.transaction():
            enrolment = self.customers.add(
                record, references, replace=replace, allow_training=allow_training
            )
            self.customers.set_template(enrolment, kind, loaded.release.name, template)
        if replace:
            self.database.flush_deletions()
        return record

    def score(self, customer: str, query: Signature) -> Verdict:
        """The verdict that `verify` would give. Nothing is written."""
        enrolment = self.customers.find(customer, query.kind.modality)
        return self._match(enrolment, query, keep_template=False)

    def verify(self, customer: str, query: Signature) -> Verdict:
        """Decide, and record the decision.

        An accepted signature becomes a training sample if the customer agreed to training.
        """
        enrolment = self.customers.find(customer, query.kind.modality)
        verdict = self._match(enrolment, query, keep_template=True)
        with self.database.transaction():
            enrolment = self.customers.confirm(enrolment)
            self.customers.add_verdict(enrolment, verdict.decision, verdict.model)
            if enrolment.allows_training and verdict.decision is Decision.ACCEPT:
                self.customers.add_sample(enrolment, Role.GENUINE, query)
        return verdict

    def add_training_sample(self, customer: str, signature: Signature, *, genuine: bool) -> None:
        """Keep a signature that staff confirmed as the customer's, or as a forgery of it."""
        signature = usable(signature)
        with self.database.transaction():
            enrolment = self.customers.find(customer, signature.kind.modality)
            if not enrolment.allows_training:
                raise EnrolmentError(f"customer {customer!r} has not agreed to training")
            self.customers.add_sample(
                enrolment, Role.GENUINE if genuine else Role.FORGED, signature
            )

    def set_training_consent(self, customer: str, allowed: bool) -> None:
        """Withdrawing deletes the customer's training samples, and any unsent update."""
        with self.database.transaction():
            for enrolment in self.customers.find_all(customer):
                self.customers.set_consent(enrolment, allowed)
        self.database.flush_deletions()

    def erase(self, customer: str) -> None:
        """Forget a customer: references, samples, verdicts, and any unsent update."""
        with self.database.transaction():
            for enrolment in self.customers.find_all(customer):
                self.customers.remove(enrolment)
        self.database.flush_deletions()

    def refresh_templates(self, modality: Modality = Modality.PEN) -> Iterator[str]:
        """Embed every customer under the current release, yielding each id in turn.

        A query does this for its own customer when it must, so this only saves it the time.
        """
        for enrolment in self.customers:
            if enrolment.record.kind.modality is not modality:
                continue
            loaded = self.models.get(modality)
            kind = loaded.release.manifest.calibration.usable(enrolment.record.kind)
            try:
                self._template(enrolment, kind, loaded, keep=True)
            except EnrolmentError:
                continue
            yield enrolment.record.customer

    def _match(self, enrolment: Enrolment, query: Signature, keep_template: bool) -> Verdict:
        loaded = self.models.get(query.kind.modality)
        manifest = loaded.release.manifest
        kind = manifest.calibration.usable(enrolment.record.kind, query.kind)
        template = self._template(enrolment, kind, loaded, keep_template)
        distance = loaded.matcher.distance(template, query, kind)
        policy = self.policy or manifest.policy
        return decide(distance, kind, enrolment.record, loaded.release, policy)

    def _template(self, enrolment: Enrolment, kind: Kind, loaded: Loaded, keep: bool) -> Template:
        template = self.customers.template(enrolment, kind, loaded.release.name)
        if template is None:
            references = self.customers.captures(enrolment, Role.REFERENCE)
            if len(references) != enrolment.record.references:
                raise EnrolmentError("the customer's references were erased or replaced meanwhile")
            template = loaded.matcher.template(references, kind)
            if keep:
                self.customers.set_template(enrolment, kind, loaded.release.name, template)
        return template
