"""The third stage: calibrates and publishes the models of one partition."""

from collections.abc import Mapping

from msgspec import Struct, field

from monitor.client.table import Table
from monitor.config import Config
from monitor.core.facts import Pinned
from monitor.core.models import pins
from monitor.core.models.commit import Calibrate, StoredModels
from monitor.core.packing import Writable, pack, unpack
from monitor.formats import limits
from monitor.runners.cluster.messages import ForModel, Progress

_STATE_KEY = b"owner"


class _State(Struct):
    """What an owner stores besides its models."""

    epoch: str
    revisions: dict[str, int] = field(default_factory=dict)
    topics: dict[str, str | None] = field(default_factory=dict)
    """By model: the thresholds topic from which it has inherited pins."""


def writer_of(config: Config) -> str:
    """The `writer` name in documents. All workers share it, since they act as one publisher."""
    return f"{config.name}-cluster"


class Owner:
    """The models of one partition, with their stored state."""

    def __init__(
        self,
        config: Config,
        names: list[str],
        store: Writable,
        nonce: str,
        published: Mapping[str, Table],
        calibrate: Calibrate,
        now: float,
    ) -> None:
        self._store = store
        self._stored = store.get(_STATE_KEY)
        self._state = state = unpack(self._stored, _State) if self._stored else _State(nonce)
        self._published = published
        self._models = StoredModels(
            config,
            names,
            store,
            epoch=state.epoch,
            revisions=state.revisions,
            writer=writer_of(config),
            calibrate=calibrate,
            now=now,
        )
        self.models = self._models.by_name
        self._progress = [0.0] * config.cluster.partitions
        self.read_up_to = 0.0
        for name in names:
            if state.topics.get(name) != config.kafka.thresholds_topic:
                state.topics[name] = config.kafka.thresholds_topic
                if name in published:
                    self._models.inherit_pins(name, published[name].document.pins)

    def take(self, items: list[ForModel]) -> set[str]:
        """Apply facts and watermarks. Returns the names of any models that it does not have."""
        unknown_models = set()
        for item in items:
            if isinstance(item, Progress):
                self._progress[item.shard] = max(item.time, self._progress[item.shard])
            elif item.model not in self.models:
                unknown_models.add(item.model)
            elif not (isinstance(item, Pinned) and self._has_no_room_for(item)):
                self._models.apply(item)
        if (time := min(self._progress)) > self.read_up_to:
            self.read_up_to = time
            self._models.advance(time)
        return unknown_models

    def store(self, now: float) -> dict[str, bytes]:
        """Write the changes to the store, and return the documents that are due for publishing."""
        for name in self.models:
            if table := self._published.get(name):
                self._models.publisher.saw_revision(name, table.document.revision)
        changes, documents = self._models.commit(now, now)
        if (state := pack(self._state)) != self._stored:
            changes[_STATE_KEY] = self._stored = state
        self._store.write(changes)
        return documents

    def _has_no_room_for(self, change: Pinned) -> bool:
        """Check the limit on pins again: the first check used a document that may be out of date."""
        return len(pins.others(self.models[change.model].state.pins, change)) >= limits.PINS
