"""`learn_score` in a closed loop, against what was truly served."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.core.facts import Forget, Pin, Pinned
from monitor.core.scoring.classes import ClassFamily
from monitor.formats.errors import ConfigError
from monitor.formats.slices import POOL
from monitor.formats.transforms import Transform
from monitor.tasks.classification import Classification
from monitor.tasks.transformed import Transformed
from tests.support.core import Core, config_of
from tests.support.learning import ServingLoop, signalled_rows, tilted_rows


def near_target(covered):
    return abs(np.mean(covered) - 0.9) < 4 * math.sqrt(0.09 / len(covered))


def learning(**model):
    return ServingLoop(learn_score=True, **model)


def transform_of(loop):
    return loop.document().thresholds[0].transform


def best_size_as_sent(rows):
    probs = np.array([row["probs"] for row in rows])
    own = probs[np.arange(len(rows)), [row["label"] for row in rows]]
    return (probs >= np.quantile(own, 0.1)).sum(axis=1).mean()


def assert_counts_what_was_served(loop):
    stream = loop.finish().stream()
    assert (stream["labels"], stream["misses"]) == (len(loop.rows), loop.covered.count(False))
    assert stream["mean_size"] == pytest.approx(loop.size())


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"score": "aps"},
        {"score": "raps"},
        {"score": "aps", "randomize": False},
        {"adapt": "rolling"},
    ],
    ids=str,
)
def test_sets_shrink_at_the_same_coverage(settings):
    rows = tilted_rows(3000, sharpness=0.5, tilt=3)
    loop, plain = learning(**settings).run(rows), ServingLoop(**settings).run(rows)
    # Unrandomised, the crossing class makes it cover more than it must.
    assert near_target(loop.covered[1200:]) or (
        "randomize" in settings and loop.coverage(1200) > 0.9
    )
    assert loop.size(1200) < 0.85 * plain.size(1200)
    assert_counts_what_was_served(loop)


@pytest.mark.slow
@pytest.mark.parametrize("promise", ["all", "shown"])
def test_signals_show_more_answers_and_noise_gets_no_weight(promise):
    rows, settings = signalled_rows(3500), {"task": "answer", "promise": promise}
    loop, plain = learning(**settings).run(rows), ServingLoop(**settings).run(rows)
    assert loop.size(1200) > 1.2 * plain.size(1200)
    of = [c for c, shown in zip(loop.covered, loop.sizes, strict=True) if shown or promise == "all"]
    assert np.mean(of) > 0.9 - 4 * math.sqrt(0.09 / len(of))
    assert loop.finish().stream()["misses"] == loop.covered.count(False)
    weights = loop.stream()["learnt_score"]["signal_weights"]
    assert weights["agreement"] > 1 > 0.4 > abs(weights["noise"])


def test_with_labels_of_shown_answers_alone_the_first_transform_shows_no_more_wrong():
    loop = learning(task="answer", promise="shown", alpha=0.25, initial_threshold=0.65)
    loop.run(signalled_rows(5000), lambda row, is_shown: [row] * is_shown)
    first = next(at for at, each in enumerate(loop.transforms) if each)
    assert loop.error_among_shown(first) < 0.25 + 4 * math.sqrt(0.19 / sum(loop.sizes[first:]))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rows", "model"),
    [
        (tilted_rows(2500, tilt=0, sharpness=1), {}),
        (signalled_rows(2500, strength=0), {"task": "answer"}),
    ],
    ids=["calibrated", "noise"],
)
def test_a_fit_that_does_not_help_is_not_used(rows, model):
    loop = learning(**model).run(rows)
    assert set(loop.transforms) == {None}
    assert "none has been better" in loop.stream()["learnt_score"]["explanation"]


@pytest.mark.slow
def test_a_fit_is_dropped_when_the_model_changes_and_a_new_one_is_learnt():
    loop = learning().run(tilted_rows(1500))
    old = transform_of(loop)
    assert transform_of(loop.run(tilted_rows(400, seed=1, tilt=0))) is None
    rows = tilted_rows(2500, seed=2, tilt_seed=1)
    assert transform_of(loop.run(rows)).id != old.id
    assert np.mean(loop.sizes[-600:]) < best_size_as_sent(rows)


@pytest.mark.slow
def test_a_fast_stream_is_sampled_once_settled_and_a_change_is_still_noticed():
    loop = learning(pause=0.001).run(tilted_rows(5500, classes=5))
    learnt = loop.core.models["quiz"].state.versions[""].score
    assert learnt.in_use
    assert len(learnt.fresh) < 0.25 * (5400 - 4500)
    # The old correction now doubles the model's bias, so it is surely harmful.
    old, reversed_bias = transform_of(loop), tilted_rows(2000, 1, classes=5, tilt=-1.5)
    assert transform_of(loop.run(reversed_bias)) != old


def test_a_stale_client_is_judged_by_what_it_served():
    loop = learning(reload_every=1300).run(tilted_rows(1300) + tilted_rows(1300, 1, tilt_seed=1))
    assert loop.transforms[-1] not in (None, getattr(transform_of(loop), "id", None))
    assert_counts_what_was_served(loop)


def test_no_label_is_scored_by_a_fit_that_has_seen_it():
    loop = learning().run(tilted_rows(1700, sharpness=1))
    state, seen = loop.core.models["quiz"].state.versions[""], set()
    learnt, rule = state.score, state.transformed(loop.core.config.models["quiz"])
    seen |= set(
        learnt.seen.table().rows["key"][learnt.seen.table().rows["time"] <= learnt.used_since]
    )
    window = np.frombuffer(state.pooled.window.snapshot()).reshape(-1, 4)
    as_sent = {1 - row["probs"][row["label"]] for row in loop.rows}
    assert rule is not None
    assert all(score in as_sent for score, *_, key in window[:1000] if key in seen)
    assert not any(score in as_sent for score in window[-100:, 0])


def test_a_pin_freezes_the_transform():
    loop = learning().run(tilted_rows(1200))
    pinned, pin = transform_of(loop), Pin(None, POOL, 0.99, "a test", loop.now)
    loop.core.stored.apply(Pinned("quiz", None, POOL, pin))
    assert transform_of(loop.run(tilted_rows(1200, seed=1, tilt_seed=1))) == pinned
    loop.core.stored.apply(Pinned("quiz", None, POOL, None))
    assert transform_of(loop.run(tilted_rows(300, seed=2, tilt_seed=1))) != pinned


@pytest.mark.slow
def test_a_restart_gives_the_same_transforms():
    steady, restarted = learning(), learning()
    for seed in range(4):
        steady.run(tilted_rows(450, seed))
        restarted.run(tilted_rows(450, seed)).core.restart()
    assert steady.transforms == restarted.transforms
    assert (steady.sizes, steady.document()) == (restarted.sizes, restarted.document())
    assert transform_of(steady)


def test_forget_drops_what_a_bad_labeller_taught():
    loop = learning(in_flight=0).run(tilted_rows(400, tilt=0))
    since = loop.now + 1
    loop.run(tilted_rows(1300, 1, tilt=0), lambda row, _: [{"label": row["label"] % 3}])
    assert transform_of(loop)
    loop.core.stored.apply(Forget("quiz", None, since, "a bad labeller", loop.now))
    learnt = loop.core.models["quiz"].state.versions[""].score
    assert (transform_of(loop), len(learnt.seen.table().rows)) == (None, 400)


@pytest.mark.slow
def test_corrections_teach_the_fit_in_place_of_the_first_labels():
    def wrong_and_then_right(row, _):
        return [{"label": 0}, {"label": row["label"], "priority": 1}]

    rows = tilted_rows(2000)
    loop = learning(trust_priority=None).run(rows, wrong_and_then_right)
    clean = transform_of(learning().run(rows)).bias
    assert abs(transform_of(loop).bias["0"] - clean["0"]) < 1
    assert_counts_what_was_served(loop)


@pytest.mark.slow
def test_only_reviews_teach_it_where_there_is_a_judge():
    rng = np.random.default_rng(0)

    def judged(row, _):
        reviewed = [{"label": row["label"], "priority": 1}] * (rng.random() < 0.4)
        return [{"label": int(np.argmax(row["probs"]))}, *reviewed]

    rows = tilted_rows(5500)
    loop = learning().run(rows, judged)
    assert near_target(loop.covered[3500::2])
    assert loop.size(3500) < best_size_as_sent(rows)


@pytest.mark.slow
@pytest.mark.parametrize("promise", [{"groups": True}, {"segments": ["kind"]}], ids=str)
def test_each_promised_slice_stays_covered_through_the_first_fit(promise):
    easy, hard = tilted_rows(2000, sharpness=0.7), tilted_rows(2000, 1, sharpness=3)
    rows = [
        row | {"group": kind, "segments": {"kind": kind}}
        for pair in zip(easy, hard, strict=True)
        for kind, row in zip(("easy", "hard"), pair, strict=True)
    ]
    loop = learning(**promise).run(rows)
    assert loop.transforms[1300]
    assert near_target(loop.covered[1200::2])
    assert near_target(loop.covered[1201::2])


def test_weighted_labels_teach_it_the_whole_traffic():
    rng = np.random.default_rng(0)

    def chosen(row, _):
        chance = 1 if row["label"] < 5 else 0.25
        return [{"label": row["label"], "weight": 1 / chance}] * (rng.random() < chance)

    rows = tilted_rows(4500)
    loop = learning().run(rows, chosen)
    assert near_target(loop.covered[2500::3])
    assert loop.size(2500) < 0.9 * best_size_as_sent(rows)


def test_a_failed_fit_never_stops_the_stream(monkeypatch):
    loop, fit = learning().run(tilted_rows(1200)), ClassFamily.fit

    def to_nan(*arguments):
        found = fit(*arguments)
        found.transform.temperature = math.nan
        return found

    monkeypatch.setattr(ClassFamily, "fit", to_nan)
    assert transform_of(loop.run(tilted_rows(600, 1))) is None
    assert "Fits that failed: 1." in loop.stream()["learnt_score"]["explanation"]
    assert_counts_what_was_served(loop)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ({"task": "interval"}, "only for the tasks"),
        ({"score": "given"}, "corrects probabilities"),
        ({"by_class": True}, "every class's scores"),
        ({"adapt": "frozen"}, "calibrates for one score"),
        ({"feedback": "served", "initial_threshold": 0.9}, "does not give the true class"),
    ],
)
def test_a_pairing_that_is_not_sound_says_why(model, cause):
    with pytest.raises(ConfigError, match=cause):
        config_of({"learn_score": True, **model})


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"signals": {"a": "high"}}, "`signals.a` must be a number"),
        ({"signals": dict.fromkeys(map(str, range(33)), 1)}, "up to 32 numbers"),
        ({"served": {"threshold": 0.5, "transform": "t"}}, "`served.shown` must be true or false"),
    ],
)
def test_a_bad_prediction_is_refused_with_its_cause(fields, cause):
    core = Core({"task": "answer", "learn_score": True})
    core.predict(1, confidence=0.5, **fields)
    assert cause in core.last_refusal()


def test_signals_are_read_only_under_the_key():
    core = Core({"task": "answer"})
    core.predict(1, confidence=0.5, signals="anything")
    assert core.totals("predictions", "rejected") == (1, {})


_NUMBERS = st.lists(st.floats(-1e6, 1e6), min_size=4, max_size=4, unique=True).map(sorted)


@given(_NUMBERS, _NUMBERS, st.floats(-1e7, 1e7))
def test_a_threshold_at_a_labels_score_covers_it(thresholds, cuts, transformed):
    rule = Transformed(
        Classification(), Transform(id="t", knots=list(zip(thresholds, cuts, strict=True)))
    )
    assert rule.cut(rule.score(transformed)) >= transformed
