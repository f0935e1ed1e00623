"""Which rows of a file give the sizes at other alphas. All of a large one would double the time."""

from collections.abc import Sequence
from random import Random

_FEWEST, _MOST, _ONE_IN = 1000, 10_000, 50


def sampled_places(count: int) -> Sequence[int]:
    """The same on every run."""
    wanted = min(max(count // _ONE_IN, _FEWEST), _MOST)
    return range(count) if count <= wanted else Random(0).sample(range(count), wanted)
