"""What a stream keeps of its judge: the ruler that it makes, and how it compares with the reviews."""

import math
from typing import Self

from msgspec import Struct, field

from monitor.config import ModelConfig
from monitor.core.calibration.controllers.base import Controller, Feedback, Offer
from monitor.core.calibration.ranks import Ranks
from monitor.core.calibration.ruler import Moment, Rulers
from monitor.core.calibration.window import Window
from monitor.core.drift.agreement import AgreementAlarm
from monitor.core.facts import Judged, JudgeLabel, Revised
from monitor.core.models.estimate import Estimator
from monitor.core.models.evidence import STALE_SECONDS

_LEAST_SILENCE_SECONDS = 15 * 60


class Judge(Struct):
    """Part of each stream of a model with `trust_priority` or `review`."""

    ranks: Ranks
    rulers: Rulers = field(default_factory=Rulers)
    estimator: Estimator = field(default_factory=Estimator)
    drift: AgreementAlarm = field(default_factory=AgreementAlarm)
    latest: Moment | None = None
    """When its last label came."""
    predictions: int = 0
    """The stream's count of them then."""

    @classmethod
    def new(cls, config: ModelConfig) -> Self:
        return cls(Ranks(config.alpha))

    def offer(self, controller: Controller, scores: Window, config: ModelConfig) -> Offer | None:
        """None while the reviews steer alone."""
        ruler = self.rulers.today
        return self.ranks.offer(ruler, controller, scores, config) if ruler else None

    def add(self, fact: JudgeLabel, predictions: int, config: ModelConfig) -> None:
        served, outcome, now = _served(fact), fact.outcome, (fact.time, fact.joined)
        self.latest, self.predictions = max(now, self.latest or now), predictions
        if fact.replaces is None:
            self.estimator.make_room(served, config.window)
        else:
            self.estimator.add(served, None, fact.replaces.covered, fact.replaces.weight, -1)
        self.estimator.add(served, None, outcome.covered, outcome.weight, 1)

    def measure(
        self, fact: JudgeLabel, scores: Window, config: ModelConfig, horizon: float
    ) -> None:
        """Put its score on the ruler. A correction is left out, as one score barely moves a ruler."""
        score, rulers = fact.outcome.score, self.rulers
        if score is not None and fact.replaces is None and rulers.add(score, config.window):
            rulers.make((fact.time, fact.joined), scores, config.window, config.min_labels, horizon)

    def check_silence(self, time: float, predictions: int, config: ModelConfig) -> None:
        """Set the ruler aside if the judge has stopped, since it describes traffic that has passed."""
        unjudged = predictions - self.predictions
        if self.latest is None or unjudged < config.min_labels or not self.rulers.scores.values:
            return
        silence = time - self.latest[0]
        # On a busy stream a window of predictions takes a moment. A log with no times has no moments.
        if silence > STALE_SECONDS or (
            unjudged >= config.window and (silence >= _LEAST_SILENCE_SECONDS or not time)
        ):
            self.rulers.set_aside((time, self.latest[1] + unjudged))

    def rank(
        self,
        fact: Judged,
        feedback: Feedback,
        controller: Controller,
        scores: Window,
        config: ModelConfig,
    ) -> None:
        """Learn a trusted label's rank, before `scores` takes its score."""
        ranks = self.ranks
        ranks.window.drop_before(scores.oldest_time)
        if fact.score is None or (ruler := self.rulers.at(_served(fact))) is None:
            return
        if feedback.score is not None:
            ranks.steer(ruler, feedback.score, feedback.weight, controller, scores, config)
        ranks.window.add(
            ruler.rank(fact.score), fact.weight, feedback.time, fact.tiebreak, config.window
        )

    def compare(self, fact: Judged, config: ModelConfig) -> bool:
        """Take a trusted label. Returns whether the alarm was raised or cleared."""
        self.estimator.make_room(_served(fact), config.window)
        self.estimator.add(_served(fact), fact.covered, fact.judge, fact.weight, 1)
        return not fact.unrestricted and self._watch(fact.covered, fact.judge, config)

    def revise(self, fact: Revised, config: ModelConfig) -> bool:
        """Returns whether the alarm was raised or cleared."""
        served, before, after = _served(fact), fact.before, fact.after or fact.before
        self.estimator.add(served, before.covered, fact.judge_before, before.weight, -1)
        self.estimator.add(served, after.covered, fact.judge, after.weight, 1)
        if after.score is not None and after != before and (ruler := self.rulers.at(served)):
            self.ranks.window.replace(fact.tiebreak, ruler.rank(after.score), after.weight)
        is_new_pair = fact.judge_before is None and fact.threshold != math.inf
        return is_new_pair and self._watch(after.covered, fact.judge, config)

    def forget(self, since: float, config: ModelConfig) -> None:
        self.ranks = Ranks(config.alpha, self.ranks.window.until(since))
        self.rulers.forget(since)
        self.estimator = Estimator()

    def _watch(self, covered: bool, judge: bool | None, config: ModelConfig) -> bool:
        return judge is not None and self.drift.update(
            covered, judge, config.alpha, config.window, config.false_alarm_labels
        )


def _served(fact: Judged | Revised | JudgeLabel) -> Moment:
    return fact.served_at or 0.0, fact.sequence
