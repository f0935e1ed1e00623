"""`run`, `cluster` and `replay` infer the same of the same labels, with no key set."""

import json
import time

import pytest

from tests.support.cluster import PARTITIONS, Cluster
from tests.support.data import write_rows
from tests.support.labelling import NOT_STEERABLE, STEERABLE, LabelledLoop, Pool
from tests.support.processes import cli_json

CASES = {
    "judged": ("A judge, in a sorted batch", {"judge", "batches"}, set()),
    "chosen": ("Labelled: the sure half ten times as often", {"weights"}, set()),
    "clicked": ("Clicks", set(), {"no_misses"}),
    "corrected": ("A judge; reviewers send only corrections", set(), {"overruled_labels"}),
}
DOUBTS = {"no_misses", "overruled_labels"}
STEP = 1500
MODELS = {name: {"task": "classification"} for name in CASES}


def logs():
    """Two days and a quarter, which ended a minute ago."""
    found, totals = {"predictions": [], "labels": []}, {}
    for seed, (name, (case, *_)) in enumerate(CASES.items()):
        how = (STEERABLE | NOT_STEERABLE)[case]
        loop = LabelledLoop(Pool.made_up(), how, seed, per_day=1600).run(3600)
        shift, stream = time.time() - 60 - loop.now, loop.stream()
        totals[name] = stream.labels, stream.misses
        for kind, events in loop.events.items():
            found[kind] += [each | {"model": name, "ts": each["ts"] + shift} for each in events]
    return {k: sorted(v, key=lambda each: each["ts"]) for k, v in found.items()}, totals


def findings(*statuses):
    kinds = [(each["model"], each["kind"]) for status in statuses for each in status["inferred"]]
    return {
        stream["model"]: (
            {kind for model, kind in kinds if model == stream["model"]}
            - {"labelled_share", "probe"},
            DOUBTS.intersection(stream["reasons"]),
            (stream["labels"], stream["misses"]),
        )
        for status in statuses
        for stream in status["streams"]
        if "class" not in stream
    }


@pytest.mark.long
def test_every_runner_finds_what_the_simulation_did(rig, tmp_path):
    events, totals = logs()
    expected = {name: (kinds, doubts, totals[name]) for name, (_, kinds, doubts) in CASES.items()}
    rig.create(PARTITIONS, PARTITIONS)
    alone = {"name": f"{rig.name}-alone", "kafka": {"thresholds_topic": None}}
    single = rig.monitor(models=MODELS, **alone)
    cluster = Cluster(rig, models=MODELS).add(2).settle()
    topics = dict(zip(events, (rig.predictions, rig.labels), strict=True))
    records = [(row["ts"], topics[kind], row) for kind, rows in events.items() for row in rows]
    records.sort(key=lambda each: each[0])
    # In steps, since workers that catch up on days at once meet them in no order.
    for start in range(0, len(records), STEP):
        for at, topic, row in records[start : start + STEP]:
            value, key = json.dumps(row).encode(), row["id"].encode()
            rig.producer.send(topic, value, key=key, timestamp_ms=int(at * 1000))
        rig.producer.flush()
        sent = sum(topic == rig.predictions for _, topic, _ in records[: start + STEP])
        cluster.until(
            lambda n=sent: (
                sum(cluster.totals().get((m, "*", "predictions"), 0) for m in MODELS) == n
            )
        )
    single.launch().reaches(predictions=1)
    single.kill()
    single.start()
    for monitors in ([single], cluster.workers):

        def found(monitors=monitors):
            return findings(*(each.status() for each in monitors))

        try:
            cluster.until(lambda found=found: found() == expected, 45)
        except AssertionError:
            assert found() == expected, [each.status()["explanations"] for each in monitors]

    files = [write_rows(tmp_path / f"{kind}.jsonl", rows) for kind, rows in events.items()]
    replayed = cli_json("replay", *files, "--config", single.config_file, "--json")
    assert findings(replayed) == expected
