"""The till's Python interface. Each method hands over to the module that does the work."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Self

from msgspec.structs import asdict

from edge_agent.errors import DeviceError, NotEnrolledError
from edge_agent.matchers.verdict import Verdict
from edge_agent.release.calibration import Policy
from edge_agent.release.runtime import Device
from edge_agent.signatures.kinds import Modality
from edge_agent.signatures.signature import Signature
from edge_agent.store.enrolment import Record
from edge_agent.store.files import has_store
from edge_agent.store.store import Store
from edge_agent.till import conflicts as disputes
from edge_agent.till import consent as wishes
from edge_agent.till import feedback as answers
from edge_agent.till.cards import Cards, claimed
from edge_agent.till.checkout import Checkout, Examined
from edge_agent.till.conflicts import Side
from edge_agent.till.enrolment import ATTESTED, Application, Enroller
from edge_agent.till.models import ActiveModels
from edge_agent.till.review import Comparison, Reviews
from edge_agent.till.scorer import Scorer
from edge_agent.till.templates import Templates

HOME_VARIABLE = "TILLSIGN_HOME"


def find_home(home: str | os.PathLike[str] | None) -> Path:
    return Path(home or os.environ.get(HOME_VARIABLE) or "~/.tillsign").expanduser()


class Verifier:
    """A till's store and models. Threads may share one, and processes may share a home.

    `model` names a release to use for its modality, instead of the home's or the starter: a file,
    or "synthetic" for the pen model that trained on no real signature.
    `policy` replaces the release's error rates, or those that a mapping names. Where a fleet has
    set the rates, it can only tighten them.
    `key` replaces the store's key file. Unless `create`, a home with no store is an error.
    """

    def __init__(
        self,
        home: str | os.PathLike[str] | None = None,
        model: str | os.PathLike[str] | None = None,
        device: str = Device.AUTO,
        policy: Policy | Mapping[str, float] | None = None,
        key: bytes | None = None,
        create: bool = True,
    ):
        if device not in list(Device):
            raise DeviceError(f"the device must be one of {', '.join(Device)}, not {device!r}")
        self.home = find_home(home)
        self.models = ActiveModels(self.home, Path(model) if model else None, Device(device))
        if device == Device.CUDA:
            self.models.get()  # what the caller asked for by name fails now, not at a checkout
        if not (create or has_store(self.home)):
            raise NotEnrolledError(f"the customer is not enrolled: {self.home} has no store")
        self.store = store = Store(self.home, key)
        rates = asdict(policy) if isinstance(policy, Policy) else dict(policy or {})
        self._templates = Templates(store, self.models)
        self._scorer = Scorer(
            self.models, self._templates, Cards(store, self.models, self._templates), rates
        )
        self._enroller = Enroller(store, self.models, self._templates)
        self._checkout = Checkout(store, self.models, self._templates, self._scorer)
        self._reviews = Reviews(store, self.models, self._templates)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.store.close()

    def enrol(
        self,
        customer: str,
        references: Sequence[Signature],
        *,
        replace: bool = False,
        add: bool = False,
        allow_training: bool | None = None,
        consent: str = ATTESTED,
    ) -> Record:
        """Store 1 to 12 references. They are on disk when this returns.

        For a customer who is enrolled, `replace` drops all their references, and `add` keeps those
        of the other modality. With `allow_training` left out, their earlier answer stands.
        `consent` says how the customer agreed to verification, such as a form's number.
        """
        asked = Application(customer, references, replace, add, allow_training, consent)
        return self.store.despite_damage(lambda: self._enroller.enrol(asked))

    def usable(self, signature: Signature) -> Signature:
        """What would be matched and stored of it. A document's pages can then be let go."""
        return self.models.usable(signature)

    def score(self, customer: str, query: Signature) -> Verdict:
        """The match alone. It records nothing and has no guards, so never pay on it."""
        return self.score_many([(customer, query)])[0]

    def score_many(self, claims: Sequence[tuple[str, Signature]]) -> list[Verdict]:
        """`score` for each customer and query, in batches, which a GPU needs to be quick."""

        def scored() -> list[Verdict]:
            found = [(claimed(self.store, name, q), self.usable(q)) for name, q in claims]
            pairs = zip(found, self._scorer.score(found, keep=False), strict=True)
            return [disputes.in_dispute(v) if e.disputed else v for (e, _), v in pairs]

        return self.store.despite_damage(scored)

    def verify(
        self,
        customer: str,
        query: Signature,
        *,
        stricter: Policy | None = None,
        idempotency_key: str | None = None,
        transaction: str | None = None,
    ) -> Verdict:
        """Match, apply the guards, and record the verdict.

        `stricter` can only lower the accept rates. A retry with its key gets the first verdict.
        With a `transaction`, such as an order number and an amount, the till keeps a receipt.
        """
        return self.record(self.examine(customer, query, stricter, transaction), idempotency_key)

    def examine(
        self,
        customer: str,
        query: Signature,
        stricter: Policy | None = None,
        transaction: str | None = None,
    ) -> Examined:
        """The first half of `verify`, which several processes may do at once."""
        return self.store.despite_damage(
            lambda: self._checkout.examine(customer, query, stricter, transaction)
        )

    def record(self, examined: Examined, idempotency_key: str | None = None) -> Verdict:
        """The second half, which must be done in order."""
        return self.record_together([(examined, idempotency_key)])[0]

    def record_together(self, payments: Sequence[tuple[Examined, str | None]]) -> list[Verdict]:
        """`record` for each, with one sync to disk. If it raises, none was recorded."""
        return self.store.despite_damage(lambda: self._checkout.record(payments))

    def references(self, customer: str) -> list[str]:
        """Each as an SVG document."""
        return self.store.despite_damage(lambda: self._reviews.references(customer))

    def comparison(self, customer: str, verdict: int) -> Comparison:
        """A query under review beside the nearest reference, with the differing parts marked."""
        return self.store.despite_damage(lambda: self._reviews.comparison(customer, verdict))

    def side_by_side(self, customer: str, query: Signature) -> tuple[str, str]:
        """Any query as it is matched, and the nearest reference, as in `comparison`."""
        seen = self.examine(customer, query)
        return self._reviews.side_by_side(seen.enrolment, seen.query)

    def feedback(self, customer: str, verdict: int, *, genuine: bool) -> str | None:
        """Record what staff found out about a recent verdict's signature.

        A genuine one clears the failed tries. A forgery undoes all that the template has learned,
        and is final. Returns a warning if it overturns an earlier answer.
        """
        return self.store.despite_damage(
            lambda: answers.on_verdict(self.store, customer, verdict, genuine)
        )

    def feedback_on(
        self, transaction: str, *, genuine: bool, customer: str | None = None
    ) -> str | None:
        """`feedback` by transaction, for as long as its receipt is kept."""
        return self.store.despite_damage(
            lambda: answers.on_transaction(self.store, transaction, customer, genuine)
        )

    def set_hold(self, customer: str, held: bool) -> None:
        """Have a person check the next signature, as after a forgery; or lift such a hold."""
        self.store.despite_damage(lambda: answers.set_hold(self.store, customer, held))

    def add_training_sample(self, customer: str, signature: Signature, *, genuine: bool) -> None:
        """Keep a signature that staff confirmed as the customer's, or as a forgery of it."""
        wishes.add_training_sample(self.store, customer, self.usable(signature), genuine)

    def set_training_consent(self, customer: str, allowed: bool) -> None:
        """Withdrawing deletes the customer's training samples, and any unsent update."""
        wishes.set_training_consent(self.store, customer, allowed)

    def erase(self, *customers: str, why: str = "request") -> list[str]:
        """Forget them for good: references, samples, traces, verdicts, and any unsent update.

        In a group, every till does. Returns the codes under which the hub lists these erasures.
        """
        codes = wishes.erase(self.store, customers, why)
        self._templates.forget()
        return [code for code in codes if code]

    def conflicts(self) -> list[str]:
        """The ids under which tills of the group enrolled different people while apart."""
        return disputes.customers_in_conflict(self.store)

    def sides(self, customer: str) -> list[Side]:
        """The enrolments that claim this id."""
        return self.store.despite_damage(lambda: disputes.sides(self.store, customer))

    def choose(self, customer: str, side: str) -> None:
        """Keep the side with this code, and delete the others at every till."""
        self.store.despite_damage(lambda: disputes.choose(self.store, customer, side))

    def policy(self, modality: Modality = Modality.PEN) -> Policy:
        """The one in force: the release's, the fleet's and this verifier's own together."""
        return self._scorer.policy(self.models.get(modality), None)

    def check(self) -> None:
        """Raise unless the store and the pen model work."""
        self.store.database.query("SELECT 1 FROM customers LIMIT 1")
        self.models.get()

    def refresh_templates(self, modality: Modality) -> Iterator[str]:
        """Embed every customer under the current release, yielding each id in turn."""
        return self._templates.refresh(modality)
