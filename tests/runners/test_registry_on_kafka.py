"""Confluent's serializers, a real registry and Apache Kafka."""

import time

import pytest

from benchmarks.traffic import Traffic
from monitor.formats.events import Kind
from tests.support.cluster import totals
from tests.support.processes import cli, get
from tests.support.registry import Apicurio, Front
from tests.support.rig import Rig
from tests.support.serializers import Writer

pytestmark = pytest.mark.long

ROWS = 10_000
UNKNOWN = b"\0\0\x01\0\0rest"
EVENTS = list(Traffic(labelled=1, label_delay=0).events(range(ROWS)))
MODELS = {"m0": {"task": "classification", "adapt": "rolling"}}


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    with Apicurio(tmp_path_factory.mktemp("registry")) as server:
        yield server


def send(rig, events, *writers, at):
    """The writers take turns. Each record's key is its id."""
    for number, (kind, event) in enumerate(events):
        topic = rig.predictions if kind is Kind.PREDICTION else rig.labels
        write = writers[number // 2 % len(writers)]
        key, value = write(topic, {"id": event["id"]}), write(topic, event)
        rig.producer.send(topic, value, key, timestamp_ms=at + number)
    rig.producer.flush()


def inputs(rig):
    return [
        {"topic": rig.predictions, "kind": "prediction"},
        {"topic": rig.labels, "kind": "label", "fields": {"id": "key.id", "label": "value.label"}},
    ]


def waits(monitor):
    monitor.until(lambda: monitor.metric("conformal_waiting_for_schema") == 1)
    status = monitor.status()
    assert "cannot reach the Schema Registry" in status["schema_registry"]["problem"]
    assert "Records are waiting for a schema" in get(monitor.url)
    assert monitor.metric("conformal_verdict", verdict="unknown")
    assert "none is lost" in monitor.log()
    get(f"{monitor.url}/healthz")


def test_every_encoding_gives_the_same_results_through_an_outage_and_a_kill(rig, registry):
    front = rig.enter_context(Front(registry.url))
    runs, now = {}, int(time.time() * 1000) - 60_000
    for encoding in ("json", "avro", "protobuf"):
        own = rig.enter_context(Rig(rig.kafka, rig.folder)).create()
        settings = {"schema_registry": {"url": front.url}, "inputs": inputs(own)}
        monitor = own.monitor(
            folder=encoding, models=MODELS, **settings if encoding != "json" else {}
        )
        send(own, EVENTS[:ROWS], Writer(registry.url, encoding), at=now)
        runs[encoding] = own, monitor.launch()
    for _, monitor in runs.values():
        monitor.reaches(labels=ROWS // 2)

    front.is_down = True
    for encoding, (own, _) in runs.items():
        versions = Writer(registry.url, encoding, 2), Writer(registry.url, encoding)
        send(own, EVENTS[ROWS:], *versions, at=now + ROWS)
    waiting = [monitor for _, monitor in list(runs.values())[1:]]
    for monitor in waiting:
        waits(monitor)
        monitor.kill()
        monitor.launch()
    for monitor in waiting:
        waits(monitor)
        assert monitor.stream()["labels"] == ROWS // 2
        assert monitor.status()["kafka"]["read_up_to"] is None
    front.is_down = False

    results = []
    for _, monitor in runs.values():
        stream = monitor.reaches(labels=ROWS)
        results.append((totals(monitor), stream["threshold"]))
    assert results[0] == results[1] == results[2]
    assert 0 < results[0][0]["m0", "*", "misses"] < ROWS == results[0][0]["m0", "*", "predictions"]
    assert 0 < results[0][1] < 1
    assert [monitor.metric("conformal_waiting_for_schema") for monitor in waiting] == [0, 0]


@pytest.mark.parametrize("command", ["run", "cluster"])
def test_nothing_expires_while_labels_wait_for_their_schema(rig, registry, command):
    front = rig.enter_context(Front(registry.url))
    front.is_down = True
    rig.create(2, 2)
    events, now = EVENTS[:400], int(time.time() * 1000)
    send(rig, events[::2], Writer(registry.url, "json"), at=now)
    rig.send(rig.labels, [UNKNOWN] * 10, timestamp_ms=now)
    writers = [Writer(registry.url, each) for each in ("avro", "protobuf", "json_schema")]
    send(rig, events[1::2], *writers, at=now)
    monitor = rig.monitor(
        command=command,
        models=MODELS,
        schema_registry={"url": front.url},
        inputs=inputs(rig),
        label_horizon=2,
        cluster={"partitions": 1},
        kafka={"rejects_topic": rig.rejects},
    ).start()
    if command == "cluster":  # It reads the other partitions meanwhile.
        monitor.reaches(predictions=200)
    waits(monitor)
    time.sleep(4)  # Past the horizon.
    status = monitor.status()
    assert (status["expired_predictions"], status["kafka"]["read_up_to"]) == (0, None)
    front.is_down = False

    assert monitor.reaches(labels=200)["predictions"] == 200
    monitor.until(lambda: monitor.status()["rejected"]["unknown_schema"] == 10)
    monitor.until(lambda: [each.value for each in rig.read(rig.rejects)] == [UNKNOWN] * 10)
    assert monitor.log().count("holding partitions") == (command == "cluster")

    if command == "run":
        said = cli("check", "--config", monitor.config_file).stdout
        assert "10 as unknown_schema" in said
        assert "200 of 200 predictions joined" in said
        assert """with key '{"id":""" in said
        front.is_down = True
        failed = cli("check", "--config", monitor.config_file, status=1)
        assert "cannot reach the Schema Registry" in failed.stderr
