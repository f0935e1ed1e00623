import pytest
from hypothesis import HealthCheck, settings

from tests.support.browser import chromium
from tests.support.kafka import Kafka
from tests.support.rig import Rig

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    with Kafka(tmp_path_factory.mktemp("kafka")) as broker:
        yield broker


@pytest.fixture
def rig(kafka, tmp_path):
    kafka.start()  # A test that stopped it may have failed before starting it again.
    with Rig(kafka, tmp_path) as made:
        yield made


@pytest.fixture
def browser():
    with chromium() as opened:
        yield opened


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"kafka", "rig", "browser"} & set(item.fixturenames):
            item.add_marker("slow")
            # Workers take long to start, and the same test of `run` covers the code that they share.
            if "cluster" in item.name.partition("[")[2].rstrip("]").split("-"):
                item.add_marker("long")
