from broker.fleet import mosquitto
from tests.helpers.fleet import Fleet
from tests.helpers.support import require


def test_no_update_is_lost_or_counted_twice_through_dropouts_and_a_broker_restart(
    tmp_path, starter
):
    require(mosquitto.find_program(), "Mosquitto")
    with Fleet(tmp_path, starter, size=20, per_process=10) as fleet:
        summaries, wrong = fleet.run_through_trouble(rounds=5, deadline=4)
        assert (wrong, len(summaries)) == (0, 5)
        assert sum(summary.completed for summary in summaries) >= 4
        kept = fleet.coordinator.tracks[0].history
        assert [summary.tally for summary in kept] == [summary.tally for summary in summaries]
        assert not kept[0].outcomes

        fleet.volunteers.tags[-1] = fleet.volunteers.tags[-2]  # the audit must notice a lost round
        assert fleet._miscounted([summary for summary in summaries if summary.completed])
