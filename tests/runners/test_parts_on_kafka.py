"""Classes, segments and items, served by a client and counted exactly by `run` and `cluster`."""

import json
import os
from collections import Counter

import pytest

from monitor import Client
from tests.support.cluster import PARTITIONS
from tests.support.processes import cli
from tests.support.slices import uneven_rows
from tests.support.verdicts import send

WITH_TOKEN = {**os.environ, "CONFORMAL_HTTP__TOKEN": "open sesame"}
MODELS = {
    "classes": {"task": "classification", "by_class": True},
    "segments": {"task": "classification", "segments": ["language", "tier"]},
    "tags": {"task": "items", "segments": ["tier"]},
}
ROUND = 500


@pytest.mark.parametrize("command", ["run", "cluster"])
def test_each_part_has_the_clients_own_counts_through_a_crash_and_can_be_pinned(rig, command):
    monitor = rig.create(2, 2).monitor(
        command=command, models=MODELS, env=WITH_TOKEN, cluster={"partitions": PARTITIONS}
    )
    labels, misses = Counter(), Counter()

    def serve(client, turn):
        events, answers = [], []
        for number, row in enumerate(uneven_rows(ROUND, turn, classes=4)):
            for model in MODELS:
                event_id, probs, label = f"{model}-{turn}-{number}", row["probs"], row["label"]
                asked = {"items": probs} if model == "tags" else {"probs": probs}
                decision = client.decide(
                    {"id": event_id, "model": model, "segments": row["segments"], **asked}
                )
                events.append(json.loads(decision.event))
                answer = {"relevant": [label]} if model == "tags" else {"label": label}
                answers.append({"id": event_id, **answer})
                parts = [row["segments"][name] for name in MODELS[model].get("segments", ())]
                for part in parts or [str(label)]:
                    labels[model, part] += 1
                    misses[model, part] += label not in decision.output
        send(rig, rig.predictions, events, 2)
        send(rig, rig.labels, answers, 2)

    def counted():
        status = monitor.status()
        pools = [s for s in status["streams"] if s["model"] == "classes"]
        parts = [(("classes", each["class"]), each) for s in pools for each in s["classes"]]
        parts += [((each["model"], each["value"]), each) for each in status["segments"]]
        return {name: (each["labels"], each["misses"]) for name, each in parts}

    def is_exact():
        return counted() == {name: (labels[name], misses[name]) for name in labels}

    def decided(client, model, **fields):
        return client.decide({"id": "x", "model": model, "probs": [0.4, 0.3, 0.3, 0.0], **fields})

    with Client(monitor.start().url) as client:
        monitor.until(lambda: all(decided(client, m, items=[1]).revision for m in MODELS))
        serve(client, 0)
        monitor.until(is_exact)
        monitor.until(lambda: not any(decided(client, m, items=[1]).unrestricted for m in MODELS))
        serve(client, 1)
        monitor.kill()
        serve(client, 2)
        monitor.start().until(is_exact)
        assert all(misses.values())
        assert monitor.metric("conformal_segment_coverage_ratio", model="segments", value="fi")

        pin = ("--reason", "test", "--url", monitor.url)
        cli("pin", "classes", "1", "--class", "3", *pin, env=WITH_TOKEN)
        cli("pin", "segments", "1", "--segment", "tier=free", *pin, env=WITH_TOKEN)
        refused = cli("pin", "segments", "1", "--class", "3", *pin, env=WITH_TOKEN, status=1)
        assert "`by_class`" in refused.stderr
        monitor.until(lambda: 3 in decided(client, "classes").output)
        monitor.until(lambda: decided(client, "segments", segments={"tier": "free"}).threshold == 1)
        assert decided(client, "segments", segments={"tier": "paid"}).threshold < 1
        cli("unpin", "classes", "--class", "3", "--url", monitor.url, env=WITH_TOKEN)
        monitor.until(lambda: 3 not in decided(client, "classes").output)
