"""The `plan` command: how many labels a coverage tolerance needs, and what a review budget buys."""

import math
from enum import StrEnum
from typing import Annotated

from typer import Option

from monitor.formats.errors import ConfigError
from monitor.formats.wire import Fields, dumps


class _Promise(StrEnum):
    """The choices of --promise."""

    ALL = "all"
    SHOWN = "shown"


def plan(
    alpha: Annotated[float, Option(help="The share of misses allowed.")] = 0.1,
    tolerance: Annotated[float, Option(help="How far from 1 - alpha true coverage may be.")] = 0.02,
    confidence: Annotated[float, Option(help="The chance that the labels are enough.")] = 0.95,
    groups: Annotated[
        int, Option(min=1, max=100_000, help="Groups that must all be that close.")
    ] = 1,
    smallest_share: Annotated[
        float | None, Option(help="The smallest group's share of the labels.", show_default="equal")
    ] = None,
    reviews_per_day: Annotated[
        float | None, Option(help="Also say what this `review.per_day` buys.")
    ] = None,
    promise: Annotated[
        _Promise, Option(help="`shown` plans `calibrate` for the error among shown answers.")
    ] = _Promise.ALL,
    delta: Annotated[
        float | None, Option(help="With `shown`: the task's `delta`.", show_default="0.05")
    ] = None,
    error: Annotated[
        float | None,
        Option(
            help="With `shown`: the share of shown answers that you expect to be wrong.",
            show_default="alpha / 2",
        ),
    ] = None,
    shown: Annotated[
        float | None,
        Option(help="With `shown`: the share of answers shown at that error.", show_default="0.5"),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Say how many labels are enough."""
    from monitor.core.calibration.planning import MOST_LABELS, coverage_interval, labels_needed

    for name, value in (("alpha", alpha), ("tolerance", tolerance), ("confidence", confidence)):
        if not 1e-9 < value < 1:
            raise ConfigError(f"--{name} must lie between 0 and 1, not {value:g}")
    share = 1 / groups if smallest_share is None else smallest_share
    if not 1e-9 < share <= 1 / groups:
        raise ConfigError(f"--smallest-share must be over 0, and at most 1/{groups}")
    if reviews_per_day is not None and not 1 <= reviews_per_day <= 1e9:
        raise ConfigError(f"--reviews-per-day must be at least 1, not {reviews_per_day:g}")
    if promise is _Promise.SHOWN:
        if reviews_per_day is not None:
            raise ConfigError("--reviews-per-day cannot go with --promise shown")
        delta, shown = 0.05 if delta is None else delta, 0.5 if shown is None else shown
        error = alpha / 2 if error is None else error
        _plan_shown(alpha, delta, error, shown, confidence, groups, share, as_json)
        return
    if (delta, error, shown) != (None, None, None):
        raise ConfigError("--delta, --error and --shown need --promise shown")
    # Groups have separate labels, so their chances multiply.
    each = labels_needed(alpha, tolerance, confidence ** (1 / groups))
    if each is None:
        raise ConfigError(f"that needs over {MOST_LABELS:,} labels; raise --tolerance")
    low, high = coverage_interval(each, alpha, confidence)
    total = math.ceil(each / share - 1e-6)
    budget = reviews_per_day and _budget(reviews_per_day, alpha, groups, share, each)
    if as_json:
        planned = {"labels": total, "labels_per_group": each, "coverage_interval": [low, high]}
        print(dumps(planned | ({"reviews": budget} if budget else {})).decode())
        return
    wanted = f"within {tolerance:g} of {1 - alpha:g}, with {100 * confidence:g}% confidence"
    if groups == 1:
        print(f"{each:,} labels keep true coverage {wanted}.")
    else:
        print(f"{each:,} labels in each group keep all {groups} groups {wanted}.")
        print(
            f"That is about {total:,} labels in all, if the smallest has {100 * share:.3g}% of them."
        )
    print(
        f"One threshold from {each:,} labels covers {low:.3f} to {high:.3f}. Set `window` to at least that."
    )
    if budget:
        _print_budget(budget, "the smallest group" if groups > 1 else "the model")


def _plan_shown(
    alpha: float,
    delta: float,
    error: float,
    shown: float,
    confidence: float,
    groups: int,
    share: float,
    as_json: bool,
) -> None:
    from monitor.core.calibration.sequence import LEAST_SHARE, MOST_ROWS, fewest_rows, rows_needed

    if not 1e-9 <= delta <= 0.5:
        raise ConfigError(f"--delta must be over 0, and at most 0.5, not {delta:g}")
    if not 0 <= error < alpha:
        raise ConfigError(f"--error must be at least 0, and under --alpha, not {error:g}")
    if not LEAST_SHARE <= shown <= 1:
        raise ConfigError(f"--shown must be from {LEAST_SHARE:g} to 1, not {shown:g}")
    each = rows_needed(alpha, delta, error, shown, confidence ** (1 / groups))
    if each is None:
        raise ConfigError(f"that needs over {MOST_ROWS:,} labels; lower --error, or raise --alpha")
    total, fewest = math.ceil(each / share - 1e-6), fewest_rows(alpha, delta)
    if as_json:
        print(dumps({"labels": total, "labels_per_group": each, "fewest_labels": fewest}).decode())
        return
    print(
        f"About {each:,} labels{' in each group' * (groups > 1)} let `calibrate` show close to "
        f"{100 * shown:g}% of answers, if {100 * error:g}% of those are wrong, "
        f"with {100 * confidence:g}% confidence."
    )
    if groups > 1:
        print(
            f"That is about {total:,} labels in all, if the smallest has {100 * share:.3g}% of them."
        )
    print(
        f"Under {fewest:,} labels, no threshold can pass at alpha {alpha:g} and delta {delta:g}, "
        "even with no wrong answer."
    )


def _budget(per_day: float, alpha: float, groups: int, share: float, labels: int) -> Fields:
    """For the smallest group, if the others are of one size. Picks go by the root of traffic."""
    from monitor.config import ModelConfig
    from monitor.core.detectors.coverage import labels_to_notice
    from monitor.core.models.evidence import ENOUGH_MISSES, ENOUGH_WITHIN_SECONDS

    defaults = ModelConfig.model_validate({"task": "classification", "alpha": alpha})
    own = per_day * math.sqrt(share) / (math.sqrt(share) + math.sqrt((groups - 1) * (1 - share)))
    fallen = min(2 * alpha, (2 + alpha) / 3)
    return {
        "per_day": own,
        "days_to_threshold": max(defaults.min_labels, defaults.labels_for_finite_threshold) / own,
        "days_to_verdict": ENOUGH_MISSES / alpha / own,
        "can_be_kept": 2 * ENOUGH_MISSES / alpha / own <= ENOUGH_WITHIN_SECONDS / 86400,
        "days_to_tolerance": labels / own,
        "fall_to": 1 - fallen,
        "days_to_alarm": labels_to_notice(fallen, alpha, defaults.false_alarm_labels) / own,
    }


def _print_budget(budget: Fields, whom: str) -> None:
    print(f"\nAt {budget['per_day']:,.0f} reviews a day, and after their own delay, {whom} has:")
    for key, what in (
        ("days_to_threshold", "a first threshold"),
        ("days_to_verdict", "a verdict, that much later again"),
        ("days_to_tolerance", "the labels for that tolerance"),
        ("days_to_alarm", f"a page for a lasting fall to {budget['fall_to']:.3g}"),
    ):
        print(f"  in {budget[key]:5,.1f} days  {what}")
    if not budget["can_be_kept"]:
        print("That is too few for the verdict to stay `kept`, which takes recent labels.")
