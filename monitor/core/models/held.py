"""Labels that have come, and must not steer yet: `label_wait`, `assume_correct_after`, `label_batch`.

All three undo an order of arrival that depends on the outcome. The first two hold a label until its
prediction is old enough, and then apply labels in the order served. The third holds them until a
pause, and applies them shuffled.
"""

import math
from collections.abc import Callable
from heapq import heappop, heappush
from operator import itemgetter

from msgspec import Struct, field, structs

from monitor.config import ModelConfig
from monitor.core.facts import Judged, Revised
from monitor.formats import limits

Held = tuple[float, float, int, Judged | Revised, bool]
"""When it was served, its id's hash, its place in the order of arrival, the fact, and whether the
totals have counted it."""


class HeldLabels(Struct):
    """One model's held labels and revisions. They are part of its snapshot and journal."""

    facts: list[Judged | Revised] = field(default_factory=list)
    """Where format 1 kept them. It is emptied into `queue` on opening."""
    first: float = 0.0
    latest: float = 0.0
    """When the present batch began, and when it last grew."""
    queue: list[Held] = field(default_factory=list)
    """A heap."""
    arrivals: int = 0
    uncounted: int = 0

    def add(self, fact: Judged | Revised, is_counted: bool) -> None:
        if not self.queue:
            self.first = self.latest = fact.time
        self.latest = max(self.latest, fact.time)
        self.arrivals += 1
        self.uncounted += not is_counted
        served_at = -math.inf if fact.served_at is None else fact.served_at
        heappush(self.queue, (served_at, fact.tiebreak, self.arrivals, fact, is_counted))

    def may_count(self, fact: Judged | Revised, config: ModelConfig) -> bool:
        """Whether totals can take it now. Part of a sorted batch, or complaints alone, would mislead."""
        if config.label_batch is not None:
            return False
        age, is_label = config.assume_correct_after, isinstance(fact, Judged)
        judged_at = fact.time if isinstance(fact, Judged) else fact.judged_at
        if age and judged_at is not None and judged_at >= (fact.served_at or 0) + age:
            return True
        return not age if is_label else not self.uncounted  # A revision never precedes its label.

    def drop(self, is_dropped: Callable[[Judged | Revised], bool]) -> list[Held]:
        """Take these out of the queue, and return them in order."""
        dropped = sorted(each for each in self.queue if is_dropped(each[3]))
        self.queue = sorted(each for each in self.queue if not is_dropped(each[3]))
        self.uncounted -= sum(not each[-1] for each in dropped)
        return dropped

    @property
    def is_full(self) -> bool:
        return len(self.queue) >= limits.HELD_LABELS

    def release(self, time: float, wait: float, config: ModelConfig, is_last: bool) -> list[Held]:
        """Those that are due by `time`, in order. If `is_last`, no pause is waited for."""
        queue, pause = self.queue, config.label_batch
        is_growing = (
            pause and time - self.latest < pause and time - self.first < config.longest_batch
        )
        if is_growing and not is_last and not self.is_full:
            return []
        due, cutoff = [], time - wait if wait else math.inf
        while queue and (queue[0][0] < cutoff or self.is_full):
            due.append(heappop(queue))
        if due:
            self.first = time
        if self.uncounted:
            self.uncounted -= sum(not each[-1] for each in due)
        # The sort is stable, so a revision follows its label.
        return due if pause is None else sorted(due, key=itemgetter(1))


def with_revisions_folded(released: list[Held]) -> list[Judged | Revised]:
    """A label that was corrected while it was held is learnt once, as corrected."""
    facts: list[Judged | Revised] = []
    places: dict[tuple[float, str], int] = {}
    for _, tiebreak, _, fact, _ in released:
        if isinstance(fact, Judged):
            places[tiebreak, fact.version] = len(facts)
            facts.append(fact)
        elif (at := places.get((tiebreak, fact.version))) is None:
            facts.append(fact)
        else:
            outcome = structs.asdict(fact.after) if fact.after else {}
            facts[at] = structs.replace(facts[at], judge=fact.judge, **outcome)
    return facts
