"""`promise: shown` on real confidences, against the truth of every answer."""

from collections.abc import Iterator
from statistics import mean, median
from typing import Any

import numpy as np

from benchmarks.measure import Result
from benchmarks.stand import Bench
from tests.support.answers import Answers, HandingOver
from tests.support.data import data_rows

_RUNS = 5
_SHIFT = 50_000
"""The row of `answers_images` at which its images change."""
_PARTS = {
    "from no history": (slice(0, 15_000), 0.75),
    "steady": (slice(15_000, 30_000), 0.75),
    "harder traffic": (slice(30_000, 45_000), 0.6),
}


def answers(bench: Bench) -> Iterator[Result]:
    """Each row: the error among shown answers, the share shown, and that over the best threshold's."""
    seeds, images = range(bench.scaled(_RUNS)), Answers.of_rows(data_rows("answers_images"))
    pools = {"tickets": Answers.of_rows(data_rows("tickets")), "answers_images": images[:_SHIFT]}
    for name, pool in pools.items():
        runs = []
        for seed in seeds:
            rng = np.random.default_rng([seed, 1])
            traffic = pool.drawn(30_000, rng) + pool.harder(15_000, rng)
            runs.append((HandingOver(seed).run(traffic), traffic))
        for case, (part, least) in _PARTS.items():
            yield _row(f"`{name}`, {case}", runs, part, 0.05, f"0.055 and {least}")
    shifted, after = images[_SHIFT // 2 :], slice(_SHIFT // 2, None)
    for labelled in (1, 0.05):
        loops = [HandingOver(seed, labelled).run(shifted, read_every=100) for seed in seeds]
        case = f"`answers_images` after its shift, {labelled:.0%} of shown ones labelled"
        yield _row(
            case, [(each, shifted) for each in loops], after, 0.05, "0.055" * (labelled == 1)
        )
        yield _turning(loops, after.start)
    stance = Answers.of_rows(data_rows("answers_stance"))
    drawn = [stance.drawn(15_000, np.random.default_rng([seed, 1])) for seed in seeds]
    runs = [(HandingOver(seed, alpha=0.15).run(each), each) for seed, each in enumerate(drawn)]
    yield _row("`answers_stance`, alpha 0.15", runs, slice(None), 0.15, "0.15")


def _row(case: str, runs: list[tuple[Any, Any]], part: slice, alpha: float, target: str) -> Result:
    errors = [loop.error(part) for loop, _ in runs]
    shares = [loop.share(part) for loop, _ in runs]
    best = mean(traffic[part].best(alpha)[1] for _, traffic in runs)
    return Result(
        case,
        f"{mean(errors):.3f} (at most {max(errors):.3f})",
        f"{mean(shares):.2f}",
        f"{mean(shares) / best:.2f} (at least {min(shares) / best:.2f})",
        target,
    )


def _turning(loops: list[Any], shift: int) -> Result:
    turns = []
    for loop in loops:
        verdicts = {count: stream.verdict for count, stream in loop.readings}
        if verdicts[shift] == "kept":
            turns.append(
                next((n - shift for n, v in verdicts.items() if n > shift and v != "kept"), None)
            )
    turned = [each for each in turns if each is not None]
    after = f", after a median of {median(turned):,.0f} requests" if turned else ""
    return Result("… runs whose `kept` then turns", f"{len(turned)} of {len(turns)}{after}")
