"""Which release each till gets: canaries, promotion and rollback."""

from broker.support.errors import TillsignError
from trainer.coordinator.ledger import Ledger, ReleaseEntry, Summary
from trainer.coordinator.steward import Candidate


def targets(ledger: Ledger) -> tuple[ReleaseEntry, ReleaseEntry]:
    """The release for the fleet, and the one for the canaries."""
    live = [entry for entry in ledger.releases() if not entry.withdrawn]
    if not live:
        raise TillsignError("the coordinator has made no release yet")
    return [entry for entry in live if entry.promoted][-1], live[-1]


def promote(ledger: Ledger, number: int | None) -> int:
    """Give every till a release that only the canaries have. None means the newest."""
    with ledger.transaction():
        stable, newest = targets(ledger)
        entry = newest if number is None else _find(ledger, number)
        if entry.withdrawn or entry.number <= stable.number:
            raise TillsignError(
                f"release {entry.number} is not waiting: the fleet has release {stable.number}; "
                "rollback brings back an older one"
            )
        ledger.promote(entry.number)
    return entry.number


def roll_back(ledger: Ledger, number: int) -> int:
    """Issue an old release under a new number, and drop all that was learned since."""
    with ledger.transaction():
        entry = _find(ledger, number)
        ledger.withdraw_after(number)
        candidate = Candidate(ledger.release_data(number), entry.name, entry.errors)
        ledger.set_progress(None, {})
        if round := ledger.open_round():
            note = "abandoned for a rollback"
            outcomes = ledger.outcomes()
            ledger.end_round(
                Summary(round.number, round.id, len(round.invited), outcomes, False, note)
            )
        return ledger.add_release(candidate, f"rollback to {number}", entry.basis, promoted=True)


def _find(ledger: Ledger, number: int) -> ReleaseEntry:
    for entry in ledger.releases():
        if entry.number == number:
            return entry
    raise TillsignError(f"there is no release {number}")
