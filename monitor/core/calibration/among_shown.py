"""Learn-then-Test for `promise: shown`: the lowest threshold that passes the tests of `sequence`."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from monitor.core.calibration.sequence import (
    LEAST_SHARE,
    MOST_ROWS,
    fewest_rows,
    last_passed,
    p_value,
    rows_needed,
    steps,
)
from monitor.core.calibration.split import Example, Fit
from monitor.formats.thresholds import Status
from monitor.tasks.answer import Answer, confidence_of

_SMALL_TIE = 1.1
_WORTH_SHOWING = 0.05
_PLANNED_CONFIDENCE = 0.5
"""Enough, since the plan is already cautious: it takes the surest answers to be no better."""
_LEAST_GROWTH = 1.2


class _Cuts:
    """What each threshold shows of some examples, from the highest down. A tie is never split."""

    def __init__(self, examples: Sequence[Example], alpha: float, delta: float) -> None:
        self._alpha, self._delta = alpha, delta
        rows = np.array([(confidence_of(e.features), e.score > -math.inf) for e in _even(examples)])
        confidences, is_wrong = rows[np.argsort(-rows[:, 0])].T
        self.rows = len(rows)
        self.shown = np.append(np.flatnonzero(confidences[1:] < confidences[:-1]) + 1, len(rows))
        self.wrong = is_wrong.cumsum()[self.shown - 1].astype(int)
        # At the next confidence down, the rows above are a fair sample of all that it shows.
        self.thresholds = np.append(confidences, -math.inf)[self.shown]

    def tests(self) -> dict[int, float]:
        """The cuts to test, in order, each with the level that it adds. It reads no label."""
        planned: dict[int, float] = defaultdict(float)
        for shown, added in steps(self.rows, self._alpha, self._delta):
            cut = int(self.shown.searchsorted(shown))
            if cut and self.shown[cut] > _SMALL_TIE * shown:  # A large tie may end far past alpha.
                cut -= 1
            planned[cut] += added
        found, level, unspent = {}, 0.0, 0.0
        for cut, added in sorted(planned.items()):
            level, unspent = level + added, unspent + added
            if p_value(0, self.shown[cut], self._alpha) <= level:  # Otherwise it is sure to fail.
                found[cut], unspent = unspent, 0.0
        return found

    def worth_showing(self) -> tuple[NDArray[np.int_], NDArray[np.float64]]:
        """Each cut's rows and error, but for those so small that they may be faultless by luck."""
        least = min(_WORTH_SHOWING * self.rows, fewest_rows(self._alpha, self._delta))
        is_large = self.shown >= max(least, LEAST_SHARE * self.rows)
        return self.shown[is_large], (self.wrong / self.shown)[is_large]


def among_shown(task: Answer, alpha: float, examples: Sequence[Example]) -> Fit:
    cuts = _Cuts(examples, alpha, task.delta)
    tests = cuts.tests()
    last = last_passed(
        (p_value(cuts.wrong[cut], cuts.shown[cut], alpha), added) for cut, added in tests.items()
    )
    if last is not None:
        return Fit(float(cuts.thresholds[list(tests)[last]]), Status.OK)
    least_error = float(cuts.worth_showing()[1].min())
    if least_error < alpha or cuts.rows < fewest_rows(alpha, task.delta):
        return Fit(math.inf, Status.WARMING_UP)
    return Fit(math.inf, Status.UNREACHABLE, 1 - least_error)


def why_all_hidden(task: Answer, alpha: float, examples: Sequence[Example]) -> str:
    """For examples on which no threshold passed: how many it would take, or that none would do."""
    cuts, count = _Cuts(examples, alpha, task.delta), len(examples)
    shown, errors = cuts.worth_showing()
    weighted = f", which unequal weights reduce to {cuts.rows:,}," * (cuts.rows < count)
    too_few = f"{count:,} labels{weighted} are too few to promise at most {100 * alpha:g}% wrong"
    if cuts.rows < (fewest := fewest_rows(alpha, task.delta)):
        return (
            f"{too_few}; it needs {math.ceil(fewest * count / cuts.rows):,} with none wrong, "
            "and usually far more: see `plan --promise shown`"
        )
    if errors.min() >= alpha:
        return (
            f"on these rows the model is not good enough at any threshold: at best "
            f"{errors.min():.1%} of the answers shown are wrong; {_remedy(task, examples)}"
        )
    # The best-looking cut is partly lucky, so count one more wrong answer against it.
    likely = np.minimum((errors * shown + 1) / (shown + 2), (errors + alpha) / 2)
    best = int(np.argmax(shown * np.maximum(alpha - likely, 0) ** 2))
    share, wanted = shown[best] / cuts.rows, f"over {max(MOST_ROWS, count):,}"
    if needed := rows_needed(alpha, task.delta, likely[best], share, _PLANNED_CONFIDENCE):
        rounded = float(f"{count * max(needed / cuts.rows, _LEAST_GROWTH):.2g}")
        wanted = f"about {rounded:,.0f}"
    return (
        f"{too_few}; it needs {wanted}, going by the surest {100 * share:.3g}% of answers, "
        f"of which {errors[best]:.1%} are wrong"
    )


def _even(examples: Sequence[Example]) -> list[Example]:
    """Keeping each in proportion to its weight leaves a plain random sample, so tests stay exact."""
    heaviest = max(example.weight for example in examples)
    # By a low digit of the draw, since the high ones split the rows elsewhere.
    return [each for each in examples if each.draw * 2**20 % 1 < each.weight / heaviest]


def _remedy(task: Answer, examples: Sequence[Example]) -> str:
    unlisted = [e for e in examples if task.judge(e.features, math.inf, e.truth).unlisted]
    if not unlisted:
        return "raise alpha, or find a better confidence"
    mismatch = task.describe_mismatch(unlisted[0].features, unlisted[0].truth)
    return f"{len(unlisted):,} labels match no class, such as {mismatch}"
