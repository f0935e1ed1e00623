import asyncio
import json
import math
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from prometheus_client import CollectorRegistry

from monitor import Client
from monitor.client import reloader
from tests.support.documents import bundle, document
from tests.support.processes import eventually, free_port

PREDICTION = {"id": 1, "probs": {"A": 0.7, "B": 0.3}}


def serves(client, threshold):
    return eventually(lambda: client.decide(PREDICTION).threshold == threshold)


class Watched:
    def __init__(self, clients, source, **options):
        self._registry = CollectorRegistry()
        self.client = clients(source, registry=self._registry, **options)

    def metric(self, name, **labels):
        return self._registry.get_sample_value(f"conformal_client_{name}", labels)

    def fails_again(self):
        before = self.metric("errors_total")
        eventually(lambda: self.metric("errors_total") > before + 1)


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            served.asked_with.append(self.headers.get("If-None-Match"))
            status, etag, body = served.reply
            self.send_response(304 if status == 200 and served.asked_with[-1] == etag else status)
            self.send_header("ETag", etag)
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as served:
        served.asked_with, served.url = [], f"http://127.0.0.1:{served.server_port}"
        served.reply = 200, '"1"', bundle(document(0.5))
        threading.Thread(target=served.serve_forever, args=(0.05,)).start()
        yield served
        served.shutdown()


@pytest.mark.slow
def test_the_etag_advances_only_on_success_and_a_304_clears_an_error(clients, server):
    watched, good = Watched(clients, server.url), server.reply
    serves(watched.client, 0.5)
    for bad in [
        (200, '"2"', bundle(document(0.9, 2, task={"task": "unheard of"}))),
        (500, '"3"', ""),
    ]:
        server.reply = bad
        watched.fails_again()
        assert (watched.metric("failing"), watched.client.decide(PREDICTION).threshold) == (1, 0.5)
    server.reply = good
    eventually(lambda: watched.metric("failing") == 0)
    assert set(server.asked_with) == {None, '"1"'}
    assert watched.metric("revision", model="quiz") == 1


@pytest.mark.slow
def test_a_file_may_be_swapped_by_symlink_deleted_or_half_written(clients, tmp_path):
    link = tmp_path / "thresholds.json"

    def swap(revision):
        (tmp_path / f"v{revision}").write_text(bundle(document(revision / 10, revision)))
        (tmp_path / "next").symlink_to(f"v{revision}")
        (tmp_path / "next").replace(link)

    swap(1)
    watched = Watched(clients, link)
    serves(watched.client, 0.1)
    for revision, damage in enumerate(
        [link.unlink, lambda: link.write_text(bundle(document(0.9, 9))[:60])], 1
    ):
        damage()
        watched.fails_again()
        assert watched.client.decide(PREDICTION).threshold == revision / 10
        swap(revision + 1)
        serves(watched.client, (revision + 1) / 10)


def test_a_lower_revision_is_taken_only_once_what_is_held_is_stale(clients, server, monkeypatch):
    server.reply = 200, '"9"', bundle(document(0.5, 9))
    client = clients(server.url)
    serves(client, 0.5)
    server.reply = 200, '"1"', bundle(document(0.1, 1))
    eventually(lambda: server.asked_with.count('"1"') > 2)
    assert (client.decide(PREDICTION).revision, client.decide(PREDICTION).stale) == (9, False)
    monkeypatch.setattr(reloader, "STALE_AFTER_SECONDS", 0)
    serves(client, 0.1)
    assert client.decide(PREDICTION).stale


def test_with_the_monitor_down_the_cache_serves_and_says_if_it_is_old(clients, server, tmp_path):
    cache, down = tmp_path / "cache" / "thresholds.json", f"http://127.0.0.1:{free_port()}"
    serves(clients(server.url, cache_file=cache), 0.5)
    decision = clients(down, cache_file=cache).decide(PREDICTION)
    assert (decision.output, decision.stale) == (["A"], False)
    os.utime(cache, (0, 0))
    decision = clients(down, cache_file=cache).decide(PREDICTION)
    assert (decision.output, decision.stale) == (["A"], True)


@pytest.mark.parametrize(
    ("fields", "safest"),
    [
        (PREDICTION, ["A", "B"]),
        ({"confidence": 9}, False),
        ({"claims": [1, 2]}, []),
        ({"point": 1}, [-math.inf, math.inf]),
        ({"samples": [{"score": 1}, {"score": 0}]}, [0, 1]),
    ],
)
def test_with_a_corrupt_cache_and_no_monitor_it_gives_the_safest_output(
    clients, tmp_path, fields, safest
):
    (tmp_path / "cache").write_bytes(b"\x00\xff{")
    client = clients(f"http://127.0.0.1:{free_port()}", cache_file=tmp_path / "cache")
    decision = client.decide({"id": 1, **fields})
    assert not client.wait_ready(0.01)
    assert (decision.output, decision.stale, decision.unrestricted, decision.revision) == (
        safest,
        True,
        True,
        None,
    )
    assert json.loads(decision.event)["served"] == {"threshold": "Infinity"}


def test_the_callers_fallback_serves_an_unknown_model_and_a_misconfigured_one(client_of):
    client = client_of(
        document(task={"task": "interval"}), fallback_threshold={"quiz": 0.5, "other": 0.1}
    )
    decisions = [
        client.decide({**PREDICTION, "model": model}) for model in ("quiz", "other", "third")
    ]
    assert [(each.output, each.stale) for each in decisions] == [
        (["A"], True),
        ([], True),
        (["A", "B"], True),
    ]


def test_a_fallback_threshold_is_read_under_the_fallback_task(clients, tmp_path):
    task = {"task": "classification", "score": "aps", "randomize": False}
    assert clients(tmp_path / "none", fallback_threshold=0.1, fallback_task=task).decide(
        PREDICTION
    ).output == ["A"]


def test_a_callback_hears_of_each_change_and_its_failure_stops_nothing(clients, server):
    heard = []
    client = clients(server.url, on_change=lambda *change: (heard.append(change), 1 / 0))
    serves(client, 0.5)
    server.reply = 200, '"2"', bundle(document(0.6, 2))
    eventually(lambda: heard == [("quiz", 1), ("quiz", 2)])


def test_threads_and_asyncio_always_see_one_whole_document(clients, server):
    server.reply = 200, '"0"', bundle(document(0.0, 0))
    client = clients(server.url)
    serves(client, 0.0)

    def decide_until_the_last():
        while (decision := client.decide(PREDICTION)).revision < 5:
            assert decision.threshold == decision.revision / 10

    with ThreadPoolExecutor(2) as pool:
        work = [
            pool.submit(decide_until_the_last),
            pool.submit(asyncio.run, asyncio.to_thread(decide_until_the_last)),
        ]
        for revision in range(1, 6):
            server.reply = 200, f'"{revision}"', bundle(document(revision / 10, revision))
            serves(client, revision / 10)
        assert [each.result() for each in work] == [None, None]


def test_a_forked_child_gets_updates_and_nothing_heavy_is_imported(server, tmp_path):
    (tmp_path / "first").write_text(bundle(document(0.5)))
    (tmp_path / "second").write_text(bundle(document(0.6, 2)))
    script = f"""
import os, sys, time
from monitor import Client
client = Client("first")
assert client.wait_ready(30) and Client({server.url!r}).wait_ready(30)
if os.fork() == 0:
    os.replace("second", "first")
    for _ in range(3000):
        if client.decide({PREDICTION}).revision == 2:
            os._exit(0)
        time.sleep(0.01)
    os._exit(1)
assert os.wait()[1] == 0
heavy = {{"kafka", "rocksdict", "scipy", "numpy", "uvicorn", "starlette", "prometheus_client"}}
assert not heavy & set(sys.modules), heavy & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


@pytest.mark.parametrize("source", ["ftp://host/x", "kafka://", "kafka://user:secret@host:9092/t"])
def test_a_bad_source_is_refused_at_once_without_its_secret(source):
    with pytest.raises(ValueError, match="the source") as refused:
        Client(source)
    assert "secret" not in str(refused.value)
