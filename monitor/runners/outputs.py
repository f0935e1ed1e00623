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
from monitor.runners.documents import MOST_COMPRESSED_BYTES, RECORD_BYTES, DocumentRecords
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
        self.documents = DocumentRecords(connection.settings().get("max_request_size"))
        self._is_compressing = False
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
        is_too_large = self.documents.is_too_large
        documents = {name: each for name, each in documents.items() if not is_too_large(name, each)}
        if not documents:
            return
        self._file.write(self._latest.post(documents))
        if to_kafka and self._thresholds and self._kafka.thresholds_topic:
            for model, document in documents.items():
                if len(document) > RECORD_BYTES and not self._is_compressing:
                    self._compress(self._thresholds)
                for key, value in self.documents.of(model, document):
                    self._thresholds.put(Message(self._kafka.thresholds_topic, key, value), key)

    def reject(self, refused: Refused) -> None:
        refusal, reason = refused.refusal, refused.refusal.reason.value
        problems = self._refusals.setdefault(reason, ProblemLog(log))
        problems.report(  # The cause may quote the record.
            f"refused {refused.origin} ({reason}); `check`, or `status` with the token, gives the "
            "cause; more of this kind are counted"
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
            "thresholds_topic": self.documents.failures
            + (self._thresholds.failures if self._thresholds else 0),
            "rejects_topic": self._rejects.failures + self._rejects.dropped if self._rejects else 0,
            **({"review_topic": self._reviews.failures} if self._reviews else {}),
        }

    def close(self) -> None:
        if self._keeper:
            self._keeper.close()
        for outbox in filter(None, (self._thresholds, self._rejects, self._reviews)):
            outbox.close(_FLUSH_SECONDS)

    def _compress(self, outbox: Outbox) -> None:
        """Only once it is needed, since some managed brokers take no compression."""
        kafka, self._is_compressing = self._kafka, True
        most = max(2 * MOST_COMPRESSED_BYTES, int(kafka.client.get("max_request_size") or 0))
        settings = kafka.client | {"compression_type": "lz4", "max_request_size": most}
        outbox.use(Connection(kafka.bootstrap_servers, settings))
