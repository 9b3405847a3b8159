"""What the hub keeps, holds back and hands out, with no broker in between."""

import os
import shutil
import time
from contextlib import closing
from unittest.mock import patch

import pytest
from msgspec.structs import replace

from broker.fleet.authority import create_fleet, move_till, revoke_till
from broker.protocol.sharing import PAGE_BYTES, Cursor, Entry, Fate
from broker.protocol.sharing_records import KEPT_NOTES
from broker.support.errors import TillsignError
from tests.helpers.sharers import Sharer
from trainer.coordinator.backup import back_up
from trainer.coordinator.sharing import intake
from trainer.coordinator.sharing.admissions import Admissions
from trainer.coordinator.sharing.answers import Answers
from trainer.coordinator.sharing.intake import Limits
from trainer.coordinator.sharing.overview import Overview, allow
from trainer.coordinator.sharing.store import DAY, RecordStore

KEPT, HELD, REFUSED = Fate.KEPT, Fate.HELD, Fate.REFUSED


class Hub:
    def __init__(self, root):
        self.fleet, self.state, self.store = create_fleet(root / "fleet"), root / "state", None
        self.admissions = Admissions(self.fleet)
        self.start()

    def start(self, state=None, **limits):
        if self.store:
            self.store.close()
        self.store = RecordStore(state or self.state, create=True)
        self.answers = Answers(self.admissions, self.store, Limits(**{"changes": 3} | limits))

    def till(self, name, group="g", **options):
        till = Sharer(self.fleet, name, group, **options).adopt()
        till.ask = lambda sync: self.answers.answer(self.admissions.member(name), sync)
        return till

    def overview(self):
        self.answers.save()
        return Overview(self.admissions, self.store)

    def state_of(self, name):
        return next(t for g in self.overview().groups() for t in g.tills if t.name == name)

    def on_disk(self, data):
        return any(data in path.read_bytes() for path in self.state.iterdir())


@pytest.fixture
def hub(tmp_path):
    built = Hub(tmp_path)
    yield built
    built.store.close()


def records(*entries):
    return [entry.record for entry in entries]


def test_an_erasure_beats_what_was_made_without_knowing_of_it(hub):
    one, late = hub.till("one"), hub.till("late")
    other, erasure = one.record("enrolment", "bob"), one.record("erasure", "ann")
    one.send(one.record("enrolment", "ann"), one.record("visit", "ann"), other, erasure)
    again = late.record("enrolment", "ann", after=[erasure])
    assert late.send(late.record("enrolment", "ann"), again, again) == [KEPT] * 3
    assert late.holds() == records(erasure, other, again)


def test_a_replaced_enrolment_and_old_visits_are_dropped(hub):
    till = hub.till("till")
    first = till.record("enrolment", "ann")
    second = till.record("enrolment", "ann", replaces=[first])
    visits = [till.record("visit", "ann") for _ in range(KEPT_NOTES + 2)]
    till.send(first, second, first, *visits)
    assert till.holds() == records(second, *visits[2:])
    assert hub.store.bytes_of("till") == sum(map(len, till.holds()))


def test_erased_records_leave_the_disk_even_after_a_reader_was_in_the_way(hub):
    till = hub.till("till")
    hub.start(changes=1000)
    bodies = [os.urandom(16) * (1 + 7 * (number % 60)) for number in range(300)]
    till.send(*(till.record("enrolment", n, body) for n, body in enumerate(bodies)))
    with closing(RecordStore(hub.state)) as reader, reader.snapshot():
        reader.progress()
        till.send(*(till.record("erasure", number) for number in range(0, 300, 2)))
        hub.answers.flush_deletions()
        assert hub.on_disk(bodies[0])
    hub.answers.flush_deletions()
    assert not any(hub.on_disk(body[:16]) for body in bodies[::2])
    assert hub.on_disk(bodies[59][:16])


def test_a_till_catches_up_in_pages_and_erasures_come_first(hub):
    till, away = hub.till("till"), hub.till("away")
    enrolments = [till.record("enrolment", n, bytes(PAGE_BYTES // 2)) for n in range(5)]
    till.send(*enrolments)
    assert away.sync().behind == 3
    till.send(erasure := till.record("erasure", 4))
    assert [away.sync().behind for _ in range(2)] == [0, 0]
    assert records(*away.got) == records(*enrolments[:2], erasure, *enrolments[2:4])
    assert away.cursor == Cursor(6, 6)


def test_a_till_adds_only_its_own_sound_records(hub):
    till, other, far = hub.till("till"), hub.till("other"), hub.till("far", "h")
    good = till.record("enrolment", "ann")
    for_another_group = far.record("enrolment", "ann")
    unsound = [
        Entry(b"nonsense"),
        Entry(good.record[:-1]),
        Entry(good.record, bytes(16)),
        other.record("erasure", "ann"),
        for_another_group,
        till.record("visit", "ann", bytes(intake.MAX_NOTE_BYTES)),
    ]
    assert till.send(*unsound, good) == [REFUSED] * len(unsound) + [KEPT]
    far.group = till.group
    assert far.sync(far.record("erasure", "ann")).head is None
    assert (far.got, till.holds()) == ([], records(good))


def test_nothing_goes_in_or_out_until_a_till_has_the_new_key(hub):
    till, stolen = hub.till("till"), hub.till("stolen")
    stolen.send(before := stolen.record("enrolment", "ann"))
    revoke_till(hub.fleet, "stolen")
    assert stolen.sync(after := stolen.record("erasure", "ann")).head is None
    page = till.sync(till.record("enrolment", "bob"))
    assert (page.fates, page.entries) == ([], [])
    assert page.admission == hub.fleet.admission("till").read_bytes()
    assert till.adopt().send(after) == [REFUSED]
    assert till.holds() == records(before)


def test_a_moved_till_hands_in_what_it_owes_and_reads_nothing_more(hub):
    stays, moved = hub.till("stays"), hub.till("moved")
    moved.sync()
    stays.send(erasure := stays.record("erasure", "ann"))
    move_till(hub.fleet, "moved", "h")
    page = moved.sync(owed := moved.record("enrolment", "bob"))
    assert (page.fates, page.entries) == ([KEPT], [])
    assert stays.adopt().holds() == records(erasure, owed)
    stays.sync()
    assert [e.unconfirmed for e in hub.overview().erasures(False)] == [["moved"]]
    assert hub.state_of("moved").leaving
    assert moved.adopt().holds() == []
    assert list(hub.overview().erasures(False)) == []


@pytest.mark.parametrize("change", ["erasure", "hold", "enrolment"])
def test_mass_changes_wait_for_the_operator_through_restarts_and_days(hub, change):
    honest, thief = hub.till("honest"), hub.till("thief")
    honest.send(*(honest.record("enrolment", number) for number in range(8)))
    changes = [thief.record(change, number) for number in range(8)]
    assert thief.send(*changes, waiting=5) == [KEPT] * 3 + [HELD] * 5
    assert (hub.state_of("thief").held, hub.state_of("thief").waiting) == (True, 5)
    assert not set(records(*changes[3:])) & set(honest.holds())
    assert honest.send(honest.record("erasure", "ann")) == [KEPT]

    hub.start()
    move_till(hub.fleet, "thief", None)
    move_till(hub.fleet, "thief", "g")
    with patch.object(time, "time", return_value=time.time() + 3 * DAY):
        assert thief.adopt().send(changes[3], thief.record("enrolment", "new")) == [HELD, KEPT]
    allow(hub.admissions, hub.store, "thief", 2)
    assert not thief.sync().holding
    assert thief.send(*changes[3:]) == [KEPT] * 2 + [HELD] * 3
    assert thief.sync().holding
    assert not hub.till("thief", replace=True).sync().holding


def test_a_till_within_its_allowance_has_it_again_the_next_day(hub):
    till = hub.till("till")
    for day in range(3):
        with patch.object(time, "time", return_value=2e9 + day * DAY):
            assert till.sync().allowance == 3
            assert till.send(*(till.record("erasure", (day, n)) for n in range(3))) == [KEPT] * 3
            assert till.sync().allowance == 0


def test_one_till_cannot_fill_the_disk_and_can_always_erase(hub):
    till, other = hub.till("till"), hub.till("other")
    hub.start(megabytes=1)
    large = [till.record("enrolment", number, bytes(400_000)) for number in range(4)]
    assert till.send(*large) == [KEPT, KEPT, HELD, HELD]
    assert (till.sync().holding, hub.state_of("till").out_of_room) == (True, True)
    assert other.send(other.record("enrolment", "ann", bytes(400_000))) == [KEPT]
    assert till.send(till.record("erasure", 0)) == [KEPT]
    assert not till.sync().holding
    assert till.send(*large[2:]) == [KEPT, HELD]
    hub.start(megabytes=2)
    assert not till.sync().holding


def test_a_long_request_is_cut_short(hub):
    till = hub.till("till")
    with patch.object(intake, "TURN_SECONDS", -1):
        assert till.sync(*(till.record("enrolment", n) for n in range(3))).fates == [KEPT]


@pytest.mark.parametrize("lost", ["some", "all"])
def test_a_restored_hub_is_noticed_and_refilled_and_the_erased_stay_erased(hub, tmp_path, lost):
    till, gone = hub.till("till"), hub.till("gone")
    till.send(*(till.record("enrolment", number) for number in range(5)))
    back_up(hub.state, copy := tmp_path / "copy")
    if lost == "all":
        shutil.rmtree(copy)
    hub.start(changes=5)
    gone.send(*(gone.record("erasure", number) for number in range(4)))
    revoke_till(hub.fleet, "gone")
    expected, handed_back = till.adopt().holds(), till.got

    hub.start(copy, changes=0)
    # The hub's count passes the till's again before the till is back.
    busy = hub.till("busy")
    busy.send(*(since := [busy.record("enrolment", f"new {number}") for number in range(12)]))
    page = till.sync()
    assert (page.rewind, page.entries) == (5 if lost == "some" else 0, [])
    assert hub.state_of("till").behind >= 12
    till.marks = [replace(page.head, sequence=page.rewind)]
    assert set(till.send(*(e for e in handed_back if e.sequence > page.rewind))) == {KEPT}
    assert sorted(busy.holds()) == sorted(expected + records(*since))


def test_an_erasure_is_confirmed_by_each_till_and_a_replacement_starts_anew(hub):
    one, two = hub.till("one"), hub.till("two")
    one.send(one.record("enrolment", "bob"), erasure := one.record("erasure", "ann"))
    one.sync()
    two.sync()
    (listed,) = hub.overview().erasures(False)
    assert (listed.erasure, listed.by, listed.unconfirmed) == (one.subject(erasure), "one", ["two"])
    assert (hub.state_of("two").behind, hub.state_of("two").erasures_behind) == (2, 1)
    two.sync()
    assert [e.unconfirmed for e in hub.overview().erasures(True)] == [[]]
    hub.till("two", replace=True)
    assert (hub.state_of("two").behind, hub.state_of("two").heard_seconds_ago) == (2, None)


def test_a_backup_overwrites_nothing_and_is_private(hub, tmp_path):
    with pytest.raises(TillsignError, match="exists already"):
        back_up(hub.state, hub.state)
    with pytest.raises(TillsignError, match="no coordinator has run"):
        back_up(tmp_path / "misspelt", tmp_path / "copy")
    back_up(hub.state, copy := tmp_path / "copy")
    assert {path.stat().st_mode & 0o077 for path in (copy, *copy.iterdir())} == {0}
