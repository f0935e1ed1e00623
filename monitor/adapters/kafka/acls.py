"""Finds out what the account may do, without changing anything or reading the ACLs themselves."""

import uuid
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from kafka.errors import (
    GroupAuthorizationFailedError,
    TopicAuthorizationFailedError,
    TransactionalIdAuthorizationFailedError,
    for_code,
)
from kafka.protocol.consumer import HeartbeatRequest
from kafka.protocol.producer import EndTxnRequest

from monitor.adapters.kafka.broker import broker_errors
from monitor.adapters.kafka.private import send_request


class Acl(NamedTuple):
    """An operation on a resource. The name of a transactional id is a prefix."""

    operation: Literal["Describe", "Read", "Write", "Create"]
    resource: Literal["topic", "group", "transactional id"]
    name: str

    def __str__(self) -> str:
        star = "*" if self.resource == "transactional id" else ""
        return f"{self.operation} on the {self.resource} {self.name}{star}"


def missing_acls(admin: Any, needed: Sequence[Acl]) -> list[Acl]:
    """Those that the broker denies. One that it does not speak of is taken as granted."""
    with broker_errors("ask what the account may do"):
        names = list({acl.name for acl in needed if acl.resource == "topic"})
        topics = {topic["name"]: topic for topic in admin.describe_topics(names)} if names else {}
        return [acl for acl in needed if _is_denied(admin, acl, topics)]


def _is_denied(admin: Any, acl: Acl, topics: dict[str, Any]) -> bool:
    if acl.resource == "topic":
        topic = topics[acl.name]
        allowed = topic.get("authorized_operations")
        return for_code(topic["error_code"]) is TopicAuthorizationFailedError or bool(
            allowed and acl.operation.upper() not in allowed
        )
    # Kafka lists no operations for a group or a transaction that does not exist yet. But it checks the
    # ACL before it finds that this member, or this transaction, is unknown.
    nobody = f"check-{uuid.uuid4()}"
    if acl.resource == "group":
        request = HeartbeatRequest(group_id=acl.name, generation_id=0, member_id=nobody)
    else:
        request = EndTxnRequest(
            transactional_id=acl.name + nobody, producer_id=0, producer_epoch=0, committed=False
        )
    denials = (GroupAuthorizationFailedError, TransactionalIdAuthorizationFailedError)
    return for_code(send_request(admin, request).error_code) in denials
