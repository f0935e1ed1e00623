"""Which labels are trusted, and which predictions are picked for review."""

import math
from collections import Counter
from itertools import permutations

import numpy as np
import pytest

from monitor.core.join.review_rates import ReviewRates
from monitor.formats.errors import ConfigError
from tests.support.core import DAY, NOW, Core, config_of

SERVED = {"probs": {"A": 0.8, "B": 0.2}, "served": {"threshold": 0.5}}
START = NOW - 100 * DAY


@pytest.mark.parametrize("order", list(permutations(range(4))))
def test_the_review_counts_and_the_judge_stands_beside_it_in_any_order(order):
    core = Core({"trust_priority": 5})
    steps = [
        lambda: core.predict("r", **SERVED),
        lambda: core.label("r", label="B"),
        lambda: core.label("r", label="A", priority=4),
        lambda: core.label("r", label="B", priority=5),
    ]
    for step in order:
        steps[step]()
        core.restart()
    assert core.totals("labels", "misses", "revised_labels", "unlabelled") == (1, 1, 0, 0)
    wanted = {"labels": 1, "coverage": 1, "pairs": 1, "agreement": 0}
    assert wanted.items() <= core.stream()["judge"].items()


def test_without_the_key_every_label_counts():
    core = Core()
    core.predict("r", **SERVED)
    core.label("r", label="B")
    assert core.totals("labels", "misses") == (1, 1)
    assert "judge" not in core.stream()


def picks_of(core, count, days=1.0, group=lambda n: "", start=START):
    for n in range(count):
        core.predict(f"{start}-{n}", start + n * days * DAY / count, group=group(n), **SERVED)
    return [pick.event for pick in core.engine.pending.reviews.drain_picks()]


def test_only_a_picked_id_is_trusted_and_it_takes_the_picks_weight():
    core = Core({"review": {"per_day": 100}, "max_weight": 2})
    picks = picks_of(core, 2000)
    missed = {pick["id"] for pick in picks[::3]}
    for n in range(2000):
        event_id = f"{START}-{n}"
        core.label(event_id, START + DAY, label="B" if event_id in missed else "A")
    stream, weights = core.stream(), {pick["id"]: pick["weight"] for pick in picks}
    assert (stream["labels"], stream["judge"]["labels"]) == (len(picks), 2000 - len(picks))
    assert stream["weighted_coverage"] == pytest.approx(
        1 - sum(weights[each] for each in missed) / sum(weights.values())
    )


def test_labels_and_restarts_change_no_pick():
    quiet, busy = (Core({"review": {"per_day": 100}}) for _ in "ab")
    found = []
    for n in range(1000):
        busy.predict(f"{START}-{n}", START + n * DAY / 1000, group="", **SERVED)
        busy.label(f"{START}-{n}", START + n * DAY / 1000, label="B")
        found += [pick.event for pick in busy.engine.pending.reviews.drain_picks()]
        if not n % 100:
            busy.restart()
    assert found == picks_of(quiet, 1000) != []


def test_picks_are_counted_as_answered_waiting_or_never_answered():
    core = Core({"review": {"per_day": 50}, "trust_priority": 1}, label_horizon="2d")
    old, new = picks_of(core, 500), picks_of(core, 500, start=START + 2 * DAY)
    core.label(new[0]["id"], START + 3 * DAY, label="A", priority=1)
    core.label(new[1]["id"], START + 3 * DAY, label="A")  # The judge's is no answer.
    core.engine.advance(START + 3 * DAY)
    core.restart()
    (counts,) = core.summary()["reviews"]
    found = [counts[name] for name in ("answered", "waiting", "unanswered")]
    assert found == [1, len(new) - 1, len(old)]


def test_a_catch_up_asks_for_nothing_older_than_the_horizon():
    core = Core({"review": {"per_day": 50}}, label_horizon="2d")
    core.engine.pending.set_clock(START + 3 * DAY)
    assert picks_of(core, 500) == []
    assert picks_of(core, 500, start=START + DAY)


def rates_over(rates, times, groups):
    return np.array([rates.next_rate(g, t, 200, 200) for t, g in zip(times, groups, strict=True)])


@pytest.mark.parametrize("hours", [24, 8])
def test_the_budget_is_spent_and_shared_by_the_root_of_traffic(hours):
    times = [START + d * DAY + n * hours * 3600 / 5000 for d in range(10) for n in range(5000)]
    groups = ["small" if n % 10 == 0 else "large" for n in range(len(times))]
    chances = rates_over(ReviewRates(START, START), times, groups)
    assert chances[:5000].sum() < 2 * 200
    spent = Counter()
    for group, chance in zip(groups[25_000:], chances[25_000:], strict=True):
        spent[group] += chance / 5
    assert spent == pytest.approx({"small": 50, "large": 150}, rel=0.05)


def test_a_surge_costs_a_bounded_number_of_picks_and_leaves_every_request_a_chance():
    rates = ReviewRates(START, START)
    rates_over(rates, START + np.arange(3000) * DAY / 1000, [""] * 3000)
    surge = rates_over(rates, START + 3 * DAY + np.arange(200_000) / 1000, [""] * 200_000)
    assert surge.sum() < 200 * (1 + math.log(200) / 4)
    assert surge.min() > 0


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ({"trust_priority": 1, "assume_correct_after": "1h", "initial_threshold": 0.5}, "silence"),
        ({"review": {"per_day": 0}}, "per_day"),
        ({"review": {"topic": "x"}}, "per_day"),
        ({"review": {"per_day": 5, "topic": "labels"}}, "labels"),
        ({"trust_priority": "high"}, "trust_priority"),
    ],
)
def test_a_setting_that_cannot_work_says_why(model, cause):
    with pytest.raises(ConfigError, match=cause):
        config_of(model)
