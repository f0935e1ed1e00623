"""The controllers in a closed loop, with late labels."""

import json
import math
from collections import deque

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from monitor.client.table import Table
from monitor.core.models.document import build_document
from monitor.formats.wire import dumps
from tests.support.core import DAY, NOW, Core, Run, closed_loop, judged, model_of
from tests.support.data import data_path
from tests.support.processes import cli


def traced(tmp_path, *arguments):
    cli("replay", *arguments, "--trace", tmp_path / "trace.jsonl")
    lines = [json.loads(line) for line in (tmp_path / "trace.jsonl").read_text().splitlines()]
    return Run(
        np.array([float(line["threshold"]) for line in lines]),
        np.array([line["covered"] for line in lines]),
    )


@pytest.mark.parametrize("in_flight", [0, 1000, 5000, 20_000])
@pytest.mark.long
def test_without_drift_late_labels_do_not_make_it_oscillate(in_flight):
    rng, count = np.random.default_rng(in_flight), 200_000
    warm_up = in_flight + 100  # Nothing but the default can be served before the first labels.
    probs = rng.dirichlet(np.full(10, 0.3), warm_up + count)
    truth = (probs.cumsum(axis=1) > rng.random((len(probs), 1))).argmax(axis=1)
    scores = 1 - probs[np.arange(len(probs)), truth]

    def measured(adapt):
        run = closed_loop(model_of(adapt=adapt), scores, in_flight)
        size = (1 - probs <= run.thresholds[:, None])[warm_up:].sum(axis=1).mean()
        return Run(run.thresholds[warm_up:], run.covered[warm_up:]), size

    (run, size), (_, rolling_size) = measured("aci"), measured("rolling")
    print(in_flight, run, f"size {size / rolling_size:.3f} of rolling")
    assert run.coverage == pytest.approx(0.9, abs=0.005)
    assert run.worst_block() >= 0.85
    assert run.infinite_share <= 0.01
    assert size == pytest.approx(rolling_size, rel=0.03)


@pytest.mark.parametrize("name", ["elec2", "demand_texas"])
@pytest.mark.long
def test_a_real_drifting_stream_keeps_its_coverage(name, tmp_path):
    run = traced(tmp_path, data_path(name), "--label-delay", 48)
    print(name, run)
    assert 0.895 <= run.coverage <= 0.91
    assert run.worst_block() >= 0.82
    assert run.infinite_share <= 0.02


HOSTILE = {
    "just over": lambda threshold, number: math.nextafter(threshold, math.inf),
    "just over, or easy": lambda threshold, number: (
        math.nextafter(threshold, math.inf) if threshold < math.inf else 0.0
    ),
    "unlisted": lambda threshold, number: math.inf,
    "rising": lambda threshold, number: float(number),
    "easy": lambda threshold, number: -float(number),
    "tied": lambda threshold, number: 0.0,
}


@settings(max_examples=60)
@example([("just over", 19), ("just over, or easy", 492), ("just over", 406)], 0.02, 0.005, 400)
@given(
    phases=st.lists(
        st.tuples(st.sampled_from(list(HOSTILE)), st.integers(1, 1500)), min_size=1, max_size=6
    ),
    alpha=st.sampled_from([0.02, 0.1, 0.5]),
    gamma=st.sampled_from([0.005, 0.05, 0.5]),
    in_flight=st.sampled_from([0, 3, 50, 400]),
)
# These come near the bound, and only the slow loop holds them: the fast one sees few of the misses.
@pytest.mark.slow
@example(phases=[("just over, or easy", 3000)], alpha=0.1, gamma=0.05, in_flight=3)
@example(phases=[("just over, or easy", 9000)], alpha=0.1, gamma=0.005, in_flight=50)
@example(phases=[("just over, or easy", 9000)], alpha=0.5, gamma=0.5, in_flight=400)
def test_the_long_run_bound_holds_after_every_label_of_any_sequence(
    phases, alpha, gamma, in_flight
):
    """The bound of docs/guarantees.md, with H and F at the most that these settings allow.

    No label is more than `in_flight` late, so neither D nor F can pass that.
    """
    horizon = max(5 / gamma, 10 * in_flight)
    model, waiting = model_of(alpha=alpha, gamma=gamma, window=100, min_labels=1), deque()
    charged = misses = 0
    for number, phase in enumerate(name for name, length in phases for _ in range(length)):
        serving = model.serving("", "")
        waiting.append(judged(HOSTILE[phase](serving.threshold, number), serving))
        if len(waiting) <= in_flight:
            continue
        fact = waiting.popleft()
        model.apply(fact)
        charged, misses = charged + bool(fact.served.controller), misses + (not fact.after.covered)
        assert misses <= alpha * (charged + horizon) + 1 + in_flight


@pytest.mark.long
def test_serving_stuck_for_a_day_shows_its_coverage_and_moves_no_threshold_astray():
    core, rng = Core({"score": "given"}), np.random.default_rng(0)
    for number in range(100):
        core.score(f"before {number}", rng.random(), NOW - DAY)
    _, token = Table(dumps(build_document(core.models["quiz"], 1, "test", NOW - DAY))).lookup(
        "", ""
    )
    count = 20_000
    for number in range(count):
        core.score(
            number,
            rng.random(),
            NOW - DAY + number * DAY / count,
            served={"threshold": 0.6, "token": token},
        )
    stream = core.stream()
    assert stream["coverage"] == pytest.approx(0.6, abs=4.5 * math.sqrt(0.24 / count) + 100 / count)
    # The level wanders with variance gamma * alpha * (1 - alpha) / 2, and the window with its own.
    assert stream["threshold"] == pytest.approx(
        0.9, abs=4.5 * math.sqrt(0.005 * 0.09 / 2 + 0.09 / 2000)
    )
    assert stream["stale"] > 0.99 * count


def test_another_monitors_token_is_not_charged():
    core = Core({"score": "given"})
    for number in range(3000):
        # Its count keeps up with ours. One that lagged would lengthen the horizon, and hide a debt.
        token = f"0123456789.{number}.{int(NOW)}"
        core.score(number, 0.9, served={"threshold": 0.5, "token": token})
    assert core.totals("coverage", "threshold", "status") == (0, 0.9, "ok")


@pytest.mark.slow
def test_alpha_one_half_works():
    run = closed_loop(model_of(alpha=0.5), np.random.default_rng(0).random(20_000), in_flight=50)
    assert run.coverage == pytest.approx(0.5, abs=4.5 * math.sqrt(0.25 / 20_000) + 150 / 20_000)


def test_a_small_alpha_gets_a_finite_threshold_with_no_other_key():
    model = model_of(alpha=0.0004)
    run = closed_loop(model, np.random.default_rng(0).random(12_000))
    assert np.isfinite(run.thresholds[5000:]).mean() > 0.5
    assert run.coverage >= 1 - 0.0004 - 4 * math.sqrt(0.0004 / 12_000)


@pytest.mark.long
def test_labels_in_shuffled_batches_of_5000_neither_saturate_nor_lose_coverage():
    run = closed_loop(model_of(), np.random.default_rng(0).random(205_000), batch=5000)
    assert run.covered[5000:].mean() == pytest.approx(0.9, abs=0.005)
    assert np.isfinite(run.thresholds[5000:]).all()


def test_frozen_calibrates_once_on_its_first_full_window():
    run = closed_loop(model_of(adapt="frozen", window=99, alpha=0.45), np.arange(1.0, 500))
    assert set(run.thresholds[:99]) == {math.inf}
    assert set(run.thresholds[99:]) == {55}


def test_the_initial_threshold_serves_until_min_labels_or_for_good_if_frozen():
    scores = np.full(300, 2.0)
    assert (
        closed_loop(model_of(initial_threshold=5), scores).thresholds.tolist()
        == [5] * 100 + [2] * 200
    )
    assert set(
        closed_loop(model_of(initial_threshold=5, adapt="frozen", window=100), scores).thresholds
    ) == {5}
