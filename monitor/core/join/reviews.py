"""Picks the predictions to review, and counts what becomes of the picks."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from monitor.config import ModelConfig
from monitor.core.facts import Picks
from monitor.core.join.entries import Row
from monitor.core.join.review_rates import ReviewRates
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
        config = self._models[row.model]
        # An output that is outside the promise would waste its review.
        if config.review is None or (not row.size and config.task.judges_only_shown):
            return
        if (rates := self._rates.get(row.model)) is None:
            rates = self._rates[row.model] = ReviewRates(row.time, row.time)
        per_day = config.review.per_day * self._share
        rate = rates.next_rate(row.group, row.time, per_day, config.max_groups)
        if review_draw(event_id) >= rate:
            return
        row.pick_weight = 1 / rate
        if (
            row.time >= self.too_old
        ):  # An older one is still picked, as its review may be in the topic.
            row.is_asked_for = True
            self._counts_of(row).picked += 1
            event = {
                "id": event_id,
                "model": row.model,
                "model_version": row.version,
                "group": row.group,
                "ts": rfc3339(row.ts),
                "weight": row.pick_weight,
            }
            self._picks.append(Pick(config.review.topic, row.time, event))

    def answered(self, row: Row) -> None:
        row.is_asked_for = False
        self._counts_of(row).answered += 1

    def unanswered(self, row: Row) -> None:
        if row.model in self._models:
            self._counts_of(row).unanswered += 1

    def drain_counts(self) -> list[Picks]:
        counts, self._counts = self._counts, {}
        return list(counts.values())

    def drain_picks(self) -> list[Pick]:
        picks, self._picks = self._picks, []
        return picks

    def _counts_of(self, row: Row) -> Picks:
        return self._counts.setdefault(row.model, Picks(row.model))
