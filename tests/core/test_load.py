"""No one record, id or model makes a step's work unbounded, or spoils what comes after it."""

import socket
from collections import Counter
from random import Random

import pytest
from starlette.applications import Starlette

from monitor.adapters.http.heartbeat import Heartbeat
from monitor.adapters.http.latest import LatestThresholds
from monitor.adapters.http.routes import serving_routes
from monitor.adapters.http.server import serving
from monitor.config import HttpConfig
from monitor.formats import limits, pieces
from monitor.runners.documents import DocumentRecords
from monitor.tasks.classification import Classification
from tests.support.core import NOW, Core
from tests.support.processes import get

SERVED = {"probs": [0.8, 0.2], "served": {"threshold": 0.5}}


def test_one_vast_interval_does_not_spoil_the_mean_size():
    core = Core({"task": "interval"})
    for number, scale in enumerate([1, 3.4e38, 2]):
        core.predict(number, point=0, scale=scale, served={"threshold": 1})
    assert core.totals("predictions", "mean_size") == (3, pytest.approx(3))


def test_a_repeat_on_a_crowded_id_judges_one_prediction(monkeypatch):
    core, judge, calls = Core({"max_versions": 100}), Classification.judge, Counter()
    for version in range(limits.PREDICTIONS_PER_ID):
        core.predict(0, model_version=version, **SERVED)
    core.label(0, label=0)
    monkeypatch.setattr(Classification, "judge", lambda *given: calls.update("a") or judge(*given))
    core.label(0, label=0)
    assert (calls["a"], core.summary()["duplicate_labels"]) == (1, 1)


def test_labelled_rows_past_max_pending_are_evicted_in_bounded_steps():
    core = Core(max_pending=2)
    for number in range(1000):
        core.predict(number, **SERVED)
        core.label(number, label=0)
    core.commit()
    for number in range(1000, 1003):
        core.predict(number, **SERVED)
    changes = core.engine.drain_changes()
    assert len(changes) < 20
    core.store.write(changes)
    while core.engine.advance(NOW):
        pass
    assert core.totals("pending", "evicted_predictions") == (2, 1)


def test_lowered_caps_are_applied_and_every_total_stays():
    core = Core({"groups": True, "segments": ["tier"]})
    for number in range(60):
        name = str(number.bit_length())
        fields = {"model_version": number % 3, "group": name, "segments": {"tier": name}}
        core.predict(number, NOW - 100 + number, **SERVED, **fields)
        core.label(number, NOW - 100 + number, label=number % 2)
    core.commit()
    caps = {"max_groups": 2, "max_versions": 1, "max_classes": 1}
    core = Core({"groups": True, "segments": ["tier"], **caps}, core.store)
    core.restart()
    summary, expected = core.summary(), {"5": 5, "6": 10, "__overflow__": 5}
    assert {(s["model_version"], s["group"]): s["labels"] for s in summary["streams"]} == {
        ("2", name): count for name, count in ({"*": 20} | expected).items()
    }
    assert {each["value"]: each["labels"] for each in summary["segments"]} == expected
    assert [each["labels"] for each in core.stream()["classes"]] == [10, 10]
    assert summary["retired"][0]["labels"] == 40


def test_pieces_of_two_revisions_are_never_mixed():
    old, new = (Random(seed).randbytes(1_500_000) for seed in (0, 1))
    assembler = pieces.Assembler()
    records = [*pieces.split("quiz", old)[1:], *pieces.split("quiz", new)]
    assert [assembler.take(*record) for record in records] == [None] * 4 + [new]


def test_a_document_that_no_client_would_take_fails_alone_and_loudly(caplog):
    documents = DocumentRecords(None)
    assert documents.of("vast", b" " * (limits.THRESHOLDS_BYTES + 1)) == []
    assert documents.of("small", b"{}") == [(b"small", b"{}")]
    assert (documents.failures, "'vast'" in caplog.text) == (1, True)


@pytest.mark.slow
@pytest.mark.parametrize("sent", [b"", b"GET /healthz HTTP/1.1\r\nHo"], ids=["nothing", "half"])
def test_an_idle_connection_is_closed_and_a_long_poll_is_not(monkeypatch, sent):
    monkeypatch.setattr(limits, "IDLE_CONNECTION_SECONDS", 0.2)
    latest = LatestThresholds()
    app = Starlette(routes=serving_routes(latest, Heartbeat(), bytes))
    with serving(app, HttpConfig(port=0), latest) as address:
        with socket.create_connection(("127.0.0.1", int(address.rpartition(":")[2])), 30) as idle:
            idle.sendall(sent)
            assert idle.recv(1) == b""
        with pytest.raises(OSError, match="503"):
            get(f"{address}/v1/thresholds?wait=0.6")
