"""Prometheus's text format, as prometheus-client writes it.

The library works sample by sample, which with 10,000 streams takes most of Prometheus's default
timeout. Here a family is written column by column, and many families share one set of labels.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import accumulate, compress, groupby
from typing import NamedTuple

from prometheus_client.utils import floatToGoString

_Samples = Iterable[tuple[Sequence[str], float | None]]
_Column = str | Sequence[str]
"""A part of every line: the same text in all, or each line's own."""


class Histogram(NamedTuple):
    """The values of one series of a histogram."""

    bounds: Sequence[float]
    counts: Sequence[int]
    """One for each bound, and one for all that is above them."""
    total: float


class Series:
    """The labels of some series. Each method writes a family, from one value for each."""

    def __init__(self, names: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
        self._count = len(rows)
        self._pairs = {
            name: [*map({value: _pair(name, value) for value in set(values)}.__getitem__, values)]
            for name, values in sorted(zip(names, zip(*rows, strict=True), strict=False))
        }
        self._braced = self._rendered(self._pairs, "{%s} ") if names else [" "] * len(rows)

    def counter(self, name: str, about: str, values: Iterable[float | None]) -> str:
        return self._family(f"{name}_total", "counter", about, values)

    def gauge(self, name: str, about: str, values: Iterable[float | None]) -> str:
        return self._family(name, "gauge", about, values)

    def histogram(self, name: str, about: str, values: Iterable[Histogram]) -> str:
        befores = self._rendered([each for each in self._pairs if each < "le"], "%s,")
        afters = self._rendered([each for each in self._pairs if each > "le"], ",%s")
        parts, at = [_heading(name, "histogram", about)], slice(0)
        for bounds, alike in groupby(values, lambda each: each.bounds):
            _, counts, totals = zip(*alike, strict=True)
            at = slice(at.stop, at.stop + len(totals))
            starts = [f"conformal_{name}_bucket{{{before}" for before in befores[at]]
            ends = [after + "} " for after in afters[at]]
            sums = [_numbers(each) for each in zip(*map(accumulate, counts), strict=True)]
            columns: list[_Column] = []
            for bound, column in zip([*map(_number, bounds), "+Inf\n"], sums, strict=True):
                columns += starts, _pair("le", bound.strip()), ends, column
            columns += f"conformal_{name}_count", self._braced[at], sums[-1]
            columns += f"conformal_{name}_sum", self._braced[at], _numbers(totals)
            parts.append(_interleaved(columns, len(totals)))
        return "".join(parts)

    def _family(self, name: str, kind: str, about: str, given: Iterable[float | None]) -> str:
        values, braced = list(given), self._braced
        known = [value for value in values if value is not None]
        if len(known) < len(values):  # A NaN would fire no alert, and poison every average.
            braced = list(compress(braced, [value is not None for value in values]))
        columns = f"conformal_{name}", braced, _numbers(known)
        return _heading(name, kind, about) + _interleaved(columns, len(braced))

    def _rendered(self, names: Iterable[str], form: str) -> list[str]:
        rows = map(",".join, zip(*map(self._pairs.__getitem__, names), strict=True))
        return [form % row for row in rows] or [""] * self._count


def counter(name: str, about: str, labels: Sequence[str], samples: _Samples) -> str:
    series, values = _apart(labels, samples)
    return series.counter(name, about, values)


def gauge(name: str, about: str, labels: Sequence[str], samples: _Samples) -> str:
    series, values = _apart(labels, samples)
    return series.gauge(name, about, values)


def _apart(labels: Sequence[str], samples: _Samples) -> tuple[Series, list[float | None]]:
    listed = list(samples)
    return Series(labels, [row for row, _ in listed]), [value for _, value in listed]


def _heading(name: str, kind: str, about: str) -> str:
    return f"# HELP conformal_{name} {about}\n# TYPE conformal_{name} {kind}\n"


def _interleaved(columns: Sequence[_Column], rows: int) -> str:
    parts = [column if isinstance(column, str) else "" for column in columns] * rows
    for at, column in enumerate(columns):
        if not isinstance(column, str):
            parts[at :: len(columns)] = column
    return "".join(parts)


@lru_cache(maxsize=4096)
def _pair(name: str, value: str) -> str:
    escaped = value.replace("\\", r"\\").replace("\n", r"\n").replace('"', r"\"")
    return f'{name}="{escaped}"'


def _numbers(values: Sequence[float]) -> list[str]:
    """Most values of a family are repeats."""
    return [*map({value: _number(value) for value in set(values)}.__getitem__, values)]


def _number(value: float) -> str:
    """With the end of its line."""
    value += 0.0  # So that it is a float, and -0.0 is 0.0.
    if -1e6 < value < 1e6:
        return f"{value!r}\n"
    return f"{floatToGoString(value)}\n"  # type: ignore[no-untyped-call]
