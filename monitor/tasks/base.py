"""What every task provides. The client and the monitor share it, so they agree on each output."""

from abc import abstractmethod
from functools import cache
from typing import Any, ClassVar, Generic, TypeVar

import msgspec
from pydantic import BaseModel, ConfigDict

from monitor.wire import Fields

F = TypeVar("F")


class Verdict(msgspec.Struct, array_like=True, gc=False):
    covered: bool
    score: float
    needs: float
    """The output covers at every threshold from this one up. It is at most the score."""
    unlisted: bool = False


class Task(BaseModel, Generic[F]):
    """Turns a labelled prediction into a score, and a threshold into an output.

    A finite `score <= threshold` implies that the output keeps the task's promise. The fields are
    the task's options, and `F` is what it must remember of a prediction to judge it later.
    """

    model_config = ConfigDict(frozen=True, extra="ignore", allow_inf_nan=False)

    task: str

    features_type: ClassVar[type]
    prediction_fields: ClassVar[tuple[str, ...]]
    label_field: ClassVar[str]
    size_buckets: ClassVar[tuple[float, ...]]
    unscored_options: ClassVar[frozenset[str]] = frozenset()
    """Options that may change without making stored scores meaningless."""

    @classmethod
    def options_for(cls, row: Fields) -> Fields:
        """The options that a prediction's shape implies, where no config says."""
        return {}

    @abstractmethod
    def read(self, fields: Fields, event_id: str) -> F:
        """Validate a prediction's own fields, or raise `Refusal`."""

    @abstractmethod
    def output(self, features: F, threshold: float) -> Any: ...

    @abstractmethod
    def size(self, features: F, threshold: float) -> float: ...

    @abstractmethod
    def judge(self, features: F, threshold: float, truth: Any) -> Verdict:
        """Judge the output at `threshold` by the label's `label_field`, or raise `Refusal`."""

    def unpack(self, packed: bytes) -> F:
        features: F = _decoder(self.features_type).decode(packed)
        return features

    def scoring(self) -> Fields:
        return self.model_dump(mode="json", exclude=set(self.unscored_options))


@cache
def _decoder(shape: type) -> "msgspec.msgpack.Decoder[Any]":
    return msgspec.msgpack.Decoder(shape)
