"""The queue of open reviews, where only the first answer counts."""

from edge_agent.errors import ConflictError, NotEnrolledError
from edge_agent.release.calibration import Decision
from edge_agent.store.store import Store
from edge_agent.store.verdicts import Recorded
from edge_agent.till.feedback import record_answer


class AnsweredError(ConflictError):
    def __init__(self, genuine: bool):
        super().__init__(f"the review was already answered: {'genuine' if genuine else 'forged'}")
        self.genuine = genuine


def open_reviews(store: Store, most: int) -> list[Recorded]:
    """Newest first."""
    return store.despite_damage(lambda: store.verdicts.waiting(most))


def check_open(store: Store, customer: str, verdict: int) -> None:
    found = store.verdicts.find(store.customers.find_owner(customer), verdict)
    if found.verdict.decision is not Decision.REVIEW:
        raise NotEnrolledError(f"verdict {verdict} is not waiting for a review")
    if found.genuine is not None:
        raise AnsweredError(found.genuine)


def answer_review(store: Store, customer: str, verdict: int, genuine: bool) -> None:
    def answer() -> None:
        with store.database.transaction():
            check_open(store, customer, verdict)
            record_answer(store, customer, verdict, genuine)

    store.despite_damage(answer)
