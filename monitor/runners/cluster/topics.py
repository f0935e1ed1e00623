"""Makes the cluster's topics, and describes them to Quix.

Quix's own way needs DescribeConfigs on every topic, and gives up on a setting that the broker refuses.
"""

from typing import Any

from quixstreams.models.topics import TopicAdmin, TopicConfig, TopicManager

from monitor.adapters.kafka.broker import describe_topics
from monitor.adapters.kafka.topics import create_missing
from monitor.config import Config
from monitor.runners.cluster.settings import Settings
from monitor.runners.needs import output_topics

_DEFAULT_REPLICAS = -1


class Topics(TopicManager):
    """Quix's topic manager, for topics that exist by the time it is built."""

    def __init__(self, config: Config, settings: Settings) -> None:
        needs = settings.needs
        # The rejects topic is left to its sender, so that it cannot hold a worker up.
        outputs = [
            each for each in output_topics(config) if each.name != config.kafka.rejects_topic
        ]
        with settings.connection.admin() as admin:
            self._changelogs = needs.changelogs(admin)
            needs.refuse_other_partitions(admin, self._changelogs)
            ours = outputs + needs.topics(self._changelogs)
            create_missing(admin, ours)
            found = describe_topics(admin, [*config.topics, *(topic.name for topic in ours)])
        partitions = {name: info.partitions for name, info in found.items()}
        super().__init__(_KnownTopics(partitions), settings.group, auto_create_topics=False)

    def _internal_name(self, topic_type: Any, topic_name: str | None, suffix: str) -> str:
        """Quix has no public way to name a changelog."""
        return self._changelogs[topic_name or ""]


class _KnownTopics(TopicAdmin):
    """Answers Quix from what was already read."""

    def __init__(self, partitions: dict[str, int]) -> None:
        self._partitions = partitions

    def inspect_topics(
        self, topic_names: list[str], timeout: float = 30
    ) -> dict[str, TopicConfig | None]:
        known = self._partitions
        return {
            name: TopicConfig(known[name], _DEFAULT_REPLICAS) if name in known else None
            for name in topic_names
        }
