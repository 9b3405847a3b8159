"""Enrol customers and verify their signatures."""

import os
import secrets
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from msgspec.structs import asdict

from edge_agent.checkout import Checkout, Examined
from edge_agent.enrolment import ATTESTED, check_references, check_request
from edge_agent.errors import DeviceError, EnrolmentError
from edge_agent.guards.pace import too_even
from edge_agent.guards.replay import trace_of
from edge_agent.guards.simplicity import warnings_for
from edge_agent.kinds import Kind, shared_kind
from edge_agent.model.active import ActiveModels
from edge_agent.model.calibration import Decision, Policy
from edge_agent.model.runtime import Device
from edge_agent.signature import Signature, usable
from edge_agent.store.audit import Audit
from edge_agent.store.customers import Customer, Customers, Enrolment, Role
from edge_agent.store.database import Database
from edge_agent.store.erasures import Erasures
from edge_agent.store.traces import Seen, Traces
from edge_agent.store.verdicts import Verdicts
from edge_agent.templates import Templates
from edge_agent.verdict import Verdict, decide, doubted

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
        self.database = Database(self.home, key)
        self.customers, self.traces = Customers(self.database), Traces(self.database)
        self.verdicts, self.audit = Verdicts(self.database), Audit(self.database)
        self.erasures, self.templates = Erasures(self.home), Templates(self.customers, self.models)
        self.checkout = Checkout(self.database, self.templates)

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
        consent: str = ATTESTED,
    ) -> Customer:
        """Store 1 to 12 references. They are on disk when this returns.

        `consent` says how the customer agreed to verification, such as a form's number.
        """
        check_request(references, consent)
        loaded = self.models.get(references[0].kind.modality)
        calibration, held = loaded.release.manifest.calibration, self.customers.of(customer)
        record = Customer(
            customer,
            shared_kind(reference.kind for reference in references),
            len(references),
            # After any erasure, whatever the clock says, or a restore would leave them out.
            max(time.time(), self.erasures.latest(customer, "everything") + 1e-3),
            consent,
            held[0].record.handle if held else secrets.token_hex(8),
            warnings_for(references),
        )
        kind = calibration.usable(record.kind)
        template = loaded.matcher.template(references, kind)
        originals = template.embeddings[:: len(template.embeddings) // len(references)]
        names = [r.name or f"reference {number}" for number, r in enumerate(references, 1)]
        check_references(loaded.matcher.mutual_gaps(originals), names, calibration.kinds[kind])
        traces = [trace_of(reference).data for reference in references]
        with self.database.transaction():
            enrolment = self.customers.add(record, replace=replace, allow_training=allow_training)
            for reference, trace in zip(references, traces, strict=True):
                self.customers.add_capture(enrolment, Role.REFERENCE, reference)
                self.traces.add(enrolment, Seen.REFERENCE, trace)
            self.customers.set_template(enrolment, kind, loaded.release.name, template)
            agreed = "verification and training" if allow_training else "verification"
            self.audit.record("enrol", record.handle, f"{kind.modality}; consent to {agreed}")
        if replace:
            self.database.flush_deletions()
        return record

    def score(self, customer: str, query: Signature) -> Verdict:
        """The match alone. It records nothing and has no guards, so never pay on it."""
        return self.score_many([(customer, query)])[0]

    def score_many(self, claims: Sequence[tuple[str, Signature]]) -> list[Verdict]:
        """`score` for each customer and query, in batches, which a GPU needs to be quick."""
        found = [(self.customers.find(name, query.kind.modality), query) for name, query in claims]
        return self._match(found, keep=False)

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
        found = self.customers.find(customer, query.kind.modality)
        (matched,), trace = self._match([(found, query)], True, stricter), trace_of(query)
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
        with self.database.transaction():
            enrolment = self.customers.find(customer, signature.kind.modality)
            if not enrolment.allows_training:
                raise EnrolmentError(f"customer {customer!r} has not agreed to training")
            self.customers.add_capture(
                enrolment, Role.GENUINE if genuine else Role.FORGED, signature
            )

    def set_training_consent(self, customer: str, allowed: bool) -> None:
        """Withdrawing deletes the customer's training samples, and any unsent update."""
        with self.database.transaction():
            for enrolment in self.customers.find_all(customer):
                self.customers.set_consent(enrolment, allowed)
            if not allowed:
                self.erasures.note("training", [(customer, time.time())])
            answer = "given" if allowed else "withdrawn"
            self.audit.record("training consent", enrolment.record.handle, answer)
        self.database.flush_deletions()

    def erase(self, *customers: str, why: str = "request") -> None:
        """Forget them for good: references, samples, traces, verdicts, and any unsent update."""
        with self.database.transaction():
            gone = []
            for customer in customers:
                for enrolment in self.customers.find_all(customer):
                    self.customers.remove(enrolment)
                    gone.append((customer, max(time.time(), enrolment.record.enrolled_at)))
                self.audit.record("erase", enrolment.record.handle, why)
            self.erasures.note("everything", gone)
        self.templates.forget()
        self.database.flush_deletions()

    def _match(
        self,
        claims: Sequence[tuple[Enrolment, Signature]],
        keep: bool,
        stricter: Policy | None = None,
    ) -> list[Verdict]:
        models = {
            modality: self.models.get(modality) for modality in {q.kind.modality for _, q in claims}
        }
        by_kind: dict[Kind, list[int]] = defaultdict(list)
        for index, (enrolment, query) in enumerate(claims):
            calibration = models[query.kind.modality].release.manifest.calibration
            by_kind[calibration.usable(enrolment.record.kind, query.kind)].append(index)
        verdicts = {}
        for kind, indices in by_kind.items():
            loaded = models[kind.modality]
            policy = self._policy(loaded.release.manifest.policy, stricter)
            enrolments, queries = zip(*(claims[index] for index in indices), strict=True)
            templates = [self.templates.get(e, kind, loaded, keep) for e in enrolments]
            matches = loaded.matcher.compare_many(templates, queries, kind)
            for index, enrolment, match in zip(indices, enrolments, matches, strict=True):
                verdicts[index] = decide(match, kind, enrolment.record, loaded.release, policy)
        return [verdicts[index] for index in range(len(claims))]

    def _policy(self, shipped: Policy, stricter: Policy | None) -> Policy:
        policy = Policy(**asdict(shipped) | self.rates) if self.rates else shipped
        return policy.tightened(stricter) if stricter else policy
