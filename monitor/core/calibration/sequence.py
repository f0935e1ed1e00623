"""A sequence of exact binomial tests, down the answers from the surest, and how many rows it needs.

This is the fallback procedure of multiple testing. A few starts share delta. A test that passes hands its
level on to the next, and one that fails loses it, so a later start gets past an unlucky test. Until
a test passes wrongly, each part of delta is staked on just one whose error is over alpha: the first
from its start on. So the chance that any passes wrongly is at most delta, as long as no label has
a say in where the tests are.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, bdtrin, ndtri

MOST_ROWS = 1_000_000
LEAST_SHARE = 0.02
"""Too few tests come before this share of the rows for more rows to help."""

_STARTS = ((0.01, 0.04), (0.03, 0.06), (0.12, 0.7), (0.35, 0.15), (0.8, 0.05))
"""A share of the rows, and its part of delta. Much earlier than the third, a test has few rows,
and much later, many models are past alpha already."""
_STEP = 0.02
_SEARCH_STEP = 1.05
_NEGLIGIBLE = 1e-12


class Step(NamedTuple):
    """A test of the surest answers, and the part of delta that it adds to the level."""

    shown: int
    added: float


def p_value(wrong: int, count: int, alpha: float) -> float:
    """Of an error over alpha."""
    return float(bdtr(wrong, count, alpha)) if wrong < count else 1.0


def fewest_rows(alpha: float, level: float, wrong: int = 0) -> int:
    """With which a test passes although so many are wrong."""
    count = max(math.floor(bdtrin(wrong, level, alpha)), wrong + 1)
    while p_value(wrong, count, alpha) > level:
        count += 1
    return count


@lru_cache(maxsize=64)
def steps(rows: int, alpha: float, delta: float) -> tuple[Step, ...]:
    """Each is where one more wrong answer is first allowed. A test in between could only fail."""
    starts = [(share * rows, part * delta) for share, part in _STARTS]
    found: dict[int, float] = defaultdict(float)
    (first, level), wrong, shown = starts.pop(0), 0, 0
    added = level
    while shown < rows:
        while starts and fewest_rows(alpha, level, wrong) >= starts[0][0]:
            part = starts.pop(0)[1]
            level, added = level + part, added + part
        shown = min(max(fewest_rows(alpha, level, wrong), shown), rows)
        if shown >= first:
            found[shown] += added
            added = 0.0
        wrong += max(int(wrong * _STEP), 1)
    return tuple(Step(*each) for each in found.items())


def last_passed(tests: Iterable[tuple[float, float]]) -> int | None:
    """From each test's p-value and added level, the position of the last that passes."""
    level, last = 0.0, None
    for at, (p, added) in enumerate(tests):
        level += added
        if level and p <= level:
            last = at
        else:
            level = 0.0
    return last


def chance_to_show(rows: int, alpha: float, delta: float, error: float, share: float) -> float:
    """That the last test within `share` of the rows passes, if each of those is wrong at `error`."""
    # By the level that is handed on, the chance of each count of wrong answers from `least` up.
    chances, least, before = {0.0: np.ones(1)}, 0, 0
    for shown, added in steps(rows, alpha, delta):
        if shown > share * rows:
            break
        fewest, more = _binomial(shown - before, error)
        least, before = least + fewest, shown
        grown = {level + added: np.convolve(each, more) for level, each in chances.items()}
        whole = np.sum(list(grown.values()), axis=0)
        first, last = np.flatnonzero(whole > _NEGLIGIBLE)[[0, -1]]
        kept, least = slice(first, last + 1), least + int(first)
        p = bdtr(least + np.arange(last + 1 - first), shown, alpha)
        chances = {level: each[kept] * (p <= level) for level, each in grown.items() if level}
        chances[0.0] = whole[kept] - sum(chances.values())
    return float(sum(each.sum() for level, each in chances.items() if level))


def rows_needed(
    alpha: float, delta: float, error: float, share: float, confidence: float
) -> int | None:
    """About the least with which `chance_to_show` reaches `confidence`. None if too many."""
    # The search starts well under what one test with all of delta would take.
    spread = ndtri(1 - delta) * math.sqrt(alpha * (1 - alpha))
    spread += ndtri(confidence) * math.sqrt(error * (1 - error))
    shown = max(fewest_rows(alpha, delta), (max(spread, 0) / (alpha - error)) ** 2 / 2)
    rows = math.ceil(shown / share)
    while rows <= MOST_ROWS:
        if chance_to_show(rows, alpha, delta, error, share) >= confidence:
            return rows
        unit = 10 ** max(len(str(rows)) - 2, 0)
        rows = math.ceil(rows * _SEARCH_STEP / unit) * unit
    return None


def _binomial(count: int, chance: float) -> tuple[int, NDArray[np.float64]]:
    """The lowest count whose chance is not negligible, and the chance of each from there up."""
    reach = 8 * math.sqrt(count * chance) + 20
    least = max(math.floor(count * chance - reach), 0)
    counts = np.arange(least, min(math.ceil(count * chance + reach), count) + 1)
    return least, np.diff(bdtr(counts, count, chance), prepend=0.0)
