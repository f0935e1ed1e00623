"""Opens kafka-python's clients from one set of user settings."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer

from monitor.config import refuse_unknown
from monitor.errors import ConfigError

_DEFAULTS = {
    "client_id": "conformal-monitor",
    "bootstrap_timeout_ms": 3000,
    "request_timeout_ms": 10_000,
    "reconnect_backoff_max_ms": 1000,
    "metrics_enabled": False,
    "max_poll_records": 2000,
    "max_block_ms": 5000,
    "delivery_timeout_ms": 30_000,
}
# Exact counts depend on these, so users cannot change them.
_FIXED = {
    "group_id": None,
    "enable_auto_commit": False,
    "auto_offset_reset": "none",
    "isolation_level": "read_committed",
    "allow_auto_create_topics": False,
}


class BrokerError(Exception):
    """Kafka cannot be used just now. Clients that have raised it must be opened anew."""


@dataclass(frozen=True)
class Connection:
    servers: str
    settings: Mapping[str, Any] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        clients = (KafkaConsumer, KafkaProducer, KafkaAdminClient)
        known = {key for client in clients for key in client.DEFAULT_CONFIG}
        for key in self.settings:
            if key in _FIXED or key == "bootstrap_servers" or key.endswith("serializer"):
                raise ConfigError(f"kafka.client: `{key}` is set by the monitor")
        try:
            refuse_unknown(self.settings, sorted(known))
        except ValueError as error:
            raise ConfigError(f"kafka.client: {error}") from None

    def consumer(self) -> Any:
        return self._open(KafkaConsumer)

    def producer(self) -> Any:
        return self._open(KafkaProducer)

    def admin(self) -> Any:
        return self._open(KafkaAdminClient)

    def _open(self, client_class: Any) -> Any:
        merged = {
            **_DEFAULTS,
            **self.settings,
            **_FIXED,
            "bootstrap_servers": self.servers.split(","),
        }
        if isinstance(merged.get("api_version"), list):
            merged["api_version"] = tuple(merged["api_version"])
        settings = {
            key: value for key, value in merged.items() if key in client_class.DEFAULT_CONFIG
        }
        networks = []

        def network(**config: Any) -> Any:
            networks.append(client_class.DEFAULT_CONFIG["kafka_client"](**config))
            return networks[-1]

        try:
            return client_class(**settings, kafka_client=network)
        except Exception as error:
            # A constructor that fails leaves its I/O thread running.
            for started in networks:
                with suppress(Exception):
                    started.close()
            raise BrokerError(f"cannot reach Kafka at {self.servers}: {error}") from None
