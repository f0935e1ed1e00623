"""What every controller provides, and what the adaptive ones share."""

import math

from msgspec import Struct

from monitor.config import ModelConfig
from monitor.core.calibration.window import Window
from monitor.formats.thresholds import Status

Offer = tuple[float, float, Status]
"""A threshold, the level that gave it, and its status."""

OK, UNREACHABLE = Status.OK, Status.UNREACHABLE  # Looking up an enum's member is slow.

IN_FLIGHT_SMOOTHING = 0.01
_EVEN_ENOUGH = 1.25


class Feedback(Struct, gc=False):
    """A label, as a controller sees it."""

    missed: bool
    score: float | None
    """The lowest threshold that covers it. None if the label judges only what was served."""
    weight: float
    """Relative to the stream's mean."""
    in_flight: int | None
    """The labels learnt since its threshold was offered. None if another controller offered it."""
    time: float


class Revision(Struct, gc=False):
    """A corrected label, as a controller sees it."""

    excess: float
    """What it adds to the served misses beyond alpha. 0 if another controller offered its threshold."""
    threshold: float
    """The one that was served."""
    key: float
    """Finds its row in the window."""
    score: float | None
    weight: float
    """0 takes the label out."""

    def apply_to(self, window: Window) -> None:
        if not self.weight:
            window.remove(self.key)
        elif self.score is not None:
            window.replace(self.key, self.score, self.weight)


class Controller(Struct):
    """Offers one stream's threshold. Unless a subclass says otherwise, labels do not move it."""

    alpha: float

    def offer(self, window: Window, config: ModelConfig) -> Offer | None:
        """None while there are too few labels."""
        raise NotImplementedError

    def learn(self, feedback: Feedback, window: Window, config: ModelConfig) -> None:
        """Take a label, before the window does."""

    def revise(self, revision: Revision, window: Window, config: ModelConfig) -> None:
        """Take a label that corrects an earlier one, and replace its score in the window."""
        revision.apply_to(window)

    def allowance(self) -> float:
        """How far above alpha it lets the share of misses run just now, to spend its credit."""
        return 0.0

    def expect(self, labels: int) -> None:
        """Shrink the step before a batch of this many labels is applied."""

    def level_after(self, level: float, missed: bool, weight: float, config: ModelConfig) -> float:
        """Where one more label would move a level at which a window is read."""
        return level

    def forget(self, since: float, threshold: float | None) -> None:
        """Undo what labels have done to it since a time, when this threshold was served, if known."""

    def start_from(self, labels: int) -> None:
        """Before it has learnt anything: its first threshold will rest on only so many labels."""

    def drop_debt(self) -> None:
        """What it owes, or is owed, came of a bias in the labels that is now undone."""

    def drop_credit(self) -> None:
        """Its latest hits were of a threshold that was held safe, so must not make it bolder."""

    def is_held_open_in(self, window: Window, config: ModelConfig) -> bool:
        """Whether `min_shown` keeps its threshold from rising."""
        return False

    @property
    def is_saturated(self) -> bool:
        """Whether it owes so many misses that it must offer Infinity."""
        return False


class AdaptiveController(Controller):
    """A controller that steers by served misses, with a step that suits the labels' delay."""

    in_flight: float = 0.0
    """The running mean of the labels learnt between offering a threshold and learning its result."""
    weight_squares: float = 1.0
    """Their running mean. Uneven weights would shake the level by as much more."""

    def expect(self, labels: int) -> None:
        self.in_flight = max(self.in_flight, labels)

    def _step(self, gamma: float) -> float:
        """Gamma, or less where so many labels are in flight that gamma would oscillate."""
        if self.weight_squares > _EVEN_ENOUGH:
            gamma *= _EVEN_ENOUGH / self.weight_squares
        return gamma if gamma * self.in_flight <= 1 else 1 / self.in_flight


def offer_at(level: float, window: Window, config: ModelConfig) -> Offer | None:
    """The window's conformal threshold at this level."""
    if window.count < config.min_labels:
        return None
    threshold = window.ranking.threshold(level)
    if not config.task.infinity_covers and _is_unreachable(window, config):
        threshold = math.inf
    return threshold, level, OK if threshold < math.inf else why_infinite(window, config)


def why_infinite(window: Window, config: ModelConfig) -> Status:
    if window.count < min(config.labels_for_finite_threshold, config.window):
        return Status.WARMING_UP
    if not config.task.infinity_covers and _is_unreachable(window, config):
        return Status.UNREACHABLE
    return Status.SATURATED


def _is_unreachable(window: Window, config: ModelConfig) -> bool:
    return window.count > 0 and window.ranking.finite_share() < 1 - config.alpha
