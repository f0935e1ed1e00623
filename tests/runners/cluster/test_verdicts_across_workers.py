"""A model's owner gives its verdict and holds its labels, though other workers read and join them."""

import shutil

import pytest

from tests.support.cluster import PARTITIONS, Cluster
from tests.support.faults import SLOW, TOMORROW, fault, with_faults
from tests.support.held import HOLDING, HeldTraffic, calibration
from tests.support.verdicts import ENOUGH, labelled, lost_labels, predictions, send, shows


@pytest.mark.long
def test_the_owner_shows_what_befalls_a_model_on_any_worker(rig):
    names = ["kept", "unreadable", "unjudgeable", "unmatched", "decayed"]
    models = {name: {"task": "classification"} for name in names}
    rig.create(PARTITIONS, PARTITIONS)
    cluster = Cluster(rig, models=models, env=with_faults(patience=5)).add(2).settle()

    def owner_and_other(model):
        owner = cluster.owner(model)
        (other,) = set(cluster.workers) - {owner}
        return owner, other

    def start(model, **traffic):
        labelled(rig, model, partitions=PARTITIONS, **traffic)
        cluster.until(lambda: cluster.totals()[model, "*", "labels"] == ENOUGH)
        return owner_and_other(model)

    owner, other = start("kept")
    shows(owner, "kept", "kept")
    with fault(SLOW, other):
        send(rig, rig.predictions, predictions("kept", range(-2000, 0)), PARTITIONS)
        assert "behind its topics" in shows(owner, "kept", "unknown", "behind")["behind"]
    shows(owner, "kept", "kept")

    # Refused by the worker that reads it, for its weight.
    owner, _ = start("unreadable")
    lost_labels(rig, "unreadable", PARTITIONS, weight=-1)
    sentences = shows(owner, "unreadable", "doubtful", "refused_labels")
    assert "About 6%" in sentences["refused_labels"]

    # Refused by the worker that joins it, since only the prediction says what its task is.
    owner, other = start("unjudgeable")
    refused, extra = (
        sum(other.status()["rejected"].values()),
        predictions("unjudgeable", range(-12, 0)),
    )
    rig.send(rig.predictions, extra)
    cluster.until(lambda: owner.stream(model="unjudgeable")["predictions"] == ENOUGH + len(extra))
    rig.send(rig.labels, [{"id": each["id"], "value": 0.25} for each in extra])
    shows(owner, "unjudgeable", "doubtful", "refused_labels")
    assert sum(other.status()["rejected"].values()) >= refused + 3

    owner, other = start("unmatched")
    lost_labels(rig, "unmatched", PARTITIONS)
    shows(owner, "unmatched", "doubtful", "unmatched_labels")
    assert other.status()["orphan_labels"] >= 3

    owner, _ = start("decayed", miss_every=2)
    shows(owner, "decayed", "broken", "coverage_alarm", "under_target")
    assert cluster.metric("conformal_verdict", group="*") == len(names)


@pytest.mark.long
def test_held_labels_outlive_their_owner_and_teach_what_they_teach_run(rig):
    rig.create(PARTITIONS, PARTITIONS)
    alone = {"name": f"{rig.name}-alone", "kafka": {"thresholds_topic": None}}
    unbroken = rig.monitor(HOLDING, env=with_faults(), **alone).launch()
    cluster = Cluster(rig, HOLDING, env=with_faults()).add(2).settle()
    traffic = HeldTraffic(rig, PARTITIONS)
    traffic.send(400)
    owner = cluster.owner()
    cluster.until(lambda: traffic.is_held_by(owner))
    traffic.send(400)
    owner.kill()
    shutil.rmtree(owner.folder / "state")
    (heir,) = cluster.workers
    for monitor in (heir, unbroken):
        monitor.until(lambda monitor=monitor: traffic.is_held_by(monitor))
    assert heir.status()["held_labels"] == unbroken.status()["held_labels"]

    with fault(TOMORROW, heir, unbroken):
        for monitor in (heir, unbroken):
            monitor.until(lambda monitor=monitor: traffic.is_learnt_by(monitor))
        assert calibration(heir) == calibration(unbroken)
