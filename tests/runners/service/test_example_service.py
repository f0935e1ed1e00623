"""The example service under `gunicorn --preload`, while what it depends on fails."""

import json
import os
import random
import shutil
import subprocess
import sys
import threading
from http.client import HTTPConnection
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.support.processes import eventually, free_port

EXAMPLE = Path(__file__).parents[3] / "examples" / "service"
WORKERS = 3
WORDS = {
    "account": ["email", "locked", "login"],
    "billing": ["card", "invoice", "refund"],
    "shipping": ["late", "lost", "parcel"],
}


class Caller(threading.Thread):
    """Paced load on one connection, which stays with one worker and breaks if that worker dies."""

    def __init__(self, port, seed):
        super().__init__(daemon=True)
        self._connection = HTTPConnection("127.0.0.1", port, timeout=30)
        self._random = random.Random(seed)
        self._closed = threading.Event()
        self.labelling, self.failure = True, None
        self.answers = [self._post("/route", text="")]

    def run(self):
        try:
            while not self._closed.wait(0.02):
                team, other = self._random.choices(list(WORDS), k=2)
                words = self._random.choices(WORDS[team], k=3) + self._random.choices(WORDS[other])
                answer = self._post("/route", text=" ".join(words))
                assert answer["teams"], answer
                if self.labelling:
                    self._post("/feedback", id=answer["id"], team=team)
                self.answers.append(answer)
        except Exception as error:
            self.failure = error

    def close(self):
        self._closed.set()
        if self.is_alive():
            self.join()
        self._connection.close()

    def _post(self, path, **body):
        headers = {"content-type": "application/json"}
        self._connection.request("POST", path, json.dumps(body).encode(), headers)
        response = self._connection.getresponse()
        text = response.read()
        assert response.status in (200, 204), (response.status, text)
        return json.loads(text or "null")


def start_service(rig, monitor):
    port = free_port()
    environment = {
        **os.environ,
        "THRESHOLDS_SOURCE": monitor.url,
        "KAFKA_SERVERS": rig.kafka.servers,
        "PREDICTIONS_TOPIC": rig.predictions,
        "LABELS_TOPIC": rig.labels,
    }
    command = [
        sys.executable, "-m", "gunicorn", f"--chdir={EXAMPLE}", "--preload", f"--workers={WORKERS}",
        "--worker-class=asgi", f"--bind=127.0.0.1:{port}", "--keep-alive=300",
        "--graceful-timeout=5", "--no-control-socket", "app:app",
    ]  # fmt: skip
    process = subprocess.Popen(command, env=environment, stdout=sys.stdout, stderr=sys.stdout)
    rig.callback(process.wait, 60)
    rig.callback(process.terminate)
    return port


def load_every_worker(rig, port):
    callers = {}

    def reach_another():
        caller = Caller(port, seed=len(callers))
        if callers.setdefault(caller.answers[0]["worker"], caller) is caller:
            rig.callback(caller.close)
            caller.start()
        else:
            caller.close()
        return len(callers) == WORKERS

    eventually(reach_another)
    return list(callers.values())


@pytest.mark.long
def test_no_request_fails_and_every_worker_ends_on_the_newest_revision(rig):
    models = YAML(typ="safe").load(EXAMPLE / "monitor.yaml")["models"]
    monitor = rig.create().monitor(models=models).start()
    callers = load_every_worker(rig, start_service(rig, monitor))

    def until_every_caller(condition):
        def met():
            assert [caller.failure for caller in callers] == [None] * WORKERS
            return all(map(condition, callers))

        eventually(met)

    def serve_more():
        counts = {caller: len(caller.answers) for caller in callers}
        until_every_caller(lambda caller: len(caller.answers) >= counts[caller] + 50)

    def newest():
        return monitor.document("tickets")["revision"]

    until_every_caller(lambda caller: len(caller.answers[-1]["teams"]) < len(WORDS))

    monitor.kill()
    shutil.rmtree(monitor.folder / "state")
    serve_more()
    held = [caller.answers[-1] for caller in callers]
    assert not any(answer["stale"] for answer in held)
    before = max(answer["revision"] for answer in held)
    monitor.start()
    until_every_caller(lambda caller: caller.answers[-1]["revision"] > before)

    rig.kafka.stop()
    serve_more()
    before = newest()
    rig.kafka.start()
    until_every_caller(lambda caller: caller.answers[-1]["revision"] > before)

    # Without labels the threshold settles, so that there is a newest revision to end on.
    for caller in callers:
        caller.labelling = False
    serve_more()
    answered = {answer["id"] for caller in callers for answer in caller.answers[:]}
    eventually(lambda: answered <= {json.loads(r.value)["id"] for r in rig.read(rig.predictions)})
    monitor.reaches(predictions=len(answered))
    until_every_caller(lambda caller: caller.answers[-1]["revision"] == newest())

    for caller in callers:
        caller.close()
        assert caller.failure is None
        revisions = [answer["revision"] or 0 for answer in caller.answers]
        assert revisions == sorted(revisions)
        assert len({answer["worker"] for answer in caller.answers}) == 1
