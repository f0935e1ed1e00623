"""Where committed results go: HTTP, the thresholds file, and Kafka."""

import logging
from pathlib import Path

from monitor.adapters.disk import write_atomically
from monitor.adapters.http.latest import LatestThresholds
from monitor.adapters.kafka.connect import Connection
from monitor.adapters.kafka.keeper import TopicKeeper
from monitor.adapters.kafka.outbox import Message, Outbox
from monitor.adapters.kafka.topics import WantedTopic
from monitor.adapters.logs import ProblemLog
from monitor.config import Config
from monitor.core.ingest.ingest import Refused
from monitor.core.join.reviews import Pick
from monitor.formats.wire import dumps
from monitor.runners.needs import thresholds_topic

log = logging.getLogger(__name__)

_REJECT_VALUE_BYTES = 512 << 10
_FLUSH_SECONDS = 2.0


class ThresholdsFile:
    """Writes the optional thresholds file. A failure is logged and counted, never raised."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._problems = ProblemLog(log)
        self.failures = 0

    def write(self, bundle: bytes) -> None:
        if self._path is None:
            return
        try:
            write_atomically(self._path, bundle)
        except OSError as error:
            self.failures += 1
            self._problems.report(f"cannot write {self._path}: {error.strerror}")
        else:
            self._problems.clear(f"writing {self._path} again")


class Outputs:
    """Publishes thresholds to every configured destination, and reports refused records."""

    def __init__(
        self,
        config: Config,
        connection: Connection,
        latest: LatestThresholds,
        publishes: bool = True,
    ) -> None:
        self._latest = latest
        self._file = ThresholdsFile(config.thresholds_file)
        self._kafka = kafka = config.kafka
        self._thresholds = self._rejects = self._reviews = self._keeper = None
        if kafka.thresholds_topic is not None:
            self._keeper = TopicKeeper(connection, thresholds_topic(kafka.thresholds_topic))
        if publishes and kafka.thresholds_topic is not None:
            self._thresholds = Outbox(connection, [thresholds_topic(kafka.thresholds_topic)])
        if kafka.rejects_topic is not None:
            self._rejects = Outbox(
                connection, [WantedTopic(kafka.rejects_topic)], drops_refused=True
            )
        if publishes and config.review_topics:
            self._reviews = Outbox(connection, [WantedTopic(name) for name in config.review_topics])
        self._refusals: dict[str, ProblemLog] = {}

    def publish(self, documents: dict[str, bytes], to_kafka: bool) -> None:
        if not documents:
            return
        self._file.write(self._latest.post(documents))
        if to_kafka and self._thresholds and self._kafka.thresholds_topic:
            for model, document in documents.items():
                message = Message(self._kafka.thresholds_topic, model.encode(), document)
                self._thresholds.put(message, replaces=model)

    def reject(self, refused: Refused) -> None:
        refusal, reason = refused.refusal, refused.refusal.reason.value
        problems = self._refusals.setdefault(reason, ProblemLog(log))
        problems.report(
            f"refused {refused.origin} ({reason}): {refusal}; more of this kind are counted"
        )
        if self._rejects and self._kafka.rejects_topic:
            about = {"reason": reason, "detail": str(refusal), "origin": refused.origin}
            headers = tuple((name, text.encode()) for name, text in about.items())
            value = (refused.value or b"")[:_REJECT_VALUE_BYTES]
            self._rejects.put(Message(self._kafka.rejects_topic, None, value, headers))

    def ask_for_reviews(self, picks: list[Pick]) -> None:
        if self._reviews is not None:
            for pick in picks:
                self._reviews.put(Message(pick.topic, pick.key, dumps(pick.event)))

    def has_sent_picks(self) -> bool:
        return self._reviews is None or self._reviews.flush(0)

    def failures(self) -> dict[str, int]:
        return {
            "file": self._file.failures,
            "thresholds_topic": self._thresholds.failures if self._thresholds else 0,
            "rejects_topic": self._rejects.failures + self._rejects.dropped if self._rejects else 0,
            **({"review_topic": self._reviews.failures} if self._reviews else {}),
        }

    def close(self) -> None:
        if self._keeper:
            self._keeper.close()
        for outbox in filter(None, (self._thresholds, self._rejects, self._reviews)):
            outbox.close(_FLUSH_SECONDS)
