"""Records that are not what they should be change nothing, and hold up no others."""

import secrets
import zlib

import pytest
from msgspec.structs import replace

from broker.fleet.authority import add_till, create_fleet
from broker.protocol.credentials import load_identity
from broker.protocol.messages import encode
from broker.protocol.sharing import Entry
from broker.protocol.sharing_keys import Admission, sign_admission
from broker.protocol.sharing_records import Change, Header, sign_record
from broker.support.errors import ProtocolError, TillsignError
from edge_agent import Kind
from edge_agent.federation.membership import Membership
from edge_agent.sharing.bodies import Enrolled, Erased, Note, seal
from edge_agent.store.codec import pack_capture
from edge_agent.till.backup import backup
from tests.helpers.chains import contents, settle
from tests.helpers.stores import SECRET
from tests.helpers.support import writer

ANN, BOB = writer(1).genuine, writer(2).genuine
SOUND = Enrolled("ann", Kind.SHAPE, 0.0, "form", [], [pack_capture(BOB[0])], [], Note())


def record(till, change, body, identity=None, subject=None):
    group = till.store.sharing.group
    header = Header(change, group.alias("ann"), subject or secrets.token_hex(8), "")
    content = encode(seal(group, header, body))
    return sign_record(group.id, content, identity or Membership(till.home).identity)


def deliver(chain, till, *records):
    page = chain.answer(till.name, till.exchange.request())
    till.exchange.take(replace(page, entries=[Entry(one, b"s" * 16, 1) for one in records]))


def test_only_a_sound_record_changes_a_customer(chain, pair):
    a, b = pair
    a.enrol("ann", ANN[:5])
    before = settle(a, b)
    add_till(create_fleet(chain.root / "other"), "b", outsider := chain.root / "outsider")
    erasure = record(b, Change.ERASURE, Erased())
    changes = [
        {"customer": "bob"},
        {"customer": "\0"},
        {"enrolled_at": 1e300},
        {"captures": []},
        {"captures": [b"junk"]},
    ]
    deliver(
        chain,
        a,
        b"junk",
        erasure[:60] + bytes([erasure[60] ^ 1]) + erasure[61:],
        record(b, Change.ERASURE, Erased(), load_identity(outsider)),
        record(b, Change.VISIT, SOUND),
        record(b, Change.VISIT, Note(trace=b"\2 too short")),
        *(record(b, Change.ENROLMENT, replace(SOUND, **change)) for change in changes),
    )
    assert contents(a.store) == before
    assert a.verify("ann", ANN[6]).decision == "accept"
    deliver(chain, a, b"junk", record(b, Change.ENROLMENT, SOUND))
    assert a.conflicts() == ["ann"]


@pytest.mark.parametrize(
    "change",
    [
        {"captures": [b"z" + zlib.compress(bytes(2**26))]},
        {"captures": [SOUND.captures[0][:-30]]},
        {"kind": Kind.IMAGE},
    ],
)
def test_references_that_cannot_be_read_harm_no_other_customer(chain, pair, change):
    a, b = pair
    a.enrol("bob", BOB[:1])
    deliver(chain, a, record(b, Change.ENROLMENT, replace(SOUND, **change)))
    with pytest.raises(TillsignError):
        a.verify("ann", BOB[1])
    assert backup(a.home, chain.root / "backup", SECRET).customers >= 1
    deliver(chain, a, record(b, Change.ENROLMENT, SOUND))
    (sound,) = (side for side in a.sides("ann") if side.references)
    a.choose("ann", sound.code)
    assert a.score("ann", BOB[0]).decision == "accept"


def test_other_references_cannot_pose_as_a_copy_of_an_enrolment(chain, pair):
    a, b = pair
    a.enrol("ann", ANN[:5])
    before = settle(a, b)
    (subject,) = a.store.customers.find("ann").subjects
    twins = [Entry(record(b, Change.ENROLMENT, SOUND, subject=subject)) for _ in range(8)]
    chain.answer("b", replace(b.exchange.request(), entries=twins))
    assert settle(a, *chain.tills("late")) == before


def test_a_till_takes_only_the_authoritys_word_for_its_group_and_no_old_word(chain, pair):
    a, _ = pair
    signer, authority = map(load_identity, (chain.folder.signer, chain.folder.authority))
    for number, name, key in ((2**40, "a", signer), (2**40, "b", authority), (1, "a", authority)):
        page = chain.answer("a", a.exchange.request())
        with pytest.raises(ProtocolError):
            a.exchange.take(replace(page, admission=sign_admission(Admission(number), name, key)))
    assert a.standing["name"] == "north"
