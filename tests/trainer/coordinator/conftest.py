import pytest

from tests.helpers.rig import Rig


@pytest.fixture
def rig(broker, tmp_path, starter):
    with Rig(broker, tmp_path, starter) as built:
        yield built
