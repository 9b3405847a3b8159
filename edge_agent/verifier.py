"""Enrol customers and verify their signatures."""

import os
import secrets
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from msgspec.structs import asdict

from edge_agent.enrolment import ATTESTED, check_references, check_request
from edge_agent.errors import DeviceError, EnrolmentError
from edge_agent.guards.replay import trace_of
from edge_agent.guards.simplicity import warnings_for
from edge_agent.guards.tries import FREE_TRIES, Tries
from edge_agent.kinds import shared_kind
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
from edge_agent.verdict import Verdict, decide, guarded

HOME_VARIABLE = "TILLSIGN_HOME"

_SEEN = dict(zip(Decision, (Seen.ACCEPTED, Seen.REVIEWED, Seen.REJECTED), strict=True))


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
        gaps = loaded.matcher.mutual_gaps(loaded.matcher.embed(references, kind))
        names = [r.name or f"reference {number}" for number, r in enumerate(references, 1)]
        check_references(gaps, names, calibration.kinds[kind])
        template = loaded.matcher.template(references, kind)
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
        return self._match(self.customers.find(customer, query.kind.modality), query, keep=False)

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
        found, now = self.customers.find(customer, query.kind.modality), time.time()
        matched, trace = self._match(found, query, True, stricter), trace_of(query)
        accepted, asked = matched.decision is Decision.ACCEPT, f"{query.fingerprint} {stricter}"
        learn = accepted and self.templates.worth_learning(found, query, now)
        # The slow comparison comes before the write lock; under it, only what has been added since.
        known = [data for _, data in self.traces.of(found)]
        replayed = matched.decision is not Decision.REJECT and trace.repeats(known)
        with self.database.transaction():
            enrolment = self.customers.confirm(found)
            if idempotency_key and (
                first := self.verdicts.earlier(enrolment, idempotency_key, asked)
            ):
                return first
            if added := [data for _, data in self.traces.of(enrolment) if data not in known]:
                replayed = replayed or trace.repeats(added)
            verdict = guarded(matched, replayed, enrolment.tries.spent)
            verdict = self.verdicts.add(enrolment, verdict, idempotency_key, asked)
            paid = verdict.decision is Decision.ACCEPT
            tries = enrolment.tries.after(accepted and not replayed, now)
            self.customers.set_tries(enrolment, tries, now if paid else 0)
            if paid and learn and enrolment.record == found.record:
                self.customers.learn(enrolment, query, now)
                self.traces.add(enrolment, Seen.LEARNED, trace.data)
            if not replayed:
                self.traces.add(enrolment, _SEEN[verdict.decision], trace.data)
            if verdict.decision is Decision.REVIEW or (paid and enrolment.allows_training):
                role = Role.GENUINE if paid else Role.PENDING
                self.customers.add_capture(enrolment, role, query, verdict.id)
            detail = f"{verdict.id}: {verdict.decision}{', replay' * replayed}; {verdict.model}"
            self.audit.record("verify", enrolment.record.handle, detail)
        return verdict

    def feedback(self, customer: str, verdict: int, *, genuine: bool) -> None:
        """Record what staff found out about a recent verdict's signature.

        A genuine one clears the failed tries. A forgery undoes all that the template has learned.
        """
        with self.database.transaction():
            enrolment, _ = self.verdicts.find(self.customers.find_all(customer), verdict)
            query, now = self.customers.take_query(enrolment, verdict), time.time()
            if query and enrolment.allows_training:
                role = Role.GENUINE if genuine else Role.FORGED
                self.customers.add_capture(enrolment, role, query, verdict)
            if genuine:
                self.customers.set_tries(enrolment, Tries(), now)
            else:
                self.customers.set_tries(enrolment, Tries(FREE_TRIES, now), 0)
                self.customers.learn(enrolment, None, now)
            answer = "genuine" if genuine else "forged"
            self.audit.record("feedback", enrolment.record.handle, f"{verdict}: {answer}")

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
        self.database.flush_deletions()

    def _match(
        self, enrolment: Enrolment, query: Signature, keep: bool, stricter: Policy | None = None
    ) -> Verdict:
        loaded = self.models.get(query.kind.modality)
        manifest = loaded.release.manifest
        kind = manifest.calibration.usable(enrolment.record.kind, query.kind)
        template = self.templates.get(enrolment, kind, loaded, keep)
        match = loaded.matcher.compare(template, query, kind)
        policy = Policy(**asdict(manifest.policy) | self.rates) if self.rates else manifest.policy
        policy = policy.tightened(stricter) if stricter else policy
        return decide(match, kind, enrolment.record, loaded.release, policy)
