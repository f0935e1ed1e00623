"""`adapt: aci` under `promise: shown`: the lowest threshold at which few enough shown answers are wrong.

It reads the stream's risk curve over the latest predictions, so harder traffic needs no label to move it.
A slow loop aims lower while wrong answers are owed, which repays what a stale curve let through.
Guarantee: while it shows `min_shown` or more by its own choice, the wrong answers among N labelled
shown ones exceed alpha * N by at most the debt, and the aim falls towards 0 as the debt grows.
"""

import math

from monitor.config import ModelConfig
from monitor.core.calibration.controllers.base import (
    IN_FLIGHT_SMOOTHING,
    OK,
    AdaptiveController,
    Feedback,
    Offer,
    Revision,
)
from monitor.core.calibration.risk_curve import Errors, Floats, RiskCurve
from monitor.core.calibration.window import Window
from monitor.formats.thresholds import Status

_REPAID_OVER_MISSES = 25
_CHANCE_DEBT = 8.0
"""Wrong answers that may be owed before the aim falls, since chance alone runs up a few."""
_HIDDEN_LABELS = 20
"""So many, within as many windows of predictions, show that learning goes on with nothing shown."""
_FEWEST_SHOWN = 0.01
_MISSES_DUE, _NEARLY_ALL = 30, 0.9
_FEWEST_EVENTS_PER_FIT, _MOST_EVENTS_PER_FIT = 10, 100


class ErrorAmongShown(AdaptiveController, tag="risk_curve"):
    """Offers the threshold of its last fit. The window holds the confidences of recent predictions."""

    start: float = math.inf
    """It is served until labels refute it, or allow a lower one."""
    fitted: Offer | None = None
    events_to_fit: int = 0
    debt: float = 0.0
    hidden_labels: float = 0.0
    """A count that fades as predictions come."""
    share: float = 0.0
    """Of recent predictions, those that the fit shows."""
    is_held_open: bool = False
    """`min_shown` keeps the threshold lower than the labels allow."""
    safe: float | None = None
    """The threshold when a label last said wrong, or else the first."""
    is_one_sided: bool = False
    """Nearly everything was shown, and still no label said wrong."""

    def offer(self, window: Window, config: ModelConfig) -> Offer | None:
        return self.fitted

    def is_held_open_in(self, window: Window, config: ModelConfig) -> bool:
        return self.is_held_open

    def learn(self, feedback: Feedback, window: Window, config: ModelConfig) -> None:
        if feedback.in_flight is not None:
            self.in_flight += IN_FLIGHT_SMOOTHING * (feedback.in_flight - self.in_flight)
            self._owe(feedback.weight * (feedback.missed - self.alpha), config)

    def revise(self, revision: Revision, window: Window, config: ModelConfig) -> None:
        self._owe(revision.excess, config)

    def forget(self, since: float, threshold: float | None) -> None:
        self.debt, self.events_to_fit, self.is_one_sided = 0.0, 0, False

    def predicted(self, config: ModelConfig) -> None:
        self.events_to_fit -= 1
        self.hidden_labels *= 1 - 1 / (_HIDDEN_LABELS * config.window)

    def labelled(self, is_wrong: bool, is_shown: bool, config: ModelConfig) -> None:
        self.events_to_fit -= 1
        if is_wrong and self.fitted:
            self.safe, self.is_one_sided = self.fitted[0], False
        if not is_shown:
            self.hidden_labels = min(self.hidden_labels + 1, 2 * _HIDDEN_LABELS)
            if self.share < config.task.least_shown:  # Too little is shown ever to repay it.
                self.debt *= 1 - 1 / config.window

    def fit(self, curve: RiskCurve, window: Window, config: ModelConfig) -> None:
        if window.count < config.min_labels:
            return
        self.events_to_fit = min(
            max(window.count // 20, _FEWEST_EVENTS_PER_FIT), _MOST_EVENTS_PER_FIT
        )
        mix, aim = window.newest(window.count)[0], self._aim()
        errors, is_young = curve.over(mix, self.alpha), curve.count < config.min_labels
        best = None if is_young else errors.lowest_within(aim)
        threshold = math.inf if best is None else float(errors.thresholds[best])
        if self.start < threshold and not curve.refutes(self.start, aim, mix):
            threshold = self.start
        threshold = self._unless_one_sided(threshold, curve, mix, config)
        least = self._least_share(errors, aim, is_young, config)
        self.is_held_open = bool((mix > threshold).mean() < least)
        if self.is_held_open:
            threshold = float(errors.thresholds[errors.shares.searchsorted(least)])
        status, self.share = OK, float((mix > threshold).mean())
        if self.is_held_open or not self.share:
            is_forced = self.is_held_open and config.task.insists_on_showing
            status = Status.WARMING_UP if is_young and not is_forced else Status.SATURATED
        self.fitted = threshold, aim, status
        if self.safe is None:
            self.safe = threshold

    def _aim(self) -> float:
        misses = max(_REPAID_OVER_MISSES, 2 * self.alpha * self.in_flight)
        return self.alpha * math.exp(-max(self.debt - _CHANCE_DEBT, 0) / misses)

    def _owe(self, excess: float, config: ModelConfig) -> None:
        """What a setting forces to be shown is no debt, as no threshold was allowed to avoid it."""
        is_bounded = self.fitted is not None and self.fitted[0] > config.max_threshold
        if excess < 0 or not (self.is_held_open or is_bounded):
            self.debt = max(self.debt + excess, 0.0)

    def _least_share(
        self, errors: Errors, aim: float, is_young: bool, config: ModelConfig
    ) -> float:
        """The default `min_shown` is only for learning, so it yields to what is known."""
        least = config.task.least_shown
        if config.task.insists_on_showing:
            return least
        if self.hidden_labels >= _HIDDEN_LABELS:
            return 0.0
        if is_young and self.start == math.inf:
            return least
        likely = errors.shares[errors.errors <= aim].max(initial=0.0)
        return min(max(float(likely), _FEWEST_SHOWN), least)

    def _unless_one_sided(
        self, threshold: float, curve: RiskCurve, mix: Floats, config: ModelConfig
    ) -> float:
        """Thumbs that only go up would show everything. Under silence, they are the promise."""
        is_tested = curve.count >= min(_MISSES_DUE / self.alpha, config.window)
        if is_tested and config.assume_correct_after is None and not self.is_one_sided:
            is_open = (mix > threshold).mean() >= _NEARLY_ALL
            self.is_one_sided = bool(is_open) and not curve.has_wrong_answer
        return (
            max(threshold, self.safe) if self.is_one_sided and self.safe is not None else threshold
        )
