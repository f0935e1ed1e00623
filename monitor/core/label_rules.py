"""A label's whole life, and the rules that decide each step of it.

    read ──> waiting ──> matched ──> counted ──> held ──> learnt
     │          │           │           └──────────────────┘ at once, if there is no reason to hold
     v          v           v
    refused   expired     dropped

read      `ingest` checks it. A bad one is refused, and counted by its reason.
waiting   If its prediction has not come, it waits in the join for up to `label_horizon`.
matched   The task judges what was served, which gives an outcome. `labeller_of`, below, says whose
          word that is, or that it is dropped as a repeat. Otherwise the join sends the model one
          `Labelled` fact, with the prediction's outcome before this label and after it.
counted   The totals of each of its streams take `before` out, and put `after` in.
held      Labels can come in an order that depends on their outcome, which would mislead the
          threshold and the alarms. `Hold`, below, says when one leaves the model's queue.
          A batch leaves when it is whole, and labels that never miss wait for a probe's result.
learnt    In each stream, the controller steps, the detectors bet, and the window takes its score.

    before    after     It is                   When it is learnt
    None      outcome   a first label           All three move
    outcome   another   a correction            Its score is replaced, and the controller's step is
                                                redone. Bets stand, as they cannot be taken back
    outcome   the same  outranked, or a judge's Only the agreement between labellers moves
    None      None      a judge's, unreviewed   Nothing

How labels come is inferred in `labelling/`: who the judge is, what each label weighs, when a batch is
whole, how late misses are, and whether they come at all.

Under `promise: shown`, the label of a hidden answer is held too, and then joins only the risk curve.

A judge's label also joins the judge's own scores, and waits only for its batch. Silence under
`assume_correct_after` is a trusted label with no priority, so any real one corrects it. A correction
that names another class is withdrawn from one class's stream, and is a first label in the other's.
"""

from enum import StrEnum
from zlib import crc32

from msgspec import Struct

from monitor.config import ModelConfig
from monitor.core.entries import Label, Row
from monitor.core.facts import Labelled, Labeller
from monitor.core.packing import pack
from monitor.formats import limits
from monitor.tasks.base import Outcome


class Rank(StrEnum):
    """A label's priority, beside those of the same side that its prediction has had."""

    HIGHEST = "higher than all of them, or the first"
    LATER = "the same as the highest, but it says something else, and said it later"
    SEEN = "otherwise the same as one of them"
    LOWER = "new, and not the highest"


# Looking up an enum's member is slow.
TRUSTED, OUTRANKED, JUDGE = Labeller
_HIGHEST, _LATER, _SEEN, _LOWER = Rank

LABELLERS: dict[bool, dict[Rank, Labeller | None]] = {
    True: {_HIGHEST: TRUSTED, _LATER: TRUSTED, _SEEN: None, _LOWER: OUTRANKED},
    False: {_HIGHEST: JUDGE, _LATER: JUDGE, _SEEN: None, _LOWER: None},
}
"""By whether a label is trusted, and by its rank. With None, it is dropped."""


def is_trusted(config: ModelConfig, row: Row, label: Label) -> bool:
    """Unless the config names a judge, every label is. A model may yet infer one: see `labellers`."""
    # A hidden answer is never picked, so only its priority can tell a person's label from a judge's.
    is_ranked = isinstance(config.trust_priority, int) and not counts_towards_coverage(config, row)
    was_picked = config.review is None or row.pick_weight > 0 or is_ranked
    return was_picked and not config.is_below_trust(label.priority)


def labeller_of(config: ModelConfig, row: Row, label: Label, outcome: Outcome) -> Labeller | None:
    trusted = not config.has_judge or is_trusted(config, row, label)
    seen = _priorities(row, trusted)
    if label.priority in seen:
        is_later = conflicts(config, row, label, outcome) and _is_later(
            row, label, outcome, trusted
        )
        rank = _LATER if is_later else _SEEN
    elif len(seen) >= limits.LABELS_PER_ID:
        rank = _SEEN
    else:
        rank = _LOWER if seen and label.priority < max(seen) else _HIGHEST
    return LABELLERS[trusted][rank]


def is_repeat(config: ModelConfig, row: Row, label: Label) -> bool:
    """Whether it is sure to change nothing, which can be told without judging it."""
    trusted = is_trusted(config, row, label)
    fingerprint, ts = row.said if trusted else row.judge_said
    is_same = label.fingerprint == fingerprint and not (label.has_ts and label.ts > ts)
    seen = _priorities(row, trusted)
    return label.priority in seen and (is_same or label.priority < max(seen))


def conflicts(config: ModelConfig, row: Row, label: Label, outcome: Outcome) -> bool:
    """Whether it says something else than the label in force, at the same priority."""
    trusted = is_trusted(config, row, label)
    held = row.outcome if trusted else row.judge
    if (
        held is None
        or not outcome.weight
        or label.priority != max(_priorities(row, trusted) or (0,))
    ):
        return False
    has_other_class = held.true_class not in (None, outcome.true_class)
    return has_other_class or not held.agrees_with(outcome) or held.recall != outcome.recall


def signature(priority: int, outcome: Outcome) -> int:
    """Names a label in `Row.replaced`."""
    return crc32(
        pack((priority, outcome.covered, outcome.score, outcome.true_class, outcome.recall))
    )


def _priorities(row: Row, trusted: bool) -> tuple[int, ...]:
    return row.priorities if trusted else () if row.judge is None else (row.judge_priority,)


def _is_later(row: Row, label: Label, outcome: Outcome, trusted: bool) -> bool:
    """By its own time, and then by arrival. One with no `ts` that was seen before is a redelivery."""
    own = signature(label.priority, outcome)
    if any(own == each and (label.ts == ts or not label.has_ts) for each, ts in row.replaced):
        return False
    return label.ts >= (row.said if trusted else row.judge_said)[1]


def counts_towards_coverage(config: ModelConfig, row: Row) -> bool:
    """Under `promise: shown`, a hidden output is outside the promise. Its label only steers."""
    return row.served.size > 0 or not config.task.judges_only_shown


class Hold(Struct):
    """When a model's labels leave its queue. They leave in the order served, or a batch shuffled."""

    wait: float
    """How old a prediction must be before its label is learnt, so that late misses have come too."""
    silence: float
    """`assume_correct_after`, or 0. Until then, only complaints have come."""
    pause: float | None
    """A gap this long ends a batch."""
    longest_batch: float

    @classmethod
    def of(cls, config: ModelConfig, measured_wait: float) -> "Hold":
        silence = config.assume_correct_after or 0.0
        wait = measured_wait if config.measures_wait else max(config.written_wait, silence)
        return cls(wait, silence, config.written_pause, config.longest_batch)

    def counts_on_arrival(self, fact: Labelled, any_uncounted: bool) -> bool:
        """Otherwise it is counted as it leaves: part of a batch, or complaints alone, would mislead."""
        if self.pause is not None:
            return False
        if self.silence and fact.first_at >= fact.served.time + self.silence:
            return True
        # A correction must never be counted before its label.
        return not self.silence if fact.before is None else not any_uncounted

    def is_batch_open(self, time: float, began: float, last_grew: float) -> bool:
        """Nothing leaves while it is."""
        pause = self.pause
        return bool(pause and time - last_grew < pause and time - began < self.longest_batch)
