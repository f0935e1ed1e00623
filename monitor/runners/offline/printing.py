"""Prints the tables that `calibrate` shows beside its JSON output."""

from collections.abc import Mapping, Sequence

from rich.console import Console

from monitor.adapters.readers.rows import FileRow
from monitor.config import ModelConfig
from monitor.reporting.terminal import print_counts, table
from monitor.reporting.wording import ratio, stream_cell
from monitor.runners.offline.calibrate import CONFIDENCE, Calibration
from monitor.runners.offline.compare import compare
from monitor.runners.offline.labelled import Skipped

_CHOSEN_OPTIONS = ("min_quality", "max_similarity")


def print_calibration(results: Mapping[str, Calibration], skipped: Skipped, on: Console) -> None:
    headings = (
        "model",
        "version",
        "group",
        "labels",
        "threshold",
        "coverage",
        f"{CONFIDENCE:.0%} interval",
        "size",
        "drawn",
        "status",
    )
    rows = []
    for name, result in results.items():
        for stream in result.streams:
            measured = result.measure(stream.examples)
            interval = result.interval(stream) if result.is_served_alone(stream) else None
            rows.append(
                (
                    name,
                    stream.version,
                    stream_cell(stream.name),
                    len(stream.examples),
                    stream.fit.threshold,
                    ratio(measured.coverage),
                    interval and f"{interval[0]:.3f}-{interval[1]:.3f}",
                    measured.size,
                    measured.drawn,
                    stream.fit.status.value,
                )
            )
    on.print(table(headings, rows))
    for name, result in results.items():
        for option in _CHOSEN_OPTIONS:
            if (value := getattr(result.task, option, None)) != getattr(
                result.config.task, option, None
            ):
                on.print(f"chose `{option}: {value}`; write it in the config of {name!r}")
    counts = {
        "rows without a label": skipped.unlabelled,
        "repeated rows": skipped.duplicates,
        "rows with a judge's label": skipped.untrusted,
    }
    print_counts(counts, skipped.rejected, on)


def print_alternatives(
    name: str, models: Mapping[str, ModelConfig], rows: Sequence[FileRow], usable: int, on: Console
) -> None:
    alternatives = compare(name, models, rows, usable)
    if len(alternatives) < 2:
        on.print(f"\n{name!r} has no other score that these rows allow")
        return
    on.print(f"\nScores for {name!r} on held-out rows, smallest outputs first:")
    on.print(
        table(
            ("score", "coverage", "size"),
            ((r.score, ratio(r.coverage), r.size) for r in alternatives),
        )
    )
