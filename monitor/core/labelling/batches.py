"""`label_batch: auto`: finds the labels that come as a batch, and says when the batch is whole.

A batch may be sorted by outcome, and by the time that shows, its first labels would have paged. So it is
known by its timing: labels come far faster than the model's usual pace, and in a moment cover
predictions that were served over a long time. Steady labels do neither, however late they are.
"""

from msgspec import Struct

_SPEED_UP, _SPEED_UP_ONCE_SORTED = 5.0, 1.5
_LEAST_LABELS = 3.5
_LEAST_AGE_SECONDS = 2.0
_MOST_DISORDER_SECONDS = 60.0
_PAUSES_PER_SPAN = 48
_LEAST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 1.0, 1800.0
_MEMORY_SECONDS = 14 * 86400
_WORTH_NAMING = 50


class BatchWatch(Struct):
    """Follows one model's bursts of labels."""

    labels: float = 0.0
    since: float | None = None
    """These two give the usual pace."""
    backlog: float = 0.0
    """A leaky bucket: labels, less those that several times the usual pace would have brought."""
    leak: float = 0.0
    speed_up: float = _SPEED_UP
    began: float = 0.0
    latest: float = 0.0
    predictions: int = 0
    """The model's count of them when the burst began."""
    size: int = 0
    oldest: float = 0.0
    newest: float = 0.0
    """When the burst's predictions were served."""
    is_batch: bool = False
    last_size: int = 0
    """Of the latest batch that was large enough to matter."""
    last_at: float = 0.0

    def add(self, time: float, served_at: float, predictions: int, were_sorted: bool) -> bool:
        """Takes any label. Returns whether it is part of a batch."""
        self.labels += 1
        if self.since is None:
            self.since = served_at
        if time - served_at < _LEAST_AGE_SECONDS:
            return False
        if time < self.latest - _MOST_DISORDER_SECONDS:  # A cluster's workers catch up unevenly.
            return self.is_open(self.latest)
        if time - self.since > _MEMORY_SECONDS:
            self.labels, self.since = self.labels / 2, (self.since + time) / 2
        left = self._backlog_at(time)
        if left <= 0 or (self.is_batch and not self.is_open(time)):
            left, self.size, self.began, self.predictions = 0.0, 0, time, predictions
            self.oldest = self.newest = served_at
        self.speed_up = _SPEED_UP_ONCE_SORTED if were_sorted else _SPEED_UP
        self.leak = self.speed_up * self.labels / max(time - self.since, _LEAST_AGE_SECONDS)
        self.backlog, self.size, self.latest = left + 1, self.size + 1, max(time, self.latest)
        self.oldest, self.newest = min(self.oldest, served_at), max(self.newest, served_at)
        if predictions == self.predictions:  # They may have been served as a batch too.
            self.newest = time
        self.is_batch = (self.is_batch and self.size > 1) or self.backlog >= _LEAST_LABELS
        self.is_batch = self.is_open(time)
        if self.is_batch and self.size >= _WORTH_NAMING:
            self.last_size, self.last_at = self.size, time
        return self.is_batch

    def is_open(self, time: float) -> bool:
        """Whether more of a batch may yet come."""
        if not self.is_batch:
            return False
        span = self.newest - self.oldest
        pause = min(max(span / _PAUSES_PER_SPAN, _LEAST_PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS)
        is_quick = span > self.speed_up * (time - self.began)
        return is_quick and time - self.latest < pause and self._backlog_at(time) > 0

    def _backlog_at(self, time: float) -> float:
        return self.backlog - self.leak * max(time - self.latest, 0)
