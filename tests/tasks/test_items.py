"""The task `items`: its score, its labels, and real tags."""

import json
import math
from itertools import permutations

import numpy as np
import pytest

from monitor.core.calibration.ranking import Ranking
from monitor.formats.errors import ConfigError
from monitor.runners.offline.calibrate import Calibration
from monitor.tasks import build_task
from tests.support.core import NOW, Core, config_of, examples_of
from tests.support.data import data_path, data_rows
from tests.support.processes import cli_json

ITEMS = {"a": 0.875, "b": 0.75, "c": 0.5, "d": 0.25}
SERVED = {"items": ITEMS, "served": {"threshold": 0.25}}  # It holds a and b.


def judge(truth, threshold=0.25, items=ITEMS, event_id="1", **options):
    task = build_task({"task": "items", **options})
    return task.judge(task.read({"items": items}, event_id), threshold, truth)


def core_of(**model):
    return Core({"task": "items", **model})


@pytest.mark.parametrize(
    ("share", "score"), [(1, 0.75), (0.67, 0.75), (0.66, 0.5), (0.34, 0.5), (0.01, 0.125)]
)
def test_the_score_is_that_of_the_last_item_needed(share, score):
    judgement = judge(["a", "c", "d"], min_recall=share)
    assert (judgement.score, judgement.recall) == (score, 1 / 3)


def test_a_share_is_read_as_the_decimal_that_was_written():
    assert math.ceil(0.28 * 25) == 8
    values, truth = [1 - at / 32 for at in range(25)], list(map(str, range(25)))
    assert judge(truth, items=values, min_recall=0.28).score == 6 / 32


@pytest.mark.parametrize("given", [0, 1.5, -1, "most", True, None, math.nan])
def test_any_other_min_recall_is_a_config_error(given):
    with pytest.raises(ConfigError, match=r"min_recall.*over 0 and up to 1, or mean"):
        config_of({"task": "items", "min_recall": given})


def test_under_mean_the_chance_of_covering_is_the_recall():
    count = 4000
    truth = ["a", "b", "c", "d", "never listed"]
    covered = [judge(truth, event_id=str(n), min_recall="mean").covered for n in range(count)]
    assert abs(np.mean(covered) - 0.4) <= 4.5 * math.sqrt(0.4 * 0.6 / count)


def test_the_exact_mean_recall_is_reported():
    core = core_of(min_recall="mean")
    for number, relevant in enumerate([["a"], ["a", "c"], ["a", "c", "d", "e"], []]):
        core.predict(number, **SERVED)
        core.label(number, relevant=relevant)
    assert core.stream()["mean_recall"] == pytest.approx((1 + 1 / 2 + 1 / 4) / 3)


@pytest.mark.parametrize(("min_recall", "totals"), [(1, (1, 0, 0)), ("mean", (0, 0, 1))])
def test_nothing_relevant_is_covered_or_under_mean_is_no_label(min_recall, totals):
    core = core_of(min_recall=min_recall)
    core.predict(1, items=ITEMS, served={"threshold": "-Infinity"})
    core.label(1, relevant=[])
    assert core.totals("labels", "misses", "abstention_labels") == totals


@pytest.mark.parametrize("relevant", [[2, 0], ["0", "2"], [0.0, 2.0], ["0.0", "2.0"], [2, 0, 2]])
def test_positions_may_be_spelled_in_any_way(relevant):
    core = core_of()
    core.predict(1, items=[0.9, 0.1, 0.8], served={"threshold": 0.25})
    core.label(1, relevant=relevant)
    assert core.totals("labels", "misses") == (1, 0)


def test_items_that_were_never_listed_make_the_target_unreachable():
    rows = [{"id": n, "items": ITEMS, "relevant": ["a" if n % 4 else "z"]} for n in range(200)]
    core = core_of(min_labels=100)
    for row in rows:
        core.predict(row["id"], items=ITEMS)
        core.label(row["id"], relevant=row["relevant"])
    live = core.totals("status", "best_coverage", "threshold", "misses")
    assert live == ("unreachable", 0.75, math.inf, 50)
    fitted = Calibration(core.config.models["quiz"], examples_of(core.config, rows))
    (entry,) = fitted.document("quiz", NOW).thresholds
    assert (entry.status, entry.best_coverage) == ("unreachable", 0.75)


@pytest.mark.parametrize(
    "relevant",
    ["a", 3, {"a": 1}, [["a"]], [None], [True, False], ["x" * 2000], [0, 1, 0, 0]],
    ids=lambda each: str(each)[:20],
)
def test_a_malformed_relevant_refuses_its_label_alone(relevant):
    core = core_of()
    core.predict(1, **SERVED)
    core.label(1, relevant=relevant)
    assert "`relevant" in core.last_refusal()
    core.label(1, relevant=["c"])
    assert core.totals("labels", "misses", "rejected") == (1, 1, {"invalid_label": 1})


@pytest.mark.parametrize("items", ["a", ["a"], {"a": None}, {"a": "Infinity"}, None])
def test_malformed_items_refuse_their_prediction(items):
    core = core_of()
    core.predict(1, items=items)
    assert core.totals("rejected") == ({"invalid_prediction": 1},)
    assert "`items" in core.last_refusal()


def test_where_no_model_takes_them_the_new_names_are_the_producers_own():
    core = Core()
    core.predict(1, probs={"A": 1}, items="x", segments=3, served={"threshold": 1, "classes": 3})
    core.label(1, label="A", relevant="very")
    assert core.totals("labels", "misses", "rejected") == (1, 0, {})
    core.label(2, relevant=["a"])
    assert core.last_refusal() == "a label needs `label`, `value`, `correct` or `covered`"


def test_relevant_is_a_fact_that_judges_every_version_even_if_it_comes_first():
    core = core_of()
    core.label(1, relevant=["c"])
    core.restart()
    core.predict(1, model_version="old", **SERVED)
    core.predict(1, model_version="new", items={"c": 0.9}, served={"threshold": 0.25})
    judged = [core.stream(model_version=version) for version in ("old", "new")]
    assert [(each["labels"], each["misses"]) for each in judged] == [(1, 1), (1, 0)]


def test_a_correction_changes_the_miss_and_the_recall():
    core = core_of()
    core.predict(1, **SERVED)
    core.label(1, relevant=["a", "c"])
    core.label(1, relevant=["a"], priority=1)
    assert core.totals("labels", "misses", "mean_recall") == (1, 0, 1)


@pytest.mark.parametrize("min_recall", [1, "mean"])
def test_only_the_picked_reviews_count_beside_a_lenient_judge(min_recall):
    core = core_of(min_recall=min_recall, trust_priority=1, review={"per_day": 20_000})
    for number in range(600):
        time = NOW - 600 + number
        core.predict(number, time, **SERVED)
        core.label(number, time, relevant=["a"])
        core.label(number, time, relevant=["c"], priority=1)
    (reviews,), stream = core.summary()["reviews"], core.stream()
    assert 0 < reviews["picked"] == reviews["answered"] < 600
    assert stream["labels"] == stream["misses"] == reviews["picked"]
    assert (stream["mean_recall"], stream["judge"]["agreement"]) == (0, 0)


@pytest.mark.parametrize("model", [{"feedback": "served"}, {"assume_correct_after": "2s"}])
def test_labels_of_only_what_was_served_steer_to_the_target(model):
    core, count = core_of(initial_threshold=0.3, gamma=0.02, **model), 2500
    rng, missed = np.random.default_rng(0), []
    for number in range(count):
        time, values = NOW - count + number, rng.random(5)
        threshold = core.models["quiz"].serving("", "").threshold
        core.predict(number, time, items=values.tolist())
        missed.append(bool(1 - values[0] > threshold))
        if "feedback" in model:
            core.label(number, time, covered=not missed[-1])
        elif missed[-1]:
            core.label(number, time, relevant=[0])
        core.engine.advance(time)
    # The start covers 0.3, so the second half shows where the loop went.
    assert abs(np.mean(missed[count // 2 :]) - 0.1) <= 4.5 * math.sqrt(0.09 / (count // 2))


def replay_tags(folder, **model):
    config = folder / "monitor.yaml"
    config.write_text(json.dumps({"models": {"tags": {"task": "items", **model}}}))
    return cli_json("replay", "--config", config, data_path("tags"), "--json")


@pytest.mark.parametrize(
    ("min_recall", "threshold", "size"), [(1, 0.97113, 6.63), (0.5, 0.84057, 2.42)]
)
def test_tags_give_the_reference_thresholds(min_recall, threshold, size):
    config = config_of({"task": "items", "min_recall": min_recall})
    examples = examples_of(config, data_rows("tags"))
    fitted = Calibration(config.models["quiz"], examples)
    assert round(fitted.document("quiz", NOW).default_threshold, 5) == threshold
    assert round(fitted.measure(examples).size, 2) == size


@pytest.mark.slow
@pytest.mark.parametrize("alpha", [0.1, 0.05])
def test_replay_of_tags_keeps_the_mean_recall(alpha, tmp_path):
    (stream,) = replay_tags(tmp_path, min_recall="mean", alpha=alpha)["streams"]
    print(f"mean recall {stream['mean_recall']:.4f}")
    assert stream["labels"] == 1241 - 42
    assert abs(stream["mean_recall"] - (1 - alpha)) <= 0.01


@pytest.mark.parametrize("alpha", [0.1, 0.05])
def test_held_out_tags_keep_the_mean_recall(alpha):
    rows = [row for row in data_rows("tags") if row["relevant"]]
    config = config_of({"task": "items", "min_recall": "mean"})
    picked = np.array([example.score for example in examples_of(config, rows)])
    relevant = [[1 - row["items"][name] for name in row["relevant"]] for row in rows]
    rng, recalls = np.random.default_rng(0), []
    for _ in range(100):
        known, new = np.array_split(rng.permutation(len(rows)), 2)
        threshold = float(Ranking(picked[known]).threshold(alpha))
        found = [sum(s <= threshold for s in relevant[at]) / len(relevant[at]) for at in new]
        recalls.append(np.mean(found))
    print(f"mean recall {np.mean(recalls):.4f}")
    assert abs(np.mean(recalls) - (1 - alpha)) <= 0.01


@pytest.mark.parametrize("settings", [{}, {"trust_priority": 0}], ids=["plain", "judged"])
def test_under_mean_a_label_with_nothing_relevant_keeps_its_priority_in_every_order(settings):
    labels = [(["b"], 0), ([], 1), ([], 1), ([], -1)]
    for order in permutations(labels):
        core = Core({"task": "items", "min_recall": "mean", **settings})
        core.predict(0, items={"a": 0.9, "b": 0.1}, served={"threshold": 0.5})
        for relevant, priority in order:
            core.label(0, relevant=relevant, priority=priority)
        names = ("pending", "misses", "weighted_coverage", "mean_recall", "window_labels")
        assert core.totals(*names) == (0, 0, None, None, 0), order
        core.label(0, relevant=["b"], priority=2)
        assert core.totals("pending", "labels", "misses", "mean_recall") == (0, 1, 1, 0), order


def test_silence_cannot_give_a_mean_recall():
    model = {"task": "items", "min_recall": "mean", "initial_threshold": 0.5}
    with pytest.raises(ConfigError, match="silence gives no recall"):
        Core(model | {"assume_correct_after": "1h"})
