"""The `plan` command: how many labels a coverage tolerance needs."""

import math
from typing import Annotated

from typer import Option

from monitor.formats.errors import ConfigError
from monitor.formats.wire import dumps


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
    # Groups have separate labels, so their chances multiply.
    each = labels_needed(alpha, tolerance, confidence ** (1 / groups))
    if each is None:
        raise ConfigError(f"that needs over {MOST_LABELS:,} labels; raise --tolerance")
    low, high = coverage_interval(each, alpha, confidence)
    total = math.ceil(each / share - 1e-6)
    if as_json:
        print(
            dumps(
                {"labels": total, "labels_per_group": each, "coverage_interval": [low, high]}
            ).decode()
        )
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
