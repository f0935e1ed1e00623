"""The keys of one model, and the rules between them."""

import difflib
import math
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, InstanceOf, model_validator

from monitor.config.values import (
    Count,
    Duration,
    Place,
    Real,
    Section,
    Topic,
    Whole,
    duration_seconds,
    refuse_unknown,
)
from monitor.tasks import AnyTask, task_class

_PAUSES_WAITED = 20


def _label_wait(value: Any) -> str | float:
    if str(value).strip().lower() == "auto":
        return "auto"
    try:
        return duration_seconds(value)
    except ValueError:
        raise ValueError(f"write auto, 0, or a duration such as 90s or 6h, not {value!r}") from None


class ReviewConfig(Section):
    """A model's `review` key: how many predictions to pick for review, and where to send them."""

    per_day: Real = Field(ge=1, le=1e9)
    topic: Topic = "reviews"


class ModelConfig(Section):
    """One entry of `models`: its task, target and calibration settings."""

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
    label_wait: Annotated[Literal["auto"] | float, BeforeValidator(_label_wait)] = "auto"
    trust_priority: Whole | None = None
    review: ReviewConfig | None = None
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
        if self.has_judge and self.assume_correct_after is not None:
            raise ValueError(
                "`assume_correct_after` would trust silence over a judge's word, so it cannot be set "
                "with `trust_priority` or `review`; watch complaints as a second, shadow model"
            )
        return self

    def as_stored(self, stored: dict[str, Any]) -> "ModelConfig":
        """With the values of an earlier `model_dump`. Keys that it did not have yet were unset."""
        review = stored.get("review")
        trust = {
            "trust_priority": stored.get("trust_priority"),
            "review": review and ReviewConfig(**review),
        }
        given = {name: getattr(self, name) for name in type(self).model_fields}
        return self.model_construct(self.model_fields_set, **given | stored | trust)

    def scoring(self) -> dict[str, Any]:
        """The settings that give a score its meaning."""
        return {**self.task.scoring(), "feedback": self.feedback}

    @property
    def written_wait(self) -> float:
        """`label_wait`, or 0 if it is measured."""
        return 0.0 if isinstance(self.label_wait, str) else self.label_wait

    @property
    def longest_batch(self) -> float:
        """How long `label_batch` holds labels that never pause. 0 without it."""
        return (
            (self.label_batch_limit or _PAUSES_WAITED * self.label_batch)
            if self.label_batch
            else 0.0
        )

    @cached_property
    def is_censored(self) -> bool:
        """Whether labels judge only what was served, and so give no scores."""
        return self.feedback == "served" or self.task.judges_only_shown

    @cached_property
    def has_judge(self) -> bool:
        """Whether only some labels are trusted."""
        return self.trust_priority is not None or self.review is not None

    def is_below_trust(self, priority: int) -> bool:
        return self.trust_priority is not None and priority < self.trust_priority

    @property
    def labels_for_finite_threshold(self) -> int:
        return math.ceil(1 / self.alpha - 1e-9) - 1
