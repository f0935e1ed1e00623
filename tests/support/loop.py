"""What the closed loops share: a clock, the published document, and labels that come late."""

from collections import deque

import msgspec

from monitor.client.table import Table
from monitor.core.models.document import build_document
from tests.support.timed import START


class ClosedLoop:
    """The model is `quiz`. A request's labels come `in_flight` requests after it."""

    def __init__(self, core, in_flight):
        self.core, self.in_flight, self.now = core, in_flight, START
        self._waiting = deque()

    def finish(self):
        self._deliver(0)
        self.core.models["quiz"].end_log(self.now)
        return self

    def document(self):
        return build_document(self.core.models["quiz"], 1, "test", self.now)

    def _reload(self):
        self.core.engine.advance(self.now)
        return Table(msgspec.json.encode(self.document()))

    def _label_later(self, number, labels):
        self._waiting.append((number, labels))
        self._deliver(self.in_flight)

    def _deliver(self, in_flight):
        while len(self._waiting) > in_flight:
            number, labels = self._waiting.popleft()
            for label in labels:
                self.core.label(number, self.now, **label)
