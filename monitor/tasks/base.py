"""What every task provides. The client and the monitor share it, so they agree on each output."""

import unicodedata
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any, ClassVar, Generic, TypeVar

import msgspec
from pydantic import BaseModel, ConfigDict

from monitor.formats.errors import Reason, Refusal
from monitor.formats.wire import Fields

F = TypeVar("F")
Cases = Sequence[tuple[F, Any]]
"""Features, each with its truth."""


class Outcome(msgspec.Struct, array_like=True, gc=False):
    """What a label says of an output. It is stored, so new fields go last, with defaults."""

    covered: bool
    score: float | None = None
    """None where the label does not reveal it."""
    covered_from: float | None = None
    """The output covers at every threshold from this one up. It is at most the score."""
    unlisted: bool = False
    true_class: str | None = None
    recall: float | None = None
    weight: float = 1.0
    """0 for a label that is outside the promise, and counts for nothing."""
    rank: float | None = None
    """Where the model put the truth among its choices: 0 is first, 1 is last, and 0.5 is chance."""

    @property
    def missed_weight(self) -> float:
        return 0.0 if self.covered else self.weight

    def agrees_with(self, other: "Outcome") -> bool:
        """Whether the two labels lead to the same coverage and the same threshold."""
        mine = self.covered, self.score, self.unlisted
        return mine == (other.covered, other.score, other.unlisted)


class Task(BaseModel, Generic[F]):
    """Turns a labelled prediction into a score, and a threshold into an output.

    A finite `score <= threshold` implies that the output keeps the task's promise. The fields are
    the task's options, and `F` is what it must remember of a prediction to judge it later.
    """

    model_config = ConfigDict(frozen=True, extra="ignore", allow_inf_nan=False)

    task: str

    features_type: ClassVar[Any]
    prediction_fields: ClassVar[tuple[str, ...]]
    optional_fields: ClassVar[tuple[str, ...]] = ()
    label_field: ClassVar[str]
    size_buckets: ClassVar[tuple[float, ...]]
    unscored_options: ClassVar[frozenset[str]] = frozenset()
    """Options that may change without making stored scores meaningless."""
    infinity_covers: ClassVar[bool] = True
    draws_samples: ClassVar[bool] = False
    lowest_is_empty: ClassVar[bool] = True
    """At -Infinity it serves as little as it can. A task that hides what is unsure shows all."""

    @property
    def least_shown(self) -> float:
        """The share of outputs to keep showing so that labels come; 0 unless the safest hides all."""
        return 0.0

    @property
    def insists_on_showing(self) -> bool:
        """Whether that share was written, so that it holds even where labels come without it."""
        return "min_shown" in self.model_fields_set

    @property
    def judges_only_shown(self) -> bool:
        """Whether an empty output is outside the promise, so that its label is not in coverage."""
        return False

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
    def own_output(self, features: F) -> Any:
        """What the model gives with no threshold, in the form of `output`."""

    @abstractmethod
    def size(self, features: F, threshold: float) -> float: ...

    @abstractmethod
    def judge(self, features: F, threshold: float, truth: Any) -> Outcome:
        """Judge the output at `threshold` by what `truth_in` gives, or raise `Refusal`."""

    @abstractmethod
    def signal(self, features: F) -> float | None:
        """The number that input drift watches. It needs neither a label nor a threshold."""

    @abstractmethod
    def candidate(self, features: F, draw: float, start: float) -> float | None:
        """A threshold at which this output changes, chosen by a uniform `draw`. It needs no label."""

    @abstractmethod
    def vagueness(self, cases: Cases[F], threshold: float) -> float:
        """How uninformative outputs are, from 0 to 1, where 1 is what is safe with no model at all."""

    def as_reported(self, fields: Fields) -> Fields:
        """A prediction as a client reads and reports it, so that the monitor reads it alike."""
        return fields

    def with_signals(self, features: F, fields: Fields) -> F:
        """For `learn_score`. Raises `Refusal`."""
        return features

    def threshold_served(self, threshold: float, size: float) -> float:
        """One that gives the output that was served, where a transform chose that."""
        return threshold

    def truth_in(self, label: Any) -> Any:
        """What a label says that this task can judge by, or None."""
        return getattr(label, self.label_field)

    def why_unusable(self, features: F, truth: Any) -> str | None:
        """Where the task takes this kind of truth, but this prediction gave too little for it."""
        return None

    def covers(self, features: F, threshold: float, truth: Any) -> bool:
        """Like `judge`, for a label that may say nothing of what was hidden."""
        return self.judge(features, threshold, truth).covered

    def judge_served(self, features: F, threshold: float, truth: Any) -> Outcome:
        """For `feedback: served`, which takes no score from a label."""
        return Outcome(self.covers(features, threshold, truth))

    def lowest_score(self, features: F, outcome: Outcome) -> float | None:
        """Its score, lowered past any ties that would widen an output and cover nothing more."""
        return outcome.score

    def describe_mismatch(self, features: F, truth: Any) -> str | None:
        """For a label that `judge` found unlisted: the label beside what was listed."""
        return None

    def class_names(self, features: F) -> Sequence[str]:
        """The classes that a prediction lists, if it lists any."""
        return ()

    def class_aliases(self) -> Mapping[str, str]:
        """The names in `classes` that a number spells otherwise, by that spelling: 01 by 1."""
        return {}

    def drawn(self, features: F, threshold: float) -> int:
        """How many samples were drawn for the output."""
        return 0

    def alternatives(self) -> dict[str, Fields]:
        """The scores worth comparing, as options by name."""
        return {}

    def mean_size(self, cases: Cases[F], threshold: float) -> float:
        return sum(self.size(features, threshold) for features, _ in cases) / len(cases)

    def unpack(self, packed: bytes) -> F:
        features: F = _decoder(self.features_type).decode(packed)
        return features

    def scoring(self) -> Fields:
        return self.model_dump(mode="json", exclude=set(self.unscored_options))


def rank_among(values: list[float], value: float) -> float | None:
    """For `Outcome.rank`, where a higher value is the better. Ties count half."""
    if len(values) < 2:
        return None
    better = len([each for each in values if each > value])
    return (better + (values.count(value) - 1) / 2) / (len(values) - 1)


def as_it_looks(name: str) -> str:
    """One spelling for names that a reader cannot tell apart, by their accents or their spaces."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def judgements(correct: Any, count: int, of: str, needed: Iterable[int]) -> list[bool]:
    """The `needed` entries of a label's `correct`, which has one for each claim or sample."""
    if not isinstance(correct, list):
        raise Refusal(Reason.INVALID_LABEL, f"`correct` must be a list, in the order of `{of}`")
    if len(correct) != count:
        raise Refusal(
            Reason.INVALID_LABEL, f"`correct` has {len(correct)} entries, but `{of}` has {count}"
        )
    chosen = [correct[index] for index in needed]
    if None in chosen:
        detail = f"`correct` has a null; only hidden {of} may, with `feedback: served`"
        raise Refusal(Reason.NULL_LABEL, detail)
    return chosen


@cache
def _decoder(shape: type) -> "msgspec.msgpack.Decoder[Any]":
    return msgspec.msgpack.Decoder(shape)
