"""Creates our topics, with the best settings that the broker allows."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from kafka.admin import ConfigResource
from kafka.errors import (
    IncompatibleBrokerVersion,
    InvalidConfigurationError,
    InvalidRequestError,
    NoError,
    PolicyViolationError,
    TopicAlreadyExistsError,
    for_code,
)

from monitor.adapters.kafka.broker import broker_errors, describe_topics
from monitor.adapters.kafka.connect import BrokerError
from monitor.formats.errors import printable

log = logging.getLogger(__name__)

_SETTINGS_REFUSED = (PolicyViolationError, InvalidConfigurationError, InvalidRequestError)


class WantedTopic(NamedTuple):
    """A topic that we write to."""

    name: str
    partitions: int = 1
    choices: Sequence[Mapping[str, str]] = ({},)
    """Its settings, best first. Managed brokers refuse some."""

    def command(self, servers: str) -> str:
        """What an administrator would type to create it."""
        settings = "".join(f" --config {key}={value}" for key, value in self.choices[0].items())
        return (
            f"kafka-topics.sh --bootstrap-server {servers} --create --topic {self.name} "
            f"--partitions {self.partitions}{settings}"
        )


class CreationRefused(BrokerError):
    """The broker will not create a topic for this account, with any of its settings."""


def create_missing(admin: Any, topics: Sequence[WantedTopic]) -> None:
    found = describe_topics(admin, [topic.name for topic in topics])
    for topic in topics:
        if topic.name in found or (settings := create(admin, topic)) is None:
            continue
        if settings == topic.choices[0]:
            log.info("created the topic %s", topic.name)
        else:
            log.warning("created the topic %s %s", topic.name, lesser(topic, settings))
    if missing := [topic.name for topic in topics if topic.name not in found]:
        with broker_errors("wait for new topics"):
            admin.wait_for_topics(missing)


def create(admin: Any, topic: WantedTopic, only_ask: bool = False) -> Mapping[str, str] | None:
    """Returns the settings that the broker took, or None if the topic exists."""
    for settings in topic.choices:
        with broker_errors(f"create the topic {topic.name}"):
            (answer,) = admin.create_topics(
                {topic.name: {"num_partitions": topic.partitions, "configs": settings}},
                validate_only=only_ask,
                raise_errors=False,
            )["topics"]
        error = for_code(answer["error_code"])
        if error is NoError:
            return settings
        if error is TopicAlreadyExistsError:
            return None
        if error not in _SETTINGS_REFUSED:
            break
    why = printable(f"{error.__name__}: {answer.get('error_message') or 'no reason given'}"[:300])
    raise CreationRefused(f"cannot create the topic {topic.name} ({why})")


def lesser(topic: WantedTopic, taken: Mapping[str, str]) -> str:
    """Says how the settings that were taken fall short of the best."""
    differences = [
        f"{key}={taken[key]}" if key in taken else f"the default {key}"
        for key, best in topic.choices[0].items()
        if taken.get(key) != best
    ]
    return f"with {' and '.join(differences)}, as the broker limits topics' settings"


def is_compacted(admin: Any, topic: str) -> bool | None:
    """None if the account may not know, or the broker cannot say."""
    settings = None
    with broker_errors(f"read the settings of {topic}"), suppress(IncompatibleBrokerVersion):
        resource = ConfigResource("topic", topic, ["cleanup.policy"])
        settings = admin.describe_configs([resource], config_filter="all")["topic"][topic]
    policy = (settings or {}).get("cleanup.policy")
    return "compact" in policy["value"].lower() if policy and policy["value"] else None
