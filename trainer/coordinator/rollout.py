"""Which release each till gets: publishing, canaries, promotion and rollback."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from broker.support.errors import TillsignError
from edge_agent.federation.self_test import self_test
from edge_agent.release.file import Release
from edge_agent.release.runtime import Device
from trainer.coordinator.gate import Candidate
from trainer.coordinator.ledger import Ledger, ReleaseEntry

BUSY_VERDICTS = 100


class Staging(Struct, frozen=True):
    """How a new release is tried, unless the operator has named its canaries."""

    share: float = 0.1
    """Of the tills. With 0 it goes to all at once."""
    hours: float = 24.0
    """The shortest trial that can end in a promotion."""

    def __post_init__(self) -> None:
        if not (0 <= self.share <= 0.5 and 0 <= self.hours <= 720):
            raise TillsignError("the canaries' share is up to 0.5, and a trial up to 720 hours")


class Trial(Struct, frozen=True):
    number: int
    canaries: list[str]
    began_at: float


def targets(ledger: Ledger) -> tuple[ReleaseEntry, ReleaseEntry]:
    """The release for the fleet, and the one for the canaries."""
    live = [entry for entry in ledger.releases() if not entry.withdrawn]
    if not live:
        raise TillsignError("the coordinator has made no release yet")
    return [entry for entry in live if entry.promoted][-1], live[-1]


def release(ledger: Ledger, candidate: Candidate, origin: str, basis: str) -> int:
    """Issue a new model or new thresholds: to the canaries, if there are any."""
    # It has passed the gate, and a fleet that hardly takes payments could not judge it further.
    busy = sum(its.verdicts >= BUSY_VERDICTS for its in ledger.activity.by_till().values())
    tried = staging_of(ledger).share and busy > 1
    return ledger.add_release(candidate, origin, basis, promoted=not (tried or ledger.canaries()))


def publish(ledger: Ledger, model: Release) -> int:
    """Issue the operator's own release, which no gate has seen. Rounds train on from it."""
    self_test(model, Device.CPU)
    with ledger.transaction():
        live = targets(ledger) if ledger.releases() else ()
        for entry in live:
            if entry.name == model.name:
                raise TillsignError(f"{model.name} is release {entry.number} already")
        network = model.model.spec.network
        if not (network.verifies or (live and live[1].name.startswith(f"{network}-"))):
            raise TillsignError(f"{network} looks at no references, so tills cannot verify with it")
        staged = live and (staging_of(ledger).share or ledger.canaries())
        candidate = Candidate(model.to_bytes(), model.name, {})
        number = ledger.add_release(candidate, "published", "", promoted=not staged)
        _train_from(ledger, number, "abandoned for a published release")
        ledger.activity.note(f"release {number} published: {model.name}")
    return number


def _train_from(ledger: Ledger, number: int, note: str) -> None:
    ledger.set_progress(None, {})
    ledger.set_fact("lineage", number)
    ledger.abandon_round(note)


def staging_of(ledger: Ledger) -> Staging:
    return ledger.fact("staging", Staging) or Staging()


def needs_trial(ledger: Ledger) -> bool:
    """Whether a release waits, and the field is to decide on it."""
    waiting = ledger.releases() and len({entry.number for entry in targets(ledger)}) > 1
    return bool(waiting and staging_of(ledger).share and not ledger.canaries())


def trial_of(ledger: Ledger) -> Trial | None:
    """None until the coordinator has drawn the canaries for the release that waits."""
    trial = ledger.fact("trial", Trial) if needs_trial(ledger) else None
    return trial if trial and trial.number == targets(ledger)[1].number else None


def set_trial(ledger: Ledger, trial: Trial) -> None:
    ledger.set_fact("trial", trial)


def canaries(ledger: Ledger) -> list[str]:
    """Those that get the newest release: the named ones, or else those drawn for a trial."""
    trial = ledger.fact("trial", Trial)
    return ledger.canaries() or (trial.canaries if trial else [])


def end_trial(ledger: Ledger, passed: bool, why: str) -> None:
    """Call it in a transaction."""
    stable, newest = targets(ledger)
    if passed:
        _promote(ledger, newest, f": {why}")
    else:
        _roll_back(ledger, stable, f"release {newest.number} failed its trial, since {why}; ")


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


def set_canaries(ledger: Ledger, tills: Sequence[str], staging: Staging | None = None) -> bool:
    """Name the canaries, or have them drawn by `staging`, or with neither have none.
    True if former ones go back to the fleet's release.

    A till never takes a lower number than it holds, so the fleet's release is issued again above
    the canaries', and theirs again above that, where it still waits to be promoted.
    """
    with ledger.transaction():
        staging = staging or Staging(0, staging_of(ledger).hours)
        still_drawn = staging.share and not (tills or ledger.canaries())
        leaving = not (still_drawn or set(canaries(ledger)) <= set(tills))
        ledger.set_canaries(tills)
        ledger.set_fact("staging", staging)
        if not still_drawn:
            ledger.set_fact("trial", None)
        drawn = f"{100 * staging.share:g}% of the tills, for {staging.hours:g} hours at least"
        ledger.activity.note(
            f"canaries: {', '.join(tills) or (drawn if staging.share else 'none')}"
        )
        if not (leaving and ledger.releases()):
            return False
        stable, newest = targets(ledger)
        if newest == stable:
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
        _promote(ledger, entry, " by the operator")
    return entry.number


def _promote(ledger: Ledger, entry: ReleaseEntry, how: str) -> None:
    ledger.promote(entry.number)
    if entry.number == targets(ledger)[1].number:
        ledger.set_fact("trial", None)
    ledger.activity.note(f"release {entry.number} promoted{how}")


def roll_back(ledger: Ledger, number: int) -> int:
    """Issue an old release under a new number, and drop all that was learned since."""
    with ledger.transaction():
        return _roll_back(ledger, _find(ledger, number), "")


def _roll_back(ledger: Ledger, entry: ReleaseEntry, cause: str) -> int:
    ledger.withdraw_after(entry.number)
    ledger.set_fact("trial", None)
    number = issue_again(ledger, entry, f"rollback to {entry.number}", promoted=True)
    _train_from(ledger, number, "abandoned for a rollback")
    ledger.activity.note(f"{cause}rolled back to release {entry.number}, as release {number}")
    return number


def issue_again(ledger: Ledger, entry: ReleaseEntry, origin: str, promoted: bool) -> int:
    data, variants = ledger.release_data(entry.number), ledger.variants(entry.number)
    candidate = Candidate(data, entry.name, entry.errors, variants)
    return ledger.add_release(candidate, origin, entry.basis, promoted)


def _find(ledger: Ledger, number: int) -> ReleaseEntry:
    for entry in ledger.releases():
        if entry.number == number:
            return entry
    raise TillsignError(f"there is no release {number}")
