"""Applies the monitor's thresholds in a request path."""

import logging
import math
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from monitor.client.sampling import Sample, Similarity, draw_samples
from monitor.client.sources import open_source
from monitor.events import read_prediction, text
from monitor.logs import Trouble
from monitor.tasks import build_task, infer_options
from monitor.tasks.generation import Generation
from monitor.thresholds import Table
from monitor.wire import Fields, plain, spell

log = logging.getLogger("monitor.client")


@dataclass(frozen=True, slots=True)
class Decision:
    output: Any
    threshold: float
    revision: int | None
    unrestricted: bool
    stale: bool
    event: bytes
    samples: Sequence[Sample] = ()


class Client:
    def __init__(self, source: str | os.PathLike[str]) -> None:
        self._tables: dict[str, Table] = {}
        self._ready, self._closed = threading.Event(), threading.Event()
        self._source = open_source(source, self._closed.wait)
        threading.Thread(target=self._reload, name="conformal-reload", daemon=True).start()

    def decide(self, prediction: Mapping[str, Any]) -> Decision:
        fields = plain(prediction)
        event_id, table, threshold, token = self._look_up(fields)
        task = table.task if table else build_task(infer_options(fields))
        return self._decision(
            fields, task.output(task.read(fields, event_id), threshold), table, threshold, token
        )

    def generate(
        self,
        prediction: Mapping[str, Any],
        draw: Callable[[], Sample],
        similarity: Similarity | None = None,
    ) -> Decision:
        fields = plain(prediction)
        event_id, table, threshold, token = self._look_up(fields)
        task = table.task if table and isinstance(table.task, Generation) else Generation()
        samples, described = draw_samples(task, threshold, event_id, draw, similarity)
        output = task.output(task.read(described, event_id), threshold)
        return replace(
            self._decision(fields | described, output, table, threshold, token), samples=samples
        )

    def _look_up(self, fields: Fields) -> tuple[str, Table | None, float, str | None]:
        event_id, event = read_prediction(fields)
        tables = self._tables
        only = next(iter(tables)) if len(tables) == 1 else ""
        table = tables.get(only if event.model is None else str(event.model))
        if table is None:
            return event_id, None, math.inf, None
        return event_id, table, *table.lookup(text(event.model_version), text(event.group))

    def _decision(
        self, fields: Fields, output: Any, table: Table | None, threshold: float, token: str | None
    ) -> Decision:
        if table is not None:
            fields["model"] = table.document.model
        fields["served"] = {"threshold": spell(threshold), "token": token}
        revision = table.document.revision if table else None
        return Decision(
            output,
            threshold,
            revision,
            threshold == math.inf,
            table is None,
            msgspec.json.encode(fields),
        )

    def wait_ready(self, timeout: float | None = None) -> bool:
        return self._ready.wait(timeout)

    def close(self) -> None:
        self._closed.set()

    def _reload(self) -> None:
        trouble = Trouble(log)
        while not self._closed.is_set():
            try:
                for table in self._source.fetch():
                    held = self._tables.get(table.document.model)
                    if held is None or table.document.revision >= held.document.revision:
                        self._tables = {**self._tables, table.document.model: table}
                    self._ready.set()
                trouble.clear("reading thresholds again")
            except Exception as error:
                trouble.report(f"cannot read thresholds: {error}")
                self._closed.wait(0.5)
