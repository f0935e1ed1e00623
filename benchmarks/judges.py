"""Judges and reviews against a simulated truth, and what a judge's label costs."""

import math
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

import numpy as np

from benchmarks.measure import Result, compared, cpu_seconds, in_turn
from benchmarks.stand import Bench
from benchmarks.traffic import Traffic
from monitor.formats.events import Kind
from tests.support.core import Core
from tests.support.data import data_rows
from tests.support.judges import JudgedLoop, Requests, ReviewedStream, estimate_from

_JUDGES = (None, "fair", "half lenient", "15% random", "all random", "lenient")
_DAYS, _WARM_UP_DAYS = 40, 2
_TICKETS_THRESHOLD = 0.9745


def judges(bench: Bench) -> Iterator[Result]:
    requests = Requests.of_rows(data_rows("tickets"))
    for task in ("classification", "answer"):
        for judge in _JUDGES:
            runs = [_judged_run(requests, task, judge, seed) for seed in range(bench.scaled(3))]
            coverage, worst, size, _ = np.mean(runs, axis=0)
            yield Result(
                f"`{task}`, judge: {judge}",
                f"{coverage:.3f} / {worst:.2f} / {size:.3g}",
                f"Reported within {max(run[-1] for run in runs):.1f} standard errors",
            )


def estimate(bench: Bench) -> Iterator[Result]:
    """At one fixed threshold, so that the truth is that of the whole pool."""
    requests, rng = Requests.of_rows(data_rows("tickets")), np.random.default_rng(0)
    inside = 1 - requests.probs <= _TICKETS_THRESHOLD
    covered = inside[np.arange(len(inside)), requests.labels]
    for judge, reviews in (("fair", 2000), ("fair", 200), ("all random", 2000), ("lenient", 2000)):
        held, narrowing = [], []
        for _ in range(bench.scaled(2000)):
            drawn = requests.draw(rng, 25 * reviews)
            opinions = inside[drawn, requests.answers(judge, rng, drawn)]
            found = estimate_from(covered[drawn], opinions, np.arange(len(drawn)) < reviews)
            low, high = found.interval
            own = covered[drawn[:reviews]].mean()
            held.append(low <= covered.mean() <= high)
            narrowing.append((high - low) / (2 * 1.96 * math.sqrt(own * (1 - own) / reviews)))
        yield Result(
            f"The estimate's interval; judge: {judge}; {reviews:,} reviews",
            f"Holds the truth in {np.mean(held):.1%}",
            "The reviews' own width",
            f"{np.mean(narrowing):.2f}×",
            "95%",
        )


def judge_alarms(bench: Bench) -> Iterator[Result]:
    faults: dict[str, tuple[str, dict[str, Any]]] = {
        "The judge passes every miss": ("judge_drift", {"passes": 1.0}),
        "The judge passes 65% of misses, not 30%": ("judge_drift", {"passes": 0.65}),
        "Only the confident 70% are labelled": ("label_bias", {"chance": lambda s: s > 0.3}),
    }
    for name, (kind, fault) in faults.items():
        delays = []
        for seed in range(bench.scaled(20)):
            stream = ReviewedStream(seed).run(4000).run(12_000, **fault)
            delays.append((stream.first(kind) or math.inf) - 4000)
        yield Result(
            f"{name}: reviews until `{kind}`",
            f"{np.median(delays):,.0f}; at worst {max(delays):,.0f}",
        )
    healthy: list[dict[str, Any]] = [
        {},
        {"drift": 3.0},
        {"passes": 0.9},
        {"chance": lambda sure: 0.5},
        {"chance": lambda sure: 1.0 if sure > 0.3 else 0.1, "is_weighted": True},
    ]
    labels = raised = 0
    for seed, traffic in enumerate(healthy):
        stream = ReviewedStream(seed)
        while stream.labels < bench.scaled(1_000_000):
            stream.run(bench.scaled(100_000), **traffic)
        labels += stream.labels
        raised += sum(kind in ("judge_drift", "label_bias") for kind, _ in stream.raised)
    yield Result(f"Either alarm, in {labels:,} healthy reviews", f"{raised}", target="0")


def judge_label(bench: Bench) -> Iterator[Result]:
    size = bench.scaled(20_000)
    judge, ordinary = in_turn(
        _label_cost({"trust_priority": 1}, size), _label_cost({}, size), rounds=bench.rounds
    )
    yield compared("A judge's label, joined and learnt", judge, "An ordinary one", ordinary, "1.5×")


def _judged_run(requests: Any, task: str, judge: str | None, seed: int) -> tuple[float, ...]:
    """True coverage, the worst day, size, and how far the reported coverage is from the truth."""
    loop = JudgedLoop(requests, seed, task=task)
    loop.run(_DAYS // 2, judge).run(_DAYS // 2, judge, is_hard=True).finish()
    days, stream = loop.days.coverage[_WARM_UP_DAYS:], loop.stream()
    error = (stream["coverage"] - np.mean(loop.days.coverage)) / math.sqrt(0.09 / stream["labels"])
    return np.mean(days), min(days), np.mean(loop.days.sizes[_WARM_UP_DAYS:]), abs(error)


def _label_cost(model: dict[str, Any], size: int) -> Callable[[], float]:
    """One label in 25 is a review, so that the judge steers. Those are timed too."""
    traffic, starts = Traffic(labelled=1, label_delay=0), count(0, size)
    core = Core(models={"m0": {"task": "classification", **model}})

    def measure() -> float:
        start = next(starts)
        events = list(traffic.events(range(start, start + size)))
        labels = [fields for kind, fields in events if kind is Kind.LABEL]
        for kind, fields in events:
            if kind is Kind.PREDICTION:
                core.take(kind, fields)
        core.commit()

        def take() -> None:
            for at, fields in enumerate(labels):
                core.take(Kind.LABEL, {**fields, "priority": int(not at % 25)})
            core.commit()

        return cpu_seconds(take) / size

    measure()
    return measure
