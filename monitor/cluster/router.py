"""The first stage: reads input records, and sorts their events by the shard that owns the id."""

from collections import defaultdict
from collections.abc import Mapping

from monitor.calibration.model import Model
from monitor.cluster.parcels import ForShard, NewLabel, NewPrediction, Unjoined, partition_of
from monitor.config import Config
from monitor.entries import Label, Row
from monitor.facts import Predicted
from monitor.reception import Reception, ReceptionState
from monitor.thresholds import Table, read_token
from monitor.view import IntakeTotals


class Router(Reception):
    def __init__(
        self, config: Config, published: Mapping[str, Table], fresh: Mapping[str, Model], now: float
    ) -> None:
        """A prediction without `served` is given what is `published`, or else a `fresh` model's."""
        super().__init__(config, ReceptionState(), self._in_force, self, now)
        self._published = published
        self._fresh = fresh
        self._shards = config.cluster.partitions
        self._items: defaultdict[int, list[ForShard]] = defaultdict(list)

    def add_prediction(self, event_id: str, row: Row, fact: Predicted) -> None:
        self._items[partition_of(event_id, self._shards)].append(NewPrediction(event_id, row, fact))

    def add_label(self, event_id: str, label: Label) -> None:
        self._items[partition_of(event_id, self._shards)].append(NewLabel(event_id, label))

    def drain(self) -> Mapping[int, list[ForShard]]:
        if self.totals != IntakeTotals():
            self._items[0].append(Unjoined(self.totals))
            self.totals = IntakeTotals()
        items, self._items = self._items, defaultdict(list)
        return items

    def _in_force(self, model: str, version: str, group: str) -> tuple[float, str, int]:
        table = self._published.get(model)
        if table is None:
            return self._fresh[model].serving(version, group).threshold, "", 0
        threshold, token = table.lookup(version, group)
        controller, learnt, _ = read_token(token, used_at=0)
        return threshold, controller, learnt
