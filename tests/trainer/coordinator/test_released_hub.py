"""What the released version wrote keeps working. tests/released/fleet/make.py made it."""

import json
import subprocess
import tarfile
from contextlib import closing
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from broker.fleet import authority, mosquitto
from broker.fleet.folder import Folder
from broker.fleet.local import free_port
from broker.protocol.credentials import load_endpoint, load_identity, save_credentials
from broker.protocol.link import Link
from broker.protocol.messages import Training
from broker.support.errors import TillsignError
from broker.support.sqlite import Sqlite
from edge_agent.federation.membership import Membership, credentials_path, join
from edge_agent.release.file import parse_release
from tests.helpers.rig import Prepared, Rig
from tests.helpers.support import ROOT, eventually, require, run
from trainer.coordinator.ledger import Ledger
from trainer.coordinator.rounds import Rounds
from trainer.coordinator.settings import Settings
from trainer.coordinator.strategies.fedadam import FedAdam
from trainer.coordinator.volunteers import Volunteers
from trainer.corpus.synthetic import synthetic_writers


@pytest.fixture
def hub(tmp_path):
    with tarfile.open(ROOT / "tests/released/fleet/hub.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def test_its_releases_and_canaries_are_listed_and_can_be_rolled_back(hub):
    def releases(*arguments):
        return run("tillsign-trainer", "releases", *arguments, "--state", hub / "state").stdout

    listed, facts = json.loads(releases("--json")), json.loads((hub / "facts.json").read_text())
    assert [entry["name"] for entry in listed["releases"]] == facts["releases"]
    assert (listed["fleet"], listed["canaries"]) == (1, ["a"])
    assert "as release 3" in releases("rollback", 1)


def test_its_open_round_ends_with_its_own_credentials_and_broker_files(hub):
    require(mosquitto.find_program(), "Mosquitto")
    fleet, port = Folder(hub / "fleet"), free_port()
    join(hub / "b", hub / "b.credentials")
    clients = [credentials_path(hub / name) for name in "ab"]
    for path in (*clients, fleet.credentials, hub / "revoked.credentials"):
        save_credentials(path, replace(load_endpoint(path), port=port), load_identity(path))
    configuration = mosquitto.configuration(fleet)
    text = configuration.read_text().replace("FOLDER", str(fleet.broker))
    configuration.write_text("user root\n" + text.replace("listener 8883", f"listener {port}"))
    with closing(Ledger(hub / "state")) as ledger:
        start = parse_release(ledger.release_data(1))
        moments, settings = ledger.progress()[1], ledger.open_round().settings
    assert settings == Settings(Training(), FedAdam(server_rate=0.0005), tills=2, quorum=2, seed=0)
    assert Membership(hub / "a").memory.release == 1

    volunteers = synthetic_writers(8, seed=1, genuine=7, forged=3)
    with Rig(SimpleNamespace(folder=fleet), hub, start, volunteers) as rig:
        log = rig.enter_context((fleet.broker / "log").open("w"))
        broker = rig.enter_context(subprocess.Popen(mosquitto.command(fleet), stderr=log))
        rig.callback(broker.kill)
        rig.agent("a", answered := Prepared())
        rig.agent("b", Prepared())
        rig.coordinate(2, rounds=2)
        summary = rig.round(2)
        assert summary.id == json.loads((hub / "facts.json").read_text())["round"]
        assert (summary.completed, summary.accepted, answered.made) == (True, 2, [])
        # The round kept its own strategy, FedAdam, whatever the coordinator was started with.
        assert all((rig.ledger.progress()[1][name] != held).any() for name, held in moments.items())
        eventually(lambda: Membership(hub / "a").memory.release >= 2)
        revoked = rig.enter_context(Link(hub / "revoked.credentials", "#"))
        assert "revoked" in eventually(lambda: revoked.trouble)


def test_its_authority_still_admits_revokes_and_renews(hub):
    fleet = Folder(hub / "fleet")
    authority.add_till(fleet, "c", hub / "c.credentials")
    authority.revoke_till(fleet, "b")
    authority.renew(fleet)
    assert fleet.till_names() == ["a", "c"]
    assert join(hub / "c", hub / "c.credentials").root == Membership(hub / "a").root


def test_a_newer_or_damaged_ledger_is_refused_and_left_alone(hub):
    path = hub / "state/coordinator.sqlite"
    with closing(Sqlite(path)) as database:
        database.query("PRAGMA user_version=99")
    with pytest.raises(TillsignError, match="upgrade tillsign"):
        Ledger(path.parent)
    (hub / "coordinator.sqlite").write_bytes(junk := b"not a database" * 99)
    with pytest.raises(TillsignError, match="cannot be used"):
        Ledger(hub)
    assert (hub / "coordinator.sqlite").read_bytes() == junk


def test_the_gates_bar_is_measured_anew_after_an_upgrade(hub):
    with closing(Ledger(hub / "state")) as ledger:
        old, start = ledger.releases()[-1], ledger.release(2)
        ledger.set_errors(2, {"overall": 1.0}, old.basis)
        writers = synthetic_writers(8, seed=1, genuine=7, forged=3)
        Rounds(Volunteers(start, writers, "cpu"), Settings()).prepare(ledger, start)
        assert ledger.releases()[-1].errors["overall"] < 0.5
