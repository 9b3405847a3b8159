"""The authority's side of groups."""

import json
import shutil
import tarfile
from unittest.mock import patch

import msgspec
import pytest

from broker.fleet import authority, groups
from broker.fleet.authority import create_fleet, move_till, renew, revoke_till
from broker.fleet.folder import Folder
from broker.protocol.credentials import load_endpoint, load_identity
from broker.protocol.sharing_keys import open_admission, unwrap_keys
from broker.support.errors import FleetError, ProtocolError
from tests.helpers.sharers import Sharer
from tests.helpers.support import ROOT, run


@pytest.fixture
def fleet(tmp_path):
    return create_fleet(tmp_path / "fleet")


def test_only_a_groups_tills_can_open_its_keys_and_the_hub_has_none(fleet):
    one, two, far = Sharer(fleet, "a", "g"), Sharer(fleet, "b", "g"), Sharer(fleet, "c", "h")
    Sharer(fleet, "alone")
    assert one.keys == two.keys
    assert one.keys.naming != far.keys.naming
    assert not fleet.admission("alone").exists()
    with pytest.raises(ProtocolError):
        unwrap_keys(one.admission.wrapped, one.admission.group, far.identity)
    secrets = [one.keys.naming, *one.keys.sealing.values()]
    on_hub = b"".join(path.read_bytes() for path in fleet.hub_groups.iterdir())
    forms = [form for key in secrets for form in (key, msgspec.json.encode(key)[1:-1])]
    assert not any(form in on_hub for form in forms)
    assert fleet.group_keys.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    "lose",
    [
        lambda fleet: revoke_till(fleet, "gone"),
        lambda fleet: Sharer(fleet, "gone", replace=True),
        lambda fleet: move_till(fleet, "gone", "other"),
        lambda fleet: move_till(fleet, "gone", None),
    ],
)
def test_a_group_that_loses_a_till_gets_a_new_key_and_keeps_the_old(fleet, lose):
    stays, far = Sharer(fleet, "stays", "g"), Sharer(fleet, "far", "h")
    exposed, before = Sharer(fleet, "gone", "g").keys, (stays.admission, far.admission)
    lose(fleet)
    assert list(stays.keys.sealing.items())[:-1] == list(exposed.sealing.items())
    assert stays.keys.naming == exposed.naming
    assert stays.admission.number > before[0].number
    assert far.admission == before[1]


def test_joining_disturbs_no_member(fleet):
    before = (first := Sharer(fleet, "first", "g")).admission
    late = Sharer(fleet, "late")
    move_till(fleet, "late", "g")
    move_till(fleet, "first", "g", keep=True)
    assert (first.admission, late.keys) == (before, first.keys)


def test_renewing_takes_a_restored_folder_past_what_tills_have_seen(fleet, tmp_path):
    till = Sharer(fleet, "till", "g")
    shutil.copytree(fleet.root, tmp_path / "copy")
    move_till(fleet, "till", "h")
    seen, till.folder = till.admission.number, Folder(tmp_path / "copy")
    keys = till.keys
    with patch("time.time", return_value=seen + 60):
        renew(till.folder)
    assert (till.admission.number > seen, till.keys) == (True, keys)


def test_a_replacement_keeps_the_group_and_a_revoked_name_starts_afresh(fleet):
    old = Sharer(fleet, "till", "g")
    group, new = old.admission.group, Sharer(fleet, "till", replace=True)
    assert (new.admission.group, len(new.keys.sealing)) == (group, 2)
    with pytest.raises(ProtocolError):
        _ = old.keys
    move_till(fleet, "till", "h", keep=True)
    assert (new.admission.former, new.admission.keep) == ([group.id], True)
    number = new.admission.number
    revoke_till(fleet, "till")
    assert not fleet.admission("till").exists()
    again = Sharer(fleet, "till", "h").admission
    assert (again.former, again.keep, again.number > number) == ([], False, True)


@pytest.mark.parametrize("step", ["settle", "sign_admission"])
def test_a_revocation_that_is_cut_short_is_finished_by_running_it_again(fleet, step):
    stays, _ = Sharer(fleet, "stays", "g"), Sharer(fleet, "gone", "g")
    module = authority if step == "settle" else groups
    with patch.object(module, step, side_effect=OSError), pytest.raises(OSError):
        revoke_till(fleet, "gone")
    assert len(stays.keys.sealing) == 1
    with pytest.raises(FleetError, match="no till gone"):
        revoke_till(fleet, "gone")
    assert len(stays.keys.sealing) == 2
    assert "gone" not in (fleet.broker / "acl").read_text()


def test_the_hubs_files_can_be_made_again_but_lost_keys_are_never_replaced(fleet):
    till = Sharer(fleet, "till", "g")
    keys, names = till.keys, sorted(fleet.hub_groups.iterdir())
    shutil.rmtree(fleet.hub_groups)
    renew(fleet)
    assert (till.keys, sorted(fleet.hub_groups.iterdir())) == (keys, names)
    fleet.group_keys.unlink()
    with pytest.raises(FleetError, match="restore it"):
        Sharer(fleet, "next", "g")
    assert fleet.till_names() == ["till"]


def test_the_released_versions_fleet_gains_groups_with_no_new_credentials(tmp_path):
    with tarfile.open(ROOT / "tests/released/fleet/hub.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    fleet, credentials = Folder(tmp_path / "fleet"), tmp_path / "b.credentials"
    new = Sharer(fleet, "new", "g")
    move_till(fleet, "b", "g")
    signed = fleet.admission("b").read_bytes()
    admission = open_admission(signed, "b", load_endpoint(credentials).root)
    assert unwrap_keys(admission.wrapped, admission.group, load_identity(credentials)) == new.keys


def test_the_commands(fleet, tmp_path):
    def broker(*words):
        result = run("tillsign-broker", *words, cwd=tmp_path)
        return result.stdout + result.stderr

    Sharer(fleet, "b")
    assert "cannot be a name" in broker("add-device", "a", "--group", "North Side")
    assert "group north, alone so far" in broker("add-device", "a", "--group", "north")
    assert "--no-group" in broker("move", "a")
    assert "no till c" in broker("move", "c", "north")
    assert "with 1 other till." in broker("move", "b", "north")
    assert "will drop its customers" in broker("move", "a", "--no-group")
    assert json.loads(broker("groups", "--json")) == {"groups": {"north": ["b"]}, "no_group": ["a"]}
