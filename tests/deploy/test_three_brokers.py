"""`run` and `cluster` on three brokers, while those restart, die and leave a partition leaderless."""

import json
import random
import threading
import time
from collections import Counter
from contextlib import contextmanager

import pytest
from confluent_kafka import Producer

from tests.support.brokers import Brokers
from tests.support.cluster import Cluster
from tests.support.rig import Rig

pytestmark = [pytest.mark.deploy, pytest.mark.timeout(1200)]
both = pytest.mark.parametrize("command", ["run", "cluster"])

LABELS = ("quiz", "*", "labels")
SPREAD = [[1, 2, 3], [2, 3, 1], [3, 1, 2]]
SERVED = {"probs": {"A": 0.8, "B": 0.2}, "served": {"threshold": 0.5}}


@pytest.fixture(scope="module")
def brokers(tmp_path_factory):
    with Brokers(tmp_path_factory.mktemp("brokers")) as made:
        yield made


@pytest.fixture
def rig(brokers, tmp_path):
    brokers.start()
    with Rig(brokers, tmp_path) as made:
        yield made


def launch(rig, command, **settings):
    """One `run`, or two workers, behind the same few methods."""
    monitors = Cluster(rig, **settings)
    if command == "cluster":
        return monitors.add(2).settle()
    monitors.launched.append(rig.monitor(**settings).start())
    return monitors


class Sender:
    """Idempotent, so that a retry across a change of leader writes no record twice."""

    def __init__(self, rig):
        settings = {"enable.idempotence": True, "log_level": 0, "on_delivery": self._delivered}
        self._producer = Producer({"bootstrap.servers": rig.kafka.servers, **settings})
        self._errors = set()

    def send(self, topic, events, **options):
        for event in events:
            self._producer.produce(topic, json.dumps(event), str(event["id"]), **options)
        self._producer.poll(0)

    def flush(self):
        assert self._producer.flush(120) == 0
        assert self._errors == {None}

    def _delivered(self, error, _):
        self._errors.add(error and str(error))


@contextmanager
def flowing(rig):
    """Traffic that never waits for a broker, with labels that lag. Yields its totals."""
    expected, stop, rng, sender = Counter(), threading.Event(), random.Random(0), Sender(rig)

    def send():
        late = []
        while not stop.wait(0.1):
            start = expected["quiz", "*", "predictions"]
            numbers = range(start, start + 10)
            sender.send(rig.predictions, [{"id": number, **SERVED} for number in numbers])
            late += [{"id": number, "label": rng.choice("AAAAAAAAAB")} for number in numbers]
            labels = [late.pop(rng.randrange(len(late))) for _ in range(8)]
            sender.send(rig.labels, labels)
            expected["quiz", "*", "predictions"] += 10
            expected[LABELS] += 8
            expected["quiz", "*", "misses"] += sum(label["label"] == "B" for label in labels)
            expected["unlabelled"] += 2

    thread = threading.Thread(target=send)
    thread.start()
    try:
        yield expected
    finally:
        stop.set()
        thread.join()
    sender.flush()


@both
def test_a_rolling_restart_and_a_killed_leader_leave_exact_counts(rig, brokers, command):
    brokers.create(rig.predictions, SPREAD)
    brokers.create(rig.labels, SPREAD)
    monitors = launch(rig, command)

    def keeps_up():
        target = expected[LABELS] + 50
        monitors.until(lambda: monitors.totals().get(LABELS, 0) >= target, 240)

    with flowing(rig) as expected:
        keeps_up()
        for node in brokers.nodes.values():
            node.stop()
            keeps_up()
            brokers.start()
        brokers.nodes[brokers.leaders(rig.predictions)[0]].kill()
        keeps_up()
        brokers.start()
        keeps_up()
    monitors.reaches(expected)
    assert monitors.workers == monitors.launched
    assert monitors.metric("conformal_lost_offsets_total") == 0
    assert brokers.replication(rig.thresholds) == {3}

    last = monitors.owner().document()["revision"]
    monitors.until(lambda: monitors.published()[-1]["revision"] >= last)
    revisions = [document["revision"] for document in monitors.published()]
    print(command, dict(expected), len(revisions), "revisions")
    assert len(revisions) > 5
    assert revisions == sorted(set(revisions))


@both
def test_a_partition_with_no_leader_holds_up_expiry_but_not_the_others(rig, brokers, command):
    horizon, away = 20, 2
    brokers.create(rig.predictions, SPREAD)
    brokers.create(rig.labels, [[1], [2], [3]])
    monitors, sender = launch(rig, command, label_horizon=horizon), Sender(rig)

    def send(numbers, partition):
        sender.send(rig.predictions, [{"id": number, **SERVED} for number in numbers])
        labels = [{"id": number, "label": "A" if number % 20 else "B"} for number in numbers]
        sender.send(rig.labels, labels, partition=partition)
        sender.flush()

    def summed(name):
        return sum(worker.status()[name] for worker in monitors.workers)

    def counts(labels):
        monitors.until(lambda: monitors.totals().get(LABELS) == labels)

    send(range(600), away)
    counts(600)
    monitors.until(lambda: monitors.owner().stream()["verdict"] == "kept")

    brokers.nodes[3].stop()
    monitors.until(lambda: brokers.leaders(rig.labels)[away] == -1)
    # For all that the monitor knows, their labels are in the partition that is away.
    sender.send(rig.predictions, [{"id": f"waits {n}", **SERVED} for n in range(50)])
    send(range(600, 700), 0)
    counts(700)
    time.sleep(horizon + 5)
    send(range(700, 800), 1)
    counts(800)
    monitors.until(lambda: monitors.owner().status()["verdict"] != "kept", 240)
    assert monitors.owner().stream()["verdict"] != "kept"
    assert (summed("pending"), summed("expired_predictions")) == (50, 0)

    brokers.start()
    send(range(800, 900), away)
    counts(900)
    monitors.until(lambda: summed("expired_predictions") == 50)
    monitors.until(lambda: monitors.owner().stream()["verdict"] == "kept")
    assert monitors.workers == monitors.launched
    assert monitors.metric("conformal_lost_offsets_total") == 0
