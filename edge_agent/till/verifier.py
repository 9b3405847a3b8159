"""Enrol customers and verify their signatures."""

import os
import secrets
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

from msgspec.structs import asdict

from edge_agent.errors import DeviceError, EnrolmentError
from edge_agent.features.usable import usable
from edge_agent.guards.pace import too_even
from edge_agent.guards.references import vetted_template
from edge_agent.guards.replay import trace_of
from edge_agent.guards.simplicity import warnings_for
from edge_agent.matchers.verdict import Verdict, doubted
from edge_agent.release.calibration import Decision, Policy
from edge_agent.release.runtime import Device
from edge_agent.signatures.kinds import Kind, Modality, shared_kind
from edge_agent.signatures.signature import Signature
from edge_agent.store.customers import Customer, Role
from edge_agent.store.database import AUDIT_HEAD
from edge_agent.store.store import Store
from edge_agent.store.traces import Seen
from edge_agent.till.checkout import Checkout, Examined
from edge_agent.till.enrolment import ATTESTED, check_request
from edge_agent.till.models import ActiveModels
from edge_agent.till.scorer import Scorer
from edge_agent.till.templates import Templates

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
        self.rates: dict[str, float] = asdict(policy) if policy else {}
        """Those of a release's policy that this till overrides."""
        self.models = ActiveModels(self.home, Path(model) if model else None, Device(device))
        if device == Device.CUDA:
            self.models.get()  # what the caller asked for by name fails now, not at a checkout
        self.store = Store(self.home, key)
        self.templates = Templates(self.store.customers, self.models)
        self.checkout = Checkout(self.store.database, self.templates)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.store.database.close()

    def enrol(
        self,
        customer: str,
        references: Sequence[Signature],
        *,
        replace: bool = False,
        allow_training: bool = False,
        consent: str = ATTESTED,
    ) -> Customer:
        """Store 1 to 12 references. They are on disk when this returns.

        `consent` says how the customer agreed to verification, such as a form's number.
        """
        check_request(references, consent)
        loaded = self.models.get(references[0].kind.modality)
        calibration, held = loaded.release.manifest.calibration, self.store.customers.of(customer)
        record = Customer(
            customer,
            shared_kind(reference.kind for reference in references),
            len(references),
            # After any erasure, whatever the clock says, or a restore would leave them out.
            max(time.time(), self.store.erasures.latest(customer, "everything") + 1e-3),
            consent,
            held[0].record.handle if held else secrets.token_hex(8),
            warnings_for(references),
        )
        kind = calibration.usable(record.kind)
        template = vetted_template(references, loaded.matcher, calibration, kind)
        traces = [trace_of(reference).data for reference in references]
        with self.store.database.transaction():
            enrolment = self.store.customers.add(
                record, replace=replace, allow_training=allow_training
            )
            for reference, trace in zip(references, traces, strict=True):
                self.store.customers.add_capture(enrolment, Role.REFERENCE, reference)
                self.store.traces.add(enrolment, Seen.REFERENCE, trace)
            self.store.customers.set_template(enrolment, kind, loaded.release.name, template)
            agreed = "verification and training" if allow_training else "verification"
            self.store.audit.record("enrol", record.handle, f"{kind.modality}; consent to {agreed}")
        if replace:
            self.store.database.flush_deletions()
        return record

    def score(self, customer: str, query: Signature) -> Verdict:
        """The match alone. It records nothing and has no guards, so never pay on it."""
        return self.score_many([(customer, query)])[0]

    def score_many(self, claims: Sequence[tuple[str, Signature]]) -> list[Verdict]:
        """`score` for each customer and query, in batches, which a GPU needs to be quick."""
        found = [
            (self.store.customers.find(name, query.kind.modality), query) for name, query in claims
        ]
        return Scorer(self.models, self.templates, self.rates).score(found, keep=False)

    def verify(
        self,
        customer: str,
        query: Signature,
        *,
        stricter: Policy | None = None,
        idempotency_key: str | None = None,
    ) -> Verdict:
        """Match, apply the guards, and record the verdict.

        `stricter` can only lower the accept rates. A retry with its key gets the first verdict.
        """
        return self.checkout.record(self.examine(customer, query, stricter), idempotency_key)

    def examine(self, customer: str, query: Signature, stricter: Policy | None = None) -> Examined:
        found = self.store.customers.find(customer, query.kind.modality)
        (matched,), trace = (
            Scorer(self.models, self.templates, self.rates).score([(found, query)], True, stricter),
            trace_of(query),
        )
        paced = matched.decision is Decision.ACCEPT and Kind.TIME in found.record.kind.ladder
        if paced and too_even(query, lambda: self.templates.references(found)):
            matched = doubted(matched, "its pace is as even as a machine's")
        return Examined(found, query, matched, trace, f"{query.fingerprint} {stricter}")

    def feedback(self, customer: str, verdict: int, *, genuine: bool) -> None:
        """Record what staff found out about a recent verdict's signature.

        A genuine one clears the failed tries. A forgery undoes all that the template has learned.
        """
        self.checkout.feedback(customer, verdict, genuine)

    def add_training_sample(self, customer: str, signature: Signature, *, genuine: bool) -> None:
        """Keep a signature that staff confirmed as the customer's, or as a forgery of it."""
        signature = usable(signature)
        with self.store.database.transaction():
            enrolment = self.store.customers.find(customer, signature.kind.modality)
            if not enrolment.allows_training:
                raise EnrolmentError(f"customer {customer!r} has not agreed to training")
            self.store.customers.add_capture(
                enrolment, Role.GENUINE if genuine else Role.FORGED, signature
            )

    def set_training_consent(self, customer: str, allowed: bool) -> None:
        """Withdrawing deletes the customer's training samples, and any unsent update."""
        with self.store.database.transaction():
            for enrolment in self.store.customers.find_all(customer):
                self.store.customers.set_consent(enrolment, allowed)
            if not allowed:
                self.store.erasures.note("training", [(customer, time.time())])
            answer = "given" if allowed else "withdrawn"
            self.store.audit.record("training consent", enrolment.record.handle, answer)
        self.store.database.flush_deletions()

    def erase(self, *customers: str, why: str = "request") -> None:
        """Forget them for good: references, samples, traces, verdicts, and any unsent update."""
        with self.store.database.transaction():
            gone = []
            for customer in customers:
                for enrolment in self.store.customers.find_all(customer):
                    self.store.customers.remove(enrolment)
                    gone.append((customer, max(time.time(), enrolment.record.enrolled_at)))
                self.store.audit.record("erase", enrolment.record.handle, why)
            self.store.erasures.note("everything", gone)
        self.templates.forget()
        self.store.database.flush_deletions()

    def check(self) -> None:
        """Raise unless the store and the pen model work."""
        self.store.database.fact(AUDIT_HEAD)
        self.models.get()

    def refresh_templates(self, modality: Modality) -> Iterator[str]:
        """Embed every customer under the current release, yielding each id in turn."""
        return self.templates.refresh(modality)
