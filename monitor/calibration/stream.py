"""One (model, version, group): its totals, its window and its controller."""

from msgspec import Struct, field

from monitor.calibration.controllers import Controller, Lesson, Offer
from monitor.calibration.tally import MARKS_PER_WINDOW, History, Mark, Tally
from monitor.calibration.window import Window
from monitor.config import ModelConfig
from monitor.facts import Judged, Predicted

NO_KEY = -1.0


class Stream(Struct):
    id: str
    """Names the controller in tokens."""
    controller: Controller
    tally: Tally
    window: Window = field(default_factory=Window)
    history: History = field(default_factory=History)
    mean_weight: float = 1.0

    def predicted(self, fact: Predicted, config: ModelConfig) -> None:
        self.tally.count_prediction(fact, config.task.size_buckets)
        if fact.candidate is not None:
            self.window.add(fact.candidate, 1.0, fact.time, NO_KEY, config.window)

    def judged(self, fact: Judged, config: ModelConfig, steers: bool) -> None:
        learnt = self.tally.labels
        if fact.weight != self.mean_weight:
            self.mean_weight += (fact.weight - self.mean_weight) / min(learnt + 1, config.window)
        if steers:
            charged = fact.controller == self.id and fact.learnt <= learnt
            in_flight = learnt - fact.learnt if charged else None
            lesson = Lesson(not fact.covered, fact.needs, fact.weight / self.mean_weight, in_flight)
            self.controller.learn(lesson, self.window, config)
        if fact.score is not None:
            self.window.add(fact.score, fact.weight, fact.time, fact.tiebreak, config.window)
        self.tally.count_label(fact)

    def offer(self, config: ModelConfig) -> Offer | None:
        return self.controller.offer(self.window, config)

    def is_due_a_mark(self, config: ModelConfig) -> bool:
        return not self.tally.labels % -(-config.window // MARKS_PER_WINDOW)

    def mark(self, time: float, threshold: float) -> Mark:
        tally = self.tally
        return Mark(
            time,
            tally.labels,
            tally.weight,
            tally.weight_squares,
            tally.missed_weight,
            sum(tally.size_counts),
            tally.size_sum,
            threshold,
        )

    def recent_coverage(self) -> tuple[float, float] | None:
        """Coverage over about one window of labels, and how many labels that is worth."""
        return coverage_between(self.history.window_start(), self.mark(0, 0))


def coverage_between(start: Mark, end: Mark) -> tuple[float, float] | None:
    weight = end.weight - start.weight
    if weight <= 0:
        return None
    coverage = 1 - (end.missed_weight - start.missed_weight) / weight
    return min(max(coverage, 0), 1), weight**2 / (end.weight_squares - start.weight_squares)
