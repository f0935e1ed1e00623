"""What the join tells the calibration. Facts are stored, so new fields go last, with defaults."""

from msgspec import Struct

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


class Judged(Struct, tag=1, array_like=True, gc=False):
    """A served output met its label."""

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


class Outcome(Struct, array_like=True, gc=False):
    """What one label said of an output."""

    covered: bool
    score: float | None
    covered_from: float | None
    unlisted: bool
    weight: float


class Revised(Struct, tag=4, array_like=True, gc=False):
    """A judged output met a label of another priority."""

    model: str
    version: str
    group: str
    time: float
    controller: str
    learnt: int
    tiebreak: float
    before: Outcome
    after: Outcome | None
    """None if the label was of a lower priority."""
    reviewed: bool
    """Two labels were compared; silence is no label."""
    overruled: bool
    served_at: float | None = None
    judged_at: float | None = None
    """The `time` of the `Judged` that it revises. None in format 1."""
    threshold: float | None = None
    """The one that was served."""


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
    group: str
    threshold: Spelled
    reason: str
    pinned_at: float
    expires_at: float | None = None


class Pinned(Struct, tag=3, array_like=True):
    """A pin was set, or with None, removed."""

    model: str
    version: str | None
    group: str
    pin: Pin | None


Fact = Predicted | Counted | Judged | Revised | Unused | Tick | Pinned
