"""Labels as they come in practice, with no key but `task` and `alpha`, against a simulated truth."""

from collections.abc import Iterator
from itertools import cycle, islice, product
from statistics import median
from typing import Any

import numpy as np

from benchmarks.measure import Result
from benchmarks.stand import Bench
from tests.support.core import closed_loop, judged, model_of
from tests.support.data import data_rows
from tests.support.labelling import NOT_STEERABLE, STEERABLE, LabelledLoop, Labelling, Pool

DATA = ("tickets", "mmlu", "tags")
NEW_REASONS = {
    "no_misses",
    "overruled_labels",
    "refused_predictions",
    "uninformative",
    "assumed_outputs",
}

_PER_DAY, _DAYS = 4000, 7
_SETTLED = 2 * _PER_DAY + 500
"""Requests. By then a nightly job has run twice, and a delay of a day has been seen out."""


def labelling(bench: Bench) -> Iterator[Result]:
    """A cell: true coverage / the worst 1,000 / reported coverage / the verdict / pages."""
    pools = [Pool.of_rows(data_rows(name)) for name in DATA]
    for case in STEERABLE | NOT_STEERABLE:
        yield Result(case, *(cell(pool, case, bench.scale) for pool in pools))


def cell(pool: Any, case: str, scale: float = 1) -> str:
    """One that misses its target is in bold."""
    how, start = (STEERABLE | NOT_STEERABLE)[case], round(_SETTLED * min(scale, 1))
    loop = LabelledLoop(pool, how, per_day=_PER_DAY).run(
        start + round(_PER_DAY * (_DAYS - 2) * scale)
    )
    stream, true, worst = loop.stream(), loop.true_coverage(start), loop.worst(start)
    is_met = abs(true - 0.9) <= 0.015 and worst >= 0.84 and not loop.pages
    if case in NOT_STEERABLE:
        first = min(loop.pool.coverage_at(loop.first_threshold), 0.9)
        is_met = true >= first - 0.04 and stream.verdict != "kept"
    figures = (
        f"{true:.3f} / {worst:.2f} / {stream.recent_coverage:.2f} / {stream.verdict} / {loop.pages}"
    )
    return figures if is_met else f"**{figures}**"


def fair_labels(bench: Bench) -> Iterator[Result]:
    """From a cold start, where evidence is thinnest. No reason is briefer than a reading's gap."""
    pools = [Pool.of_rows(data_rows(name)) for name in DATA]
    ways = product((Labelling(), Labelling(chance=lambda *_: 0.5)), pools)
    runs, doubted, inferred = bench.scaled(200), 0, 0
    for seed, (how, pool) in enumerate(islice(cycle(ways), runs)):
        loop = LabelledLoop(pool, how, seed).run(5000, read_every=100)
        doubted += bool(loop.reasons_seen & NEW_REASONS)
        inferred += bool(loop.inferred() - {"labelled_share"})
    yield Result(
        f"Of {runs} healthy runs of 5,000 requests, those that are ever doubted",
        f"{doubted}",
        target="2",
    )
    yield Result("… and those that end with anything inferred", f"{inferred}")


def sessions(bench: Bench) -> Iterator[Result]:
    """Each session's requests have one score, and 1,000 labels are in flight."""
    runs, count = bench.scaled(20), 100_000
    for length in (1, 5, 10, 50):
        paged, delays = 0, []
        for seed in range(runs):
            rng, model = np.random.default_rng(seed), model_of()
            closed_loop(model, rng.random(count // length).repeat(length), in_flight=1000)
            if _pages(model):
                paged += 1
            else:
                delays.append(_labels_to_notice(model, rng, length))
        noticed = (
            f"A fall to 0.7 is noticed after a median of {median(delays):,.0f} labels"
            if delays
            else ""
        )
        yield Result(
            f"Sessions of {length}: of {runs} healthy runs, those that page", f"{paged}", noticed
        )


def _pages(model: Any) -> bool:
    incidents = model.state.incidents
    return any(each.kind == "coverage" for each in (*incidents.open, *incidents.cleared))


def _labels_to_notice(model: Any, rng: np.random.Generator, length: int) -> int:
    """At a threshold that stands, as it does for the labels in flight."""
    serving, labels = model.serving("", ""), 0
    while not _pages(model):
        score = rng.random() * serving.threshold / 0.7
        for _ in range(length):
            model.apply(judged(score, serving, rng.random()))
        labels += length
    return labels
