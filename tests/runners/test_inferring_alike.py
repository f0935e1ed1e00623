"""`run`, `cluster` and `replay` infer the same of the same labels, with no key set."""

import json
import time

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
            {kind for model, kind in kinds if model == stream["model"]} - {"labelled_share"},
            DOUBTS.intersection(stream["reasons"]),
            (stream["labels"], stream["misses"]),
        )
        for status in statuses
        for stream in status["streams"]
        if "class" not in stream
    }


def test_every_runner_finds_what_the_simulation_did(rig, tmp_path):
    events, totals = logs()
    expected = {name: (kinds, doubts, totals[name]) for name, (_, kinds, doubts) in CASES.items()}
    rig.create(PARTITIONS, PARTITIONS)
    for topic, rows in zip((rig.predictions, rig.labels), events.values(), strict=True):
        for row in rows:
            value, at = json.dumps(row).encode(), int(row["ts"] * 1000)
            rig.producer.send(topic, value, key=row["id"].encode(), timestamp_ms=at)
    rig.producer.flush()

    alone = {"name": f"{rig.name}-alone", "kafka": {"thresholds_topic": None}}
    single = rig.monitor(models=MODELS, **alone).launch()
    single.reaches(predictions=1)
    single.kill()
    single.start()
    cluster = Cluster(rig, models=MODELS).add(2)
    for monitors in ([single], cluster.workers):

        def found(monitors=monitors):
            return findings(*(each.status() for each in monitors))

        try:
            cluster.until(lambda found=found: found() == expected)
        except AssertionError:
            assert found() == expected

    files = [write_rows(tmp_path / f"{kind}.jsonl", rows) for kind, rows in events.items()]
    replayed = cli_json("replay", *files, "--config", single.config_file, "--json")
    assert findings(replayed) == expected
