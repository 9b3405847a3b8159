import os

import pytest
from hypothesis import settings

from broker.fleet import mosquitto
from broker.fleet.local import LocalBroker
from edge_agent import Verifier
from edge_agent.release.file import load_release, starter_path
from edge_agent.signatures.kinds import Modality
from tests.helpers.support import require, writer

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def _no_settings_of_the_developer(monkeypatch):
    for name in list(os.environ):
        if name.startswith("TILLSIGN_"):
            monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def starter():
    return load_release(starter_path(Modality.PEN))


@pytest.fixture
def till(tmp_path):
    """A verifier at which `c-17` is synthetic writer 1."""
    with Verifier(tmp_path / "home") as verifier:
        verifier.enrol("c-17", writer(1).genuine[:5])
        yield verifier


@pytest.fixture
def broker(tmp_path):
    """Mosquitto with mutual TLS."""
    require(mosquitto.find_program(), "Mosquitto")
    with LocalBroker(tmp_path / "fleet") as running:
        yield running
