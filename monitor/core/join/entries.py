"""What the join keeps for one id. These are stored, so new fields go last, with defaults."""

import math

from msgspec import Struct, field

from monitor.core.facts import Outcome
from monitor.formats.events import ALL_ANSWER_FIELDS
from monitor.formats.parts import Segments
from monitor.tasks.base import Judgement


class Row(Struct, array_like=True, gc=False):
    """What judging needs of a prediction. It outlives its label, for repeats and revisions."""

    model: str
    version: str
    group: str
    time: float
    """The record's time, which expiry follows."""
    ts: float
    """The event's own time, which label delays are measured from."""
    features: bytes
    threshold: float
    controller: str
    learnt: int
    tiebreak: float
    size: float
    is_young: bool = False
    """Under `assume_correct_after`: nothing has been reported for it yet."""
    judgement: Judgement | None = None
    weight: float = 1.0
    delay: float = 0.0
    priorities: tuple[int, ...] = ()
    """Of the trusted labels seen. The judgement is that of the highest, or with none, that of silence."""
    judged_at: float | None = None
    """The time under which its first judgement was reported."""
    signals: tuple[float, float] | None = None
    """Its signal, and that of the prediction before it, for `label_bias`."""
    sequence: int = 0
    """With a judge: its place in the join."""
    pick_weight: float = 0.0
    """1 over the chance that it had of being picked for review. 0 if it was not picked."""
    is_asked_for: bool = False
    """Its review has been asked for, and has not come."""
    judge: Outcome | None = None
    judge_priority: int = 0
    segments: Segments = None
    classes: list[str] | None = None
    """Under `by_class`: what was served, unless that was everything."""
    is_void: bool = False
    """It has had a label that is outside the promise."""

    @property
    def is_unrestricted(self) -> bool:
        return self.threshold == math.inf and self.classes is None

    @property
    def is_unlabelled(self) -> bool:
        return (self.judgement is None and self.judge is None and not self.is_void) or self.is_young


class Label(Struct, array_like=True, gc=False):
    """A label that waits for its prediction, or is kept for a further one with its id."""

    time: float
    ts: float
    model: str | None
    version: str | None
    label: str | None
    value: float | None
    correct: bool | list[bool | None] | None
    covered: bool | None
    weight: float
    priority: int
    used: bool = False
    is_overdue: bool = False
    """It has waited so long for its prediction that it counts as unmatched."""
    relevant: list[str] | None = None

    def matches(self, row: Row) -> bool:
        return self.model in (None, row.model) and self.version in (None, row.version)

    @property
    def is_fact(self) -> bool:
        """A fact holds for every prediction with its id. A judgement is of one output."""
        return self.label is not None or self.value is not None or self.relevant is not None

    def repeats(self, other: "Label") -> bool:
        compared = ("model", "version", "priority", *ALL_ANSWER_FIELDS)
        return all(getattr(self, name) == getattr(other, name) for name in compared)


class Entry(Struct, array_like=True, gc=False):
    """All predictions and labels that share an id."""

    rows: list[Row] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)
