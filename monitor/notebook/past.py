"""What `monitor.replay` returns."""

import html
import json
import os
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

from monitor.adapters.disk import write_atomically
from monitor.formats.wire import dumps, plain
from monitor.notebook.given import Given
from monitor.reporting.terminal import as_text, print_summary
from monitor.runners.offline.commands import ReplayCommand
from monitor.runners.offline.report import Report

_FRAME_STYLE = "width: 100%; height: 720px; border: 0; resize: vertical"


class Past:
    """What the monitor would have done over a log."""

    def __init__(self, given: Given, label_delay: int) -> None:
        if label_delay < 0:
            raise ValueError("`label_delay` cannot be negative")
        self._given, self._label_delay = given, label_delay
        self.trace: list[dict[str, Any]] = []
        """The lines that `replay --trace` writes."""
        with given.errors_raised(), ExitStack() as stack:
            command = self._command(stack)
            command.replay.trace_to(lambda line: self.trace.append(plain(line)))
            _, self._summary = command.run(given.rows(), given.source)
        self.summary: dict[str, Any] = json.loads(dumps(self._summary))
        """What `replay --json` prints."""
        given.warn(command.warnings(self._summary))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page of `replay --report`."""
        write_atomically(Path(path), self._page.encode())

    def __repr__(self) -> str:
        return as_text(lambda on: print_summary(self._summary, on))

    def _repr_html_(self) -> str:
        """In a frame of its own, so that its styles and the notebook's leave each other alone."""
        page = html.escape(self._page.replace('href="#', 'href="about:srcdoc#'))
        return f'<iframe title="Replay report" sandbox style="{_FRAME_STYLE}" srcdoc="{page}"></iframe>'

    @cached_property
    def _page(self) -> str:
        """It compares several rules, which takes several times as long, so it is made only on demand."""
        given = self._given
        with given.errors_raised(), ExitStack() as stack:
            command = self._command(stack)
            report = Report(command.replay)
            view, summary = command.run(given.rows(), given.source)
            if summary.streams != self._summary.streams:
                raise ValueError("the data has changed since it was replayed; replay it again")
            return report.html(Path(given.source).name, self._label_delay, view, summary)

    def _command(self, stack: ExitStack) -> ReplayCommand:
        given = self._given
        return ReplayCommand(
            given.config,
            given.label_rows(),
            self._label_delay,
            given.date_order,
            given.refuse,
            stack,
        )
