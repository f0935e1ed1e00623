"""`segments`, against the truth of a simulation."""

import math
from itertools import product

import msgspec
import numpy as np
import pytest

from monitor.client.table import Table
from monitor.core.facts import Pin, Pinned
from monitor.formats.errors import ConfigError
from monitor.formats.slices import GROUP, POOL, SEGMENT, Slice
from tests.support.core import NOW, Core, config_of
from tests.support.data import data_rows
from tests.support.slices import SlicesLoop, is_on_target, uneven_rows, with_segments
from tests.support.timed import START

BOTH = {"segments": ["language", "tier"]}
PROBS = {"probs": [0.7, 0.3]}


def segments(loop):
    return {(each["segment"], each["value"]): each for each in loop.summary()["segments"]}


def counts(loop):
    return {name: (each["labels"], each["misses"]) for name, each in segments(loop).items()}


def true_counts(loop):
    return {name: (len(each), (~each).sum()) for name, each in loop.by_segment().items()}


def is_covered_enough(covered):
    """An easy segment may get more, from the hard ones that its requests share."""
    return covered.mean() >= 0.9 or is_on_target(covered)


@pytest.mark.slow
def test_each_of_overlapping_segments_is_covered_and_easy_ones_relax():
    rows = uneven_rows(12_000)
    pooled, own = (SlicesLoop(**model).run(rows).finish() for model in ({}, BOTH))
    assert not is_covered_enough(pooled.by_segment(start=4000)["language", "fi"])
    assert all(map(is_on_target, own.by_segment(start=4000).values()))
    assert counts(own) == true_counts(own)
    assert {each["verdict"] for each in segments(own).values()} == {"kept"}
    assert own.summary()["streams"][0]["labels"] == len(rows)


@pytest.mark.long
def test_a_segment_that_gets_harder_breaks_the_model_and_the_adaptive_rule_mends_it():
    rows = uneven_rows(3000), uneven_rows(6000, 1, harder=["de"])
    frozen = SlicesLoop(**BOTH, adapt="frozen", window=400).run(rows[0]).run(rows[1][:1000])
    assert frozen.by_segment(start=3000)["language", "de"].mean() < 0.75
    assert segments(frozen)["language", "de"]["verdict"] == frozen.summary()["verdict"] == "broken"
    assert "language 'de' at 0." in frozen.summary()["explanations"]["weak_segment"]
    raised = {(a["kind"], a.get("segment"), a.get("value")) for a in frozen.summary()["alarms"]}
    assert ("coverage", "language", "de") in raised
    adaptive = SlicesLoop(**BOTH).run(rows[0]).run(rows[1])
    assert all(map(is_covered_enough, adaptive.by_segment(start=5000).values()))


def test_a_small_broken_segment_is_never_hidden_by_a_healthy_average():
    core = Core({**BOTH, "adapt": "frozen", "initial_threshold": 0.5})
    for number in range(3000):
        is_rare = not number % 50
        missed = number % 100 == 0 if is_rare else number % 12 == 1
        core.predict(number, probs=[0.3 if missed else 0.7, 0.1], segments={"tier": int(is_rare)})
        core.label(number, label=0)
    assert core.stream()["coverage"] > 0.9
    assert (core.summary()["verdict"], core.summary()["reasons"]) == ("broken", ["weak_segment"])


@pytest.mark.slow
def test_the_group_is_one_more_segment():
    rows = [row | {"group": row["segments"]["language"]} for row in uneven_rows(10_000)]
    loop = SlicesLoop(segments=["tier"], groups=True).run(rows)
    assert all(map(is_on_target, loop.by_segment(start=4000).values()))


@pytest.mark.slow
def test_requests_that_name_only_some_segments_keep_every_promise():
    rows = uneven_rows(8000)
    for number, row in enumerate(rows):
        for name in ((), ("tier",), ("language",), ("tier", "language"))[number % 4]:
            del row["segments"][name]
    loop = SlicesLoop(**BOTH).run(rows).finish()
    assert counts(loop) == true_counts(loop)
    assert all(map(is_covered_enough, loop.by_segment(start=2000).values()))
    assert is_covered_enough(np.array([covered for _, covered, _ in loop.served[2000:]]))


@pytest.mark.parametrize("groups", [False, True])
def test_the_monitor_assumes_what_a_client_would_serve(groups):
    rows = [row | {"group": row["segments"]["tier"]} for row in uneven_rows(1500)]
    loop = SlicesLoop(**BOTH, groups=groups).run(rows)
    model = loop.core.models["quiz"]
    requests = product(("", "paid", "free", "new"), ("fi", "en", "new", None), ("free", None))
    asked = [
        (g, {k: v for k, v in zip(BOTH["segments"], values, strict=True) if v})
        for g, *values in requests
    ]
    pins = {
        Slice(SEGMENT + "tier", "free"): 0.6,
        Slice(GROUP, "paid"): 0.97,
        Slice(SEGMENT + "language", "new"): 0.99,
        POOL: 0.7,
    }
    for name, threshold in [(None, None), *pins.items()]:
        if name:
            model.apply(Pinned("quiz", None, name, Pin(None, name, threshold, "", NOW, None)))
        table = Table(msgspec.json.encode(loop.document()))
        for request in asked:
            assumed = model.thresholds.for_request("", *request).threshold
            assert assumed == table.lookup("", *request)[0], (name, request)


@pytest.mark.slow
def test_segments_serve_another_task_with_labels_that_are_held():
    core = Core({"task": "interval", "segments": ["site"], "min_labels": 100, "label_wait": "200s"})
    rng, covered = np.random.default_rng(0), {"calm": [], "wild": []}
    for number in range(5000):
        site, now = "wild" if number % 5 == 0 else "calm", START + number
        value = rng.normal() * (10 if site == "wild" else 1)
        core.engine.advance(now)
        served = core.models["quiz"].thresholds.for_request("", "", {"site": site}).threshold
        core.predict(number, now, point=0.0, segments={"site": site})
        core.label(number, now, value=value)
        covered[site].append(abs(value) <= served)
    assert all(is_on_target(np.array(each[len(each) // 4 :])) for each in covered.values())
    misses = {each["value"]: each["misses"] for each in core.summary(now)["segments"]}
    assert misses == {site: each.count(False) for site, each in covered.items()}


@pytest.mark.long
def test_a_lenient_judge_and_some_reviews_keep_each_segments_true_promise():
    rng = np.random.default_rng(0)

    def judged(row):
        review = [{"label": row["label"], "priority": 1}] * (rng.random() < 0.3)
        opinion = row["label"] if rng.random() < 0.5 else int(np.argmax(row["probs"]))
        return [{"label": opinion}, *review]

    loop = SlicesLoop(**BOTH, trust_priority=1).run(uneven_rows(10_000), judged).finish()
    for name, covered in loop.by_segment(start=3000).items():
        assert covered.mean() >= 0.9 - 4 * 0.3 / math.sqrt(0.3 * len(covered)), name
        assert segments(loop)[name]["judge"]["labels"] == len(loop.by_segment()[name])


@pytest.mark.slow
def test_corrections_and_restarts_leave_each_segments_totals_exact():
    def first_wrong(row):
        return [{"label": 0}, {"label": row["label"], "priority": 1}][row["label"] % 2 :]

    rows, steady, restarted = uneven_rows(1500), SlicesLoop(**BOTH), SlicesLoop(**BOTH)
    for start in range(0, len(rows), 250):
        restarted.run(rows[start : start + 250], first_wrong).core.restart()
    assert restarted.finish().summary() == steady.run(rows, first_wrong).finish().summary()
    assert counts(steady) == true_counts(steady)


def test_values_past_the_cap_are_pooled_counted_and_not_published():
    loop = SlicesLoop(segments=["user"], max_groups=3)
    loop.run([row | {"segments": {"user": f"u{n % 10}"}} for n, row in enumerate(uneven_rows(500))])
    found = {value: each["predictions"] for (_, value), each in segments(loop).items()}
    assert found == {"u0": 50, "u1": 50, "u2": 50, "__overflow__": 350}
    assert [each.value for each in loop.document().segments] == ["u0", "u1", "u2"]


def test_a_segment_that_leaves_the_config_leaves_the_summary_and_its_incident_clears():
    frozen = {"adapt": "frozen", "initial_threshold": 0.1}
    loop = SlicesLoop(**BOTH, **frozen).run(uneven_rows(600))
    loop.core.commit()
    loop.core = Core({"segments": ["tier"], **frozen}, loop.core.store)
    assert {name for name, _ in segments(loop.finish())} == {"tier"}
    incidents = loop.summary()["alarms"]
    assert {(a["segment"], a["cleared_at"] is None) for a in incidents if "segment" in a} == {
        ("tier", True),
        ("language", False),
    }


@pytest.mark.parametrize(
    ("given", "field"),
    [
        ("de", "`segments`"),
        (["de"], "`segments`"),
        ({"tier": ["free"]}, "`segments.tier`"),
        ({"tier": "x" * 1000}, "`segments.tier`"),
    ],
)
def test_malformed_segments_refuse_their_record_alone_and_only_where_they_are_read(given, field):
    core, other = Core(BOTH), Core()
    for each in (core, other):
        each.predict(0, **PROBS, segments=given)
        each.predict(1, **PROBS, segments={"tier": "free", "language": None, "theirs": [1]})
    assert field in core.last_refusal()
    assert (core.totals("predictions"), other.totals("predictions")) == ((1,), (2,))
    assert [each["value"] for each in core.summary()["segments"]] == ["free"]
    assert other.summary()["segments"] == []


def test_a_segment_named_twice_is_a_config_error():
    with pytest.raises(ConfigError, match="twice"):
        config_of({"segments": ["tier", "tier"]})


@pytest.mark.long
def test_on_real_tickets_three_families_are_each_on_target():
    rows = with_segments(data_rows("tickets")) * 4
    loops = [
        SlicesLoop(1000, segments=names).run(rows) for names in ([], ["length", "form", "topic"])
    ]
    pooled, own = ([each.mean() for each in loop.by_segment(start=2000).values()] for loop in loops)
    for loop, each in zip(loops, (pooled, own), strict=True):
        print(f"{min(each):.3f} to {max(each):.3f}, size {loop.size(2000):.2f}")
    assert min(pooled) < 0.8
    assert 0.89 <= min(own) <= max(own) <= 0.92
    assert loops[1].size(start=2000) <= 5.2
