"""What only Windows can show. `tests/platforms/run windows` includes it."""

import os
import subprocess
import sys
import threading

import httpx
import pytest
import win32security
import win32service
import win32serviceutil

from broker.fleet.local import free_port
from broker.support import windows
from broker.support.files import write_atomically
from edge_agent import Verifier
from edge_agent.errors import MissingKeyError
from edge_agent.store import key_file
from tests.helpers.service import OWN, enrol, serving, verify
from tests.helpers.support import eventually, run, save


def test_the_key_is_under_dpapi_and_a_plain_one_is_put_under_it(till):
    key = key_file.read_key(path := till.home / "store.key")
    assert key.hex() not in path.read_text()
    path.write_text(key.hex())
    with Verifier(till.home) as again:
        assert again.verify("c-17", OWN.genuine[7]).decision == "accept"
    assert key.hex() not in path.read_text()
    assert key_file.read_key(path) == key


def test_a_key_that_this_machine_did_not_protect_is_named(tmp_path):
    (path := tmp_path / "store.key").write_text("dpapi:" + os.urandom(200).hex())
    with pytest.raises(MissingKeyError, match="only on the Windows machine that made it"):
        key_file.read_key(path)


def test_a_private_file_is_closed_to_other_users(tmp_path):
    write_atomically(path := tmp_path / "secret", b"", private=True)
    security = win32security.GetFileSecurity(str(path), win32security.DACL_SECURITY_INFORMATION)
    rules = security.GetSecurityDescriptorDacl()
    holders = (rules.GetAce(number)[2] for number in range(rules.GetAceCount()))
    allowed = set(map(win32security.ConvertSidToStringSid, holders))
    assert allowed
    assert not allowed & {"S-1-1-0", "S-1-5-11", "S-1-5-32-545"}  # everyone, and any user


def test_a_file_is_replaced_once_its_reader_lets_go(tmp_path):
    write_atomically(path := tmp_path / "file", b"old")
    threading.Timer(0.3, path.open("rb").close).start()
    write_atomically(path, b"new")
    assert path.read_bytes() == b"new"


def test_any_name_can_be_piped(tmp_path):
    home, files = ["--home", tmp_path / "home"], save(tmp_path, OWN.genuine[:5])
    assert run("tillsign", "enrol", "Łucja-李", *files, *home).returncode == 0
    assert "Łucja-李" in run("tillsign", "customers", *home).stdout


def test_several_workers_share_the_socket(tmp_path):
    with (
        serving(tmp_path / "home", "--workers", "2") as service,
        service.client("manager") as client,
    ):
        assert enrol(client, "c").is_success
        assert verify(client, "c", OWN.genuine[7]).json()["decision"] == "accept"


def test_the_service_starts_and_stops(tmp_path):
    port, log = free_port(), tmp_path / "serve.log"
    options = f"--home {tmp_path / 'home'} --port {port}"
    command = f"{sys.executable} -m edge_agent.service.windows {log} {options}"
    subprocess.run(["sc.exe", "create", windows.SERVICE, "binPath=", command], check=True)

    def healthy():
        try:
            return httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success
        except httpx.TransportError:
            return False

    try:
        win32serviceutil.StartService(windows.SERVICE)
        eventually(healthy, explain=log.read_text)
        win32serviceutil.StopService(windows.SERVICE)
        win32serviceutil.WaitForServiceStatus(windows.SERVICE, win32service.SERVICE_STOPPED, 30)
        eventually(lambda: not healthy())
    finally:
        subprocess.run(["sc.exe", "delete", windows.SERVICE], check=True)
