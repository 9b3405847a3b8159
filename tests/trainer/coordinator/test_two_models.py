"""One fleet, on one broker, with a pen and an image model, and with populations."""

from contextlib import closing

from msgspec.structs import replace

from edge_agent.federation.agent import Agent
from edge_agent.release.calibration import Policy
from edge_agent.release.file import Release, load_release, starter_path
from edge_agent.signatures.kinds import Modality
from tests.helpers.fleet import Watcher
from tests.helpers.rig import Prepared, running
from tests.helpers.support import eventually, run
from trainer.coordinator.coordinator import Coordinator
from trainer.coordinator.gate import Candidate, Variant
from trainer.coordinator.hub import open_hub
from trainer.coordinator.ledger import Ledger
from trainer.coordinator.rounds import Rounds
from trainer.coordinator.settings import Settings


def test_a_till_trains_and_takes_both_models(rig):
    settings, tracks = Settings(tills=1, quorum=1, interval=0, central_epochs=0), {}
    for modality in Modality:
        start, second = load_release(starter_path(modality)), modality is Modality.IMAGE
        ledger = rig.enter_context(closing(Ledger(rig.root / "state", True, second)))
        tracks[modality] = ledger, Rounds(Watcher(start), settings)
        tracks[modality][1].prepare(ledger, start)
    till, tasks = rig.till("a"), [Prepared(10), Prepared(20)]
    rig.enter_context(running(Agent(till, tasks[0], heartbeat=0.3, second=tasks[1]).run))
    hub = rig.enter_context(open_hub(rig.broker.folder, rig.root / "state"))
    coordinator = Coordinator(hub, *tracks[Modality.PEN], tracks[Modality.IMAGE])
    with running(lambda stop: coordinator.run(stop, lambda history: len(history) >= 1)):
        eventually(
            lambda: all(
                till.models.get(m).release.name != held.release(1).name
                for m, (held, _) in tracks.items()
            )
        )
    for (modality, (ledger, _)), task in zip(tracks.items(), tasks, strict=True):
        assert task.made[0].delta.keys() == ledger.release(1).model.weights.keys()
        assert till.models.get(modality).release.name == ledger.release(2).name
    listed = run("tillsign-trainer", "releases", "--of", "image", "--state", rig.root / "state")
    assert ledger.release(2).name in listed.stdout


def test_a_till_of_a_population_gets_its_own_file(rig):
    def population(*arguments):
        folders = "--fleet", rig.broker.folder.root, "--state", rig.root / "state"
        return run("tillsign-trainer", "population", *arguments, *folders)

    rig.coordinate(3)
    for name in "ab":
        rig.agent(name, Prepared())
    assert "not in the fleet: c" in population("old-pad", "b", "c").stderr
    population("old-pad", "b")
    assert rig.ledger.populations() == {"b": "old-pad"}
    start = rig.start
    own = Release(start.model, replace(start.manifest, policy=Policy(0.01)))
    variants = (Variant("old-pad", ["b"], own.to_bytes()),)
    rig.ledger.add_release(Candidate(start.to_bytes(), start.name, {}, variants), "test", "", True)
    rig.wait_for_release(2, "a")
    eventually(lambda: rig.till("b").models.get().release.name == own.name)
