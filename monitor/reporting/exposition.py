"""Prometheus's text format, as prometheus-client writes it.

The library checks every name again for each sample, which with 10,000 streams takes most of
Prometheus's default timeout. Here that work is done once for a family.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from prometheus_client.utils import floatToGoString


class Histogram(NamedTuple):
    """One series of a histogram."""

    labels: Sequence[str]
    bounds: Sequence[float]
    counts: Sequence[int]
    """One for each bound, and one for all that is above them."""
    total: float


def counter(
    name: str, about: str, labels: Sequence[str], samples: Iterable[tuple[Sequence[str], float]]
) -> str:
    return _family(f"{name}_total", "counter", about, labels, samples)


def gauge(
    name: str,
    about: str,
    labels: Sequence[str],
    samples: Iterable[tuple[Sequence[str], float | None]],
) -> str:
    return _family(name, "gauge", about, labels, samples)


def histogram(name: str, about: str, labels: Sequence[str], samples: Iterable[Histogram]) -> str:
    bucket = _template(f"{name}_bucket", [*labels, "le"]).format
    ending = (_template(f"{name}_count", labels).format, _template(f"{name}_sum", labels).format)
    lines = [_heading(name, "histogram", about)]
    for each in samples:
        values = [*map(_escape, each.labels)]
        bounds = [*map(_number, each.bounds), "+Inf"]
        for bound, count in zip(bounds, accumulate(each.counts), strict=True):
            lines.append(bucket(*values, bound, _number(count)))
        for line, number in zip(ending, (sum(each.counts), each.total), strict=True):
            lines.append(line(*values, _number(number)))
    return "".join(lines)


def _family(
    name: str,
    kind: str,
    about: str,
    labels: Sequence[str],
    samples: Iterable[tuple[Sequence[str], float | None]],
) -> str:
    line = _template(name, labels).format
    return _heading(name, kind, about) + "".join(
        line(*map(_escape, values), _number(value))
        for values, value in samples
        if value is not None  # A NaN would fire no alert, and poison every average.
    )


def _heading(name: str, kind: str, about: str) -> str:
    return f"# HELP conformal_{name} {about}\n# TYPE conformal_{name} {kind}\n"


def _template(name: str, labels: Sequence[str]) -> str:
    """To format with the labels' values and then the sample's."""
    pairs = ",".join(f'{label}="{{{labels.index(label)}}}"' for label in sorted(labels))
    braced = "{{" + pairs + "}}" if labels else ""
    return f"conformal_{name}{braced} {{{len(labels)}}}\n"


@lru_cache(maxsize=4096)
def _escape(value: str) -> str:
    return value.replace("\\", r"\\").replace("\n", r"\n").replace('"', r"\"")


@lru_cache(maxsize=4096)
def _number(value: float) -> str:
    return str(floatToGoString(value + 0.0))  # type: ignore[no-untyped-call]  # -0.0 is 0.0.
