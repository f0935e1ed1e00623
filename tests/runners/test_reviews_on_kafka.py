"""Picks are read from their topic and answered late, through `kill -9`, by `run` and `cluster`."""

import json
import os
import time

import pytest

from tests.support.cluster import PARTITIONS
from tests.support.processes import cli
from tests.support.verdicts import predictions, send

WITH_TOKEN = {**os.environ, "CONFORMAL_HTTP__TOKEN": "open sesame"}
HALF = 1500


@pytest.mark.parametrize("command", ["run", "cluster"])
def test_the_whole_loop_has_exact_counts(rig, command):
    topic = f"{rig.name}-reviews"
    model = {"trust_priority": 1, "review": {"per_day": 500, "topic": topic}}
    settings = {"cluster": {"partitions": PARTITIONS}, "label_horizon": "1d"}
    monitor = rig.create(2, 2).monitor(model, command=command, env=WITH_TOKEN, **settings)

    def serve(numbers):
        served = predictions("quiz", numbers)
        send(rig, rig.predictions, served, 2)
        send(rig, rig.labels, [{"id": each["id"], "label": "A"} for each in served], 2)

    def picks():
        return {record.key.decode(): json.loads(record.value) for record in rig.read(topic)}

    def restart():
        monitor.kill()
        monitor.start()

    old = predictions("quiz", range(-200, 0))
    rig.send(rig.predictions, old, timestamp_ms=int((time.time() - 3 * 86400) * 1000))
    monitor.start().reaches(predictions=200)
    serve(range(HALF))
    monitor.reaches(predictions=201)
    restart()
    serve(range(HALF, 2 * HALF))
    monitor.until(lambda: monitor.stream()["judge"]["labels"] == 2 * HALF)
    assert "judge_only" in monitor.status()["reasons"]
    monitor.until(lambda: len(picks()) == monitor.status()["reviews"][0]["picked"])
    picked = picks()
    assert 200 < len(picked) < HALF
    assert not picked.keys() & {each["id"] for each in old}

    missed = list(picked)[::20]
    reviews = [{"id": i, "label": "B" if i in missed else "A", "priority": 1} for i in picked]
    send(rig, rig.labels, reviews[:100], 2)
    restart()
    send(rig, rig.labels, reviews, 2)
    monitor.until(lambda: monitor.status()["duplicate_labels"] == 100)
    stream = monitor.reaches(labels=len(picked))
    weights = {event_id: pick["weight"] for event_id, pick in picked.items()}
    assert (stream["labels"], stream["misses"]) == (len(picked), len(missed))
    assert stream["weighted_coverage"] == pytest.approx(
        1 - sum(map(weights.get, missed)) / sum(weights.values())
    )
    assert (stream["judge"]["labels"], stream["judge"]["pairs"]) == (2 * HALF, len(picked))
    monitor.until(lambda: monitor.status()["reviews"][0]["answered"] == len(picked))
    assert monitor.metric("conformal_judge_coverage_ratio") == 1

    forget = ("forget", "quiz", "--since", "1h", "--reason", "wrong sheet", "--url", monitor.url)
    assert "token" in cli(*forget, status=1).stderr
    cli(*forget, env=WITH_TOKEN)
    monitor.until(lambda: monitor.status()["forgotten"])
    restart()
    stream = monitor.reaches(labels=len(picked))
    assert (stream["window_labels"], stream["misses"]) == (0, len(missed))
