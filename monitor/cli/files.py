"""The commands that work on files."""

import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack
from enum import StrEnum
from itertools import combinations
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated

import msgspec
from typer import Argument, Option

from monitor.config import Config
from monitor.formats.errors import ConfigError, Failure, printable
from monitor.formats.wire import dumps
from monitor.reporting import terminal
from monitor.reporting.wording import NO_TIMES, SORTED_LABELS

if TYPE_CHECKING:
    from rich.progress import Progress

    from monitor.adapters.readers.rows import FileRow

OptionalConfig = Annotated[
    Path | None,
    Option("--config", "-c", help="The YAML config. Without it, the task is read off the rows."),
]
Alpha = Annotated[
    float | None,
    Option(help="The share of misses allowed, where there is no config.", show_default="0.1"),
]


class _Order(StrEnum):
    """The choices of --date-order."""

    DMY = "dmy"
    MDY = "mdy"


Order = Annotated[
    _Order | None, Option(help="Whether a date such as 03/04/2026 has its day or its month first.")
]
Predictions = Annotated[
    Path, Argument(help="Predictions, each with its label unless LABELS is given.")
]


def calibrate(
    file: Predictions,
    labels: Annotated[
        list[Path] | None, Argument(help="Files of labels, matched with the predictions by `id`.")
    ] = None,
    config: OptionalConfig = None,
    alpha: Alpha = None,
    compare: Annotated[
        bool, Option("--compare", help="Rank the applicable scores by size, on held-out rows.")
    ] = False,
    as_json: Annotated[bool, Option("--json", help="Print the thresholds, and no table.")] = False,
    date_order: Order = None,
) -> None:
    """Find thresholds from labelled rows. Redirected, the output is a file that clients read."""
    from monitor.adapters.readers.rows import read_rows
    from monitor.formats.thresholds import encode_bundle
    from monitor.runners.offline.calibrate import Calibration
    from monitor.runners.offline.joined import labelled_rows
    from monitor.runners.offline.labelled import Skipped, examples_in
    from monitor.runners.offline.printing import print_alternatives, print_calibration

    stderr, skipped = terminal.console(stderr=True), Skipped()
    examples = defaultdict(list)
    with terminal.progress_bar(stderr) as progress:
        settings, rows = _configured(config, alpha, file, progress)
        files = [rows, *(read_rows(each, progress, settings.models) for each in labels or ())]
        rows = labelled_rows(settings, files, date_order.value if date_order else None, skipped)
        kept = list(rows) if compare else []
        for example in examples_in(
            kept or rows, settings.models, terminal.RefusalPrinter(stderr), skipped
        ):
            examples[example.model].append(example)
    if not examples:
        raise Failure(f"no usable row in {file}: {skipped.why_none()}")
    results = {name: Calibration(settings.models[name], examples[name]) for name in examples}
    if not as_json:
        print_calibration(results, skipped, stderr)
    if skipped.why_unmatched:
        stderr.print(f"warning: {printable(skipped.why_unmatched)}", soft_wrap=True)
    for name, result in results.items():
        for warning in result.warnings():
            stderr.print(f"warning: {printable(name)}: {warning}", soft_wrap=True)
        if compare:
            print_alternatives(name, settings.models, kept, len(examples[name]), stderr)
    if as_json or not sys.stdout.isatty():
        documents = {name: result.document(name, time.time()) for name, result in results.items()}
        _print(encode_bundle((name, msgspec.json.encode(each)) for name, each in documents.items()))


def replay(
    file: Predictions,
    labels: Annotated[
        list[Path] | None, Argument(help="Files of labels, merged with the predictions by `ts`.")
    ] = None,
    config: OptionalConfig = None,
    alpha: Alpha = None,
    label_delay: Annotated[
        int, Option(min=0, max=1_000_000, help="Deliver each label this many predictions late.")
    ] = 0,
    as_json: Annotated[bool, Option("--json", help="Print the summary as JSON.")] = False,
    trace: Annotated[Path | None, Option(help="Write a JSON line for each judged label.")] = None,
    report: Annotated[
        Path | None, Option(help="Write an HTML page that compares frozen, rolling and adaptive.")
    ] = None,
    reviews: Annotated[
        Path | None, Option(help="Write a JSON line for each prediction that `review` picks.")
    ] = None,
    date_order: Order = None,
) -> None:
    """Run the monitor over a log, to see what it would have done."""
    from monitor.adapters.readers.rows import read_rows
    from monitor.reporting.summary import summarise
    from monitor.runners.offline.replay import Replay, without_expiry
    from monitor.runners.offline.report import Report

    if labels and label_delay:
        raise ConfigError("--label-delay is for one file; two files are merged by their `ts`")
    inputs = (file, *(labels or ()), config)
    _refuse_one_file_twice({"--report": report, "--trace": trace, "--reviews": reviews})
    stderr = terminal.console(stderr=True)
    with ExitStack() as stack:
        progress = stack.enter_context(terminal.progress_bar(stderr))
        settings, rows = _configured(config, alpha, file, progress)
        for warning in settings.warnings():
            stderr.print(f"warning: {warning}", soft_wrap=True)
        settings = (
            settings
            if labels or (settings.inputs and not label_delay)
            else without_expiry(settings)
        )
        run = Replay(
            settings,
            time.time(),
            terminal.RefusalPrinter(stderr),
            stack,
            date_order.value if date_order else None,
        )
        if report is not None:
            page, comparison = (
                stack.enter_context(_create(report, inputs)),
                Report(run, settings, stack),
            )
        if trace is not None:
            out = stack.enter_context(_create(trace, inputs))
            run.trace_to(lambda line: out.write(dumps(line) + b"\n"))
        if reviews is not None:
            if not settings.review_topics:
                raise ConfigError("--reviews needs a model with `review`, such as {per_day: 200}")
            picks = stack.enter_context(_create(reviews, inputs))
            run.picks_to(lambda line: picks.write(dumps(line) + b"\n"))
        view = (
            run.merged(rows, *(read_rows(each, progress, settings.models) for each in labels))
            if labels
            else run.one_file(rows, label_delay)
        )
        summary = summarise(view, run.end_time)
        if not any(stream["predictions"] for stream in summary["streams"]):
            hint = f"; no `where` of `inputs` takes {summary['skipped']:,} of them" * bool(
                summary["skipped"]
            )
            raise Failure(f"no usable row in {file}{hint}")
        if not run.end_time and settings.review_topics:
            raise Failure(f"`review` spends a budget per day, so the rows of {file} need a `ts`")
        if not run.end_time and any(model.written_wait for model in settings.models.values()):
            stderr.print(f"warning: {NO_TIMES}", soft_wrap=True)
        if summary["orphan_labels"] and (cause := run.events.why_unmatched()):
            stderr.print(f"warning: {printable(cause)}", soft_wrap=True)
        if summary["sorted_label_runs"]:
            stderr.print(f"warning: {SORTED_LABELS}", soft_wrap=True)
        if report is not None:
            page.write(comparison.html(file.name, label_delay, view, summary).encode())
            page.flush()  # So that a full disk is met before the trace takes its place.
    if as_json:
        _print(dumps(summary))
    else:
        terminal.print_summary(summary, terminal.console())


def _configured(
    path: Path | None, alpha: float | None, file: Path, progress: "Progress | None"
) -> tuple[Config, Iterator["FileRow"]]:
    from monitor.adapters.config_file import load_config
    from monitor.adapters.readers.rows import read_rows
    from monitor.runners.offline.infer import infer_config

    if path is None:
        return infer_config(read_rows(file, progress), {} if alpha is None else {"alpha": alpha})
    if alpha is not None:
        raise ConfigError("--alpha is for use without --config; set `alpha` in the config")
    config = load_config(path)
    return config, read_rows(file, progress, config.models)


def _refuse_one_file_twice(outputs: dict[str, Path | None]) -> None:
    files = [(flag, path) for flag, path in outputs.items() if path and not path.is_char_device()]
    for (flag, path), (other_flag, other) in combinations(files, 2):
        if path.resolve() == other.resolve():
            raise ConfigError(f"{flag} and {other_flag} name the same file")


def _create(path: Path, inputs: tuple[Path | None, ...]) -> AbstractContextManager[IO[bytes]]:
    from monitor.adapters.output_file import output_file

    if path.resolve() in {each.resolve() for each in inputs if each is not None}:
        raise ConfigError(f"{path} is an input, and would be overwritten")
    return output_file(path)


def _print(json: bytes) -> None:
    sys.stdout.buffer.write(json + b"\n")
