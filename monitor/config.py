"""The configuration's shape and rules. Reading the file is `config_file`'s job."""

import difflib
import math
import re
from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    InstanceOf,
    SecretStr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from monitor import limits
from monitor.errors import ConfigError, Reason
from monitor.events import Kind, LabelEvent, PredictionEvent, read_time
from monitor.expressions import Expression
from monitor.tasks import TASKS, AnyTask, task_class

_UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_DURATION_PART = r"(\d+(?:\.\d+)?) ?(ms|[smhdw]) ?"


def duration_seconds(value: Any) -> float:
    text = str(value).strip()
    if re.fullmatch(r"\d+(\.\d+)?", text):
        return float(text)
    if not re.fullmatch(f"(?:{_DURATION_PART})+", text):
        raise ValueError(f"{value!r} is not a duration such as 90s, 15m, 1h30m or 7d")
    return sum(
        float(count) * _UNIT_SECONDS[unit] for count, unit in re.findall(_DURATION_PART, text)
    )


def _a_number(value: Any) -> Any:
    if isinstance(value, bool) or str(value).lower() == "nan":
        raise ValueError(f"expected a number, not {str(value).lower()}")
    return value


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / path


Real = Annotated[float, BeforeValidator(_a_number)]
Count = Annotated[int, BeforeValidator(_a_number), Field(ge=1)]
Duration = Annotated[float, BeforeValidator(duration_seconds), Field(gt=0)]
Place = Annotated[Path, AfterValidator(_beside_config)]
Topic = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,249}$")]
ModelName = Annotated[str, Field(min_length=1, max_length=limits.NAME_CHARS)]


def refuse_unknown(keys: Collection[Any], known: Collection[str]) -> None:
    for key in keys:
        if key not in known:
            close = difflib.get_close_matches(str(key).lower(), known, n=1)
            hint = f"did you mean `{close[0]}`?" if close else f"the keys are {', '.join(known)}"
            raise ValueError(f"unknown key `{key}`; {hint}")


class Section(BaseModel):
    model_config = ConfigDict(hide_input_in_errors=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _arrange(cls, given: Any) -> Any:
        if given is None:  # A heading whose keys are all commented out.
            return {}
        return cls._arrange_keys(given) if isinstance(given, dict) else given

    @classmethod
    def _arrange_keys(cls, given: dict[str, Any]) -> dict[str, Any]:
        refuse_unknown(given, cls.model_fields)
        return given


class KafkaConfig(Section):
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
            key: str(_beside_config(Path(value), info))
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
    host: str = "127.0.0.1"
    port: int = Field(default=9464, ge=0, le=65535)
    token: SecretStr | None = None
    token_file: Place | None = None


class ClusterConfig(Section):
    partitions: Count = Field(default=12, le=1000)
    commit_interval: Duration = Field(default=0.25, le=5)


class ModelConfig(Section):
    task: InstanceOf[AnyTask]
    alpha: Real = Field(0.1, gt=0, lt=1)
    adapt: Literal["aci", "rolling", "frozen"] = "aci"
    gamma: Real | None = Field(None, gt=0, le=1)
    window: Count = Field(2000, le=10_000_000)
    max_age: Duration | None = None
    min_labels: Count = 100
    groups: bool = False
    max_groups: Count = Field(200, le=10_000)
    max_versions: Count = Field(20, le=1000)
    max_weight: Real = Field(100, ge=1, le=1e6)
    feedback: Literal["full", "served"] = "full"
    false_alarm_labels: Real = Field(1e9, ge=100, le=1e30)
    shadow: bool = False
    assume_correct_after: Duration | None = None
    label_batch: Duration | None = None
    label_batch_limit: Duration | None = None
    calibration_file: Place | None = None
    initial_threshold: Real | None = None
    min_threshold: Real = -math.inf
    max_threshold: Real = math.inf

    @classmethod
    def _arrange_keys(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Gather the task's options, which are written beside the model's own."""
        if "task" not in given:
            refuse_unknown(difflib.get_close_matches("task", list(map(str, given))), ["task"])
        task = task_class(given.get("task"))
        refuse_unknown(given, {**cls.model_fields, **task.model_fields})
        if given.get("assume_correct_after") is not None:
            if given.get("feedback", "served") != "served":
                raise ValueError(
                    "silence gives no score, so `assume_correct_after` needs `feedback: served`"
                )
            given = {**given, "feedback": "served"}
        if given.get("feedback") == "served" and "promise" in task.model_fields:
            if given.get("promise", "shown") != "shown":
                raise ValueError("`feedback: served` can only keep `promise: shown`")
            given = {**given, "promise": "shown"}
        return {**given, "task": task.model_validate(given)}

    @model_validator(mode="after")
    def _consistent(self) -> "ModelConfig":
        if "min_labels" not in self.model_fields_set:
            self.min_labels = min(self.min_labels, self.window)
        if self.min_labels > self.window:
            raise ValueError(f"`min_labels` ({self.min_labels}) is over `window` ({self.window})")
        if self.min_threshold > self.max_threshold:
            raise ValueError("`min_threshold` is over `max_threshold`")
        start = self.initial_threshold
        if self.feedback == "served" and (start is None or math.isinf(start)):
            raise ValueError(
                "`feedback: served`, which silence implies, needs a finite `initial_threshold`"
            )
        if self.is_censored and self.adapt == "rolling":
            raise ValueError(
                "labels of only what was served fill no window; use `adapt: aci` or `frozen`"
            )
        return self

    @cached_property
    def is_censored(self) -> bool:
        """Whether labels judge only what was served, and so give no scores."""
        return self.feedback == "served" or self.task.judges_only_shown

    @property
    def labels_for_finite_threshold(self) -> int:
        return math.ceil(1 / self.alpha - 1e-9) - 1


def _expression(text: Any) -> Expression:
    return Expression(str(text))


JmesPath = Annotated[InstanceOf[Expression], BeforeValidator(_expression)]


class InputConfig(Section):
    topic: Topic
    kind: Kind
    where: JmesPath | None = None
    fields: dict[str, JmesPath] | None = None
    """None for events that are in our own shape."""

    @model_validator(mode="after")
    def _known_fields(self) -> "InputConfig":
        if self.fields is not None:
            known = LabelEvent.__struct_fields__
            if self.kind is Kind.PREDICTION:
                own = (
                    name
                    for task in TASKS.values()
                    for name in (*task.prediction_fields, *task.optional_fields)
                )
                known = (*PredictionEvent.__struct_fields__, *own)
            refuse_unknown(self.fields, known)
            if "id" not in self.fields:
                raise ValueError("`fields` needs `id`")
        return self


class Config(Section):
    name: ModelName = "conformal-monitor"
    kafka: KafkaConfig = Field(default_factory=KafkaConfig)
    http: HttpConfig = Field(default_factory=HttpConfig)
    cluster: ClusterConfig = Field(default_factory=ClusterConfig)
    state_dir: Place = Field(Path("state"), validate_default=True)
    thresholds_file: Place | None = None
    inputs: list[InputConfig] | None = Field(None, min_length=1, max_length=100)
    label_horizon: Duration = 7 * 86400
    max_pending: Count = 50_000_000
    models: dict[ModelName, ModelConfig] = Field(min_length=1, max_length=limits.MODELS)

    @model_validator(mode="after")
    def _consistent(self) -> "Config":
        kafka = self.kafka
        read = self.topics if self.inputs else [kafka.predictions_topic, kafka.labels_topic]
        topics = [*read, kafka.thresholds_topic, kafka.rejects_topic]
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

    def refuse_blind_start(self) -> None:
        """A live monitor must not begin by hiding every answer."""
        for name, model in self.models.items():
            if (
                model.task.least_shown
                and model.calibration_file is None
                and model.initial_threshold is None
            ):
                raise ConfigError(
                    f"models.{name}: until it is calibrated, the `{model.task.task}` task would hide "
                    "everything; write `calibration_file` or `initial_threshold`"
                )

    def warnings(self) -> list[str]:
        return [
            f"models.{name}: a window of {model.window} is too small for alpha {model.alpha}, so the "
            f"threshold will stay at Infinity; {model.labels_for_finite_threshold} is the least that "
            f"works, and {10 * (model.labels_for_finite_threshold + 1)} gives a steady threshold"
            for name, model in self.models.items()
            if model.window < model.labels_for_finite_threshold
        ]


class RelayConfig(Config):
    """A relay can share the monitor's config, or have one without models."""

    models: dict[ModelName, Any] = Field(default_factory=dict)
