"""Decides whether a version should be promoted. The summary, `gate` and `/v1/gate` all ask here."""

import math
from collections.abc import Iterator
from functools import cache

import numpy as np

from monitor.config import ModelConfig
from monitor.core.models.evidence import ENOUGH_MISSES
from monitor.core.models.pairs import Sums, block_sums, comparable
from monitor.formats.events import OVERFLOW
from monitor.formats.slices import POOL
from monitor.formats.summary import Comparison, Decision, Finding
from monitor.formats.verdicts import Verdict
from monitor.reporting.size_ratio import Curve, SizeRatio, labels_in, size_ratio
from monitor.reporting.verdict import Findings
from monitor.reporting.view import ModelView, StreamView, View

MARGIN = 0.05

_UNKNOWN_POWER = 1.0
"""Steeper than most models' curves, so that an interval is too wide and not too narrow."""


def comparisons(view: View, findings: Findings) -> Iterator[Comparison]:
    """Each version in use, beside the oldest one in use."""
    for model in view.models:
        if len(in_use := _oldest_first(model)) > 1:
            comparer = _Comparer(model, findings, MARGIN)
            yield from (comparer.compare(in_use[0], each) for each in in_use[1:])


def gate(
    view: View, findings: Findings, name: str, version: str, baseline: str | None, margin: float
) -> Comparison:
    """Raises `LookupError` for what is not known, and `ValueError` for what cannot be asked."""
    if not 0 <= margin < 1:
        raise ValueError("the margin must be a share from 0 and under 1, such as 0.05")
    if version == baseline:
        raise ValueError("a version cannot be its own baseline")
    model = next((each for each in view.models if each.name == name), None)
    if model is None:
        known = ", ".join(each.name for each in view.models) or "none"
        raise LookupError(f"there is no model {name!r} here; there are: {known}")
    pools = {each.version: each for each in model.pools if each.version != OVERFLOW}
    for each in (version, baseline):
        if each is not None and each not in pools:
            known = ", ".join(map(repr, pools)) or "none"
            raise LookupError(f"{name!r} has had no version {each!r}; it has: {known}")
    if baseline is None:
        baseline = next((e.version for e in _oldest_first(model) if e.version != version), None)
    if baseline is None:
        raise LookupError(f"no other version of {name!r} is in use; name a baseline")
    return _Comparer(model, findings, margin).compare(pools[baseline], pools[version])


def _oldest_first(model: ModelView) -> list[StreamView]:
    in_use = [each for each in model.pools if each.is_in_use and each.version != OVERFLOW]
    return sorted(in_use, key=lambda each: model.sides[each.version].age if model.sides else ())


class _Comparer:
    """Compares versions of one model."""

    def __init__(self, model: ModelView, findings: Findings, margin: float) -> None:
        self._model, self._config, self._findings = model, model.config, findings
        self._margin = margin
        # Where the lowest threshold shows all, a larger size is the better one.
        self._worse = 1 if model.config.task.lowest_is_empty else -1
        self._curve = cache(self._curve_of)

    def compare(self, baseline: StreamView, candidate: StreamView) -> Comparison:
        model, config = self._model, self._config
        sums = self._sums(baseline.version, candidate.version)
        ratio = size_ratio(
            sums,
            (self._curve(baseline.version), self._curve(candidate.version)),
            config.alpha,
            config.task.judges_only_shown,
            max(baseline.design_effect, candidate.design_effect),
        )
        finding = self._findings.streams[model.name, candidate.version, POOL]
        decision, why, needed = self._decide(ratio, labels_in(sums), finding)
        ends = (ratio.log - ratio.reach(), ratio.log + ratio.reach()) if ratio else None
        return Comparison(
            model=model.name,
            baseline=baseline.version,
            candidate=candidate.version,
            decision=decision,
            size_ratio=math.exp(ratio.log) if ratio else None,
            interval=(math.exp(ends[0]), math.exp(min(ends[1], 700))) if ends else None,
            margin=self._margin,
            labels=round(labels_in(sums)),
            labels_needed=needed,
            explanation=" ".join(filter(None, (_figures(ratio, config), why))),
        )

    def _decide(
        self, ratio: SizeRatio | None, labels: float, finding: Finding
    ) -> tuple[Decision, str, int | None]:
        margin, reasons = f"{100 * self._margin:g}%", ", ".join(finding.reasons)
        if finding.verdict is Verdict.BROKEN:
            return Decision.REJECT, f"Its promise is broken ({reasons}).", None
        if ratio is None:
            needed = _rounded(ENOUGH_MISSES / self._config.alpha - labels)
            why = f"It takes at least {needed:,} more labels of each, served after its warm-up."
            return Decision.WAIT, why, needed
        beyond = self._worse * (ratio.log - math.log1p(self._worse * self._margin))
        if beyond > ratio.reach():
            return Decision.REJECT, f"That is over {margin} worse.", None
        if -beyond < ratio.reach():
            # While the estimate is still rough, it says little of how near the margin the truth is.
            more = ratio.labels_to_reach(max(abs(beyond), ratio.standard_error))
            left = None if more is None else _rounded(more)
            takes = "very many" if left is None else f"about {left:,}"
            why = f"It takes {takes} more labels of each to tell if that is over {margin} worse."
            return Decision.WAIT, why, left
        if finding.verdict is Verdict.KEPT:
            return (
                Decision.PROMOTE,
                f"That is at most {margin} worse, and it keeps its promise.",
                None,
            )
        why = f"That is at most {margin} worse, but its verdict is `{finding.verdict}` ({reasons})."
        return Decision.WAIT, why, None

    def _sums(self, baseline: str, candidate: str) -> Sums:
        first, second = self._model.sides[baseline], self._model.sides[candidate]
        sums = self._model.pairs.sums(first.side, second.side)
        if labels_in(sums) >= min(len(first.rows), len(second.rows)) / 2:
            return sums
        # The versions may have answered the same requests at different times, as in a sorted log.
        rows, others = comparable(first.rows), comparable(second.rows)
        _, at, other_at = np.intersect1d(rows["key"], others["key"], return_indices=True)
        return block_sums(rows[at], others[other_at]) if len(at) > labels_in(sums) else sums

    def _curve_of(self, version: str) -> Curve:
        pool = next(each for each in self._model.pools if each.version == version)
        points = pool.tradeoff.sizes_around(self._config) if pool.tradeoff else []
        if len(points) < 2:
            return Curve(-self._worse * _UNKNOWN_POWER, self._config.window)
        (low, at_low), (high, at_high) = points[0], points[-1]
        power = abs(math.log(at_high / at_low)) / math.log(high / low)
        return Curve(-self._worse * power, min(pool.tally.labels, self._config.window))


def _figures(ratio: SizeRatio | None, config: ModelConfig) -> str:
    if ratio is None:
        return ""
    low, middle, high = (math.exp(min(ratio.log + by * ratio.reach(), 20)) for by in (-1, 0, 1))
    times = f"{middle:.2f} times ({low:.2f} to {high:.2f})"
    if config.task.lowest_is_empty:
        return f"At equal coverage, its outputs are {times} as large."
    return f"At an equal share of misses, it shows {times} as much."


def _rounded(labels: float) -> int:
    return max(int(float(f"{labels:.2g}")), 10)
