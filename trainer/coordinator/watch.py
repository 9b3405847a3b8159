"""Keep one model's counts, and see each of its releases through its trial."""

import logging
import secrets
import time
from collections.abc import Callable, Mapping

from msgspec.structs import replace

from broker.protocol.messages import Problem, Standing
from trainer.coordinator import canaries, rollout
from trainer.coordinator.activity import DAY, RECENT_DAYS, Heard
from trainer.coordinator.canaries import Evidence, Finding, Ruling
from trainer.coordinator.ledger import Ledger
from trainer.coordinator.rollout import Trial
from trainer.coordinator.roster import Roster

log = logging.getLogger(__name__)

SAVE_SECONDS = 1.0
JUDGE_SECONDS = 0.02
"""For each till, between two looks at a trial: a large fleet's counts take longer to read."""
QUIET_SECONDS = 600
"""How often the time is noted for a till whose counts stand still."""


class Watch:
    def __init__(self, roster: Roster, ledger: Ledger):
        self._roster, self._ledger = roster, ledger
        self._last: dict[str, Heard] = {}
        self._unsaved: dict[tuple[str, int], Heard] = {}
        self._save_at = self._judge_at = 0.0
        self.finding: Finding | None = None
        """On the release that is on trial. Other threads may read it."""

    def hear(self, till: str, standing: Standing) -> None:
        if standing.counts is None or self._roster.tills[till].cloned:
            return
        heard, last = (
            Heard(till, standing.release, standing.counts, time.time()),
            self._last.get(till),
        )
        if not last or heard[:3] != last[:3] or abs(heard.at - last.at) > QUIET_SECONDS:
            # The first on a new release must stay apart, since it ends the count for the old one.
            changed = not last or heard.release != last.release
            self._unsaved.pop((till, changed), None)
            self._last[till] = self._unsaved[till, changed] = heard

    def look(self, standings: Callable[[], Mapping[str, Standing]]) -> bool:
        """True if it has changed which release a till should run."""
        if (now := time.monotonic()) < self._save_at:
            return False
        self._save_at = now + SAVE_SECONDS
        if self._unsaved:
            with self._ledger.transaction():
                trial = rollout.trial_of(self._ledger)
                self._ledger.activity.add(self._unsaved.values(), trial.number if trial else 0)
            self._unsaved.clear()
        if not rollout.needs_trial(self._ledger):
            self.finding = None
            return False
        if now < self._judge_at and rollout.trial_of(self._ledger):
            return False
        self._judge_at = now + JUDGE_SECONDS * len(self._roster.tills)
        with self._ledger.transaction():
            if not rollout.needs_trial(self._ledger):
                return False
            held, (trial, fleet) = rollout.trial_of(self._ledger), self._staffed()
            if trial != held:
                rollout.set_trial(self._ledger, trial)
            self.finding = self._finding(trial, fleet, standings())
            return self._act(trial, self.finding) or trial != held

    def _staffed(self) -> tuple[Trial, set[str]]:
        """The trial with enough canaries, and all tills that count.

        The draw is among all that were heard lately, not those online: liars never sleep.
        """
        ledger, now = self._ledger, time.time()
        fleet = {
            till
            for till, heard in ledger.activity.latest().items()
            if now - heard.at < RECENT_DAYS * DAY and self._roster.admitted(till)
        }
        wanted = canaries.wanted(len(fleet), rollout.staging_of(ledger).share)
        if len(busy := canaries.busy(fleet, ledger.activity.by_till())) >= 2 * wanted:
            fleet = set(busy)  # an idle canary would hold things up
        trial = rollout.trial_of(ledger) or Trial(rollout.targets(ledger)[1].number, [], now)
        # One that holds an earlier trial's release could not go back to the fleet's.
        kept = list(filter(self._roster.admitted, rollout.canaries(ledger)))
        spare = sorted(fleet.difference(kept))
        lacking = wanted - len(kept)
        drawn = secrets.SystemRandom().sample(spare, min(max(lacking, 0), len(spare)))
        return replace(trial, canaries=sorted(kept + drawn)), fleet

    def _finding(self, trial: Trial, fleet: set[str], standings: Mapping[str, Standing]) -> Finding:
        ledger, number, chosen = self._ledger, trial.number, set(trial.canaries)
        old = ledger.activity.during(number, rollout.targets(ledger)[0].number)
        new = ledger.activity.during(number, number)
        during = {t: old[t] for t in old.keys() - chosen} | {t: new[t] for t in new.keys() & chosen}
        refusing = sum(
            its.problem is Problem.RELEASE_REFUSED and its.release < number
            for till, its in standings.items()
            if till in chosen
        )
        before = ledger.activity.before(number)
        finding = canaries.judge(Evidence(chosen, fleet - chosen, before, during, refusing))
        hours = rollout.staging_of(ledger).hours
        if finding.ruling is Ruling.PROMOTE and time.time() < trial.began_at + 3600 * hours:
            why = f"all is well so far, and a trial lasts {hours:g} hours"
            return replace(finding, ruling=Ruling.WAIT, why=why)
        return finding

    def _act(self, trial: Trial, finding: Finding) -> bool:
        if finding.ruling is Ruling.PROMOTE:
            rollout.end_trial(self._ledger, True, finding.why)
            log.info("release %d goes to every till: %s", trial.number, finding.why)
        elif finding.ruling is Ruling.ROLL_BACK:
            rollout.end_trial(self._ledger, False, finding.why)
            log.error("release %d is rolled back: %s", trial.number, finding.why)
        return finding.ruling is not Ruling.WAIT
