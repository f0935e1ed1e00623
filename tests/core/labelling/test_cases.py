"""Small inputs with no key set, each with its right result."""

import math

import numpy as np
import pytest

from monitor.core.facts import Predicted
from monitor.core.models.document import build_document
from monitor.formats.events import Kind
from monitor.reporting.baseline import Baseline
from monitor.reporting.summary import summarise
from monitor.reporting.view import view_of_engine
from monitor.runners.cluster.sampling import sample_predictions
from tests.support.core import DAY, NOW, Core, config_of, judged, model_of
from tests.support.data import write_rows
from tests.support.timed import HOUR, START

SERVED = {"probs": {"A": 0.7, "B": 0.3}, "served": {"threshold": 0.5}}
MISSED = {**SERVED, "probs": {"A": 0.3, "B": 0.7}}


def defaults(model=None, **settings):
    return Core(config=config_of(model, **settings))


def feed(core, numbers, time=NOW, miss_every=10, **fields):
    for number in numbers:
        event = SERVED if number % miss_every else MISSED
        core.predict(number, time, **event | fields)
        core.label(number, time, label="A")


def live(core, now=NOW):
    core.engine.report_unused()
    return summarise(view_of_engine(core.engine), now, is_live=True)


@pytest.mark.slow
def test_refused_predictions_put_the_verdict_in_doubt_until_good_ones_come():
    core = defaults()
    feed(core, range(400))
    for number in range(18_000):
        core.record("predictions", {"id": f"bad-{number}", "probs": "none"})
    assert (live(core).verdict, live(core).reasons) == ("doubtful", ["refused_predictions"])
    feed(core, range(400, 3000))
    assert live(core).verdict == "kept"


@pytest.mark.parametrize(
    ("event", "doubted"),
    [({"model": "other", "probs": 3}, ["other"]), ({"model": "unwatched", **SERVED}, [])],
)
def test_a_refused_prediction_counts_against_its_own_model_alone(event, doubted):
    models = {name: {"task": "classification"} for name in ("quiz", "other")}
    core = defaults(models=models)
    feed(core, range(400), model="quiz")
    feed(core, range(400, 800), model="other")
    for number in range(300):
        core.record("predictions", {"id": f"bad-{number}", **event})
    assert [each.model for each in live(core).streams if each.verdict != "kept"] == doubted


def test_a_refused_label_that_names_no_model_is_found_by_its_id():
    core = defaults(models={name: {"task": "classification"} for name in ("quiz", "other")})
    feed(core, range(2000), model="quiz")
    feed(core, range(2000, 2400), model="other")
    for number in range(2000, 2400):
        core.record("labels", {"id": number, "label": ["not", "one"]})
    verdicts = {each.model: each.reasons for each in live(core).streams}
    assert verdicts == {"quiz": [], "other": ["refused_labels"]}


def test_a_version_whose_clock_is_behind_is_in_use_while_its_records_come():
    core = defaults()
    feed(core, range(400), model_version="good")
    feed(core, range(400, 800), NOW - 2 * HOUR, miss_every=2, model_version="late")
    assert live(core).verdict == "broken"
    core.engine.ingest.now = NOW + 2 * HOUR
    feed(core, range(800, 810), NOW + 2 * HOUR, model_version="good")
    assert live(core, NOW + 2 * HOUR).verdict == "kept"


@pytest.mark.parametrize(
    ("model", "is_live", "is_doubted"),
    [
        ({}, True, True),
        ({}, False, False),
        ({"adapt": "frozen", "initial_threshold": 0.5}, True, False),
    ],
)
def test_outputs_are_assumed_unless_nothing_else_could_have_been_served(model, is_live, is_doubted):
    core = defaults(model)
    feed(core, range(50), served=None)
    summary = summarise(view_of_engine(core.engine), NOW, is_live=is_live)
    assert ("assumed_outputs" in summary.reasons) == is_doubted


@pytest.mark.parametrize(
    ("model", "fields", "label", "verdict"),
    [
        ({"task": "items"}, {"items": [0.9, 0.2]}, {"relevant": []}, "doubtful"),
        ({"task": "answer"}, {"confidence": 0.9}, {"correct": True}, "unknown"),
    ],
)
def test_minus_infinity_is_never_kept_where_it_serves_nothing(model, fields, label, verdict):
    core = defaults(model)
    for number in range(150):
        core.predict(number, **fields)
        core.label(number, **label)
    assert (core.stream()["threshold"], core.stream()["verdict"]) == (-math.inf, verdict)


def test_hits_that_crowd_up_to_a_threshold_of_serving_s_own_are_doubted():
    core, rng = defaults({"score": "given"}), np.random.default_rng(0)
    for number, score in enumerate(rng.random(1500).tolist()):
        core.predict(number, scores={"A": score}, served={"threshold": 0.7})
        if score <= 0.7:
            core.label(number, label="A")
    assert "no_misses" in live(core).reasons


def test_a_wide_threshold_of_serving_s_own_does_not_stop_calibration():
    core, rng = defaults({"score": "given"}), np.random.default_rng(0)
    for number, score in enumerate(rng.random(1500).tolist()):
        core.score(number, score, served={"threshold": 2})
    assert (live(core).verdict, core.stream()["window_labels"]) == ("kept", 1500)


@pytest.mark.parametrize(("wrong_every", "size"), [(20, 1), (5, 4)])
@pytest.mark.parametrize("score", ["aps", "raps"])
def test_unrandomised_sets_hold_no_impossible_class_unless_the_promise_needs_it(
    score, wrong_every, size
):
    core = defaults({"score": score, "randomize": False, "adapt": "rolling"})
    for number in range(200):
        core.predict(number, probs=[1, 0, 0, 0], served={"threshold": "Infinity"})
        core.label(number, label=0 if number % wrong_every else 3)
    task = core.config.models["quiz"].task
    assert task.size(task.read({"probs": [1, 0, 0, 0]}, "1"), core.stream()["threshold"]) == size


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize(
    ("written", "later"), [({}, "Infinity"), ({"initial_threshold": 500}, 500)]
)
def test_a_file_that_names_no_version_seeds_only_the_first(tmp_path, written, later, restarts):
    rows = [{"id": n, "scores": {"A": n}, "label": "A"} for n in range(1, 200)]
    path = write_rows(tmp_path / "rows.jsonl", rows)
    core = defaults({"score": "given", "calibration_file": str(path), **written})
    assert core.models["quiz"].serving("v1", "").threshold == written.get("initial_threshold", 180)
    for version in ("v1", "v2"):
        core.predict(version, model_version=version, scores={"A": 1})
        if restarts:
            core.restart()
    document = build_document(core.models["quiz"], 1, "test", NOW)
    assert {each.model_version: each.threshold for each in document.thresholds} == {
        "v1": 180,
        "v2": later,
    }
    assert document.default_threshold == later


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize(("unnamed", "named"), [(1, 180), (99, 180), (100, math.inf)])
def test_a_trial_with_no_version_does_not_use_up_the_file(tmp_path, unnamed, named, restarts):
    rows = [{"id": n, "scores": {"A": n}, "label": "A"} for n in range(1, 200)]
    path = write_rows(tmp_path / "rows.jsonl", rows)
    core = defaults({"score": "given", "calibration_file": str(path)})
    for number in range(unnamed):
        core.predict(number, scores={"A": 1})
    core.label(0, label="A")
    for version, threshold in (("v1", named), ("v2", math.inf)):
        assert core.models["quiz"].serving(version, "").threshold == threshold
        core.predict(version, model_version=version, scores={"A": 1})
        if restarts:
            core.restart()
        assert core.stream(model_version=version)["threshold"] == threshold
    assert core.stream(model_version="")["threshold"] < 200
    assert core.summary()["comparisons"][0]["baseline"] == ("v1" if unnamed < 100 else "")


def judged_and_reviewed(core, count=3000, reviewed_every=10):
    for number in range(count):
        core.predict(number, START + number, **SERVED)
        core.label(number, START + number, label="A")
        if not number % reviewed_every:
            truth = "A" if number % (5 * reviewed_every) else "B"
            core.label(number, START + number, label=truth, priority=1)
    return core


def test_an_inferred_judge_gives_the_totals_that_a_written_one_does():
    inferred = judged_and_reviewed(defaults()).stream()
    written = judged_and_reviewed(defaults({"trust_priority": 1})).stream()
    assert (
        (inferred["labels"], inferred["misses"])
        == (written["labels"], written["misses"])
        == (300, 60)
    )
    assert inferred["judge"]["pairs"] == 300


def test_no_counter_falls_when_a_judge_is_inferred():
    def counted(count):
        (model,) = view_of_engine(judged_and_reviewed(defaults(), count).engine).models
        return model.inferred_trust, Baseline().counted(model, model.pools[0]).labels

    (none, before), (one, after) = counted(980), counted(1000)
    assert (none, one) == (None, 1)
    assert after >= before == 980


def test_null_keeps_reviews_as_corrections_and_says_that_they_show_hidden_misses():
    core = judged_and_reviewed(defaults({"trust_priority": None}))
    assert core.totals("labels", "misses") == (3000, 60)
    assert "overruled_labels" in live(core, START + 3000).reasons


def test_writing_the_priority_that_was_inferred_changes_nothing():
    core = judged_and_reviewed(defaults())
    core.commit()
    written = Core(store=core.store, config=config_of({"trust_priority": 1}))
    assert written.stream() == core.stream()


@pytest.mark.slow
@pytest.mark.parametrize("mean_delay", [0, 60, DAY])
def test_steady_labels_are_not_delayed_however_late_they_are(mean_delay):
    core, rng = defaults(), np.random.default_rng(0)
    served = START + np.arange(3000) * 60.0
    came = served + rng.exponential(mean_delay, 3000)
    events = [(t, Kind.PREDICTION, n) for n, t in enumerate(served.tolist())]
    events += [(t, Kind.LABEL, n) for n, t in enumerate(came.tolist()) if t <= served[-1]]
    held_since, longest = START, 0
    for time, kind, number in sorted(events, key=lambda each: each[0]):
        core.engine.advance(time)
        fields = {"label": "A"} if kind is Kind.LABEL else SERVED if number % 10 else MISSED
        core.take(kind, {"id": number, **fields}, time)
        held_since = held_since if core.models["quiz"].state.held.queue else time
        longest = max(longest, time - held_since)
    # A few that come together by chance wait for the next, which is little beside their own delay.
    assert longest <= mean_delay / 20 + 120


@pytest.mark.parametrize(("fields", "is_weighted"), [({}, True), ({"weight": 1}, False)])
def test_labels_that_bring_a_weight_keep_it(fields, is_weighted):
    core, rng = defaults(), np.random.default_rng(0)
    for number, (sure, draw) in enumerate(rng.uniform(0.5, 1, (2000, 2)).tolist()):
        core.predict(number, probs=[sure, 1 - sure], served={"threshold": 0.5})
        if sure > 0.75 or not number % 10:
            core.label(number, label=int(draw > sure + 0.2), **fields)
    assert ("weights" in {each.kind for each in live(core).inferred}) == is_weighted


def test_predictions_of_a_kind_that_never_gets_a_label_cannot_be_spoken_for():
    core, rng = defaults(), np.random.default_rng(0)
    for number, sure in enumerate(rng.uniform(0.5, 1, 3000).tolist()):
        core.predict(number, probs=[sure, 1 - sure], served={"threshold": 0.5})
        if sure > 0.75:
            core.label(number, label=int(not number % 10))
    assert "never get a label" in live(core).explanations["label_bias"]


def test_a_few_corrections_long_ago_do_not_keep_a_small_team_in_doubt():
    core = defaults()
    feed(core, range(300), START)
    for number in range(1, 9):
        core.label(number, START + 1, label="B")
    for day in range(1, 30):
        assert "overruled_labels" in live(core, START + day * DAY).reasons
        feed(core, range(300 + 20 * day, 320 + 20 * day), START + day * DAY)
    assert "overruled_labels" not in live(core, START + 29 * DAY).reasons


@pytest.mark.slow
@pytest.mark.parametrize(("of_unsure", "is_weighted"), [(1, False), (0.1, True)])
def test_a_cluster_s_sample_of_predictions_is_not_taken_for_a_choice_of_labels(
    of_unsure, is_weighted
):
    model, rng = model_of(), np.random.default_rng(0)
    for step in range(20):
        facts = [
            Predicted("quiz", "", "", START + step, 1, False, False, False, 0, *each, sequence=n)
            for n, each in enumerate(rng.random((1000, 2)).tolist())
        ]
        for fact in sample_predictions(facts, 60, model.config.task.size_buckets):
            model.apply(fact)
        for fact in facts:
            if fact.signal > 0.5 or rng.random() < of_unsure:
                label = judged(rng.random(), model.serving("", ""), rng.random(), time=fact.time)
                label.served.signals, label.served.sequence = (fact.signal,) * 2, fact.sequence
                model.apply(label)
    assert (model.state.versions[""].selection.factors is not None) == is_weighted


@pytest.mark.slow
@pytest.mark.parametrize("order", ["newest first", "shuffled", "one far ahead"])
def test_predictions_out_of_order_are_counted_and_weigh_nothing(order):
    model, rng, count = model_of(), np.random.default_rng(0), 12_000
    times = {
        "newest first": np.arange(count)[::-1],
        "shuffled": rng.permutation(count),
        "one far ahead": np.where(np.arange(count) == 149, 10 * count, np.arange(count)),
    }[order]
    for number, (time, signal) in enumerate(
        zip(times.tolist(), rng.random(count).tolist(), strict=True)
    ):
        fact = Predicted("quiz", "", "", START + time, 1, False, False, False, 0, signal)
        label = judged(rng.random(), model.serving("", ""), rng.random(), time=fact.time)
        fact.sequence = label.served.sequence = number
        label.served.signals = signal, signal
        model.apply(fact)
        model.apply(label)
    version = model.state.versions[""]
    assert (version.pooled.tally.labels, version.selection.factors) == (count, None)
