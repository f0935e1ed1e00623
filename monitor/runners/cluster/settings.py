"""Derives the cluster's settings from the config, and refuses options that it cannot support."""

import re
from typing import Any

from monitor.adapters.kafka.connect import Connection
from monitor.config import Config
from monitor.formats.errors import ConfigError

# Quix speaks librdkafka, whose names differ from those of kafka-python.
_LIBRDKAFKA_NAMES = {
    "client_id": "client.id",
    "security_protocol": "security.protocol",
    "sasl_mechanism": "sasl.mechanism",
    "sasl_plain_username": "sasl.username",
    "sasl_plain_password": "sasl.password",
    "ssl_cafile": "ssl.ca.location",
    "ssl_certfile": "ssl.certificate.location",
    "ssl_keyfile": "ssl.key.location",
    "ssl_password": "ssl.key.password",
    "ssl_crlfile": "ssl.crl.location",
    "ssl_check_hostname": "ssl.endpoint.identification.algorithm",
}


class Settings:
    """The cluster's group, topic names and Kafka connection."""

    def __init__(self, config: Config) -> None:
        kafka = config.kafka
        if kafka.start != "earliest":
            raise ConfigError(
                "kafka.start: `cluster` starts from `earliest`; to start later, set the offsets of "
                f"the group {config.name}-cluster before its first start"
            )
        if kafka.thresholds_topic is None:
            raise ConfigError(
                "kafka.thresholds_topic: `cluster` needs one, to serve every model from any worker"
            )
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,90}", config.name):
            raise ConfigError(
                "name: `cluster` names topics after it, so use at most 90 letters, digits and . _ -"
            )
        self.connection = Connection(kafka.bootstrap_servers, kafka.client)
        given = self.connection.settings()
        if unknown := given.keys() - _LIBRDKAFKA_NAMES.keys():
            raise ConfigError(
                f"kafka.client.{min(unknown)}: `cluster` cannot honour it; it takes "
                + ", ".join(_LIBRDKAFKA_NAMES)
            )
        if not (given.get("sasl_mechanism") or "PLAIN").startswith(("PLAIN", "SCRAM")):
            raise ConfigError("kafka.client.sasl_mechanism: `cluster` takes PLAIN or SCRAM")
        self.group = f"{config.name}-cluster"
        self.by_id, self.by_model = f"{config.name}-by-id", f"{config.name}-by-model"
        self.thresholds = kafka.thresholds_topic

    def librdkafka(self) -> dict[str, Any]:
        given = self.connection.settings()
        if given.get("ssl_check_hostname") is not None:
            given["ssl_check_hostname"] = "https" if given["ssl_check_hostname"] else "none"
        named = {_LIBRDKAFKA_NAMES[key]: value for key, value in given.items() if value is not None}
        return {"bootstrap.servers": self.connection.servers, **named}
