"""Places lines in a box of 100 by 100. The template draws them as SVG, which scales to fit."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

Points = Sequence[tuple[float, float | None]]


@dataclass(frozen=True)
class Chart:
    """Lines that are ready to draw, and the ends of their axes."""

    paths: dict[str, str]
    """By the name of each line, which is also its CSS class."""
    low: float
    high: float
    first: int
    last: int
    band: tuple[float, float] | None
    """The top and the bottom, in the box."""


def chart(lines: Mapping[str, Points], band: tuple[float, float] | None = None) -> Chart | None:
    """None until there is a line to draw. A missing or infinite value leaves a gap."""
    drawn = [
        (x, y) for line in lines.values() for x, y in line if y is not None and math.isfinite(y)
    ]
    if len({x for x, _ in drawn}) < 2:
        return None
    xs, ys = (
        [x for line in lines.values() for x, _ in line],
        [*(y for _, y in drawn), *(band or ())],
    )
    first, last, low, high = min(xs), max(xs), min(ys), max(ys)
    if math.isclose(low, high):
        low, high = low - (abs(low) or 1) / 10, high + (abs(high) or 1) / 10

    def height(y: float) -> float:
        return round(98 - 96 * (y - low) / (high - low), 1)

    def path(line: Points) -> str:
        steps, pen = [], "M"
        for x, y in line:
            if y is None or not math.isfinite(y):
                pen = "M"
            else:
                steps.append(f"{pen}{100 * (x - first) / (last - first):.1f} {height(y)}")
                pen = "L"
        return "".join(steps)

    paths = {name: path(line) for name, line in lines.items()}
    return Chart(
        paths, low, high, int(first), int(last), band and (height(band[1]), height(band[0]))
    )


def sampling_band(target: float, labels: float) -> tuple[float, float]:
    """Where 95% of points fall by chance, if each rests on so many labels."""
    reach = 1.96 * math.sqrt(target * (1 - target) / labels)
    return max(target - reach, 0), min(target + reach, 1)
