"""Adaptation, time, pins and mapped inputs on a cluster, on Apache Kafka."""

import json
import os
import time
from collections import deque

import numpy as np
import pytest
from kafka import TopicPartition

from monitor import Client
from monitor.core.migrations import read_pins
from tests.support.cluster import Cluster
from tests.support.processes import cli, eventually

SERVED = {"probs": {"A": 0.8, "B": 0.2}, "served": {"threshold": 0.5}}
WITH_TOKEN = {**os.environ, "CONFORMAL_HTTP__TOKEN": "open sesame"}


def predict(rig, numbers, **options):
    rig.send(rig.predictions, [{"id": number, **SERVED} for number in numbers], **options)


def label(rig, numbers):
    rig.send(rig.labels, [{"id": number, "label": "A"} for number in numbers])


@pytest.mark.long
def test_with_the_client_in_the_loop_coverage_holds_while_the_model_degrades(rig):
    cluster = Cluster(rig.create(3, 2), {"initial_threshold": 0.8}).add(2).settle()
    predict(rig, ["first"])
    (bystander,) = set(cluster.workers) - {cluster.owner()}
    client, rng = rig.enter_context(Client(bystander.url)), np.random.default_rng(0)
    assert client.wait_ready(60)
    steps, size = 60, 400
    late, missed, missed_if_frozen = deque(), 0, 0
    for step in range(steps):
        noise = 0 if step < 15 else 0.4
        events, labels = [], []
        for number, probs in enumerate(rng.dirichlet([0.3] * 4, size), step * size):
            truth = int(rng.integers(4) if rng.random() < noise else rng.choice(4, p=probs))
            decision = client.decide({"id": number, "probs": probs})
            events.append(decision.event)
            labels.append({"id": number, "label": truth})
            missed += truth not in decision.output
            missed_if_frozen += 1 - probs[truth] > 0.8
        rig.send(rig.predictions, events)
        late.append(labels)
        if len(late) > 2:
            rig.send(rig.labels, late.popleft())
        # At most five steps are in flight, however slow the machine is.
        cluster.until(
            lambda step=step: cluster.totals().get(("quiz", "*", "labels"), 0) >= (step - 4) * size
        )
    rig.send(rig.labels, [each for labels in late for each in labels])
    stream = cluster.owner().reaches(labels=steps * size)
    print(
        f"coverage {stream['coverage']:.4f}; frozen {1 - missed_if_frozen / stream['labels']:.4f}"
    )
    assert stream["misses"] == missed
    assert stream["coverage"] == pytest.approx(0.9, abs=0.01)
    assert missed_if_frozen > 2 * missed


@pytest.mark.long
def test_timers_run_on_idle_partitions_and_a_record_from_next_year_expires_nothing(rig):
    model = {"label_batch": 2}
    cluster = Cluster(rig.create(3, 2), model, label_horizon=20).add(2).settle()
    predict(rig, range(100))
    predict(rig, ["next year"], timestamp_ms=int(time.time() + 365 * 86400) * 1000)
    cluster.reaches({("quiz", "*", "predictions"): 101, "unlabelled": 101})
    label(rig, range(60))
    owner = cluster.owner()
    owner.reaches(labels=60)
    assert owner.status()["held_labels"] == 0
    cluster.until(lambda: cluster.metric("conformal_pending_predictions") == 0)
    assert sum(worker.status()["expired_predictions"] for worker in cluster.workers) == 41
    revision = owner.document()["revision"]
    cluster.until(lambda: all(w.document()["revision"] > revision for w in cluster.workers))


@pytest.mark.long
def test_an_old_backlog_is_joined_before_anything_expires(rig):
    rig.create(3, 2)
    long_ago = int(time.time() - 86400) * 1000
    predict(rig, range(3000), timestamp_ms=long_ago)
    rig.send(rig.labels, [{"id": n, "label": "A"} for n in range(3000)], timestamp_ms=long_ago + 1)
    cluster = Cluster(rig, label_horizon=60).add(2)
    cluster.reaches({("quiz", "*", "predictions"): 3000, ("quiz", "*", "labels"): 3000})


@pytest.mark.long
def test_a_move_from_run_keeps_the_window_the_pins_and_rising_revisions(rig):
    model = {"score": "given", "adapt": "rolling", "window": 100, "min_labels": 10}
    single = rig.create(2, 2).monitor(model, env=WITH_TOKEN).start()
    rig.send(rig.predictions, [{"id": n, "scores": {"A": n}} for n in range(99)])
    label(rig, range(99))
    assert single.reaches(labels=99)["threshold"] == 89
    pin = ("pin", "quiz", 5, "--reason", "audit", "--group")
    cli(*pin, "law", "--url", single.url, env=WITH_TOKEN)

    trial = {"thresholds_topic": f"{rig.thresholds}-trial"}
    cluster = Cluster(rig, model, kafka=trial, env=WITH_TOKEN).add(2).settle()
    cluster.owner().reaches(labels=99)
    for process in (single, *cluster.workers):
        process.stop()
    before = len(cluster.published())
    for worker in cluster.launched:
        worker.config["kafka"]["thresholds_topic"] = rig.thresholds
        worker.launch()
    first = cluster.until(lambda: cluster.published()[before:])[0]
    assert [pin.slice.value for pin in read_pins(first["pins"])] == ["law"]
    assert 89 in [entry["threshold"] for entry in first["thresholds"]]

    (bystander,) = set(cluster.settle().workers) - {cluster.owner()}
    client = rig.enter_context(Client(f"kafka://{rig.kafka.servers}/{rig.thresholds}"))

    def served():
        asked = ({"id": 1, "scores": {"A": 0}, "group": group} for group in ("law", "art"))
        return [client.decide(each).threshold for each in asked]

    cli(*pin, "art", "--url", bystander.url, env=WITH_TOKEN)
    eventually(lambda: served() == [5, 5])
    cli("unpin", "quiz", "--group", "law", "--url", bystander.url, env=WITH_TOKEN)
    eventually(lambda: served() == [89, 5])
    revisions = [document["revision"] for document in cluster.published()]
    assert revisions == sorted(set(revisions))
    assert cluster.owner().status()["other_writers"] == {}


def test_a_mixed_topic_with_transactions_is_mapped_and_does_not_stop_the_clock(rig):
    topic = f"{rig.name}-events"
    rig.create_topics({topic: 2})
    inputs = [
        {"topic": topic, "kind": kind, "where": f"value.type == '{kind}'", "fields": fields}
        for kind, fields in (
            ("prediction", {"id": "headers.request", "probs": "value.p"}),
            ("label", {"id": "key", "label": "value.answer"}),
        )
    ]
    cluster = Cluster(rig, {"assume_correct_after": 8, "initial_threshold": 0.5}, inputs=inputs)
    cluster.add().settle()
    producer = rig.new_producer(transactional_id=rig.name)
    producer.init_transactions()
    for numbers, end in ((range(10), "commit"), (range(10, 20), "abort")):
        producer.begin_transaction()
        for number in numbers:
            event = {"type": "prediction", "p": [0.9, 0.1]}
            rig.send(topic, [event], producer, headers=[("request", b"r%d" % number)])
        rig.send(topic, [{"type": "label", "answer": 1}], producer, key=b"r%d" % numbers[0])
        getattr(producer, f"{end}_transaction")()
    stream = cluster.owner().reaches(labels=10)
    assert (stream["predictions"], stream["misses"]) == (10, 1)
    cluster.until(lambda: cluster.owner().status()["lag"] == 0)


@pytest.mark.long
def test_what_retention_took_is_counted_or_stops_the_worker_with_the_remedy(rig):
    cluster = Cluster(rig.create()).add()
    predict(rig, range(10))
    worker = cluster.owner()
    worker.reaches(predictions=10)
    worker.stop()
    predict(rig, range(10, 30))
    with rig.admin() as admin:
        admin.delete_records({TopicPartition(rig.predictions, 0): 25})
    assert worker.start().reaches(predictions=15)["predictions"] == 15
    assert worker.status()["lost_offsets"] == 15
    assert "offsets 10 to 24 were deleted" in worker.log()

    worker.stop()
    inner = TopicPartition(f"{rig.name}-by-id", 0)
    rig.send(inner.topic, [b"never read"], partition=0)
    with rig.admin() as admin:
        admin.delete_records({inner: -1})
    assert worker.launch().process.wait(120) == 1
    assert f"reset the group {rig.name}-cluster" in worker.log()

    worker.config["cluster"]["partitions"] = 5
    assert worker.launch().process.wait(120) == 2
    assert "cluster.partitions is 5" in worker.log()
    assert "Traceback" not in worker.log()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"kafka": {"start": "latest"}}, "kafka.start"),
        ({"kafka": {"thresholds_topic": None}}, "kafka.thresholds_topic"),
        ({"kafka": {"client": {"max_poll_records": 9}}}, "kafka.client.max_poll_records"),
        ({"name": "my monitor"}, "name"),
    ],
)
def test_a_setting_that_cannot_be_honoured_is_refused_by_name(tmp_path, settings, named):
    config = {"models": {"quiz": {"task": "classification"}}, **settings}
    (tmp_path / "monitor.yaml").write_text(json.dumps(config))
    refused = cli("cluster", "--config", tmp_path / "monitor.yaml", status=2, timeout=60)
    assert f"{named}:" in refused.stderr
