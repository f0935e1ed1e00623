"""The service's state. Each batch, with its offsets and revisions, is one atomic write."""

import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from msgspec import Struct, field

from monitor.calibration import pins
from monitor.calibration.model import Model
from monitor.config import Config
from monitor.engine import Engine
from monitor.errors import Failure
from monitor.facts import Pinned
from monitor.journal import Journal
from monitor.kafka.reader import Batch, Offsets
from monitor.packing import Changes, Writable, pack, unpack
from monitor.publisher import Publisher
from monitor.reception import Refused
from monitor.summary import drain_news
from monitor.thresholds import Document
from monitor.view import View

_STATE_KEY = b"service"


class _State(Struct):
    epoch: str
    offsets: Offsets = field(default_factory=dict)
    revisions: dict[str, int] = field(default_factory=dict)
    knows_topic: bool = False
    """Whether what earlier monitors published has been read."""


@dataclass
class Committed:
    documents: dict[str, bytes]
    refused: list[Refused]
    more_due: bool
    news: list[str]


class Ledger:
    def __init__(
        self,
        config: Config,
        store: Writable,
        now: float,
        nonce: str,
        calibrate: Callable[[Model, bool], None],
    ) -> None:
        """`calibrate` gives a model its calibration file; the flag says to fill its windows too."""
        stored = store.get(_STATE_KEY)
        self._state = unpack(stored, _State) if stored else _State(nonce)
        self._store = store
        self._config = config
        self._lock = threading.Lock()
        self._broken = False
        self._journals = {
            name: Journal(name, config, store, self._state.epoch) for name in config.models
        }
        self._written = stored
        self._inherited: dict[str, object] = {}
        self.writer = f"{config.name}-{nonce}"
        models = {name: journal.model for name, journal in self._journals.items()}
        self._engine = Engine(config, models, store, now)
        self._publisher = Publisher(models, self._state.revisions, self.writer)
        changes: Changes = {}
        for journal in self._journals.values():
            if journal.model.retuned:
                calibrate(journal.model, journal.is_new)
                changes |= journal.snapshot()
        self._write(changes)

    @property
    def models(self) -> Collection[str]:
        return self._journals.keys()

    @property
    def offsets(self) -> Offsets:
        return self._state.offsets

    @property
    def knows_topic(self) -> bool:
        return self._state.knows_topic or self._config.kafka.thresholds_topic is None

    @property
    def has_unpublished_changes(self) -> bool:
        return bool(self._publisher.changed)

    def commit(self, batch: Batch, now: float) -> Committed:
        with self._transaction():
            engine = self._engine
            engine.now = now
            for record in batch.records:
                engine.take_placed(record)
            engine.totals.lost_offsets += batch.lost
            more_due = batch.watermark is not None and engine.advance(batch.watermark)
            for name, model in engine.models.items():
                for change in pins.lapsed(name, model.state.pins, now):
                    engine.apply(change)
            changes = engine.drain_changes() | self._drain_facts()
            if batch.offsets is not None:
                self._state.offsets = batch.offsets
            # Until the topic is read, an earlier monitor may have left clients something better than
            # this blank state. A revision that ignores the clock is one that they will pass over.
            documents = self._publisher.due(now, now if self.knows_topic else 0)
            self._write(changes)
            news = [line for model in engine.models.values() for line in drain_news(model)]
            return Committed(documents, engine.drain_refused(), more_due, news)

    def saw_published(self, documents: list[Document], caught_up: bool) -> None:
        """Take note of the thresholds topic, so that revisions and pins outlive the state folder."""
        with self._transaction():
            state = self._state
            for document in documents:
                name = document.model
                self._publisher.saw_revision(name, document.revision)
                if not state.knows_topic:
                    self._inherited[name] = document.pins
            if caught_up and not state.knows_topic:
                state.knows_topic = True
                self._publisher.make_all_due()
                for name, published in self._inherited.items():
                    own = self._journals[name].model.state.pins
                    for change in pins.inherited(name, own, published):
                        self._engine.apply(change)

    def change_pin(self, change: Pinned) -> None:
        """Stored on return, and published by the next commit."""
        if change.model not in self._journals:
            raise LookupError(f"there is no model {change.model!r}")
        pins.refuse_impossible(self._journals[change.model].model.state.pins, change)
        with self._transaction():
            self._engine.apply(change)
            self._write(self._drain_facts())

    def view(self) -> View:
        with self._transaction():
            return self._engine.view()

    def close(self) -> None:
        """Fold the journals into snapshots, so that the next start has nothing to replay."""
        with self._transaction():
            self._write(self._drain_facts())
            for journal in self._journals.values():
                self._write(journal.snapshot())

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._lock:
            if self._broken:
                raise Failure("a commit failed, so memory is ahead of the state folder")
            self._broken = True
            yield
            self._broken = False

    def _drain_facts(self) -> Changes:
        changes: Changes = {}
        for name, facts in self._engine.drain_facts().items():
            changes |= self._journals[name].record(facts)
            self._publisher.changed.add(name)
        return changes

    def _write(self, changes: Changes) -> None:
        state = pack(self._state)
        if changes or state != self._written:
            self._store.write({**changes, _STATE_KEY: state})
            self._written = state
