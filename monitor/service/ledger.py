"""The service's state. Each batch, with its offsets and revisions, is one atomic write."""

import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Protocol

import msgspec
from msgspec import Struct, field

from monitor import limits
from monitor.calibration import pins
from monitor.calibration.document import build_document
from monitor.calibration.model import Model
from monitor.config import Config
from monitor.engine import Engine, Refused
from monitor.errors import Failure
from monitor.facts import Pin, Pinned
from monitor.journal import Journal
from monitor.kafka.broker import Record
from monitor.kafka.reader import Batch, Offsets
from monitor.packing import Changes, Readable, pack, unpack
from monitor.summary import drain_news
from monitor.thresholds import Document, next_revision
from monitor.view import View

PUBLISH_SECONDS = 0.5
REPUBLISH_SECONDS = 30.0

_STATE_KEY = b"service"


class Writable(Readable, Protocol):
    def write(self, changes: Changes, /) -> None: ...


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
        self._published_at: dict[str, float] = {}
        self._changed = set(config.models)
        self._written = stored
        self._inherited: dict[str, object] = {}
        self.writer = f"{config.name}-{nonce}"
        self._engine = Engine(
            config, {name: j.model for name, j in self._journals.items()}, store, now
        )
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
        return bool(self._changed)

    def commit(self, batch: Batch, now: float) -> Committed:
        with self._transaction():
            engine = self._engine
            engine.now = now
            self._take(batch.records, now)
            engine.totals.lost_offsets += batch.lost
            more_due = batch.watermark is not None and engine.advance(batch.watermark)
            for name, model in engine.models.items():
                for change in pins.lapsed(name, model.state.pins, now):
                    engine.apply(change)
            changes = engine.drain_changes() | self._drain_facts()
            if batch.offsets is not None:
                self._state.offsets = batch.offsets
            documents = {name: self._publish(name, now) for name in self._due(now)}
            self._write(changes)
            news = [line for model in engine.models.values() for line in drain_news(model)]
            return Committed(documents, engine.drain_refused(), more_due, news)

    def saw_published(self, documents: list[Document], caught_up: bool) -> None:
        """Take note of the thresholds topic, so that revisions and pins outlive the state folder."""
        with self._transaction():
            state = self._state
            for document in documents:
                name = document.model
                state.revisions[name] = max(document.revision, state.revisions.get(name, 0))
                if not state.knows_topic:
                    self._inherited[name] = document.pins
            if caught_up and not state.knows_topic:
                state.knows_topic = True
                self._published_at.clear()
                for name, published in self._inherited.items():
                    self._inherit_pins(name, published)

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

    def _take(self, records: list[Record], now: float) -> None:
        take = self._engine.take_record
        for record in records:
            for refusal in take(record, record.timestamp / 1000 if record.timestamp >= 0 else now):
                self._engine.refuse(
                    refusal, f"{record.topic}[{record.partition}]@{record.offset}", record.value
                )

    def _drain_facts(self) -> Changes:
        changes: Changes = {}
        for name, facts in self._engine.drain_facts().items():
            changes |= self._journals[name].record(facts)
            self._changed.add(name)
        return changes

    def _inherit_pins(self, name: str, published: object) -> None:
        own = {(pin.model_version, pin.group) for pin in self._journals[name].model.state.pins}
        with suppress(ValueError):  # Another program's document need not hold pins as we do.
            for pin in msgspec.convert(published or [], list[Pin])[: limits.PINS]:
                if (pin.model_version, pin.group) not in own:
                    self._engine.apply(Pinned(name, pin.model_version, pin.group, pin))

    def _due(self, now: float) -> list[str]:
        return [
            name
            for name in self._journals
            if abs(now - self._published_at.get(name, 0))
            >= (PUBLISH_SECONDS if name in self._changed else REPUBLISH_SECONDS)
        ]

    def _publish(self, name: str, now: float) -> bytes:
        # Until the topic is read, an earlier monitor may have left clients something better than
        # this blank state. A revision that ignores the clock is one that they will pass over.
        revision = next_revision(self._state.revisions.get(name, 0), now if self.knows_topic else 0)
        self._state.revisions[name] = revision
        self._published_at[name] = now
        self._changed.discard(name)
        return msgspec.json.encode(
            build_document(self._journals[name].model, revision, self.writer, now)
        )

    def _write(self, changes: Changes) -> None:
        state = pack(self._state)
        if changes or state != self._written:
            self._store.write({**changes, _STATE_KEY: state})
            self._written = state
