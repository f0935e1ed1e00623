"""Shrinks a worker's predictions to sums and a sample, so that only labels load the last stage."""

from collections.abc import Iterator

from monitor.core.facts import Counted, Predicted
from monitor.core.models.tally import Tally


def sample_predictions(
    facts: list[Predicted], most: int, size_buckets: tuple[float, ...]
) -> Iterator[Predicted | Counted]:
    """One model's predictions: about `most` of them whole, for input drift, and the rest summed."""
    if len(facts) <= most:
        yield from facts
        return
    # Chosen by the ids' hashes, since a fixed stride could fall in step with a pattern in the traffic.
    # The low bits are independent of the high ones, with which ties are broken, and of those
    # that chose which facts carry `features`. So the ones that pass are still a fair sample.
    sums: dict[tuple[object, ...], tuple[Tally, Predicted]] = {}
    for fact in facts:
        if fact.tiebreak * 2**26 % 1 * len(facts) < most:
            yield fact
            continue
        key = fact.version, fact.group, *(fact.segments or {}).items()
        tally = sums[key][0] if key in sums else Tally.zero(size_buckets)
        tally.count_prediction(fact, size_buckets)
        sums[key] = tally, fact
    for tally, last in sums.values():
        yield tally.as_counted(last)
