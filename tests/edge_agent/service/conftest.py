import pytest

from tests.helpers.service import SHOP, serving


@pytest.fixture(scope="package")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    options = "--workers", "2", "--collect", folder / "corpus", "--allow-origin", f"{SHOP}:443/"
    with serving(folder / "home", *options) as running:
        yield running


@pytest.fixture
def manager(service):
    with service.client("manager") as client:
        yield client


@pytest.fixture
def reviewer(service):
    with service.client("reviewer") as client:
        yield client


@pytest.fixture
def checkout(service):
    with service.client("checkout") as client:
        yield client
