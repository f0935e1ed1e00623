"""`Reporter("http://…")`, against a monitor with `kafka: false`."""

import subprocess
import sys

import pytest

from monitor import Client, Reporter
from monitor.adapters.http import outbox
from monitor.formats import limits
from tests.support.posting import alone
from tests.support.processes import eventually, free_port

FORKING = """
import os, sys
from monitor import Reporter
reporter = Reporter(sys.argv[1])
reporter.label({"id": "before", "label": "A"})
child = os.fork()
reporter.label({"id": "parent" if child else "child", "label": "A"})
if child:
    os.waitpid(child, 0)
"""


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(outbox, "_RETRY_SECONDS", 0.02)


def report(reporter, tmp_path, ids, **fields):
    with Client(tmp_path / "no thresholds", fallback_threshold=0.5) as client:
        for each in ids:
            assert reporter.decision(client.decide({"id": each, "probs": [0.7, 0.3], **fields}))
            assert reporter.label({"id": each, "label": each % 2})


@pytest.mark.slow
def test_events_wait_out_an_outage_and_go_in_lists(tmp_path, monkeypatch):
    port, sizes, send = free_port(), [], outbox.HttpOutbox._post

    def counted(self, route, events):
        answer = send(self, route, events)
        sizes.append(len(events))
        return answer

    monkeypatch.setattr(outbox.HttpOutbox, "_post", counted)
    with Reporter(f"http://127.0.0.1:{port}/", token="sésame\n", max_queued=1200) as reporter:
        report(reporter, tmp_path, range(600))
        assert not reporter.label({"id": "too many", "label": 0}) and not reporter.flush(0)
        with alone(tmp_path, port=port, token="sésame") as monitor:
            assert reporter.flush(20) and reporter.dropped == 1
            assert monitor.counts("predictions", "labels", "misses") == (600, 600, 300)
    assert sizes == [500, 500, 100, 100]


def test_a_refused_event_is_dropped_alone_and_counted_once(tmp_path, caplog):
    port = free_port()
    with Reporter(f"http://127.0.0.1:{port}") as reporter:
        report(reporter, tmp_path, [1, 2])
        report(reporter, tmp_path, [3], model="a secret")
        reporter.label({"id": 1, "value": 3.5, "priority": 1})
        with alone(tmp_path, port=port) as monitor:
            assert reporter.flush(20) and reporter.dropped == 2
            assert monitor.counts("predictions", "labels") == (2, 2)
            assert sum(monitor.status()["rejected"].values()) == 2
    assert "refused an event (unknown_model)" in caplog.text and "secret" not in caplog.text


def test_a_list_that_is_refused_whole_is_split(tmp_path):
    port, deep = free_port(), 0
    for _ in range(limits.NESTING):
        deep = [deep]
    with Reporter(f"http://127.0.0.1:{port}") as reporter:
        for number, note in enumerate([0, deep, deep[0], "x" * 3_000_000, "x" * 3_000_000]):
            assert reporter.label({"id": number, "label": "A", "note": note})
        assert not reporter.label({"id": 9, "label": "A", "note": "x" * limits.RECORD_BYTES})
        with alone(tmp_path, port=port) as monitor:
            assert reporter.flush(20) and reporter.dropped == 2
            assert monitor.status()["waiting_labels"] == 4


def test_a_wrong_token_is_logged_and_drops_nothing(tmp_path, caplog):
    with alone(tmp_path, token="sesame") as monitor:
        reporter = Reporter(monitor.url, token="barley")
        reporter.label({"id": 1, "label": "A"})
        eventually(lambda: "401 the bearer token is missing or wrong" in caplog.text, 20)
        assert reporter.dropped == 0 and "barley" not in caplog.text
        reporter.close(0)
    assert "closed before the monitor acknowledged 1 events" in caplog.text


@pytest.mark.parametrize("address", ["http://", "http://me:secret@localhost", "http://localhost:x"])
def test_an_address_that_cannot_work_is_refused_at_once(address):
    with pytest.raises(ValueError) as refusal:
        Reporter(address)
    assert "secret" not in str(refusal.value)


@pytest.mark.slow
def test_each_process_sends_its_own_events_by_its_exit(tmp_path):
    with alone(tmp_path) as monitor:
        subprocess.run([sys.executable, "-c", FORKING, monitor.url], check=True, timeout=60)
        status = monitor.status()
        assert (status["waiting_labels"], status["duplicate_labels"]) == (3, 0)
