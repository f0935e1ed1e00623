"""Tells `check` which ACLs are missing, and which topics someone else must create."""

from collections.abc import Callable
from typing import Any

from monitor.adapters.kafka.acls import Acl, missing_acls
from monitor.adapters.kafka.broker import describe_topics
from monitor.adapters.kafka.topics import CreationRefused, WantedTopic, create, is_compacted, lesser
from monitor.config import Config
from monitor.formats.errors import Failure
from monitor.runners.needs import ClusterNeeds, common_acls, output_topics


def check_access(
    admin: Any, config: Config, cluster: bool, say: Callable[[str], object]
) -> list[str]:
    """Returns the problems with topics. Raises `Failure` for ACLs, as nothing else can be tried."""
    topics, acls = output_topics(config), common_acls(config)
    needs = ClusterNeeds(config) if cluster else None
    if needs:
        changelogs = needs.changelogs(admin)
        topics += needs.topics(changelogs)
        acls += needs.acls(changelogs)
    if missing := missing_acls(admin, acls):
        raise Failure(f"the Kafka account lacks these ACLs: {'; '.join(map(str, missing))}")
    if needs:
        needs.refuse_other_partitions(admin, changelogs)
    elif missing_acls(admin, [optional := Acl("Read", "group", config.name)]):
        say(f"The account lacks {optional}. Only outside lag tools need it.")
    found = describe_topics(admin, [topic.name for topic in topics]) if topics else {}
    problems = []
    for topic in topics:
        if topic.name in found:
            say(f"{topic.name}: exists{_compaction(admin, topic)}.")
            continue
        try:
            taken = create(admin, topic, only_ask=True)
        except CreationRefused as refusal:
            say(f"{topic.name}: does not exist, and this account {refusal}.")
            say(f"  Ask for {Acl('Create', 'topic', topic.name)}, or for the topic:")
            say(f"  {topic.command(config.kafka.bootstrap_servers)}")
            problems.append(f"the topic {topic.name} must be created")
        else:
            how = "" if taken is None or taken == topic.choices[0] else f" {lesser(topic, taken)}"
            say(
                f"{topic.name}: does not exist; `{'cluster' if cluster else 'run'}` will create it{how}."
            )
    return problems


def _compaction(admin: Any, topic: WantedTopic) -> str:
    if "cleanup.policy" in topic.choices[0] and is_compacted(admin, topic.name) is False:
        return ", but is not compacted; set its cleanup.policy to compact"
    return ""
