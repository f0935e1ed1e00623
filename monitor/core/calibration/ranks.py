"""Calibration on ranks: reviews say where 1 - alpha lies among the judge's scores.

A trusted score is ranked among the judge's scores as they stood when it was served. A window and a
fast loop run on those ranks, and the threshold is today's score at the rank that they give.

The stream's own controller goes on learning from the scores, so it can take over at any moment. It
alone keeps the debt, and when the debt saturates it, Infinity is served. So its bound on the misses
among trusted labels holds whatever the judge says.
"""

import math

from msgspec import Struct, field

from monitor.config import ModelConfig
from monitor.core.calibration.controllers.base import OK, UNREACHABLE, Controller, Offer
from monitor.core.calibration.judge_scores import Distribution
from monitor.core.calibration.window import Window
from monitor.formats.thresholds import Status

_CEILING_LEVEL = 1 / 8


class Ranks(Struct):
    """The ranks of a stream's latest trusted labels, and the level at which they are read."""

    level: float
    window: Window = field(default_factory=Window)

    def offer(
        self, today: Distribution, controller: Controller, scores: Window, config: ModelConfig
    ) -> Offer | None:
        """None where the controller's own offer must stand."""
        if controller.is_saturated or not (limits := self._limits(controller, scores, config)):
            return None
        threshold = today.score_at(self.window.ranking.threshold(self.level))
        threshold = min(max(threshold, limits[0]), limits[1])
        return threshold, self.level, OK if threshold < math.inf else Status.SATURATED

    def steer(
        self,
        served_under: Distribution,
        score: float,
        weight: float,
        controller: Controller,
        scores: Window,
        config: ModelConfig,
    ) -> None:
        """Move the level by whether this score would be missed now, before the window takes it."""
        if limits := self._limits(controller, scores, config):
            is_high = served_under.rank(score) > self.window.ranking.threshold(self.level)
            missed = score > limits[1] or (score > limits[0] and is_high)
            self.level = controller.level_after(self.level, missed, weight, config)

    def _limits(
        self, controller: Controller, scores: Window, config: ModelConfig
    ) -> tuple[float, float] | None:
        """How far the judge may move the threshold. None while it may not.

        A judge that changes its ways looks like a change in the scores, until reviews come. So it may
        cost at most alpha more of the reviews' own window, or save all but an eighth of its misses.
        """
        if self.window.count < max(config.min_labels, config.labels_for_finite_threshold):
            return None
        own = controller.offer(scores, config)
        if own is None or own[2] is UNREACHABLE:
            return None
        level, threshold = max(own[1], 0), scores.ranking.threshold
        return threshold(level + config.alpha), threshold(level * _CEILING_LEVEL)
