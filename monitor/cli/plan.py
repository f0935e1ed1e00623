"""The `plan` command: how many labels a coverage tolerance needs, and what a review budget buys."""

import math
from typing import Annotated

from typer import Option

from monitor.formats.errors import ConfigError
from monitor.formats.wire import Fields, dumps


def plan(
    alpha: Annotated[float, Option(help="The share of misses allowed.")] = 0.1,
    tolerance: Annotated[float, Option(help="How far from 1 - alpha true coverage may be.")] = 0.02,
    confidence: Annotated[float, Option(help="The chance that it is that close.")] = 0.95,
    groups: Annotated[
        int, Option(min=1, max=100_000, help="Groups that must all be that close.")
    ] = 1,
    smallest_share: Annotated[
        float | None, Option(help="The smallest group's share of the labels.", show_default="equal")
    ] = None,
    reviews_per_day: Annotated[
        float | None, Option(help="Also say what this `review.per_day` buys.")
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
