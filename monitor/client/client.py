"""Applies the monitor's thresholds in a request path."""

import math
import os
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import msgspec

from monitor.client.addresses import source_opener
from monitor.client.reloader import Held, Reloader
from monitor.client.sampling import Sample, Similarity, draw_samples
from monitor.client.table import Table
from monitor.formats.errors import Refusal
from monitor.formats.events import read_prediction, text
from monitor.formats.parts import read_segments
from monitor.formats.wire import Fields, plain, spell
from monitor.tasks import AnyTask, build_task, infer_options
from monitor.tasks.classification import Classification, ClassThresholds
from monitor.tasks.generation import Generation

if TYPE_CHECKING:
    from prometheus_client import CollectorRegistry


@dataclass(frozen=True, slots=True)
class Decision:
    """The output to serve for one prediction, with the threshold used and the event to report."""

    output: Any
    """Classes, whether to show, the indices kept, or an interval: see the task's page."""
    threshold: float
    revision: int | None
    """None if no document was used."""
    unrestricted: bool
    """The threshold is Infinity."""
    stale: bool
    """No document was used, or the one used has not been refreshed for five minutes."""
    event: bytes
    """The prediction, with `served` filled in, for the predictions topic."""
    samples: Sequence[Sample] = ()
    """What `generate` drew."""


class _Choice(NamedTuple):
    """The threshold chosen for a prediction. `held` is None if it is the fallback."""

    held: Held | None
    threshold: float
    token: str | None = None
    classes: ClassThresholds | None = None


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
        given = (
            fallback_threshold
            if isinstance(fallback_threshold, Mapping)
            else {None: fallback_threshold}
        )
        self._fallbacks = {model: float(each) for model, each in given.items() if each is not None}
        if any(map(math.isnan, self._fallbacks.values())):
            raise ValueError("`fallback_threshold` is NaN")

        self._fallback_task = None if fallback_task is None else build_task(dict(fallback_task))

        def changed(table: Table) -> None:
            if on_change is not None:
                on_change(table.document.model, table.document.revision)

        cache = None if cache_file is None else Path(cache_file).absolute()
        self._reloader = Reloader(source_opener(source, kafka or {}), cache, changed)
        if registry is not None:
            from monitor.client.metrics import ReloadMetrics

            registry.register(ReloadMetrics(self._reloader))
        self._reloader.start()
        weakref.finalize(self, self._reloader.close)

    def decide(self, prediction: Mapping[str, Any], *, enforce: bool = True) -> Decision:
        """Does no I/O. It raises `ValueError` for a malformed prediction, and for nothing else.

        Without `enforce`, the output is the model's own, and the event tells what would have been served.
        """
        fields = plain(prediction)
        event_id, choice = self._choose(fields)
        task: AnyTask | None = None
        if choice.held is not None:
            task = choice.held.table.task
            try:
                features = task.read(fields, event_id)
            except Refusal:  # It may be the monitor that is configured for the wrong task.
                task = None
                self._reloader.errors += 1
        if task is None:
            task = self._fallback_task or build_task(infer_options(fields))
            features, choice = task.read(fields, event_id), self._fallback(fields)
        if choice.classes is None or not isinstance(task, Classification):
            output = (
                task.output(features, choice.threshold) if enforce else task.own_output(features)
            )
            return _decision(fields, output, choice)
        classes = task.output_by_class(features, choice.classes)
        output = classes if enforce else task.own_output(features)
        return _decision(fields, output, choice, classes, len(classes) == len(features.values))

    def generate(
        self,
        prediction: Mapping[str, Any],
        draw: Callable[[], Sample],
        similarity: Similarity | None = None,
    ) -> Decision:
        """For the generation task: calls `draw` for one sample at a time, until the rule says stop."""
        fields = plain(prediction)
        event_id, choice = self._choose(fields)
        task = choice.held and choice.held.table.task
        if not isinstance(task, Generation):
            task = (
                self._fallback_task if isinstance(self._fallback_task, Generation) else Generation()
            )
            choice = self._fallback(fields)
        samples, described = draw_samples(task, choice.threshold, event_id, draw, similarity)
        output = task.output(task.read(described, event_id), choice.threshold)
        return replace(_decision(fields | described, output, choice), samples=samples)

    def wait_ready(self, timeout: float | None = None) -> bool:
        """Wait for thresholds, from the source or the cache. Returns whether there are any."""
        return self._reloader.ready.wait(timeout)

    def close(self) -> None:
        """Stop reloading. `decide` goes on with what is held."""
        self._reloader.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _choose(self, fields: Fields) -> tuple[str, _Choice]:
        event_id, event = read_prediction(fields)
        models = self._reloader.held
        if event.model is not None:
            held = models.get(text(event.model))
        else:  # A cache or a topic may still hold a model that is no longer published.
            live = [each for each in models.values() if len(models) == 1 or not each.is_stale]
            held = live[0] if len(live) == 1 else None
        if held is None:
            return event_id, self._fallback(fields)
        table, version, group = held.table, text(event.model_version), text(event.group)
        segments = None
        if table.segment_names:
            try:
                segments = read_segments(fields, table.segment_names)
            except Refusal:  # A change to the monitor's config must not fail a request.
                self._reloader.errors += 1
        threshold, token = table.lookup(version, group, segments)
        return event_id, _Choice(held, threshold, token, table.classes_for(version, group))

    def _fallback(self, fields: Fields) -> _Choice:
        fallbacks = self._fallbacks
        return _Choice(
            None, fallbacks.get(text(fields.get("model")), fallbacks.get(None, math.inf))
        )


def _decision(
    fields: Fields, output: Any, choice: _Choice, classes: object = None, is_whole: bool = True
) -> Decision:
    held, threshold, token, _ = choice
    fields["served"] = {"threshold": spell(threshold)} | ({} if token is None else {"token": token})
    if classes is not None:
        fields["served"]["classes"] = classes
    revision = None
    if held is not None:
        fields["model"], revision = held.table.document.model, held.table.document.revision
    stale = held is None or held.is_stale
    return Decision(
        output,
        threshold,
        revision,
        threshold == math.inf and is_whole,
        stale,
        msgspec.json.encode(fields),
    )
