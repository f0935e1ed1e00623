"""The top-level keys of the config, and the rules between its sections."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, SecretStr, ValidationInfo, field_validator, model_validator

from monitor.config.inputs import InputConfig
from monitor.config.model import ModelConfig
from monitor.config.registry import RegistryConfig
from monitor.config.values import Count, Duration, ModelName, Place, Section, Topic, beside_config
from monitor.formats import limits
from monitor.formats.errors import ConfigError, Reason
from monitor.formats.events import Kind, read_time


class KafkaConfig(Section):
    """The `kafka` section: brokers, topics and client settings."""

    bootstrap_servers: str = "localhost:9092"
    predictions_topic: Topic = "predictions"
    labels_topic: Topic = "labels"
    thresholds_topic: Topic | None = "thresholds"
    rejects_topic: Topic | None = None
    start: Literal["earliest", "latest"] | float = "earliest"
    client: dict[str, Any] = Field(default_factory=dict, repr=False)

    @field_validator("bootstrap_servers", mode="before")
    @classmethod
    def _joined(cls, servers: Any) -> Any:
        return ",".join(map(str, servers)) if isinstance(servers, list) else servers

    @field_validator("client", mode="before")
    @classmethod
    def _files_beside_config(cls, client: Any, info: ValidationInfo) -> Any:
        if not isinstance(client, dict):
            return {} if client is None else client
        return {
            key: str(beside_config(Path(value), info))
            if str(key).endswith("file") and isinstance(value, str)
            else value
            for key, value in client.items()
        }

    @field_validator("start", mode="before")
    @classmethod
    def _start_time(cls, start: Any) -> Any:
        if start in ("earliest", "latest"):
            return start
        try:
            return read_time(str(start), Reason.INVALID_JSON)
        except ValueError:
            raise ValueError(
                "write earliest, latest, or a time such as 2026-12-01T00:00:00Z"
            ) from None


class HttpConfig(Section):
    """The `http` section: where to listen, under which names, and the bearer token."""

    host: str = "127.0.0.1"
    port: int = Field(default=9464, ge=0, le=65535)
    token: SecretStr | None = None
    token_file: Place | None = None
    allowed_hosts: list[str] = Field(default_factory=list)

    @field_validator("allowed_hosts", mode="before")
    @classmethod
    def _split(cls, hosts: Any) -> Any:
        """As the environment gives them."""
        return hosts.replace(",", " ").split() if isinstance(hosts, str) else hosts or []


class ClusterConfig(Section):
    """The `cluster` section, which only the `cluster` command uses."""

    partitions: Count = Field(default=12, le=1000)
    commit_interval: Duration = Field(default=0.25, le=5)


class Config(Section):
    """The whole config of a monitor."""

    name: ModelName = "conformal-monitor"
    kafka: KafkaConfig = Field(default_factory=KafkaConfig)
    schema_registry: RegistryConfig | None = None
    http: HttpConfig = Field(default_factory=HttpConfig)
    cluster: ClusterConfig = Field(default_factory=ClusterConfig)
    state_dir: Place = Field(Path("state"), validate_default=True)
    thresholds_file: Place | None = None
    inputs: list[InputConfig] | None = Field(None, min_length=1, max_length=100)
    label_horizon: Duration = 7 * 86400
    max_pending: Count = 50_000_000
    group_metrics: Literal["full", "brief"] = "full"
    models: dict[ModelName, ModelConfig] = Field(min_length=1, max_length=limits.MODELS)

    @model_validator(mode="after")
    def _consistent(self) -> "Config":
        kafka = self.kafka
        read = self.topics if self.inputs else [kafka.predictions_topic, kafka.labels_topic]
        topics = [*read, kafka.thresholds_topic, kafka.rejects_topic, *self.review_topics]
        for topic in filter(None, topics):
            if topics.count(topic) > 1:
                raise ValueError(
                    f"the topic `{topic}` is named for two purposes; a mixed topic needs `inputs`"
                )
        for name, model in self.models.items():
            if (getattr(model, "assume_correct_after", None) or 0) >= self.label_horizon:
                raise ValueError(
                    f"models.{name}: `assume_correct_after` must be under `label_horizon`"
                )
            if getattr(model, "written_wait", 0) > self.label_horizon:
                raise ValueError(
                    f"models.{name}: `label_wait` is over `label_horizon`, after which no label can come"
                )
        return self

    @property
    def all_inputs(self) -> list[InputConfig]:
        return self.inputs or [
            InputConfig(topic=self.kafka.predictions_topic, kind=Kind.PREDICTION),
            InputConfig(topic=self.kafka.labels_topic, kind=Kind.LABEL),
        ]

    @property
    def topics(self) -> list[str]:
        return list(dict.fromkeys(each.topic for each in self.all_inputs))

    @property
    def review_topics(self) -> list[str]:
        reviews = (getattr(model, "review", None) for model in self.models.values())
        return list(dict.fromkeys(review.topic for review in reviews if review))

    def refuse_blind_start(self) -> None:
        """Refuse a model that would hide every output until calibrated, as a live monitor must not."""
        for name, model in self.models.items():
            starts_by_itself = model.task.judges_only_shown and model.adapt != "frozen"
            if (
                model.task.least_shown
                and not starts_by_itself
                and model.calibration_file is None
                and model.initial_threshold is None
            ):
                raise ConfigError(
                    f"models.{name}: until it is calibrated, the `{model.task.task}` task would hide "
                    "everything; write `calibration_file` or `initial_threshold`"
                )


class RelayConfig(Config):
    """A relay's config: the monitor's own, or one without models."""

    models: dict[ModelName, Any] = Field(default_factory=dict)
