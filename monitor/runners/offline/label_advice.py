"""What to set for labels that come as this log's did."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from monitor.config import ModelConfig
from monitor.core.facts import Labelled
from monitor.core.labelling.delays import DelayWatch
from monitor.reporting.view import ModelView
from monitor.reporting.wording import duration
from monitor.runners.offline.outcomes import Outcomes
from monitor.runners.offline.rule_advice import Advice

_SHARE_WAITED_FOR = 0.95
_CLOSE_ENOUGH = 0.9
_LABELS_TO_CLEAR = 2000
_LOSSES = {
    "unlisted_labels": "Spell each label as its prediction spells the class.",
    "refused_labels": "The refused records above give the cause.",
    "unmatched_labels": "Check that both sides write the id alike, and that labels come within "
    "`label_horizon`.",
    "label_bias": "Label a random sample, or give each label a `weight` of 1 over its chance of "
    "being labelled. With `review`, the monitor does both.",
    "no_misses": "Label a random sample in full, whatever was served, at a higher `priority`.",
    "overruled_labels": "Send the reviews that agree too, at a higher `priority`.",
    "refused_predictions": "The refused records above give the cause.",
    "uninformative": "Check that the numbers are listed in the order of the classes.",
    "judge_only": "Review more of the predictions; `plan --reviews-per-day` says what a budget buys.",
}


class Lateness:
    """Runs the test of `label_wait: auto` over a whole log, whatever the config says."""

    def __init__(self, config: ModelConfig, label_horizon: float) -> None:
        self._watch = DelayWatch()
        self._limits = label_horizon, config.longest_batch
        self.labels = 0
        self.has_delays = False
        self.misses_are_later = False

    def add(self, fact: Labelled) -> None:
        self._watch.add(fact, *self._limits)
        self.labels += 1
        self.has_delays |= fact.time != fact.served.time
        self.misses_are_later |= bool(self._watch.wait)


class LabelTiming(NamedTuple):
    """How one model's labels came."""

    is_known: bool
    """False if the log does not say when they came."""
    lateness: Lateness
    horizon: float


def loss_advice(explanations: dict[str, str]) -> Iterator[Advice]:
    """For labels that coverage leaves out or misreads, which put every other figure in doubt."""
    for code, remedy in _LOSSES.items():
        if code in explanations:
            yield Advice("Mend the labels first.", f"{explanations[code]} {remedy}")


def timing_advice(model: ModelView, timing: LabelTiming, outcomes: Outcomes) -> Iterator[Advice]:
    config, lateness = model.config, timing.lateness
    if config.assume_correct_after is not None or not lateness.labels:
        return
    if not timing.is_known:
        yield Advice(
            "Check how late your labels come.",
            "This log does not say. If misses are reported later than hits, as complaints are, the "
            "monitor waits for them. To find out, replay predictions and labels as two files with `ts`.",
        )
        return
    hits = outcomes.delay(covered=True, share=0.5) or 0.0
    misses = outcomes.delay(covered=False, share=_SHARE_WAITED_FOR) or 0.0
    if lateness.misses_are_later and misses:
        yield _late_misses(config, hits, misses, timing.horizon)
    elif model.sorted_runs and config.written_pause is None:
        yield Advice(
            "Shuffle each batch of labels.",
            "Labels came sorted by outcome, which misleads the threshold and the alarms. Choose a "
            "pause that is longer than any within the job that writes them, and replay again.",
            {"label_batch": "10m"},
        )
    elif lateness.labels >= _LABELS_TO_CLEAR:
        alike = (
            f"Misses were labelled no later than hits, half of which came within {duration(hits)}"
        )
        if config.written_wait:
            cost = f"so a wait of {duration(config.written_wait)} only delays alarms"
            yield Advice("Stop holding labels.", f"{alike}, {cost}.", {"label_wait": "auto"})
        else:
            yield Advice("Leave `label_wait` as it is.", f"{alike}, so none needs to be held.")


def _late_misses(config: ModelConfig, hits: float, misses: float, horizon: float) -> Advice:
    found = (
        f"Misses were labelled later than hits: half of the hits came within {duration(hits)}, and "
        f"it took {duration(misses)} for {_SHARE_WAITED_FOR:.0%} of the misses."
    )
    if config.label_wait == "auto" and 2 * misses < horizon:
        return Advice("Leave `label_wait` as it is.", f"{found} The monitor waits for them.")
    if config.written_wait >= _CLOSE_ENOUGH * misses:
        return Advice("Leave `label_wait` as it is.", f"{found} The wait covers that.")
    why = "With a shorter wait, recent labels are mostly hits, and the threshold swings."
    wait, seconds = _rounded_up(misses)
    return Advice(
        f"Hold labels for {duration(seconds)}.",
        f"{found} {why} The figures above are without this wait, so replay again with it.",
        {"label_wait": wait},
        {"label_horizon": _rounded_up(2 * seconds)[0]} if seconds >= horizon else {},
    )


def _rounded_up(seconds: float) -> tuple[str, float]:
    """As a config spells it, and in seconds. It grows by at most a quarter, or a second."""
    units = (("d", 86400), ("h", 3600), ("m", 60))
    unit, length = next((each for each in units if seconds >= 4 * each[1]), ("s", 1))
    count = math.ceil(seconds / length)
    return f"{count}{unit}", count * length
