"""Stores a model as a snapshot and the facts since, so a commit costs what changed, not what is."""

import msgspec

from monitor.config import Config
from monitor.core import migrations
from monitor.core.facts import Fact
from monitor.core.models.model import Model
from monitor.core.models.startup import refuse_other_scoring
from monitor.core.models.state import ModelState
from monitor.core.packing import Changes, Readable, pack, unpack

# A new snapshot is due when the journal reaches this share of the last one. That keeps both the
# cost of snapshots per fact and the facts to replay after a crash in proportion to the model.
_JOURNAL_SHARE = 0.5
_LEAST_JOURNAL_BYTES = 1 << 20
_MOST_PAGES = 10_000

_decode_facts = msgspec.msgpack.Decoder(list[Fact]).decode


class Journal:
    """Opens one model from the store, and says what to write as it changes."""

    def __init__(self, name: str, config: Config, store: Readable, epoch: str) -> None:
        self._snapshot_key = b"m/" + name.encode()
        self._page_prefix = b"j/" + name.encode() + b"/"
        settings = config.models[name]
        snapshot = store.get(self._snapshot_key)
        written_in = migrations.format_of_model(snapshot) if snapshot else migrations.FORMAT
        self.is_outdated = written_in < migrations.FORMAT
        """If so, it needs a snapshot before any page, since pages are in their snapshot's format."""
        state = ModelState.blank(settings, epoch)
        if snapshot:
            state = unpack(migrations.upgrade_model(snapshot, written_in), ModelState)
        refuse_other_scoring(name, settings, state)
        # The facts came under the settings of that time, and must be applied under the same.
        then = settings.as_stored(state.tuning | state.settings)
        replaying = Model(name, then, state, config.label_horizon)
        for _, stream in state.streams():  # A newer release may have more of them.
            stream.fit_detectors(replaying.config.for_slice(stream.slice))
        self._snapshot_bytes = len(snapshot or b"")
        self._pages = self._bytes = 0
        while page := store.get(self._page_key(self._pages)):
            for fact in _decode_facts(migrations.upgrade_items(page, written_in)):
                replaying.apply(fact)
            self._pages += 1
            self._bytes += len(page)
        self.model = Model(name, settings, state, config.label_horizon)

    def record(self, facts: list[Fact]) -> Changes:
        """What to write for facts that the model has taken."""
        budget = max(_LEAST_JOURNAL_BYTES, _JOURNAL_SHARE * self._snapshot_bytes)
        if self._bytes > budget or self._pages >= _MOST_PAGES or not self._snapshot_bytes:
            return self.snapshot()
        page = pack(facts)
        self._pages += 1
        self._bytes += len(page)
        return {self._page_key(self._pages - 1): page}

    def snapshot(self) -> Changes:
        changes: Changes = dict.fromkeys(map(self._page_key, range(self._pages)))
        changes[self._snapshot_key] = snapshot = pack(self.model.state)
        self._snapshot_bytes = len(snapshot)
        self._pages = self._bytes = 0
        return changes

    def _page_key(self, number: int) -> bytes:
        return self._page_prefix + number.to_bytes(4)
