"""Timing, and the rows of the table."""

import time
from collections.abc import Callable
from statistics import median
from typing import NamedTuple


class Result(NamedTuple):
    work: str
    cost: str
    baseline: str = ""
    ratio: str = ""
    target: str = ""


def compared(work: str, seconds: float, baseline: str, its_seconds: float, target: str) -> Result:
    ratio = seconds / its_seconds
    words = f"{ratio:.2f}×" if ratio > 0.5 else f"{1 / ratio:.1f}× faster"
    return Result(work, duration(seconds), f"{baseline}: {duration(its_seconds)}", words, target)


def duration(seconds: float) -> str:
    if seconds < 1e-3:
        return f"{seconds * 1e6:.1f} µs"
    return f"{seconds * 1e3:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"


def mebibytes(size: float) -> str:
    return f"{size / 2**20:,.0f} MiB"


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def in_turn(*measures: Callable[[], float], rounds: int = 5) -> list[float]:
    """The median of each. They take turns, so that a noisy spell falls on all alike."""
    taken = [[measure() for measure in measures] for _ in range(rounds)]
    return [median(column) for column in zip(*taken, strict=True)]


def per_call(step: Callable[[], object], calls: int) -> Callable[[], float]:
    def repeat() -> None:
        for _ in range(calls):
            step()

    return lambda: cpu_seconds(repeat) / calls
