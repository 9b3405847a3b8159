"""A hub's state with a month of made-up history, and the console on it, with no broker."""

import time
from contextlib import closing, contextmanager
from unittest.mock import patch

import numpy as np
from msgspec.structs import replace

from broker.fleet.authority import add_till, create_fleet
from broker.fleet.folder import Folder
from broker.protocol.messages import REVISION, WILL, Outcome, Problem, Status
from broker.protocol.operations import Counts
from broker.protocol.sharing import Cursor, Entry
from broker.protocol.sharing_records import Change, Header
from tests.helpers.reports import report
from tests.helpers.trials import USUAL, added, drawn, shifted
from trainer.coordinator import rollout, surveys
from trainer.coordinator.activity import DAY, Heard
from trainer.coordinator.console.server import serving
from trainer.coordinator.console.viewer import Viewer
from trainer.coordinator.gate import OVERALL, Candidate
from trainer.coordinator.ledger import Ledger, Summary, Surveyed
from trainer.coordinator.monitor import Snapshot
from trainer.coordinator.policies import policies_of, set_policy
from trainer.coordinator.roster import Roster
from trainer.coordinator.sharing.admissions import Admissions
from trainer.coordinator.sharing.store import Progress, RecordStore
from trainer.coordinator.watch import Watch

GROUPS = "north", "south", "coast", "city"
ODD, DEFRAUDED, OFFLINE, REFUSING, OLD = (f"till-{number:03}" for number in (7, 12, 3, 18, 5))


@contextmanager
def made_up_console(root, start, tills):
    """Gives the console's address, and its viewer. It needs 20 tills or more."""
    names, state = [f"till-{at:03}" for at in range(1, tills + 1)], root / "state"
    create_fleet(root / "fleet", "high-street")
    folder = Folder(root / "fleet")
    for at, name in enumerate(names):
        add_till(folder, name, root / f"{name}.credentials", group=GROUPS[at % 4])
    roster = Roster(folder)
    with closing(Ledger(state, create=True)) as ledger:
        _releases(ledger, start, names)
        set_policy(ledger, "city", {"forgeries_accepted": 0.02}, reset=False)
        totals, watch = _month(ledger, names), Watch(roster, ledger)
        for name, heard in totals.items():
            roster.hear(name, _status(heard, policies_of(ledger).serial))
        watch.look(dict)
    _erasures(folder, state)
    now = Snapshot(
        "resting between rounds", True, {}, 3, {}, 2, None, 0, (), {False: watch.finding}
    )
    viewer = Viewer(folder, state, roster, lambda: now)
    with serving(viewer, "127.0.0.1", 0, None) as url:
        yield url, viewer


def _status(heard, policy):
    status = Status("0" * 16, 1, 1, heartbeat=3600, release=heard.release, revision=REVISION)
    status = replace(status, version="0.2.0", policy=policy, open_reviews=heard.counts.reviewed % 3)
    changes = {
        OFFLINE: {"sequence": WILL},
        REFUSING: {"problem": Problem.TRAINING_FAILED},
        OLD: {"revision": 1, "version": ""},
    }
    return replace(status, **changes.get(heard.till, {}))


def _releases(ledger, start, names):
    for number, error in enumerate((0.062, 0.055, 0.051), 1):
        release = shifted(start, number / 1000)
        candidate = Candidate(release.to_bytes(), release.name, {OVERALL: error})
        ledger.add_release(
            candidate, f"round {number - 1}" if number > 1 else "start", "", number < 3
        )
        if number > 1:
            outcomes = dict.fromkeys(names[:19], Outcome.ACCEPTED)
            said = f"release {number}", candidate.errors, number
            ledger.end_round(Summary(number - 1, "0" * 16, 20, outcomes, True, *said))
    ledger.activity.note("release 2 promoted: the canaries had 0.9 times the reviews")
    kinds = start.manifest.calibration.kinds
    for name in names[:100]:
        cells = []
        for kind, its in kinds.items():
            accept = its.curves(5).thresholds(start.manifest.policy).accept
            cells += report([kind], (accept - 0.15,), (accept + 0.21,), (accept + 0.6,)).cells
        ledger.record_answer(name, Outcome.ACCEPTED, replace(report([]), cells=cells))
    ledger.keep_reports(surveys.key_of(start), Surveyed(time.time(), 100, {}, len(names), None))
    outcomes = ledger.outcomes()
    ledger.end_round(
        Summary(3, "1" * 16, len(outcomes), outcomes, True, "the thresholds stand", survey=True)
    )


def _month(ledger, names):
    rng, now = np.random.default_rng(0), time.time()
    canaries = names[::-1][: max(len(names) // 10, 5)]
    rollout.set_trial(ledger, rollout.Trial(3, canaries, now - 9 * 3600))
    usual = dict(zip(names, USUAL * rng.lognormal(0, 0.15, len(names)), strict=True))
    usual[ODD] = 0.35
    last = {name: Heard(name, 2, Counts(), now) for name in names}
    with ledger.transaction():
        for ago in range(29, -1, -1):
            mood = rng.lognormal(0, 0.05) * (1.25 if ago > 17 else 1)
            for name, heard in last.items():
                if name != OFFLINE or ago > 2:
                    fraud = 0.03 if name == DEFRAUDED else 0.0003 * (ago > 0)
                    made = drawn(rng, rng.poisson(100), usual[name] * mood, fraud=fraud)
                    release = 3 if name in canaries and ago < 2 else 2
                    last[name] = Heard(name, release, added(heard.counts, made), now - ago * DAY)
            ledger.activity.add(last.values(), 0 if ago else 3)
    return last


def _erasures(folder, state):
    members = Admissions(folder).members()
    with closing(RecordStore(state, create=True)) as store, store.transaction():
        for ago in (2.5, 1):
            header = Header(Change.ERASURE, bytes(16), f"{int(ago * 7e18):016x}"[:16], "0" * 16)
            with patch("time.time", return_value=time.time() - ago * DAY):
                store.add(members[OFFLINE].group, header.subject.encode(), header, Entry(b""), ODD)
        for name, member in members.items():
            cursor = Cursor() if name == OFFLINE else Cursor(2, 2)
            store.set_progress(name, Progress(member.key, group=member.group, cursor=cursor))
