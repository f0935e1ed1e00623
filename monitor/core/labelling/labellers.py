"""`trust_priority: auto`: tells a judge's labels from reviews, and notices corrections that hide more.

Reviewers who send their label whether or not it agrees give a sample of the truth, which can steer.
Those who send only corrections show that the first labels err, but not how often.
"""

import math

from msgspec import Struct, field, structs

from monitor.config import ModelConfig
from monitor.core.facts import Labelled
from monitor.core.label_rules import JUDGE, OUTRANKED, TRUSTED

_MEMORY_LABELS = 100_000
"""Reviews that are too few to fill a first window within about this many labels are left as corrections."""
_KEPT_FROM_THE_START = 256
_PRIORITIES_KEPT = 16
_LEAST_REVIEWS = 100
_LEAST_SAME, _LEAST_OF_HITS = 0.1, 0.5
_CORRECTIONS_MEMORY_MISSES = 1000
_CORRECTIONS_MEMORY_SECONDS = 28 * 86400
_LEAST_HIDDEN = 6
_NEARLY_ALL = 0.8
_DENSE = 0.6
_ONGOING_SECONDS = 3600

_Span = tuple[float, float]
_NEVER: _Span = (math.inf, -math.inf)


class _Pairs(Struct, array_like=True):
    """The predictions that have a label of some priority, and one of a lower."""

    count: float = 0.0
    same: float = 0.0
    of_hits: float = 0.0
    """Where the lower found a hit. Only these can show a hidden miss."""
    served: _Span = _NEVER
    came: _Span = _NEVER


class Labellers(Struct):
    """One model's labels, by their priorities."""

    trust_priority: int | None = None
    """Once it is inferred, it stays."""
    lowest: int | None = None
    first_labels: int = 0
    served: _Span = _NEVER
    """When their predictions were."""
    pairs: dict[int, _Pairs] = field(default_factory=dict)
    reviews: list[Labelled] = field(default_factory=list)
    """The latest labels that may turn out to be reviews, to be learnt as such if they do."""
    recent: float = 0.0
    compared: float = 0.0
    to_miss: float = 0.0
    to_hit: float = 0.0
    """These four are recent counts: of first labels, and of those that met another."""
    last_to_miss: float = 0.0

    def add(self, fact: Labelled, config: ModelConfig) -> None:
        """Takes each label that the join trusts, until a judge is inferred."""
        before, after, priority = fact.before, fact.after, fact.priority
        if before is None:
            self.first_labels += 1
            self.recent += 1
            place, (first, last) = _place(fact), self.served
            self.served = place if place < first else first, place if place > last else last
            if not self.first_labels % _MEMORY_LABELS:
                self._halve_pairs()
            if self.recent * config.alpha > _CORRECTIONS_MEMORY_MISSES:
                self._halve_corrections()
            if self.to_miss and fact.time - self.last_to_miss > _CORRECTIONS_MEMORY_SECONDS:
                self.to_miss = self.to_hit = 0.0
        elif fact.priority_before is not None and after is not None:
            lower, higher = fact.outranked or before, after
            self.compared += 1
            if lower.covered and not higher.covered:
                self.to_miss, self.last_to_miss = self.to_miss + 1, fact.time
            self.to_hit += higher.covered and not lower.covered
            if priority != fact.priority_before:
                self._count_pair(max(priority, fact.priority_before), fact, lower.covered)
        if config.infers_judge:
            if self.lowest is None or priority < self.lowest:
                self.lowest = priority
            # At the start, the lowest priority may be still to come.
            is_higher = priority > self.lowest or fact.labeller is OUTRANKED
            if is_higher or self.first_labels <= _KEPT_FROM_THE_START:
                self.reviews.append(fact)
                if len(self.reviews) > 2 * config.window + _KEPT_FROM_THE_START:
                    del self.reviews[: config.window]

    def count_unseen(self, first_labels: int) -> None:
        """For a log whose plainest rows were not added: it had so many first labels in all."""
        self.first_labels, self.served = first_labels, (0.0, 0.0)
        self.recent = max(self.recent, first_labels)

    def infer(self, config: ModelConfig) -> int | None:
        """The lowest priority whose labels are reviews, once there are enough of them to steer by."""
        least = max(config.min_labels, _LEAST_REVIEWS)
        found = (
            priority
            for priority, pairs in self.pairs.items()
            if pairs.count >= least
            and pairs.same >= _LEAST_SAME * pairs.count
            and pairs.of_hits >= _LEAST_OF_HITS * least
            and not self._is_relabelling(pairs)
        )
        return min(found, default=None)

    def hidden_misses(self) -> tuple[float, float] | None:
        """Of late: the hits that were overruled, and the first labels. None if chance explains it."""
        excess, either = self.to_miss - self.to_hit, self.to_miss + self.to_hit
        is_shown = self.to_miss >= _LEAST_HIDDEN and (
            excess > 3 * math.sqrt(either) or not self.to_hit
        )
        is_measured = self.compared >= _NEARLY_ALL * self.recent
        return (self.to_miss, self.recent) if is_shown and not is_measured else None

    def forget(self, since: float) -> None:
        self.reviews = [each for each in self.reviews if each.time < since]
        self.pairs, self.to_miss, self.to_hit = {}, 0.0, 0.0

    def _is_relabelling(self, pairs: _Pairs) -> bool:
        """Labelling a whole stretch again, once, is a correction. Later labels are no judge's for that."""
        served, came, whole = (
            end - start for start, end in (pairs.served, pairs.came, self.served)
        )
        is_dense = pairs.count >= _DENSE * self.first_labels * (served / whole if whole else 1)
        return is_dense and came < max(served / 4, _ONGOING_SECONDS)

    def _count_pair(self, priority: int, fact: Labelled, is_of_hit: bool) -> None:
        if priority not in self.pairs and len(self.pairs) >= _PRIORITIES_KEPT:
            del self.pairs[min(self.pairs, key=lambda each: self.pairs[each].count)]
        pairs = self.pairs.setdefault(priority, _Pairs())
        pairs.count += 1
        pairs.same += fact.is_same
        pairs.served, pairs.came = (_with(pairs.served, _place(fact)), _with(pairs.came, fact.time))
        pairs.of_hits += is_of_hit

    def _halve_pairs(self) -> None:
        for pairs in self.pairs.values():
            pairs.count, pairs.same, pairs.of_hits = (
                pairs.count / 2,
                pairs.same / 2,
                pairs.of_hits / 2,
            )

    def _halve_corrections(self) -> None:
        self.recent, self.compared = self.recent / 2, self.compared / 2
        self.to_miss, self.to_hit = self.to_miss / 2, self.to_hit / 2


def _place(fact: Labelled) -> float:
    """About when it was served. Predictions of one time, as in a log with none, stay apart."""
    return fact.served.time + fact.served.sequence / 10_000


def _with(span: _Span, time: float) -> _Span:
    return min(span[0], time), max(span[1], time)


def as_judged(fact: Labelled, trust_priority: int) -> Labelled | None:
    """The fact that the join would have given, had it known the judge. None if it would give none."""
    had_review = fact.priority_before is not None and fact.priority_before >= trust_priority
    is_review = fact.priority >= trust_priority
    if fact.labeller is JUDGE or (is_review and (had_review or fact.before is None)):
        return fact
    if is_review:
        judge = fact.before if fact.before and fact.before.weight else None
        return structs.replace(
            fact, before=None, judge_before=judge, judge_after=judge, agrees=None
        )
    own = fact.after if fact.labeller is TRUSTED else fact.outranked
    if own is None or not own.weight or (fact.labeller is OUTRANKED and not had_review):
        return None
    review, replaced = (fact.before, None) if had_review else (None, fact.before)
    return structs.replace(
        fact,
        labeller=JUDGE,
        before=review,
        after=review,
        judge_before=replaced,
        judge_after=own,
        agrees=None,
    )
