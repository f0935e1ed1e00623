"""Workers on Apache Kafka count what `run` counts, whatever befalls them."""

import random
import shutil
import signal
import threading
from collections import Counter
from contextlib import contextmanager

import numpy as np
import pytest

from monitor import Client, Reporter
from tests.support.cluster import Cluster, totals
from tests.support.traffic import MODELS, serve


def test_two_workers_count_what_run_counts_for_every_task(rig):
    rig.create(3, 2)
    single = rig.monitor(models=MODELS, kafka={"thresholds_topic": None}).start()
    client, rng = rig.enter_context(Client(single.url)), np.random.default_rng(0)
    assert client.wait_ready(60)
    cluster = Cluster(rig, models=MODELS, kafka={"rejects_topic": rig.rejects}).add(2).settle()
    misses = Counter()
    for step in range(2):
        served = [
            (task, *serve(client, task, f"{task}-{step}-{number}", rng))
            for number in range(600)
            for task in MODELS
        ]
        predictions = [decision.event for _, decision, _, _ in served]
        labels = [label for _, _, label, _ in served[: 500 * len(MODELS)]]
        misses.update(task for task, _, _, missed in served[: 500 * len(MODELS)] if missed)
        rig.send(rig.labels, labels[:1000])
        rig.send(rig.predictions, [*predictions, *predictions[:70], b"junk"])
        rig.send(rig.predictions, [None], key=b"gone")
        rig.send(rig.labels, [*labels[1000:], *labels[:30], {"id": f"orphan {step}", "label": 0}])
        single.until(lambda done=step + 1: single.status()["duplicate_labels"] == 30 * done)
    expected = {
        **{(task, "*", "predictions"): 1200 for task in MODELS},
        **{(task, "*", "labels"): 1000 for task in MODELS},
        **{(task, "*", "misses"): count for task, count in misses.items()},
        "duplicate_predictions": 140,
        "duplicate_labels": 60,
        "unlabelled": 200 * len(MODELS),
        "orphan_labels": 2,
        "invalid_json": 2,
        "tombstone": 2,
    }
    single.until(lambda: totals(single) == expected)
    cluster.reaches(expected)

    def sizes(*monitors):
        streams = [stream for each in monitors for stream in each.status()["streams"]]
        return {s["model"]: (round(s["mean_size"] or 0, 9), s["unrestricted"]) for s in streams}

    assert sizes(*cluster.workers) == sizes(single)
    for name in ("predictions_total", "misses_total", "set_size_count", "pending_predictions"):
        assert cluster.metric(f"conformal_{name}") == single.metric(f"conformal_{name}")
    assert len({cluster.owner(task) for task in MODELS}) == 2
    for worker in cluster.workers:
        assert {worker.document(task)["model"] for task in MODELS} == set(MODELS)
    assert [record.value for record in rig.read(rig.rejects)].count(b"junk") == 2


@contextmanager
def flowing(rig):
    """Traffic with labels that lag, so that there is always state to lose. Yields its totals."""
    expected, stop, rng = Counter(), threading.Event(), random.Random(0)

    def send():
        late = []
        while not stop.wait(0.05):
            start = expected["quiz", "*", "predictions"]
            numbers = range(start, start + 50)
            served = {"probs": {"A": 0.8, "B": 0.2}, "served": {"threshold": 0.5}}
            rig.send(rig.predictions, [{"id": number, **served} for number in numbers])
            late += [{"id": number, "label": rng.choice("AAAAAAAAAB")} for number in numbers]
            labels = [late.pop(rng.randrange(len(late))) for _ in range(40)]
            rig.send(rig.labels, labels)
            expected["quiz", "*", "predictions"] += 50
            expected["quiz", "*", "labels"] += 40
            expected["quiz", "*", "misses"] += sum(label["label"] == "B" for label in labels)
            expected["unlabelled"] += 10

    sender = threading.Thread(target=send)
    sender.start()
    try:
        yield expected
    finally:
        stop.set()
        sender.join()


def keeps_up(cluster, expected):
    target = expected["quiz", "*", "labels"] + 200
    cluster.until(lambda: cluster.totals().get(("quiz", "*", "labels"), 0) >= target)


def assert_revisions_rose(cluster):
    revisions = [document["revision"] for document in cluster.published()]
    assert len(revisions) > 3
    assert revisions == sorted(set(revisions))


def test_counts_stay_exact_when_the_owner_dies_with_its_disk_and_others_join(rig):
    cluster = Cluster(rig.create(3, 2)).add(2).settle()
    with flowing(rig) as expected:
        keeps_up(cluster, expected)
        owner = cluster.owner()
        owner.kill()
        shutil.rmtree(owner.folder / "state")
        keeps_up(cluster, expected)
        cluster.add(2).settle()
        keeps_up(cluster, expected)
        cluster.owner().stop()
        keeps_up(cluster, expected)
    cluster.reaches(expected)
    assert_revisions_rose(cluster)
    assert cluster.metric("conformal_foreign_documents_total") == 0
    assert cluster.metric("conformal_lost_offsets_total") == 0


@pytest.mark.long
def test_a_frozen_owner_that_wakes_after_its_replacement_changes_nothing(rig):
    cluster = Cluster(rig.create(3, 2)).add(2).settle()
    with flowing(rig) as expected:
        keeps_up(cluster, expected)
        frozen = cluster.owner()
        (other,) = set(cluster.workers) - {frozen}
        frozen.process.send_signal(signal.SIGSTOP)
        target = expected["quiz", "*", "labels"] + 200
        other.until(lambda: other.stream()["labels"] >= target, 120)
        frozen.process.send_signal(signal.SIGCONT)
        cluster.until(lambda: "joining again" in frozen.log())
        keeps_up(cluster.settle(), expected)
    cluster.reaches(expected)
    assert len(cluster.workers) == 2
    assert_revisions_rose(cluster)


@pytest.mark.long
def test_workers_wait_for_kafka_and_outlive_its_restart(rig):
    rig.kafka.stop()
    cluster = Cluster(rig).add(2)
    worker = cluster.workers[0]
    worker.until(lambda: "cannot reach Kafka" in worker.log())
    rig.kafka.start()
    worker.until(lambda: "waiting for these topics" in worker.log())
    rig.create(3, 2)
    with flowing(rig) as expected:
        keeps_up(cluster.settle(), expected)
        rig.kafka.stop()
        worker.until(lambda: worker.metric("conformal_broker_reachable") == 0)
        assert worker.document()["revision"] > 0
        rig.kafka.start()
        keeps_up(cluster, expected)
    cluster.reaches(expected)
    assert len(cluster.workers) == 2
    assert_revisions_rose(cluster)


def test_a_classifiers_answers_are_judged_by_labels_in_run_and_in_a_cluster(rig):
    rig.create(3, 2)
    fixed = {"adapt": "frozen", "initial_threshold": 0.6}
    models = {"gate": {"task": "answer", "promise": "shown", "classes": ["a", "b"], **fixed}}
    single = rig.monitor(models=models, kafka={"thresholds_topic": None}).start()
    client = rig.enter_context(Client(single.url))
    assert client.wait_ready(60)
    cluster = Cluster(rig, models=models).add(2).settle()
    topics = {"predictions_topic": rig.predictions, "labels_topic": rig.labels}
    cases = [([0.1, 0.9], "b"), ([0.1, 0.9], "a"), ([0.9, 0.1], "a"), ([0.5, 0.5], "b")] * 10
    with Reporter(rig.kafka.servers, **topics) as reporter:
        for number, (probs, label) in enumerate(cases):
            reporter.decision(client.decide({"id": number, "probs": probs}))
            reporter.label({"id": number, "label": label})
        assert reporter.flush(60)
    counts = {"predictions": 40, "labels": 30, "misses": 10}
    expected = {("gate", "*", name): count for name, count in counts.items()}.items()
    single.until(lambda: expected <= totals(single).items())
    cluster.until(lambda: expected <= cluster.totals().items())
