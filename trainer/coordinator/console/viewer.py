"""Put the view together, from the roster and the state folder. Any thread may ask for it."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from broker.fleet.folder import Folder
from broker.protocol.credentials import load_endpoint
from broker.protocol.messages import Problem
from broker.protocol.operations import Counts
from edge_agent.release.calibration import Policy
from edge_agent.till.fleet_policy import in_force
from trainer.coordinator import rollout, surveys
from trainer.coordinator.canaries import Finding, standing_out
from trainer.coordinator.console import view as v
from trainer.coordinator.ledger import Ledger
from trainer.coordinator.monitor import Snapshot
from trainer.coordinator.policies import Policies, group_of, policies_of
from trainer.coordinator.roster import Roster, Till
from trainer.coordinator.sharing.admissions import Admissions
from trainer.coordinator.sharing.overview import Overview, TillState
from trainer.coordinator.sharing.store import RecordStore

DAYS = 7
SHOWN = 50  # releases, rounds, events and erasures
FRESH_SECONDS = 1.0
POLICY_SECONDS = 60
"""How long a till that is online may take to confirm a policy."""
_PROBLEMS = {
    Problem.RELEASE_REFUSED: "refused its release",
    Problem.TRAINING_FAILED: "training failed",
}


class Viewer:
    def __init__(self, fleet: Folder, state: Path, roster: Roster, latest: Callable[[], Snapshot]):
        self._folder, self.state, self._roster, self.latest = fleet, state, roster, latest
        self.admissions, self._name = Admissions(fleet), load_endpoint(fleet.credentials).fleet
        self._lock = threading.Lock()
        self._views: dict[int, v.FleetView] = {}
        self._measures: dict[bool, tuple[object, Policy, list[v.Measured]]] = {}

    def view(self, days: int = DAYS) -> v.FleetView:
        """It shares the interpreter with the coordinator, so callers share a recent one."""
        with self._lock:
            held = self._views.get(days)
            if not held or abs(time.time() - held.at) > FRESH_SECONDS:
                held = self._views[days] = self._made(days)
            return held

    def forget(self) -> None:
        with self._lock:
            self._views.clear()

    def _made(self, days: int) -> v.FleetView:
        now, names, heard = self.latest(), self._folder.till_names(), self._roster.tills.copy()
        with closing(RecordStore(self.state)) as store:
            overview = Overview(self.admissions, store)
            groups, erasures = overview.groups(), list(overview.erasures(confirmed_too=False))
        with closing(Ledger(self.state)) as ledger:
            policies, noted = policies_of(ledger), ledger.activity.latest()
        sharing = {till.name: till for group in groups for till in group.tills}
        tills = [
            self._till(
                n, heard.get(n), sharing.get(n), policies, noted[n].at if n in noted else None
            )
            for n in names
        ]
        models: list[v.ModelView] = []
        for second, finding in now.findings.items():
            with closing(Ledger(self.state, second=second)) as ledger, ledger.snapshot():
                models += self._model(ledger, names, heard, policies, finding, days)
        erasures.sort(key=lambda erasure: erasure.at)
        return v.FleetView(
            self._name,
            version("tillsign"),
            time.time(),
            now.connected,
            now.doing,
            tills,
            models,
            [group.name for group in groups],
            policies,
            erasures[:SHOWN],
            len(erasures),
        )

    def _till(
        self,
        name: str,
        till: Till | None,
        sharing: TillState | None,
        policies: Policies,
        heard_at: float | None,
    ) -> v.TillView:
        group, behind = group_of(self.admissions, name), sharing.behind if sharing else 0
        problems = {
            "its changes are held": sharing and sharing.held,
            "out of room on the hub": sharing and sharing.out_of_room,
        }
        state, build, reviews = v.OFFLINE if heard_at else v.UNHEARD, "", 0
        if till:
            status = till.status
            state = v.CLONED if till.cloned else v.ONLINE if till.online else v.OFFLINE
            build, reviews = status.version, status.open_reviews
            if status.online:  # a will is the broker's word, and may be days old
                heard_at = time.time() - (time.monotonic() - till.heard_at)
            settled = till.online and time.time() > policies.serial + POLICY_SECONDS
            problems |= {
                "needs an upgrade": status.needs_upgrade,
                "has not taken the policy": settled and status.policy < policies.serial,
                "holds a policy that this hub has lost": status.policy > policies.serial,
            }
            if problem := status.any_problem:
                problems[_PROBLEMS.get(problem, problem)] = True
        said = [problem for problem, applies in problems.items() if applies]
        return v.TillView(name, state, group, build, heard_at, reviews, behind, said)

    def _model(
        self,
        ledger: Ledger,
        names: list[str],
        heard: dict[str, Till],
        policies: Policies,
        finding: Finding | None,
        days: int,
    ) -> Iterator[v.ModelView]:
        if not (modality := ledger.modality):
            return
        activity, entries, chosen = ledger.activity, ledger.releases(), rollout.canaries(ledger)
        stable, newest = (e.number for e in rollout.targets(ledger)) if entries else (0, 0)
        latest, counted = activity.latest(), activity.by_till(days)
        odd, tills = standing_out({n: counted[n] for n in names if n in counted}), {}
        for name in names:
            status = heard[name].status if name in heard else None
            standing = status.second if status and ledger.second else status
            if last := standing or latest.get(name):
                canary = name in chosen and newest != stable
                tills[name] = v.TillOnModel(
                    last.release,
                    newest if canary else stable,
                    canary,
                    counted.get(name, Counts()),
                    latest[name].counts if name in latest else Counts(),
                    odd.get(name, []),
                )
        trial = rollout.trial_of(ledger)
        waiting = v.Waiting(
            newest, chosen, trial.began_at if trial else None, finding if trial else None
        )
        rounds = [s.without_names() for s in ledger.history(after=ledger.last_round() - SHOWN)]
        key = stable, policies, next((s.id for s in reversed(rounds) if s.survey), None)
        if stable and self._measures.get(ledger.second, (None,))[0] != key:
            self._measures[ledger.second] = key, *_measured(ledger, stable, policies)
        _, policy, measured = self._measures.get(ledger.second, (None, None, []))
        yield v.ModelView(
            modality,
            stable or None,
            policy,
            waiting if newest != stable else None,
            rollout.staging_of(ledger),
            ledger.canaries(),
            activity.by_day(days),
            tills,
            measured,
            entries[: -SHOWN - 1 : -1],
            rounds[::-1],
            activity.events(SHOWN),
        )


def _measured(ledger: Ledger, number: int, policies: Policies) -> tuple[Policy, list[v.Measured]]:
    shipped = ledger.release(number).manifest.policy
    fleet = in_force(shipped, policies.fleet, {})
    groups: dict[Policy, list[str]] = defaultdict(list, {fleet: []})
    for name in sorted(policies.groups):
        if (policy := in_force(shipped, policies.of_group(name), {})) != fleet:
            groups[policy].append(name)
    return fleet, [
        v.Measured(population, names, policy, rates)
        for policy, names in groups.items()
        for population, measured in surveys.measured(ledger, policy).items()
        for rates in measured
    ]
