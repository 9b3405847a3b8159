"""A hub with no model: in threads, or as the real command."""

from contextlib import closing, contextmanager

from tests.helpers.rig import running
from tests.helpers.support import program
from trainer.coordinator.coordinator import Coordinator
from trainer.coordinator.hub import open_hub
from trainer.coordinator.ledger import Ledger
from trainer.coordinator.sharing.intake import Limits
from trainer.simulation.fleet import logged_process


@contextmanager
def running_hub(folder, state, **limits):
    with (
        closing(Ledger(state, create=True)) as ledger,
        open_hub(folder, state, Limits(**limits)) as hub,
        running(Coordinator(hub, ledger, None).run),
    ):
        yield hub


def hub_process(folder, state, *options):
    """It logs to a file beside the state, and is killed at the end."""
    places = "--fleet", folder.root, "--state", state, "--metrics-port", 0, "--console-port", 0
    command = [program("tillsign-trainer"), "coordinate", *map(str, (*places, *options))]
    return logged_process(command, state.with_suffix(".log"))
