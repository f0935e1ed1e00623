"""Which rows of a file give the sizes at other alphas. All of a large one would double the time."""

from collections.abc import Sequence
from random import Random

from monitor.core.packing import pack

_FEWEST, _MOST, _ONE_IN = 1000, 10_000, 50
_QUICK_BYTES = 500_000
"""Features of this size in all take a moment, however few rows the file has."""


def sampled_places(count: int, first_features: object) -> Sequence[int]:
    """The same on every run."""
    quick = _QUICK_BYTES // len(pack(first_features))
    wanted = min(max(count // _ONE_IN, quick, _FEWEST), _MOST)
    return range(count) if count <= wanted else Random(0).sample(range(count), wanted)
