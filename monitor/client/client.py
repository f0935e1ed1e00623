"""Applies the monitor's thresholds in a request path."""

import os
import weakref
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from monitor.client.addresses import source_opener
from monitor.client.deciding import Decider, Decision
from monitor.client.forks import notice_fork
from monitor.client.reloader import Reloader
from monitor.client.sampling import Sample, Similarity
from monitor.client.table import Table
from monitor.formats.values import plain_event

if TYPE_CHECKING:
    from prometheus_client import CollectorRegistry


class Client:
    """Serves the latest thresholds from `source`: an address, a path, or `kafka://host:port/topic`.

    It is safe across threads, forks and asyncio. With no document for a model it serves
    `fallback_threshold` (one number, or one by model), or else the safest output. It reads the
    task off the prediction then, unless `fallback_task` gives it as a document would.
    `on_change(model, revision)` is called on the reloading thread. `kafka` holds settings for
    kafka-python, and `registry` is a Prometheus registry for the client's own metrics.
    """

    def __init__(
        self,
        source: str | os.PathLike[str],
        *,
        fallback_threshold: float | Mapping[str, float] | None = None,
        fallback_task: Mapping[str, Any] | None = None,
        cache_file: str | os.PathLike[str] | None = None,
        on_change: Callable[[str, int], object] | None = None,
        kafka: Mapping[str, Any] | None = None,
        registry: "CollectorRegistry | None" = None,
    ) -> None:
        def changed(table: Table) -> None:
            if on_change is not None:
                on_change(table.document.model, table.document.revision)

        cache = None if cache_file is None else Path(cache_file).absolute()
        self._reloader = Reloader(source_opener(source, kafka or {}), cache, changed)
        self._decider = Decider(self._reloader, fallback_threshold, fallback_task)
        if registry is not None:
            from monitor.client.metrics import export

            export(registry).reloaders.append(self._reloader)
        self._reloader.start()
        weakref.finalize(self, self._reloader.close)

    def decide(self, prediction: Mapping[str, Any], *, enforce: bool = True) -> Decision:
        """Does no I/O. It raises `ValueError` for a malformed prediction, and for nothing else.

        Without `enforce`, the output is the model's own, and the event tells what would have been served.
        """
        notice_fork()
        return self._decider.decide(plain_event(prediction), enforce)

    def generate(
        self,
        prediction: Mapping[str, Any],
        draw: Callable[[], Sample],
        similarity: Similarity | None = None,
    ) -> Decision:
        """For the generation task: calls `draw` for one sample at a time, until the rule says stop."""
        notice_fork()
        return self._decider.generate(plain_event(prediction), draw, similarity)

    def wait_ready(self, timeout: float | None = None) -> bool:
        """Wait for thresholds, from the source or the cache. Returns whether there are any."""
        notice_fork()
        return self._reloader.ready.wait(timeout)

    def close(self) -> None:
        """Stop reloading. `decide` goes on with what is held."""
        self._reloader.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
