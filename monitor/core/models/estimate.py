"""Recent true coverage, from a judge's labels and the reviews together.

Paper: Angelopoulos, Duchi and Zrnic, "PPI++: Efficient Prediction-Powered Inference" (2023).
The reviews' coverage is corrected by how far the judge found the reviewed outputs to differ from all
outputs, times a factor that is 0 for a useless judge. It is unbiased whatever the judge says.

Both kinds of label must be of the same predictions, so sums are kept by when those were served.
"""

import math
from bisect import bisect_right
from itertools import pairwise
from operator import add, attrgetter
from typing import NamedTuple

from msgspec import Struct, field

from monitor.core.facts import Moment

_SPANS_KEPT = 48
_LEAST_SPAN_LABELS = 50
_Z = 1.959963984540054
_UNSEEN_ERRORS = 2
"""Added to the variance, so that few reviews with no surprise among them give no narrow interval."""

# A cell is a kind of label: (the review's verdict, the judge's). Each has a count and two sums.
_CELLS = [(trusted, judge) for trusted in (None, False, True) for judge in (False, True, None)]
_STARTS = {cell: 3 * at for at, cell in enumerate(_CELLS)}


class Estimate(NamedTuple):
    """Figures of the predictions that the last window of reviews span. None without the labels."""

    judge_coverage: float | None
    agreement: float | None
    coverage: float | None
    interval: tuple[float, float] | None


class _Span(Struct, array_like=True):
    """The sums of the labels whose predictions were served from `start` until the next span's."""

    start: Moment
    sums: list[float] = field(default_factory=lambda: [0.0] * (3 * len(_CELLS)))
    labels: int = 0
    reviews: int = 0


class Estimator(Struct):
    """One stream's spans, oldest first, as far back as a window of reviews goes."""

    spans: list[_Span] = field(default_factory=lambda: [_Span((-math.inf, 0))])
    span_labels: int = _LEAST_SPAN_LABELS

    def add(
        self, served: Moment, trusted: bool | None, judge: bool | None, weight: float, count: int
    ) -> None:
        """A review with what the judge said of it, or with None, a judge's label. -1 takes it back."""
        span = self.spans[-1]
        if served < span.start:
            if not (found := bisect_right(self.spans, served, key=attrgetter("start"))):
                return
            span = self.spans[found - 1]
        at, sums = _STARTS[trusted, judge], span.sums
        if sums[at] + count >= 0:  # What it takes back may have been forgotten.
            sums[at] += count
            sums[at + 1] += count * weight
            sums[at + 2] += count * weight * weight
            span.labels += count
            span.reviews += count * (trusted is not None)

    def make_room(self, served: Moment, window: int) -> None:
        """Call it before a new label is added."""
        spans = self.spans
        if spans[-1].labels < self.span_labels or served <= spans[-1].start:
            return
        del spans[: self._first_recent(window)]
        if len(spans) >= _SPANS_KEPT:
            sizes = [first.labels + second.labels for first, second in pairwise(spans)]
            at = sizes.index(min(sizes))
            first, second = spans[at], spans.pop(at + 1)
            first.sums = list(map(add, first.sums, second.sums))
            first.labels, first.reviews = sizes[at], first.reviews + second.reviews
        total = sum(span.labels for span in spans)
        self.span_labels = max(total // _SPANS_KEPT, _LEAST_SPAN_LABELS)
        spans.append(_Span(served))

    def estimate(self, window: int) -> Estimate:
        recent = self.spans[self._first_recent(window) :]
        sums = [sum(column) for column in zip(*(span.sums for span in recent), strict=True)]
        return _estimate({cell: sums[at : at + 3] for cell, at in _STARTS.items() if sums[at]})

    def _first_recent(self, window: int) -> int:
        reviews = 0
        for at in range(len(self.spans) - 1, 0, -1):
            reviews += self.spans[at].reviews
            if reviews >= window:
                return at
        return 0


class _Sample(NamedTuple):
    """Labels as (the review's verdict, the judge's, their weight, their squared weights)."""

    cells: list[tuple[bool | None, bool | None, float, float]]

    @property
    def weight(self) -> float:
        return sum(weight for _, _, weight, _ in self.cells)

    @property
    def effective(self) -> float:
        return self.weight**2 / sum(squares for *_, squares in self.cells)

    @property
    def covered(self) -> float:
        return sum(weight for trusted, _, weight, _ in self.cells if trusted) / self.weight

    @property
    def passed(self) -> float:
        """The share that the judge found covered."""
        return sum(weight for _, judge, weight, _ in self.cells if judge) / self.weight


def _estimate(sums: dict[tuple[bool | None, bool | None], list[float]]) -> Estimate:
    cells = [(*cell, weight, squares) for cell, (_, weight, squares) in sums.items() if weight > 0]
    judged = _Sample([cell for cell in cells if cell[0] is None])
    reviews = _Sample([cell for cell in cells if cell[0] is not None])
    pairs = _Sample([cell for cell in reviews.cells if cell[1] is not None])
    judge_coverage = judged.passed if judged.cells else None
    if not reviews.cells:
        return Estimate(judge_coverage, None, None, None)
    agreement, factor, centre, correction, judge_variance = None, 0.0, 0.0, 0.0, 0.0
    if pairs.cells:
        agreement = sum(weight for y, f, weight, _ in pairs.cells if y == f) / pairs.weight
    if pairs.cells and judged.cells and 0 < judged.passed < 1:
        centre, spread = pairs.passed, judged.passed * (1 - judged.passed)
        both = sum(weight for y, f, weight, _ in pairs.cells if y and f) / pairs.weight
        # The paper sets the reviewed apart from the rest. Here the judge's mean is over both.
        rest = max(1 - pairs.effective / judged.effective, 0)
        factor = min(max((both - pairs.covered * centre) / spread * rest, 0), 1)
        if factor:
            paired = factor * pairs.weight / reviews.weight
            correction = paired * (judged.passed - centre) / rest
            judge_variance = paired**2 * spread / (judged.effective * rest)
    covered = reviews.covered
    errors = sum(
        squares * (bool(y) - covered - (0 if f is None else factor * (f - centre))) ** 2
        for y, f, _, squares in reviews.cells
    )
    variance = errors / reviews.weight**2 + judge_variance + _UNSEEN_ERRORS / reviews.effective**2
    middle, reach = min(max(covered + correction, 0), 1), _Z * math.sqrt(variance)
    return Estimate(
        judge_coverage, agreement, middle, (max(middle - reach, 0), min(middle + reach, 1))
    )
