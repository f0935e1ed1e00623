"""`comparisons` and `gate`, against sizes that a simulation knows. `make bench ARGS=gates` has the rates."""

import json

import numpy as np
import pytest

from monitor.core.facts import Forget
from tests.support import truths
from tests.support.core import NOW, Core, config_of
from tests.support.processes import cli
from tests.support.rollouts import SETTINGS, Rollout, true_ratio
from tests.support.timed import START


def holds(comparison, ratio):
    """The interval is about three standard errors wide each way."""
    return comparison.interval[0] <= ratio <= comparison.interval[1]


@pytest.mark.slow
@pytest.mark.parametrize("task", SETTINGS)
def test_a_much_worse_version_is_rejected_and_a_much_better_one_promoted(task):
    rollout = Rollout(task, 0.35, seed=0).run(2500 if task == "shown" else 1200)
    worse, better = rollout.gate(), rollout.gate("old", "new")
    assert (worse.decision, better.decision) == ("reject", "promote")
    assert holds(worse, true_ratio(task, 0.35))
    assert better.size_ratio == pytest.approx(1 / worse.size_ratio)
    assert rollout.core.summary(rollout.now)["comparisons"][0]["size_ratio"] == worse.size_ratio


@pytest.mark.parametrize("task", truths.TASKS)
def test_a_version_that_equals_its_baseline_waits_and_says_for_how_long(task):
    core = Core(config=config_of(truths.model_of(task)))
    for seed, version in enumerate(["v1", "v2"] * 4):
        for row in truths.rows_of(task, 200, seed):
            if row.get("audit") is False:
                continue
            core.predict(row["id"], **row | {"model_version": version})
            core.label(row["id"], **row)
    (found,) = core.summary()["comparisons"]
    assert (found["baseline"], found["candidate"], found["decision"]) == ("v1", "v2", "wait")
    assert found["interval"][0] < 1 < found["interval"][1]
    assert f"about {found['labels_needed']:,} more labels" in found["explanation"]


def test_warm_up_is_left_out():
    rollout = Rollout("interval", 0, seed=0, initial_threshold=50.0).run(150)
    assert rollout.gate().labels < 60
    assert holds(rollout.run(800).gate(), 1)


def test_versions_are_compared_at_equal_coverage_and_not_at_what_they_serve():
    core, rng = Core(config=config_of({"task": "interval"})), np.random.default_rng(0)
    for number, error in enumerate(rng.normal(size=2500).tolist()):
        for version, threshold in (("v1", 1.645), ("v2", 2.0)):
            core.predict(number, point=0, model_version=version, served={"threshold": threshold})
        core.label(number, value=error)
    (found,) = core.summary()["comparisons"]
    assert found["interval"][0] < 1 < found["interval"][1] < 2 / 1.645


def test_traffic_that_gets_harder_while_a_canary_grows_is_not_held_against_it():
    core, rng = Core(config=config_of({"task": "interval"})), np.random.default_rng(0)
    for number in range(7000):
        scale, share = (1, 0.15) if number < 4000 else (3, 0.7)
        version = "v2" if number and rng.random() < share else "v1"
        core.predict(number, START + number, point=0, scale=scale, model_version=version)
        core.label(number, START + number, value=rng.normal(0, scale))
    summary = core.summary(START + 7000)
    old, new = (each["mean_size"] for each in summary["streams"])
    low, high = summary["comparisons"][0]["interval"]
    assert low < 1 < high < 1.5 < new / old


def test_a_broken_candidate_is_rejected_and_a_doubtful_one_waits():
    core, rng = Core(config=config_of({"task": "interval"})), np.random.default_rng(0)
    for number, error in enumerate(rng.normal(size=600).tolist()):
        for version, point, threshold in (("v1", 0, 1.7), ("small", 0, 0.5), ("good", 0.8, 0.4)):
            served = {"threshold": threshold}
            core.predict(number, point=point * error, model_version=version, served=served)
        core.label(number, value=error)

    def decisions():
        return {each["candidate"]: each["decision"] for each in core.summary()["comparisons"]}

    assert decisions() == {"small": "reject", "good": "promote"}
    for number in range(300):
        core.label(number, value=1, weight=-1)
    assert decisions() == {"small": "reject", "good": "wait"}


def test_a_restart_changes_nothing_and_forget_starts_again():
    rollout = Rollout("interval", 0.3, seed=0).run(900)
    before = rollout.gate()
    rollout.core.restart()
    assert rollout.gate() == before
    rollout.core.stored.apply(Forget("quiz", "new", 0.0, "a bad labeller", NOW))
    assert (rollout.gate().decision, rollout.gate().labels) == ("wait", 0)


@pytest.mark.slow
def test_gate_exits_by_its_decision_on_a_log_that_is_sorted_by_version(tmp_path):
    log, rng = tmp_path / "log.jsonl", np.random.default_rng(0)
    errors = rng.normal(size=1200)
    lines = (
        json.dumps({"id": at, "model": "m", "model_version": name, "point": point, "value": 0})
        for name, points in (("v1", errors), ("wide", 1.9 * errors), ("few", errors[:150]))
        for at, point in enumerate(points.tolist())
    )
    log.write_text("\n".join(lines))
    assert "1.90 times" in cli("gate", "m", "wide", log, status=1).stdout
    promoted = cli("gate", "m", "v1", log, "--baseline", "wide", "--json")
    assert json.loads(promoted.stdout)["decision"] == "promote"
    assert "more labels" in cli("gate", "m", "few", log, status=3).stdout
    assert "no version 'v9'" in cli("gate", "m", "v9", log, status=2).stderr
    assert "nothing.csv" in cli("gate", "m", "v1", tmp_path / "nothing.csv", status=2).stderr
