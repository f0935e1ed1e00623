"""Brings a compacted topic back as it was, if it is deleted."""

import logging
import threading
from contextlib import suppress
from typing import Any

from kafka.admin import ConfigResource

from monitor.adapters.kafka.broker import broker_errors, describe_topics
from monitor.adapters.kafka.connect import BrokerError, Connection
from monitor.adapters.kafka.topics import WantedTopic, create_missing, is_compacted

log = logging.getLogger(__name__)

_LOOK_SECONDS = 3.0


class TopicKeeper:
    """Watches one topic, on a thread of its own."""

    def __init__(self, connection: Connection, topic: WantedTopic) -> None:
        self._connection = connection
        self._topic = topic
        self._known_id: str | None = None
        self._has_looked = False
        self._closed = threading.Event()
        threading.Thread(target=self._run, name="conformal-keeper", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def _run(self) -> None:
        while not self._closed.is_set():
            # Whoever writes to the topic meets the same errors, and reports them.
            with suppress(BrokerError), self._connection.admin() as admin:
                self._look(admin)
                while not self._closed.wait(_LOOK_SECONDS):
                    self._look(admin)
            self._closed.wait(_LOOK_SECONDS)

    def _look(self, admin: Any) -> None:
        name = self._topic.name
        found = describe_topics(admin, [name]).get(name)
        if found is None:
            if self._has_looked:
                create_missing(admin, [self._topic])
        elif found.id != self._known_id:
            # Any reader may have had the broker make it again, with the default settings. One that
            # was there at our start is as its owner wants it.
            if is_compacted(admin, name) is False and not (
                self._has_looked and self._compact(admin)
            ):
                log.warning(
                    "the topic %s is not compacted, so each new client reads all of it; set its "
                    "cleanup.policy to compact",
                    name,
                )
            self._known_id = found.id
        self._has_looked = True

    def _compact(self, admin: Any) -> bool:
        name = self._topic.name
        for settings in self._topic.choices:
            with broker_errors(f"configure the topic {name}"):
                answer = admin.alter_configs(
                    [ConfigResource("topic", name, dict(settings))], raise_on_unknown=False
                )
            if answer["topic"][name] == "OK":
                log.warning("the topic %s was made again without compaction; turned it on", name)
                return True
        return False
