"""Which release each till gets: canaries, promotion and rollback."""

from collections.abc import Mapping, Sequence

from broker.support.errors import TillsignError
from trainer.coordinator.gate import Candidate
from trainer.coordinator.ledger import Ledger, ReleaseEntry


def targets(ledger: Ledger) -> tuple[ReleaseEntry, ReleaseEntry]:
    """The release for the fleet, and the one for the canaries."""
    live = [entry for entry in ledger.releases() if not entry.withdrawn]
    if not live:
        raise TillsignError("the coordinator has made no release yet")
    return [entry for entry in live if entry.promoted][-1], live[-1]


def release(ledger: Ledger, candidate: Candidate, origin: str, basis: str) -> int:
    """Issue a new model or new thresholds: to the canaries, if there are any."""
    return ledger.add_release(candidate, origin, basis, promoted=not ledger.canaries())


def tighten(ledger: Ledger, tighter: Mapping[int, Candidate]) -> int:
    """Put stricter thresholds in the place of the fleet's release, the canaries', or both.

    They wait for no canary. Returns the first new number.
    """
    numbers = []
    for entry in {entry.number: entry for entry in targets(ledger)}.values():
        if candidate := tighter.get(entry.number):
            origin = f"tightened {entry.number}"
            numbers.append(ledger.add_release(candidate, origin, entry.basis, entry.promoted))
        elif numbers:
            issue_again(ledger, entry, f"reissue of {entry.number}", entry.promoted)
    return numbers[0]


def set_canaries(ledger: Ledger, tills: Sequence[str]) -> bool:
    """Replace the canaries. True if former ones go back to the fleet's release.

    A till never takes a lower number than it holds, so the fleet's release is issued again above
    the canaries', and theirs again above that, where it still waits to be promoted.
    """
    with ledger.transaction():
        stable, newest = targets(ledger)
        leaving = not tills or not set(ledger.canaries()) <= set(tills)
        ledger.set_canaries(tills)
        if not leaving or newest == stable:
            return False
        for entry in (stable, newest):
            issue_again(ledger, entry, f"reissue of {entry.number}", entry.promoted)
        return True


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
        ledger.set_progress(None, {})
        ledger.abandon_round("abandoned for a rollback")
        return issue_again(ledger, entry, f"rollback to {number}", promoted=True)


def issue_again(ledger: Ledger, entry: ReleaseEntry, origin: str, promoted: bool) -> int:
    data, variants = ledger.release_data(entry.number), ledger.variants(entry.number)
    candidate = Candidate(data, entry.name, entry.errors, variants)
    return ledger.add_release(candidate, origin, entry.basis, promoted)


def _find(ledger: Ledger, number: int) -> ReleaseEntry:
    for entry in ledger.releases():
        if entry.number == number:
            return entry
    raise TillsignError(f"there is no release {number}")
