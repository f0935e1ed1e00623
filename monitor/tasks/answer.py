"""Show an answer or abstain. The promise: no wrong answer is shown."""

import math
from typing import Any, Literal

from msgspec import Struct
from pydantic import Field

from monitor.formats.errors import Reason, Refusal
from monitor.formats.wire import Fields, Finite, validate
from monitor.tasks.base import Cases, Outcome, Task


class _Event(Struct, gc=False):
    """The prediction field that this task reads."""

    confidence: Finite


class Answer(Task[float]):
    """The `answer` task: show an answer if its confidence is over the threshold."""

    task: Literal["answer"] = "answer"
    promise: Literal["all", "shown"] = "all"
    min_shown: float = Field(default=0.05, gt=0, lt=1)

    features_type = float
    prediction_fields = ("confidence",)
    label_field = "correct"
    lowest_is_empty = False
    size_buckets = (0, 1)
    unscored_options = frozenset({"min_shown"})

    @property
    def least_shown(self) -> float:
        return self.min_shown

    @property
    def judges_only_shown(self) -> bool:
        return self.promise == "shown"

    def read(self, fields: Fields, event_id: str) -> float:
        return validate(fields, _Event, Reason.INVALID_PREDICTION).confidence

    def output(self, features: float, threshold: float) -> bool:
        return features > threshold

    def own_output(self, features: float) -> bool:
        return True

    def size(self, features: float, threshold: float) -> float:
        return int(features > threshold)

    def judge(self, features: float, threshold: float, truth: Any) -> Outcome:
        if not isinstance(truth, bool):
            raise Refusal(Reason.INVALID_LABEL, "`correct` must be true or false, not a list")
        score = -math.inf if truth else features
        return Outcome(score <= threshold, score, score)

    def signal(self, features: float) -> float:
        return features

    def candidate(self, features: float, draw: float, start: float) -> float:
        return features

    def vagueness(self, cases: Cases[float], threshold: float) -> float:
        return 1 - self.mean_size(cases, threshold)
