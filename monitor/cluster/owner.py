"""The third stage: calibrates and publishes the models of one partition."""

from collections.abc import Callable, Mapping

from msgspec import Struct, field

from monitor import limits
from monitor.calibration import pins
from monitor.calibration.model import Model
from monitor.cluster.parcels import ForModel, Progress
from monitor.config import Config
from monitor.facts import Fact, Pinned, Tick
from monitor.journal import Journal
from monitor.packing import Changes, Writable, pack, unpack
from monitor.publisher import Publisher
from monitor.thresholds import Table

Calibrate = Callable[[Model, bool], None]
"""Gives a model its calibration file; the flag says to fill its windows too."""

_STATE_KEY = b"owner"


class _State(Struct):
    epoch: str
    revisions: dict[str, int] = field(default_factory=dict)
    topics: dict[str, str | None] = field(default_factory=dict)
    """By model: the thresholds topic whose pins it has taken over."""


def writer_of(config: Config) -> str:
    """The workers share it, since they are one publisher."""
    return f"{config.name}-cluster"


class Owner:
    def __init__(
        self,
        config: Config,
        names: list[str],
        store: Writable,
        nonce: str,
        published: Mapping[str, Table],
        calibrate: Calibrate,
    ) -> None:
        self._store = store
        self._stored = store.get(_STATE_KEY)
        self._state = state = unpack(self._stored, _State) if self._stored else _State(nonce)
        self._published = published
        self._journals = {name: Journal(name, config, store, state.epoch) for name in names}
        self.models = {name: journal.model for name, journal in self._journals.items()}
        self._publisher = Publisher(self.models, state.revisions, writer_of(config))
        self._facts: dict[str, list[Fact]] = {}
        self._changes: Changes = {}
        self._progress = [0.0] * config.cluster.partitions
        self.read_up_to = 0.0
        for name, journal in self._journals.items():
            if journal.model.retuned:
                calibrate(journal.model, journal.is_new)
                self._changes |= journal.snapshot()
            if state.topics.get(name) != config.kafka.thresholds_topic:
                state.topics[name] = config.kafka.thresholds_topic
                found = published[name].document.pins if name in published else None
                for change in pins.inherited(name, journal.model.state.pins, found):
                    self._apply(change)

    def take(self, items: list[ForModel]) -> set[str]:
        """Returns the models that it was sent facts about, and does not have."""
        strangers = set()
        for item in items:
            if isinstance(item, Progress):
                self._progress[item.shard] = max(item.time, self._progress[item.shard])
            elif item.model not in self.models:
                strangers.add(item.model)
            elif not (isinstance(item, Pinned) and self._has_no_room_for(item)):
                self._apply(item)
        if (time := min(self._progress)) > self.read_up_to:
            self.read_up_to = time
            for name in self.models:
                self._apply(Tick(name, time))
        return strangers

    def store(self, now: float) -> dict[str, bytes]:
        """Returns the documents that are due."""
        for name, model in self.models.items():
            for change in pins.lapsed(name, model.state.pins, now):
                self._apply(change)
            if table := self._published.get(name):
                self._publisher.saw_revision(name, table.document.revision)
        changes, self._changes = self._changes, {}
        for name, facts in self._facts.items():
            changes |= self._journals[name].record(facts)
            self._publisher.changed.add(name)
        self._facts = {}
        documents = self._publisher.due(now, now)
        if (state := pack(self._state)) != self._stored:
            changes[_STATE_KEY] = self._stored = state
        self._store.write(changes)
        return documents

    def _has_no_room_for(self, change: Pinned) -> bool:
        """The worker that took the request checked too, but against a document that may be behind."""
        return len(pins.others(self.models[change.model].state.pins, change)) >= limits.PINS

    def _apply(self, fact: Fact) -> None:
        if self.models[fact.model].apply(fact):
            self._facts.setdefault(fact.model, []).append(fact)
