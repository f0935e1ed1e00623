"""Picks the predictions to review, and counts what becomes of the picks."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from monitor.config import ModelConfig
from monitor.core.entries import Row
from monitor.core.facts import Picks
from monitor.core.join.review_rates import ReviewRates
from monitor.core.label_rules import counts_towards_coverage
from monitor.formats.events import rfc3339
from monitor.formats.hashing import review_draw
from monitor.formats.wire import Fields


class Pick(NamedTuple):
    """A request for one review."""

    topic: str
    time: float
    """The prediction's."""
    event: Fields

    @property
    def key(self) -> bytes:
        return str(self.event["id"]).encode()


class Reviews:
    """The picks of one join. In a cluster, each join has a share of the ids and of the budget."""

    def __init__(
        self, models: Mapping[str, ModelConfig], rates: dict[str, ReviewRates], share: float
    ) -> None:
        """It updates `rates`, which the caller stores."""
        self._models = models
        self._rates = rates
        self._share = share
        self._counts: dict[str, Picks] = {}
        self._picks: list[Pick] = []
        self.too_old = -math.inf
        """The runner's clock less `label_horizon`. A review of anything older would find nothing."""
        for name in [name for name in rates if name not in models or not models[name].review]:
            del rates[name]

    def consider(self, event_id: str, row: Row) -> None:
        config = self._models[row.served.model]
        # An output that is outside the promise would waste its review.
        if config.review is None or not counts_towards_coverage(config, row):
            return
        if (rates := self._rates.get(row.served.model)) is None:
            rates = self._rates[row.served.model] = ReviewRates(row.served.time, row.served.time)
        per_day = config.review.per_day * self._share
        rate = rates.next_rate(row.served.group, row.served.time, per_day, config.max_groups)
        if review_draw(event_id) >= rate:
            return
        row.pick_weight = 1 / rate
        # An older one is still picked, as its review may be in the topic.
        if row.served.time >= self.too_old:
            row.is_asked_for = True
            self._counts_of(row).picked += 1
            event = {
                "id": event_id,
                "model": row.served.model,
                "model_version": row.served.version,
                "group": row.served.group,
                "ts": rfc3339(row.served.ts),
                "weight": row.pick_weight,
            }
            self._picks.append(Pick(config.review.topic, row.served.time, event))

    def answered(self, row: Row) -> None:
        row.is_asked_for = False
        self._counts_of(row).answered += 1

    def unanswered(self, row: Row) -> None:
        if row.served.model in self._models:
            self._counts_of(row).unanswered += 1

    def drain_counts(self) -> list[Picks]:
        counts, self._counts = self._counts, {}
        return list(counts.values())

    def drain_picks(self) -> list[Pick]:
        picks, self._picks = self._picks, []
        return picks

    def _counts_of(self, row: Row) -> Picks:
        return self._counts.setdefault(row.served.model, Picks(row.served.model))
