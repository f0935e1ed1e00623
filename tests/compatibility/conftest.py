import pytest

from tests.support.released import RELEASE, released_source


@pytest.fixture
def released(tmp_path):
    return released_source(tmp_path) or pytest.skip(f"{RELEASE} is not in this checkout's history")
