"""Verdicts against a simulated truth. These are statistics, and not costs."""

from collections.abc import Callable, Iterator
from itertools import cycle, islice
from typing import Any

import numpy as np

from benchmarks.measure import Result
from benchmarks.stand import Bench
from monitor.formats.events import POOLED
from tests.support.core import closed_loop, model_of
from tests.support.timed import TimedLoop, findings_of, verdict_of

_HEALTHY: list[tuple[dict[str, Any], int, int]] = [
    # Settings, groups, labels in flight.
    ({}, 0, 0),
    ({}, 0, 5000),
    ({"groups": True}, 200, 0),
    ({"groups": True}, 200, 5000),
    ({}, 200, 1000),
    ({"adapt": "rolling"}, 0, 5000),
    ({"adapt": "frozen", "initial_threshold": 0.9}, 200, 0),
    ({"adapt": "frozen", "initial_threshold": 0.9}, 0, 0),
]
_FROZEN = {"adapt": "frozen", "initial_threshold": 0.9}


def healthy(bench: Bench) -> Iterator[Result]:
    """A bad verdict lasts hundreds of its stream's labels, so none falls between two readings."""
    runs, bad, readings, kept, held = bench.scaled(200), 0, 0, 0, 0
    for seed, (settings, groups, late) in enumerate(islice(cycle(_HEALTHY), runs)):
        rng = np.random.default_rng(seed)
        loop, seen = TimedLoop(model_of(**settings), rng), set()
        loop.run(
            rng.random(2 * late + 1000),
            _constant(late),
            groups=_groups(rng, groups, 2 * late + 1000),
        )
        for step in range(400):
            loop.run(rng.random(250), _constant(late), groups=_groups(rng, groups, 250))
            if not groups or not step % 4:
                findings = findings_of(loop.model, loop.now)
                seen |= {finding.verdict for finding in findings.streams.values()}
                readings, kept = readings + 1, kept + (findings.overall.verdict == "kept")
        bad += bool(seen & {"broken", "doubtful"})
        held += loop.longest_wait > 0
    yield Result(
        f"Of {runs} healthy runs, those with any stream ever broken or doubtful",
        f"{bad}",
        target="2",
    )
    yield Result("… readings that were `kept`", f"{kept / readings:.2%}")
    yield Result("… runs in which `auto` held a label", f"{held}", target="0")


def shortfalls(bench: Bench) -> Iterator[Result]:
    """The weak group is read by its own verdict, as here its labels alone would sink the average."""
    for name, coverage, groups, step, target in (
        ("A frozen threshold at 0.875", 0.875, 0, 50, 12_000),
        ("One group of 200 at 0.60", 0.6, 200, 5, 200),
    ):
        found, group = [], "0" if groups else ""
        for seed in range(bench.scaled(100)):
            rng = np.random.default_rng(seed)
            loop = TimedLoop(model_of(**_FROZEN, groups=bool(groups)), rng)
            loop.run(rng.random(5000), groups=_groups(rng, groups, 5000))
            if groups:  # Enough for the group to be `kept` at first.
                loop.run(rng.random(1000), groups=[group] * 1000)
            not_kept = _labels_until(loop, coverage, {"broken", "unknown"}, step, group)
            broken = not_kept + _labels_until(loop, coverage, {"broken"}, step, group)
            found.append((not_kept, broken, _labels_until(loop, 0.9, {"kept"}, 50, group)))
        for what, counts in zip(
            ("no longer `kept`", "`broken`", "`kept` once mended"), np.array(found).T, strict=True
        ):
            yield Result(
                f"{name}: labels until {what}",
                f"{np.median(counts):,.0f}; at worst {max(counts):,}",
            )
        in_time = sum(broken <= target for _, broken, _ in found)
        yield Result(f"… of {len(found)} runs, those `broken` within {target:,}", f"{in_time}")


def flood(bench: Bench) -> Iterator[Result]:
    runs, saturated = bench.scaled(12), 0
    for seed in range(runs):
        rng, model = np.random.default_rng(seed), model_of()
        closed_loop(model, rng.random(5000))
        closed_loop(model, rng.random(40_000), batch=40_000)
        saturated += closed_loop(model, rng.random(20_000)).infinite_share > 0
    yield Result(
        f"Of {runs} floods of 40,000 labels, those that saturate", f"{saturated}", target="0"
    )


def _constant(seconds: float) -> Callable[[float, bool], float]:
    return lambda score, missed: seconds


def _groups(rng: np.random.Generator, groups: int, count: int) -> list[str] | None:
    return list(map(str, rng.integers(groups, size=count))) if groups else None


def _labels_until(loop: Any, coverage: float, verdicts: set[str], step: int, group: str) -> int:
    count = 0
    while verdict_of(loop.model, loop.now, group or POOLED).verdict not in verdicts:
        loop.run(loop.rng.random(step) * 0.9 / coverage, groups=[group] * step)
        count += step
    return count
