"""Verdicts against what a simulation knows to be true."""

import math
from itertools import permutations

import numpy as np
import pytest

from monitor.core.detectors.shortfall import Shortfall
from monitor.formats.events import Kind
from tests.support.core import DAY, NOW, Core, judged, model_of
from tests.support.detectors import seen, settings
from tests.support.timed import HOUR, START, TimedLoop, findings_of, summary_of, verdict_of

FROZEN = {"adapt": "frozen", "initial_threshold": 0.9}
SERVED = {"probs": {"A": 0.7, "B": 0.3}, "served": {"threshold": 0.5}}


def looped(seed=0, **settings):
    return TimedLoop(model_of(**settings), np.random.default_rng(seed))


def covering(loop, coverage, count, group=""):
    loop.run(loop.rng.random(count) * 0.9 / coverage, groups=[group] * count)
    return verdict_of(loop.model, loop.now)


def healthy(core, count=400, start=0, time=NOW, **fields):
    """Exactly nine in ten are covered, all of one class, so that no class is weak."""
    for number in range(start, start + count):
        missed = {"probs": {"A": 0.3, "B": 0.7}} if number % 10 == 9 else {}
        core.predict(number, time, **SERVED | missed, **fields)
        core.label(number, time, label="A")


def overall(core, now=NOW):
    summary = core.summary(now)
    assert list(summary["explanations"]) == summary["reasons"]
    return summary["verdict"], *summary["reasons"]


@pytest.mark.parametrize(
    ("count", "label", "verdict"), [(1, "A", "kept"), (100, "A", "unknown"), (60, "B", "broken")]
)
def test_a_few_requests_with_no_version_count_only_if_they_break_the_promise(count, label, verdict):
    core = Core(FROZEN | {"min_labels": 100})
    for number in range(count):
        core.predict(f"tried {number}", **SERVED)
        core.label(f"tried {number}", label=label)
    healthy(core, model_version="v1")
    assert overall(core)[0] == verdict


def test_it_is_unknown_until_there_are_enough_labels_to_show_a_break():
    core = Core(FROZEN)
    assert overall(core) == ("unknown", "few_labels")
    healthy(core, 199)
    assert overall(core) == ("unknown", "few_labels")
    healthy(core, 1, start=199)
    assert overall(core) == ("kept",)


def test_a_small_lasting_shortfall_is_broken_without_a_page_and_kept_again_once_mended():
    loop = looped(**FROZEN)
    covering(loop, 0.9, 5000)
    finding = covering(loop, 0.875, 12_000)
    assert (finding.verdict, list(finding.reasons), loop.paged_at) == (
        "broken",
        ["under_target"],
        [],
    )
    assert "the target is 0.900" in finding.explanations["under_target"]
    assert covering(loop, 0.92, 6000).verdict == "kept"


@pytest.mark.parametrize("alpha", [0.01, 0.1, 0.5])
@pytest.mark.parametrize("bet", [1.0, 0.5])
@pytest.mark.parametrize("credit", [0.0, 0.1])
def test_on_target_a_label_is_not_expected_to_add_to_the_odds_of_a_shortfall(alpha, bet, credit):
    """With the limit below, this is what bounds the mean run to a false `under_target`."""
    chance, start, expected = alpha * (1 + credit), 5.0, np.zeros(2)
    for missed, share in ((True, chance), (False, 1 - chance)):
        shortfall = Shortfall(quick=start, slow=start)
        shortfall.on_label(seen(missed, alpha, bet, alpha * credit), settings())
        expected += share * np.exp(np.array([shortfall.quick, shortfall.slow]) - start)
    assert expected.max() <= 1 + 1e-12
    if bet == 1 and not credit:
        assert expected == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize(("group", "sharing"), [("*", 1), ("0", 50)])
def test_a_shortfall_takes_odds_of_a_million_to_one_and_groups_share_them(group, sharing):
    loop = looped(**FROZEN)
    loop.run(
        np.ones(1), groups=["0"]
    )  # Until a miss has come alone, a run of them counts for less.
    loop.run(np.zeros(20), groups=["0"] * 20)
    loop.run(np.zeros(50), groups=[str(number) for number in range(50)])
    misses = math.ceil(math.log(1e6 * sharing) / math.log(1.25 / (0.9 + 0.1 * 1.25)))
    for count, is_shown in ((misses - 1, False), (1, True)):
        loop.run(np.ones(count), groups=["0"] * count)
        loop.advance(loop.now)
        assert ("under_target" in verdict_of(loop.model, loop.now, group).reasons) == is_shown


@pytest.mark.slow
@pytest.mark.parametrize("is_promised", [True, False])
def test_one_weak_group_among_200_is_named_and_breaks_the_model_only_if_promised(is_promised):
    loop = looped(**FROZEN, groups=is_promised)
    names = [f"g{number}" for number in range(200)]
    # Its misses are spread among labels of the others, so that the average is on target.
    for _ in range(200):
        loop.run(loop.rng.random(40) * 0.9 / 0.9075, groups=loop.rng.choice(names[1:], 40).tolist())
        loop.run(loop.rng.random(1) * 0.9 / 0.6, groups=["g0"])
    finding = verdict_of(loop.model, loop.now)
    assert finding.verdict == ("broken" if is_promised else "kept")
    assert "'g0' at 0." in finding.explanations["weak_group"]
    findings = findings_of(loop.model, loop.now)
    assert [key[2].value for key, each in findings.streams.items() if each.verdict == "broken"] == [
        "*"
    ] * is_promised + ["g0"]
    assert findings.overall.verdict == finding.verdict


@pytest.mark.slow
def test_the_adaptive_loop_spending_its_credit_is_no_shortfall():
    loop = looped()
    late = lambda *_: 10_000  # noqa: E731
    loop.run(loop.rng.random(20_000), late)
    loop.run(loop.rng.random(40_000) * np.linspace(1, 0.5, 40_000), late)
    for _ in range(60):
        loop.run(loop.rng.random(1000) * 0.5, late)
        assert verdict_of(loop.model, loop.now).verdict != "broken"


@pytest.mark.slow
@pytest.mark.parametrize(("late_misses", "verdict"), [(1, "doubtful"), (2, "broken")])
def test_misses_that_come_only_as_nightly_revisions_count(late_misses, verdict):
    """On target, it is still in doubt: no review says how many more were not corrected."""
    core = Core(FROZEN)
    for night in range(3):
        numbers = range(2000 * night, 2000 * (night + 1))
        for number in numbers:
            core.predict(number, **SERVED)
            core.label(number, label="A")
        for number in numbers:
            if number % 10 < late_misses:
                core.label(number, label="B", priority=1)
    assert overall(core)[0] == verdict


@pytest.mark.slow
def test_one_heavy_label_delays_the_alarm_by_no_more_than_it_lowers_the_effective_count():
    def labels_to_notice(seed, weight):
        loop = looped(seed, **FROZEN)
        covering(loop, 0.9, 2000)
        heavy = judged(0.5, loop.model.serving("", ""), time=loop.now)
        heavy.after.weight = weight
        loop.model.apply(heavy)
        covering(loop, 0.7, 1200)
        return (loop.paged_at or [math.inf])[0] - 2000

    light, heavy = (
        np.median([labels_to_notice(seed, weight) for seed in range(5)]) for weight in (1, 100)
    )
    labels_per_effective_label = 2001 * (2000 + 100**2) / (2000 + 100) ** 2
    assert heavy <= light * labels_per_effective_label


@pytest.mark.slow
def test_rare_heavy_hits_keep_a_stream_on_target_although_its_light_labels_miss_more():
    model, rng = model_of(**FROZEN), np.random.default_rng(0)
    for is_heavy, draw in zip(
        (rng.random(30_000) < 0.005).tolist(), rng.random(30_000).tolist(), strict=True
    ):
        fact = judged(0 if is_heavy else draw * 0.9 / 0.85, model.serving("", ""), draw)
        fact.after.weight = (
            100 if is_heavy else 1
        )  # A third of the traffic, so true coverage is 0.9.
        model.apply(fact)
    summary = summary_of(model)
    assert [alarm for alarm in summary["alarms"] if alarm["kind"] == "coverage"] == []
    assert summary["streams"][0]["verdict"] != "broken"


@pytest.mark.parametrize(
    ("probs", "label", "shown"),
    [
        ({"cat": 0.7, "dog": 0.3}, lambda n: n % 2, "the label '1' for the classes 'cat', 'dog'"),
        ([0.25] * 4, lambda n: n % 4 + 1, "the label '4' for the classes '0', '1', '2', '3'"),
    ],
)
def test_labels_that_match_no_class_are_doubtful_and_shown_beside_the_classes(probs, label, shown):
    core = Core({"min_labels": 100})
    for number in range(400):
        core.predict(number, probs=probs)
        core.label(number, label=label(number))
    assert overall(core)[:3] == ("doubtful", "unlisted_labels", "unrestricted")
    assert shown in core.stream()["explanations"]["unlisted_labels"]


def test_serving_that_falls_back_to_infinity_is_doubtful_until_it_stops():
    core = Core({"min_labels": 100})
    healthy(core)
    for number in range(400, 600):
        core.predict(number, probs=SERVED["probs"], served={"threshold": "Infinity"})
        core.label(number, label="A")
    assert core.stream()["threshold"] < math.inf
    assert overall(core) == ("doubtful", "unrestricted")
    healthy(core, start=600)
    assert overall(core) == ("kept",)


@pytest.mark.parametrize(
    ("bad", "verdict"), [(5, ("kept",)), (100, ("doubtful", "refused_labels"))]
)
def test_refused_labels_put_the_figure_in_doubt_until_good_ones_outweigh_them(bad, verdict):
    core = Core(FROZEN)
    healthy(core)
    for number in range(bad):
        core.label(number, answer="A")
    core.restart()
    assert overall(core) == verdict
    healthy(core, 2000, start=400)
    assert overall(core) == ("kept",)


def test_labels_are_unmatched_after_a_grace_and_until_their_predictions_come():
    core = Core(FROZEN)
    healthy(core, time=NOW - 100)
    for number in range(400, 600):
        core.label(number, NOW - 100, label="A")
    core.engine.advance(NOW - 95)
    assert overall(core) == ("kept",)
    core.restart()
    core.engine.advance(NOW - 80)
    assert overall(core) == ("doubtful", "unmatched_labels")
    for number in range(400, 600):
        core.predict(number, **SERVED)
    assert overall(core) == ("kept",)


def test_labels_with_no_prediction_at_all_are_doubtful():
    core = Core(FROZEN)
    for number in range(20):
        core.label(number, NOW - 100, label="A")
    core.engine.advance(NOW)
    assert overall(core) == ("doubtful", "unmatched_labels")


@pytest.mark.parametrize("order", list(permutations(["live", "shadow", "label"])), ids=" ".join)
def test_a_label_that_one_model_refuses_is_lost_to_that_model_alone(order):
    task = {"task": "classification", **FROZEN}
    core = Core(models={"live": task, "shadow": {**task, "shadow": True, "max_weight": 2}})
    for number in range(300):
        for step in order:
            if step == "label":
                core.take(Kind.LABEL, {"id": number, "label": "A", "weight": 5})
            else:
                core.predict(number, model=step, **SERVED)
    live, shadow = (core.stream(model=name) for name in ("live", "shadow"))
    assert (live["labels"], live["verdict"]) == (300, "kept")
    assert (shadow["labels"], shadow["reasons"]) == (0, ["refused_labels", "few_labels"])
    assert core.totals("rejected", "orphan_labels") == ({"invalid_label": 300}, 0)
    assert overall(core) == ("kept",)


def test_old_labels_are_no_evidence_and_one_new_label_does_not_revive_them():
    core = Core(FROZEN)
    healthy(core, time=START)
    assert overall(core, START + DAY) == ("kept",)
    assert overall(core, START + 3 * DAY) == ("unknown", "no_recent_labels")
    healthy(core, 1, start=400, time=START + 3 * DAY)
    assert overall(core, START + 3 * DAY) == ("unknown", "few_labels")


def test_a_trickle_of_labels_does_not_keep_it_green():
    core = Core(FROZEN)
    healthy(core, time=START)
    for day in range(1, 16):
        healthy(core, 1, start=400 + day, time=START + day * DAY)
    assert overall(core, START + 15 * DAY) == ("unknown", "few_labels")


@pytest.mark.parametrize(
    ("usual_gap", "verdict"), [(60, ("unknown", "no_recent_labels")), (DAY, ("kept",))]
)
def test_an_hour_without_labels_is_unknown_unless_they_come_nightly(usual_gap, verdict):
    core = Core(FROZEN)
    healthy(core, time=START)
    healthy(core, start=400, time=START + usual_gap)
    for number in range(800, 1200):
        core.predict(number, START + usual_gap + HOUR, **SERVED)
    assert overall(core, START + usual_gap + HOUR) == verdict


def test_a_broken_version_leaves_the_headline_once_traffic_has_left_it():
    core = Core(FROZEN)
    for number in range(100):
        core.predict(f"bad {number}", START, model_version="v2", **SERVED)
        core.label(f"bad {number}", START, label="B")
    healthy(core, time=START, model_version="v1")
    assert overall(core, START)[0] == "broken"
    healthy(core, start=400, time=START + 2 * HOUR, model_version="v1")
    assert overall(core, START + 2 * HOUR) == ("kept",)
    assert core.stream(model_version="v2")["verdict"] == "broken"


def test_a_noisy_reason_for_refusal_leaves_examples_of_the_others():
    core = Core()
    core.predict(1, model="mistyped", **SERVED)
    for number in range(500):
        core.label(number)
    reasons = [each.reason for each in core.engine.ingest.totals.recent]
    assert reasons == ["unknown_model"] + ["invalid_label"] * 29
