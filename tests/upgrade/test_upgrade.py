"""A release is killed under traffic, and today's monitor goes on from what it stored."""

import pytest

from tests.support.cluster import PARTITIONS, totals
from tests.support.released import RELEASES, importing


def predictions(numbers):
    served = {"threshold": 0.5}
    return [{"id": f"p{n}", "probs": {"A": 0.7, "B": 0.3}, "served": served} for n in numbers]


def labels(numbers):
    """Every tenth is a miss."""
    return [{"id": f"p{n}", "label": "A" if n % 10 else "B"} for n in numbers]


def pooled(predictions, labels, **others):
    counts = {"predictions": predictions, "labels": labels, "misses": labels // 10}
    return {("quiz", "*", name): count for name, count in counts.items()} | others


# With the id "cluster" it would be marked long, but no test of `run` covers a cluster's state.
@pytest.mark.parametrize("command", ["run", "cluster"], ids=["run", "workers"])
@pytest.mark.parametrize("release", RELEASES)
def test_totals_stay_exact_across_an_upgrade(rig, release, command):
    rig.create(2, 2)
    settings = {"command": command}
    if command == "cluster":
        settings["cluster"] = {"partitions": PARTITIONS}
    old = rig.monitor(env=importing(release, rig.folder), **settings).start()
    rig.send(rig.predictions, predictions(range(1000)))
    rig.send(rig.labels, labels([*range(500), *range(1000, 1100)]))
    old.until(lambda: totals(old) == pooled(1000, 500, unlabelled=500, orphan_labels=100))
    revision = old.until(old.document)["revision"]
    rig.send(rig.predictions, predictions(range(1100, 1500)))
    old.kill()

    # Labels meet rows that it left pending, and predictions meet labels that it left waiting.
    rig.send(rig.labels, labels([*range(490, 1000), *range(1100, 1500)]))
    rig.send(rig.predictions, predictions(range(980, 1100)))
    new = rig.monitor(**settings).start()
    expected = pooled(1500, 1500, duplicate_predictions=20, duplicate_labels=10)
    new.until(lambda: totals(new) == expected, 120)
    new.until(lambda: new.document()["revision"] > revision)
    assert new.stream()["coverage"] == 0.9
