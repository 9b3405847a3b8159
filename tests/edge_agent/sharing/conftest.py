import pytest

from tests.helpers.chains import Chain


@pytest.fixture
def chain(tmp_path):
    with Chain(tmp_path) as made:
        yield made


@pytest.fixture
def pair(chain):
    return chain.tills("a", "b")
