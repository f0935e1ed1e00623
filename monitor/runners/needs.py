"""What `run` and `cluster` need of Kafka: topics, names and ACLs."""

from typing import Any

from monitor.adapters.kafka.acls import Acl, missing_acls
from monitor.adapters.kafka.broker import broker_errors, describe_topics
from monitor.adapters.kafka.topics import WantedTopic
from monitor.config import Config
from monitor.core.migrations import older_changelog
from monitor.formats.errors import ConfigError, Failure

_MIB = 1 << 20
MESSAGE_BYTES = 16 * _MIB  # One prediction at the limit on records, with its numbers as doubles.

_COMPACT = {"cleanup.policy": "compact"}
# Compaction skips the newest segment, so small segments keep a new client's read short. The second
# choice of each list is Confluent Cloud's limit.
_THRESHOLDS = (
    _COMPACT | {"segment.ms": "600000", "segment.bytes": str(8 * _MIB)},
    _COMPACT | {"segment.ms": "600000", "segment.bytes": str(50 * _MIB)},
    _COMPACT | {"segment.bytes": str(50 * _MIB)},
    _COMPACT,
)
_STAGE: tuple[dict[str, str], ...] = (
    {"max.message.bytes": str(MESSAGE_BYTES)},
    {"max.message.bytes": str(8 * _MIB)},
    {},
)


def thresholds_topic(name: str) -> WantedTopic:
    return WantedTopic(name, 1, _THRESHOLDS)


def output_topics(config: Config) -> list[WantedTopic]:
    kafka = config.kafka
    topics = [thresholds_topic(kafka.thresholds_topic)] if kafka.thresholds_topic else []
    others = filter(None, [kafka.rejects_topic, *config.review_topics])
    return topics + [WantedTopic(name) for name in others]


def common_acls(config: Config) -> list[Acl]:
    read = filter(None, [*config.topics, config.kafka.thresholds_topic])
    return [
        *(Acl("Read", "topic", name) for name in read),
        *(Acl("Write", "topic", topic.name) for topic in output_topics(config)),
    ]


class ClusterNeeds:
    """The cluster's own group, transactional ids and topics. Each name starts with `{name}-`."""

    def __init__(self, config: Config) -> None:
        self._partitions = config.cluster.partitions
        self.group = f"{config.name}-cluster"
        self.transactional_prefix = f"{self.group}-"
        self.stages = (f"{config.name}-by-id", f"{config.name}-by-model")

    def changelogs(self, admin: Any) -> dict[str, str]:
        """By stage. A cluster keeps those that it began with, since its state is there."""
        old = {stage: older_changelog(self.group, stage) for stage in self.stages}
        new = {stage: f"{stage}-changelog" for stage in self.stages}
        if _seen(admin, list(old.values())):
            return old
        hidden = missing_acls(admin, [Acl("Describe", "topic", name) for name in old.values()])
        if hidden and not _seen(admin, list(new.values())) and self._has_run(admin):
            raise Failure(
                f"the group {self.group} has run before, but this account sees no changelog of it. It "
                f"needs Read and Write on the topics {older_changelog(self.group, '*')}, or {self.stages[0]}-"
                f"changelog and {self.stages[1]}-changelog"
            )
        return new

    def topics(self, changelogs: dict[str, str]) -> list[WantedTopic]:
        compacted = [_COMPACT | settings for settings in _STAGE]
        return [
            *(WantedTopic(name, self._partitions, _STAGE) for name in self.stages),
            *(WantedTopic(name, self._partitions, compacted) for name in changelogs.values()),
        ]

    def acls(self, changelogs: dict[str, str]) -> list[Acl]:
        names = [*self.stages, *changelogs.values()]
        return [
            *(Acl("Read", "topic", name) for name in names),
            *(Acl("Write", "topic", name) for name in names),
            Acl("Read", "group", self.group),
            Acl("Write", "transactional id", self.transactional_prefix),
        ]

    def refuse_other_partitions(self, admin: Any, changelogs: dict[str, str]) -> None:
        names = [*self.stages, *changelogs.values()]
        found = describe_topics(admin, names)
        for name in names:
            if name in found and found[name].partitions != self._partitions:
                raise ConfigError(
                    f"cluster.partitions is {self._partitions}, but the topic {name} has "
                    f"{found[name].partitions}. Ids would miss their state: change it back, or "
                    "rebuild under a new `name`"
                )

    def _has_run(self, admin: Any) -> bool:
        if not _seen(admin, list(self.stages)):
            return False
        if missing_acls(admin, [Acl("Read", "group", self.group)]):
            return False  # It cannot run now either, and that is reported.
        with broker_errors("read the group's offsets"):
            offsets = admin.list_group_offsets(self.group)[self.group]
        return any(topic in self.stages for topic, _ in offsets)


def _seen(admin: Any, names: list[str]) -> bool:
    """Whether any of the topics exists, and is one that the account may know of."""
    hidden = missing_acls(admin, [Acl("Describe", "topic", name) for name in names])
    visible = [name for name in names if name not in {acl.name for acl in hidden}]
    return bool(visible and describe_topics(admin, visible))
