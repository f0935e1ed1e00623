"""Opens kafka-python's clients from one set of user settings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.errors import SaslAuthenticationFailedError
from pydantic import TypeAdapter

from monitor.adapters.disk import read_secret
from monitor.adapters.kafka.private import ConnectionAttempt, cancel_exit_handler
from monitor.adapters.kafka.redact import hide_tokens
from monitor.adapters.kafka.tokens import TOKEN_KEYS, TokenError, tokens_for
from monitor.config.values import refuse_unknown
from monitor.formats import limits
from monitor.formats.errors import ConfigError

_DEFAULTS = {
    "client_id": "conformal-monitor",
    "bootstrap_timeout_ms": 3000,
    "request_timeout_ms": 10_000,
    "reconnect_backoff_max_ms": 1000,
    "metrics_enabled": False,
    "max_poll_records": 2000,
    "max_block_ms": 5000,
}
_RETRYING_MS = 20_000
_FRAMING_BYTES = 128  # A batch's header and a record's, with a little to spare.
# Exact counts depend on these, so users cannot change them.
_FIXED = {
    "group_id": None,
    "enable_auto_commit": False,
    "auto_offset_reset": "none",
    "isolation_level": "read_committed",
    "allow_auto_create_topics": False,
}
_SECRETS = (
    "sasl_plain_username",
    "sasl_plain_password",
    "ssl_password",
    "sasl_oauth_client_secret",
)
_LIBRARY_DEFAULTS = (
    KafkaAdminClient.DEFAULT_CONFIG | KafkaProducer.DEFAULT_CONFIG | KafkaConsumer.DEFAULT_CONFIG
)
_PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")


class BrokerError(Exception):
    """Kafka is unavailable for now. A client that raised this must be reopened."""


class Connection:
    """Validated connection settings, from which consumers, producers and admin clients are opened."""

    def __init__(self, servers: str, settings: Mapping[str, Any] | None = None) -> None:
        self.servers = servers
        try:
            files = [f"{key}_file" for key in _SECRETS]
            refuse_unknown(settings or {}, sorted([*_LIBRARY_DEFAULTS, *TOKEN_KEYS, *files]))
            self._settings = {key: _checked(key, value) for key, value in (settings or {}).items()}
            _refuse_incomplete_security(self.settings())
            self.tokens = tokens_for(self.settings)
        except ValueError as error:
            raise ConfigError(f"kafka.client: {error}") from None
        if self._settings.get("sasl_mechanism") == "OAUTHBEARER":
            hide_tokens()

    @property
    def request_seconds(self) -> float:
        return float(self._setting("request_timeout_ms")) / 1000

    @property
    def most_event_bytes(self) -> int:
        """The largest event that a producer sends and a monitor reads. A topic may take less."""
        return min(int(self._setting("max_request_size")) - _FRAMING_BYTES, limits.RECORD_BYTES)

    def settings(self) -> dict[str, Any]:
        """The user's settings. Secret files are read each time, so rotation needs no restart."""
        settings = dict(self._settings)
        for key in _SECRETS:
            if path := settings.pop(f"{key}_file", None):
                settings[key] = read_secret(Path(path))
        return settings

    def consumer(self) -> Any:
        return self._open(KafkaConsumer)

    def producer(self, auto_creates: bool = True) -> Any:
        """With `auto_creates`, a broker that is set to do so makes a missing topic its own way."""
        producer = self._open(KafkaProducer, auto_creates)
        cancel_exit_handler(producer)
        return producer

    def admin(self) -> Any:
        return self._open(KafkaAdminClient)

    def _setting(self, key: str) -> Any:
        return self._settings.get(key) or _DEFAULTS.get(key, _LIBRARY_DEFAULTS[key])

    def _derived(self) -> dict[str, Any]:
        # A producer refuses a delivery timeout that one request could outlast.
        one_try = self._setting("request_timeout_ms") + self._setting("linger_ms")
        return {
            "delivery_timeout_ms": one_try + _RETRYING_MS,
            "sasl_oauth_token_provider": self.tokens,
        }

    def _open(self, client_class: Any, auto_creates: bool = False) -> Any:
        if self.tokens:
            try:  # Here a failure keeps its cause, and a slow server uses up no timeout of Kafka's.
                self.tokens.current()
            except TokenError as error:
                raise BrokerError(str(error)) from None
        attempt = ConnectionAttempt(client_class.DEFAULT_CONFIG["kafka_client"], auto_creates)
        try:
            servers = [server.strip() for server in self.servers.split(",")]
            merged = _DEFAULTS | self._derived() | self.settings() | _FIXED
            merged["bootstrap_servers"] = servers
            settings = {
                key: value for key, value in merged.items() if key in client_class.DEFAULT_CONFIG
            }
            return client_class(**settings, kafka_client=attempt.network)
        except Exception as error:
            cause = attempt.abandon() or error
        if isinstance(cause, SaslAuthenticationFailedError):
            is_token = self._settings.get("sasl_mechanism") == "OAUTHBEARER"
            login = "token" if is_token else "user name or password"
            raise BrokerError(f"Kafka at {self.servers} refused the {login}")
        raise BrokerError(f"cannot reach Kafka at {self.servers}: {cause}")


def _checked(key: str, value: Any) -> Any:
    """Validate and convert one setting. Errors never quote the value, which may be a secret."""
    if key in _FIXED or key in ("bootstrap_servers", "kafka_client") or key.endswith("serializer"):
        raise ValueError(f"`{key}` is set by the monitor")
    if value is None:
        return None
    if key.endswith("file"):
        if not Path(value).is_file():
            raise ValueError(f"`{key}`: there is no file {value}")
        return str(value)
    if key == "sasl_oauth_extensions":
        if not isinstance(value, Mapping) or not all(str(name).isalpha() for name in value):
            raise ValueError(f"`{key}` must map names, of letters only, to values")
        return {str(name): str(each) for name, each in value.items()}
    if key in _SECRETS or key in TOKEN_KEYS:
        return str(value)
    default = _LIBRARY_DEFAULTS[key]
    # The environment gives every value as text.
    if isinstance(value, str) and isinstance(default, int) and key != "acks":
        try:
            return TypeAdapter(type(default)).validate_python(value)
        except ValueError:
            raise ValueError(f"`{key}` must be of type {type(default).__name__}") from None
    return tuple(value) if key == "api_version" and isinstance(value, list) else value


def _refuse_incomplete_security(settings: Mapping[str, Any]) -> None:
    protocol, mechanism = (
        settings.get("security_protocol", "PLAINTEXT"),
        settings.get("sasl_mechanism"),
    )
    if protocol not in _PROTOCOLS:
        raise ValueError(f"`security_protocol` must be one of {', '.join(_PROTOCOLS)}")
    if protocol.startswith("SASL") != bool(mechanism):
        raise ValueError(
            "`sasl_mechanism` and a `security_protocol` of SASL_SSL or SASL_PLAINTEXT go together"
        )
    if str(mechanism).startswith(("SCRAM", "PLAIN")) and not all(map(settings.get, _SECRETS[:2])):
        raise ValueError(f"{mechanism} needs `sasl_plain_username` and `sasl_plain_password`")
