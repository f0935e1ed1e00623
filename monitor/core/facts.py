"""What the join tells the calibration. Facts are stored, so new fields go last, with defaults."""

import math

from msgspec import Struct, structs

from monitor.formats.parts import Segments, StreamName
from monitor.formats.wire import Spelled


class Predicted(Struct, tag=0, array_like=True, gc=False):
    """A new prediction was served."""

    model: str
    version: str
    group: str
    time: float
    size: float
    unrestricted: bool
    assumed: bool
    stale: bool
    drawn: int = 0
    signal: float | None = None
    tiebreak: float = 0.5
    candidate: float | None = None
    """Only where labels give no scores."""
    segments: Segments = None


class Counted(Struct, tag=5, array_like=True, gc=False):
    """The sums of several `Predicted`, which count in the totals and move no window or alarm."""

    model: str
    version: str
    group: str
    time: float
    predictions: int
    size_counts: list[int]
    size_sum: float
    drawn: int
    empty: int
    unrestricted: int
    assumed: int
    stale: int
    segments: Segments = None


class Judged(Struct, tag=1, array_like=True, gc=False):
    """A served output met its label. Where there is a judge, this is the trusted label."""

    model: str
    version: str
    group: str
    time: float
    delay: float
    covered: bool
    score: float | None
    covered_from: float | None
    unlisted: bool
    controller: str
    learnt: int
    tiebreak: float
    weight: float = 1.0
    shown: bool = True
    predicted_at: float = 0.0
    """The prediction's own `ts`."""
    served_at: float | None = None
    """The time of the prediction's record, from which its age is measured. None in format 1."""
    unrestricted: bool = False
    mismatch: str | None = None
    """If `unlisted`: the label beside the classes, in words."""
    signals: tuple[float, float] | None = None
    """The prediction's signal, and that of the one served before it."""
    sequence: int = 0
    """With a judge: the prediction's place in the join, which orders those of equal time."""
    judge: bool | None = None
    """Whether the judge found it covered, if the judge has spoken."""
    segments: Segments = None
    true_class: str | None = None
    recall: float | None = None


class Outcome(Struct, array_like=True, gc=False):
    """What one label said of an output."""

    covered: bool
    score: float | None
    covered_from: float | None
    unlisted: bool
    weight: float
    true_class: str | None = None
    recall: float | None = None


class Revised(Struct, tag=4, array_like=True, gc=False):
    """A judged output met a label of another priority, or a judge's."""

    model: str
    version: str
    group: str
    time: float
    controller: str
    learnt: int
    tiebreak: float
    before: Outcome
    after: Outcome | None
    """None if the label was of a lower priority, or a judge's."""
    reviewed: bool
    """Two labels were compared; silence is no label."""
    overruled: bool
    served_at: float | None = None
    judged_at: float | None = None
    """The `time` of the `Judged` that it revises. None in format 1."""
    threshold: float | None = None
    """The one that was served."""
    sequence: int = 0
    judge_before: bool | None = None
    judge: bool | None = None
    """These two are as in `Judged`: before this label, and with it."""
    segments: Segments = None

    def as_first_label(self, outcome: Outcome) -> Judged:
        """For a stream that does not hold the label that this revises."""
        shared = ("model", "version", "group", "time", "controller", "learnt", "tiebreak")
        later = ("served_at", "sequence", "judge", "segments")
        return Judged(
            **{name: getattr(self, name) for name in (*shared, *later)},
            **structs.asdict(outcome),
            delay=0.0,
            predicted_at=self.served_at or 0.0,
            unrestricted=self.threshold == math.inf,
        )


class JudgeLabel(Struct, tag=7, array_like=True, gc=False):
    """A served output met a label that is not trusted."""

    model: str
    version: str
    group: str
    time: float
    joined: int
    """The `sequence` of the join's newest prediction."""
    served_at: float
    sequence: int
    outcome: Outcome
    replaces: Outcome | None
    """What a judge's label of a lower priority had said."""
    segments: Segments = None


class Picks(Struct, tag=8, array_like=True, gc=False):
    """Predictions were picked for review, or picks were answered, or left unanswered for good."""

    model: str
    picked: int = 0
    answered: int = 0
    unanswered: int = 0


class Unused(Struct, tag=6, array_like=True, gc=False):
    """Labels that may be this model's were refused, or found no prediction.

    A label that names no model counts for each in part. One that is matched late is taken back.
    """

    model: str
    refused: float
    unmatched: float


class Tick(Struct, tag=2, array_like=True, gc=False):
    """Every topic has been read up to this time."""

    model: str
    time: float


class Pin(Struct, frozen=True):
    """A threshold held in place by a person. The thresholds document lists these too."""

    model_version: str | None
    """None for every version."""
    group: StreamName
    threshold: Spelled
    reason: str
    pinned_at: float
    expires_at: float | None = None


class Pinned(Struct, tag=3, array_like=True):
    """A pin was set, or with None, removed."""

    model: str
    version: str | None
    group: StreamName
    pin: Pin | None


class Forget(Struct, tag=9, array_like=True, frozen=True):
    """A person asked that the labels learnt since some time should no longer steer or alarm."""

    model: str
    version: str | None
    """None for every version."""
    since: float
    reason: str
    time: float


Labelled = Judged | Revised | JudgeLabel
Command = Pinned | Forget
Fact = Predicted | Counted | Labelled | Unused | Picks | Tick | Command
