"""Complaints with no praise, and labels that come in sorted nightly batches."""

import math

import numpy as np
import pytest

from monitor.reporting.summary import drain_news
from tests.support.core import DAY, NOW, Core

pytestmark = pytest.mark.slow

START = NOW - 30 * DAY
HOUR = 3600


def test_complaints_alone_give_the_true_coverage_from_the_first_thousand_verdicts_on():
    rng, count = np.random.default_rng(0), 30_000
    core = Core(
        {"task": "answer", "assume_correct_after": "1h", "initial_threshold": 0, "min_labels": 100}
    )
    confidence, wrong = rng.random(count).tolist(), rng.random(count) < 0.1
    complaints = {}
    for number in np.flatnonzero(wrong).tolist():
        delay = min(1 + int(rng.exponential(300)), HOUR - 1)
        complaints.setdefault(number + delay, []).append(number)

    shown, readings = np.zeros(count, bool), []
    for second in range(count):  # One question a second.
        shown[second] = confidence[second] > core.models["quiz"].serving("", "").threshold
        core.predict(second, START + second, confidence=confidence[second])
        for number in complaints.get(second, ()):
            if shown[number]:
                core.label(number, START + second, correct=False)
        core.engine.advance(START + second)
        if second % 100 == 0 and (stream := core.stream())["labels"] >= 1000:
            of_age = slice(second - HOUR)
            assert (stream["labels"], stream["misses"]) == (
                shown[of_age].sum(),
                (shown & wrong)[of_age].sum(),
            )
            readings.append((stream["coverage"], math.sqrt(0.09 / stream["labels"])))

    coverage, error = np.array(readings).T
    worst = np.max(np.abs(coverage - 0.9) / error)
    print(
        f"{len(readings)} readings from {coverage.min():.4f} to {coverage.max():.4f}, "
        f"the last {coverage[-1]:.4f}; at worst {worst:.2f} standard errors from 0.9"
    )
    # Each of under 300 readings is past 4.5 standard errors with a chance of 7e-6.
    assert worst < 4.5
    assert core.summary()["alarms"] == []


def failures_first(missed, rng):
    return np.argsort(~missed, kind="stable")


def failures_last(missed, rng):
    return np.argsort(missed, kind="stable")


def shuffled(missed, rng):
    return rng.permutation(len(missed))


def nightly(order, count=10, seed=0, **settings):
    """3,000 predictions by day, and their labels by night. Returns the core and each day's coverage."""
    rng, size, days = np.random.default_rng(seed), 3000, []
    core = Core({"score": "given", "initial_threshold": 0.9, "min_labels": 100, **settings})
    for day in range(count):
        dawn, scores = START + day * DAY, rng.random(size)
        core.engine.advance(dawn)
        missed = scores > core.models["quiz"].serving("", "").threshold
        days.append(1 - missed.mean())
        for number, score in enumerate(scores.tolist()):
            core.predict(f"{seed}-{day}-{number}", dawn + 15 * number, scores={"A": score})
        for at, number in enumerate(order(missed, rng).tolist()):
            core.label(f"{seed}-{day}-{number}", dawn + 20 * HOUR + at / 10, label="A")
        core.commit()
    core.engine.advance(START + count * DAY)
    assert core.totals("labels", "coverage") == (count * size, pytest.approx(np.mean(days)))
    print(
        f"worst day {min(days):.4f}, all {np.mean(days):.4f}, {len(core.summary()['alarms'])} alarms"
    )
    return core, days


def test_sorted_nightly_batches_do_no_harm_with_label_batch():
    core, days = nightly(failures_first, label_batch="10m")
    # A target, and no bound: it is about three standard deviations of a day, so some seeds miss it.
    assert min(days) >= 0.87
    assert core.totals("alarms", "sorted_label_runs", "held_labels") == ([], 0, 0)


@pytest.mark.parametrize(("order", "days"), [(failures_first, 10), (failures_last, 1)])
def test_sorted_batches_draw_a_warning_without_label_batch(order, days):
    core, _ = nightly(order, days, label_batch=None)
    assert core.summary()["sorted_label_runs"] > 0
    assert any("set `label_batch`" in line for line in drain_news(core.models["quiz"]))


def test_shuffled_batches_draw_no_warning():
    core, _ = nightly(shuffled, 3, label_batch=None)
    assert core.totals("alarms", "sorted_label_runs") == ([], 0)


def test_an_outage_and_its_end_are_not_taken_for_sorted_labels():
    core = Core({"score": "given"})
    for number, score in enumerate([0.1] * 1000 + [0.9] * 300 + [0.1] * 1000):
        core.score(number, score, START + number, served={"threshold": 0.5})
    assert core.totals("misses", "sorted_label_runs") == (300, 0)
