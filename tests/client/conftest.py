import pytest

from monitor import Client
from tests.support.documents import bundle


@pytest.fixture
def clients():
    made = []

    def make(*arguments, **options):
        made.append(Client(*arguments, **options))
        return made[-1]

    yield make
    for client in made:
        client.close()


@pytest.fixture
def client_of(clients, tmp_path):
    def make(*documents, **options):
        (tmp_path / "thresholds.json").write_text(bundle(*documents))
        client = clients(tmp_path / "thresholds.json", **options)
        assert client.wait_ready(30)
        return client

    return make
