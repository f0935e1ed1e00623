"""What Python programs really pass: a file that is there already, pandas' values, a shared registry."""

import json
from threading import current_thread

import numpy as np
import pandas as pd
import pytest
from prometheus_client import CollectorRegistry

from monitor import Client, Reporter
from monitor.formats.thresholds import next_revision
from tests.support.documents import bundle, document
from tests.support.processes import eventually, free_port


def test_a_file_that_exists_serves_the_first_request_and_is_announced_on_the_thread(tmp_path):
    (tmp_path / "thresholds.json").write_text(bundle(document(0.5)))
    for _ in range(30):
        with Client(tmp_path / "thresholds.json") as client:
            assert client.decide({"id": 1, "probs": [1]}).threshold == 0.5
    heard = []
    with Client(tmp_path / "thresholds.json", on_change=lambda *_: heard.append(current_thread())):
        assert [thread.name for thread in eventually(lambda: heard)] == ["conformal-reload"]


@pytest.mark.parametrize(
    ("index", "output"), [(["spam", "ham"], ["spam"]), ([1, 0], ["1"]), (None, [0])]
)
def test_a_series_keeps_the_names_of_its_classes(client_of, index, output):
    probs = pd.Series([0.8, 0.2], index, dtype=np.float32)
    assert client_of(document()).decide({"id": 1, "probs": probs}).output == output


def test_a_series_of_claims_is_a_list_whatever_its_index(client_of):
    client = client_of(document(task={"task": "claims"}))
    assert client.decide({"id": 1, "claims": pd.Series([0.1, 0.9], [7, 8])}).output == [1]


def test_a_series_with_a_class_twice_is_refused(client_of):
    with pytest.raises(ValueError, match="`probs` has a name twice"):
        client_of(document()).decide({"id": 1, "probs": pd.Series([0.5, 0.5], ["a", "a"])})


@pytest.mark.parametrize("missing", [pd.NA, pd.NaT, np.nan, np.datetime64("NaT", "s")], ids=repr)
def test_a_row_of_a_frame_is_a_prediction(client_of, missing):
    at = pd.Timestamp("2026-01-01 00:00:00.000000001", tz="UTC")
    row = pd.Series({"id": np.int64(7), "probs": np.array([0.8, 0.2]), "ts": at, "group": missing})
    event = json.loads(client_of(document()).decide(row).event)
    assert (event["id"], event["group"]) == (7, None)
    assert event["ts"] == "2026-01-01T00:00:00.000000001Z"


@pytest.mark.slow
def test_clients_and_reporters_share_a_registry(clients, tmp_path):
    registry = CollectorRegistry()
    for name, documents in (
        ("a", [document(revision=3)]),
        ("b", [document(revision=2), document(model="other")]),
    ):
        (tmp_path / name).write_text(bundle(*documents))
        clients(tmp_path / name, registry=registry).decide(
            {"id": 1, "model": "quiz", "confidence": 1}
        )
        with Reporter(f"127.0.0.1:{free_port()}", registry=registry) as reporter:
            pass
        assert not reporter.label({"id": 1, "label": "A"})
    value = registry.get_sample_value
    assert [value("conformal_client_revision", {"model": m}) for m in ("quiz", "other")] == [2, 1]
    assert value("conformal_client_errors_total") == value("conformal_reporter_dropped_total") == 2


def test_a_stored_revision_that_leaves_no_room_gives_way_to_the_clock():
    assert next_revision(2**62, now=5.0) == 5000
