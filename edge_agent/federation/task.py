"""What a till does in a round."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from broker.protocol.messages import Training
from broker.protocol.reports import LEAST_PEOPLE
from broker.protocol.updates import Update
from edge_agent.arrays import Weights
from edge_agent.errors import CaptureError, DamagedError
from edge_agent.features.usable import usable
from edge_agent.learning.episodes import Signer
from edge_agent.learning.fine_tune import Learner, count_signatures
from edge_agent.learning.loading import load_learner
from edge_agent.release.runtime import Device
from edge_agent.release.spec import Model
from edge_agent.signatures.kinds import Modality
from edge_agent.store.captures import Role
from edge_agent.store.store import Store

log = logging.getLogger(__name__)

MIN_CUSTOMERS = 5
MAX_CUSTOMERS = 50  # in one round, which bounds its memory


@dataclass(frozen=True)
class Contribution:
    update: Update
    enrolments: list[int]
    """Whose signatures it came from. This never leaves the till."""


class LocalTask(Protocol):
    def ready(self) -> bool:
        """Whether the till should be invited. It is asked often, so it must be quick."""

    def train(
        self, model: Model, training: Training, cancelled: Callable[[], bool]
    ) -> Contribution | None:
        """None sits the round out."""


class CustomerTask:
    """Fine-tune on the drills, and on the customers who agreed, if enough that none stands out.

    With drills it takes only customers who were really forged. Imitations that are made up from a
    genuine signature teach little, and are for a till that has nothing better.
    """

    def __init__(
        self,
        store: Store,
        device: Device = Device.AUTO,
        min_customers: int = MIN_CUSTOMERS,
        seed: int | None = None,
        modality: Modality = Modality.PEN,
    ):
        self._store, self._device, self._least = store, device, min_customers
        self._rng, self._modality = np.random.default_rng(seed), modality

    def ready(self) -> bool:
        drilled = self._store.drills.counted(self._modality, held_out=False)
        return (
            bool(drilled) or self._store.customers.count_consenting(self._modality) >= self._least
        )

    def train(
        self, model: Model, training: Training, cancelled: Callable[[], bool]
    ) -> Contribution | None:
        drills, most = self._store.drills, max(MAX_CUSTOMERS, self._least)
        signers = {
            writer.number: Signer(writer.references + writer.later, writer.forged)
            for writer in map(drills.load, drills.counted(self._modality, held_out=False))
            if writer.references and writer.later
        }
        customers = consenting_signers(self._store, self._modality, most, defrauded=bool(signers))
        if len(signers) + len(customers) >= self._least:
            signers |= customers
        elif len(signers) < LEAST_PEOPLE:
            return None
        learner = load_learner(model, self._device)
        update = local_update(
            learner, model, list(signers.values()), training, self._rng, cancelled
        )
        return Contribution(update, list(signers))


def consenting_signers(
    store: Store, modality: Modality, most: int, defrauded: bool
) -> dict[int, Signer]:
    """By the number of their enrolment."""
    signers = {}
    for enrolment in store.customers.sample_consenting(modality, most, defrauded):
        try:
            references, later, forged = (
                [usable(signature) for signature in store.captures.of(enrolment, role)]
                for role in (Role.REFERENCE, Role.GENUINE, Role.FORGED)
            )
        except (CaptureError, DamagedError):  # one customer must not cost the till its round
            log.warning("left %s out: a stored signature is unusable", enrolment.record.handle)
            continue
        if len(references + later) >= 2:
            signers[enrolment.number] = Signer(references + later, forged)
    return signers


def local_update(
    learner: Learner,
    model: Model,
    signers: list[Signer],
    training: Training,
    rng: np.random.Generator,
    cancelled: Callable[[], bool] = lambda: False,
) -> Update:
    """What fine-tuning changed, shortened if need be to the round's bound."""
    weights = learner.fine_tune(model.weights, signers, training, rng, cancelled)
    delta: Weights = {name: weights[name] - start for name, start in model.weights.items()}
    return Update(delta, count_signatures(signers)).within(training.max_norm)
