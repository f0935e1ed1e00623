"""One (model, version, group): its totals, its window, its controller and its alarms."""

from msgspec import Struct, field

from monitor.config import ModelConfig
from monitor.core.calibration.controllers import AnyController
from monitor.core.calibration.controllers.base import Feedback, Offer
from monitor.core.calibration.window import Window
from monitor.core.drift import AlarmKind
from monitor.core.drift.coverage import CoverageAlarm
from monitor.core.drift.shift import ShiftAlarm
from monitor.core.facts import Judged, Predicted, Revised
from monitor.core.models.history import MARKS_PER_WINDOW, History, Mark
from monitor.core.models.tally import Tally

NO_KEY = -1.0

_SIGNALS_KEPT = 2000
_FORGET_HEAVIEST = 0.9999


class Stream(Struct):
    """All that is stored for one stream."""

    id: str
    """Names the controller in tokens."""
    controller: AnyController
    tally: Tally
    window: Window = field(default_factory=Window)
    signals: Window = field(default_factory=Window)
    history: History = field(default_factory=History)
    mean_weight: float = 1.0
    heaviest: float = 0.0
    """The largest recent weight, by which the alarms scale their bets."""
    coverage: CoverageAlarm = field(default_factory=CoverageAlarm)
    score_drift: ShiftAlarm = field(default_factory=ShiftAlarm)
    input_drift: ShiftAlarm = field(default_factory=ShiftAlarm)

    def predicted(self, fact: Predicted, config: ModelConfig) -> bool:
        """Returns whether an alarm was raised or cleared."""
        self.tally.count_prediction(fact, config.task.size_buckets)
        if fact.candidate is not None:
            self.window.add(fact.candidate, 1.0, fact.time, NO_KEY, config.window)
        if fact.signal is None:
            return False
        percentile = self.signals.ranking.percentile(fact.signal, fact.tiebreak)
        self.signals.add(fact.signal, 1.0, fact.time, NO_KEY, _SIGNALS_KEPT)
        return self.input_drift.update(percentile, 1.0, _SIGNALS_KEPT, config.false_alarm_labels)

    def judged(self, fact: Judged, config: ModelConfig, steers: bool) -> bool:
        """Returns whether an alarm was raised or cleared."""
        learnt, weight, window = self.tally.labels, fact.weight, self.window
        if weight != self.mean_weight:
            self.mean_weight += (weight - self.mean_weight) / min(learnt + 1, config.window)
        if weight != self.heaviest:
            self.heaviest = max(weight, self.heaviest * _FORGET_HEAVIEST)
        if steers:
            charged = fact.controller == self.id and fact.learnt <= learnt
            in_flight = learnt - fact.learnt if charged else None
            feedback = Feedback(
                not fact.covered, fact.covered_from, weight / self.mean_weight, in_flight
            )
            self.controller.learn(feedback, window, config)
        self.tally.count_label(fact)
        stake, limit = weight / self.heaviest, config.false_alarm_labels
        changed = self.coverage.update(not fact.covered, stake, config.alpha, limit)
        if fact.score is not None:
            percentile = window.ranking.percentile(fact.score, fact.tiebreak)
            changed |= self.score_drift.update(percentile, stake, config.window, limit)
            window.add(fact.score, weight, fact.time, fact.tiebreak, config.window)
        return changed

    def revised(self, fact: Revised, config: ModelConfig, steers: bool) -> None:
        """Replace a label. The alarms keep the first one, as their bets cannot be taken back."""
        self.tally.count_revision(fact)
        before, after = fact.before, fact.after
        if after is None or after == before:
            return
        if steers:
            in_flight = 0 if fact.controller == self.id else None
            old, new = (
                Feedback(not o.covered, o.covered_from, o.weight / self.mean_weight, in_flight)
                for o in (before, after)
            )
            self.controller.revise(old, new, self.window, config)
        if after.score is not None:
            self.window.replace(fact.tiebreak, after.score, after.weight)

    def alarms(self) -> dict[AlarmKind, CoverageAlarm | ShiftAlarm]:
        return {
            AlarmKind.COVERAGE: self.coverage,
            AlarmKind.SCORE_DRIFT: self.score_drift,
            AlarmKind.INPUT_DRIFT: self.input_drift,
        }

    def offer(self, config: ModelConfig) -> Offer | None:
        return self.controller.offer(self.window, config)

    def is_due_a_mark(self, config: ModelConfig) -> bool:
        return not self.tally.labels % -(-config.window // MARKS_PER_WINDOW)

    def mark(self, time: float, threshold: float) -> Mark:
        tally = self.tally
        return Mark(
            time,
            tally.labels,
            *tally.final_weights,
            sum(tally.size_counts),
            tally.size_sum,
            threshold,
        )
