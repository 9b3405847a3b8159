"""The relay on Mosquitto."""

from broker.fleet.authority import move_till, revoke_till
from broker.protocol.sharing import Fate
from tests.helpers.hubs import running_hub
from tests.helpers.sharers import Sharer, Wire


def test_a_record_reaches_the_group_and_nobody_else(broker, tmp_path):
    one, two = (Sharer(broker.folder, name, "north").adopt() for name in ("one", "two"))
    far = Sharer(broker.folder, "far", "south").adopt()
    with running_hub(broker.folder, tmp_path / "state"), Wire(one), Wire(two) as wire:
        with Wire(far) as far_wire:
            assert wire.nudged()
            assert far_wire.nudged()
            assert (two.holds(), far.holds()) == ([], [])
            long = one.record("enrolment", "ann", bytes(300_000))
            assert one.send(long) == [Fate.KEPT]
            assert wire.nudged()
            assert (two.holds(), far.holds()) == ([long.record], [])

            move_till(broker.folder, "far", "north")
            assert far_wire.nudged()
            assert far.sync().admission
            assert far.adopt().holds() == [long.record]
        revoke_till(broker.folder, "far")
        assert wire.nudged()
        assert two.sync().admission == broker.folder.admission("two").read_bytes()
