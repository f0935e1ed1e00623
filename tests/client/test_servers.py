"""The client and the reporter under the ways in which Python is really served."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

from monitor import Reporter
from tests.support.documents import bundle, document
from tests.support.processes import eventually, free_port, get, get_json

BIN = Path(sys.executable).parent
WORKERS = 3
SERVERS = {
    "uwsgi": f"--master --die-on-term --processes {WORKERS} --module worker_app "
    f"--virtualenv {sys.prefix} --http-socket",
    "gunicorn": f"--preload --no-control-socket --workers {WORKERS} worker_app --bind",
}


@pytest.fixture
def app(rig):
    """What `Popen` needs to run the app."""
    shutil.copy(Path(__file__).with_name("worker_app.py"), rig.create().folder)
    (rig.folder / "thresholds.json").write_text(bundle(document(0.5)))
    (rig.folder / "newer.json").write_text(bundle(document(0.75, revision=2)))
    environment = {**os.environ, "SERVERS": rig.kafka.servers, "TOPIC": rig.predictions}
    return {"cwd": rig.folder, "env": environment}


def ids_in(rig, topic):
    return sorted(json.loads(record.value)["id"] for record in rig.read(topic))


@pytest.mark.parametrize("server", ["gunicorn", pytest.param("uwsgi", marks=pytest.mark.long)])
def test_every_worker_reloads_and_reports_and_is_in_the_metrics(rig, app, server):
    address, sent = f"127.0.0.1:{free_port()}", []
    (rig.folder / "metrics").mkdir()
    app["env"]["PROMETHEUS_MULTIPROC_DIR"] = str(rig.folder / "metrics")
    process = subprocess.Popen([BIN / server, *SERVERS[server].split(), address], **app)
    rig.callback(process.wait)
    rig.callback(process.terminate)

    def all_serve(threshold):
        ids = [f"/{len(sent) + number}" for number in range(4 * WORKERS)]
        with ThreadPoolExecutor(len(ids)) as pool:
            served = dict(pool.map(get_json, (f"http://{address}{each}" for each in ids)))
        sent.extend(ids)
        return list(served.values()) == [threshold] * WORKERS

    eventually(lambda: get(f"http://{address}/metrics") is not None)
    eventually(lambda: all_serve(0.5))
    (rig.folder / "newer.json").replace(rig.folder / "thresholds.json")
    eventually(lambda: all_serve(0.75), 30)
    for line in (f"conformal_reporter_sent_total {len(sent)}.0", 'revision{model="quiz"} 2.0'):
        eventually(lambda line=line: line in get(f"http://{address}/metrics"), 30)
    all_serve(0.75)
    process.send_signal(signal.SIGTERM)
    process.wait(60)
    assert ids_in(rig, rig.predictions) == sorted(sent)


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_every_child_of_multiprocessing_reloads_and_reports(rig, app, method):
    subprocess.run([sys.executable, "worker_app.py", method], **app, check=True, timeout=120)
    expected = [f"{name}-{number}" for name in "abcd" for number in range(100)]
    assert ids_in(rig, rig.predictions) == sorted([*expected, "parent"])


@pytest.mark.parametrize(
    "settings",
    [None, {"cleanup.policy": "compact"}, {"message.timestamp.before.max.ms": "60000"}],
    ids=["a missing topic", "no key on a compacted topic", "a refused timestamp"],
)
def test_an_event_that_kafka_will_never_take_is_dropped_alone(
    rig, client_of, settings, caplog, monkeypatch
):
    rig.create_topics({rig.predictions: 1})
    if settings is not None:
        with rig.admin() as admin:
            topics = {rig.labels: {"num_partitions": 1, "configs": settings}}
            admin.create_topics(topics, wait_for_metadata=True)
    is_by_time, client = (
        "message.timestamp.before.max.ms" in (settings or ()),
        client_of(document()),
    )
    topics = {"predictions_topic": rig.predictions, "labels_topic": rig.labels}
    with Reporter(rig.kafka.servers, **topics) as reporter:
        for number in range(30):
            reporter.decision(client.decide({"id": number, "probs": [1]}))
            at = time.time() - 3600 * (number % 10 == 3)
            with monkeypatch.context() as patch:
                patch.setattr(
                    "monitor.client.reporter.time", SimpleNamespace(time=lambda at=at: at)
                )
                reporter.label({"id": number, "label": 0})
            time.sleep(number / 5000)  # So that some are on their way when a refusal comes.
        assert reporter.flush(60)
        assert reporter.dropped == (3 if is_by_time else 30)
    assert ids_in(rig, rig.predictions) == list(range(30))
    if is_by_time:
        assert ids_in(rig, rig.labels) == [number for number in range(30) if number % 10 != 3]
    assert f"the topic {rig.labels}" in caplog.text


@pytest.mark.parametrize("command", ["run", "cluster"])
def test_a_document_at_the_last_revision_is_ignored_and_publishing_goes_on(rig, clients, command):
    rig.create().create_topics({rig.thresholds: 1})
    rig.send(rig.thresholds, [document(0.123, revision=2**62)], key=b"quiz")
    monitor = rig.monitor({"initial_threshold": 0.5}, command=command, cluster={"partitions": 2})
    client = clients(f"kafka://{rig.kafka.servers}/{rig.thresholds}")
    monitor.start().until(lambda: client.wait_ready(0))
    decision = client.decide({"id": 1, "probs": [1]})
    assert (decision.threshold, decision.revision < 2**53) == (0.5, True)
