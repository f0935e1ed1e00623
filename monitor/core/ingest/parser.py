"""Turns an event's fields into what the join takes, or refuses it. It keeps no state."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from msgspec import Struct

from monitor.config import ModelConfig
from monitor.config.model import answer_fields
from monitor.core.entries import Label, Row
from monitor.core.facts import Predicted, Served
from monitor.core.models.sampled import DRAW_SHIFT, HIGHEST_CHANCE, is_sampled
from monitor.core.packing import pack
from monitor.formats.errors import Reason, Refusal
from monitor.formats.events import (
    ServedWith,
    read_label,
    read_prediction,
    read_relevant,
    read_time,
    text,
)
from monitor.formats.hashing import tiebreak
from monitor.formats.slices import read_segments
from monitor.formats.thresholds import BY_SLICES, read_token
from monitor.formats.wire import Fields
from monitor.tasks.answer import Answer
from monitor.tasks.classification import Classification, ClassThresholds
from monitor.tasks.transformed import Rule, Transformed

_LARGEST_SIZE = 1e15
"""A wider interval counts as unbounded. In a sum, it would swallow all later sizes."""

_YEAR_2200 = 7_258_118_400.0

Offered = tuple[float, str, int, Rule]
"""A threshold, its controller, that one's label count, and any rule beside it."""
_Output = tuple[float, list[str] | None]
"""Its size, and the row's `classes`."""


class Prediction(Struct, gc=False):
    """One that has been checked. If its fact is `assumed`, it has no output until `assume_served`."""

    id: str
    row: Row
    fact: Predicted
    features: Any


class EventParser:
    """Checks predictions and labels against the configured models."""

    def __init__(self, models: Mapping[str, ModelConfig]) -> None:
        self._models = models
        self._only_model = next(iter(models)) if len(models) == 1 else None
        self.answers = answer_fields(models)
        self.tries_signals = False
        """Whether to read sound `signals` for any model, to tell what `learn_score` would gain."""

    def prediction(self, fields: Fields, time: float) -> Prediction:
        event_id, event = read_prediction(fields)
        model = self._model_name(event.model)
        config = self._models[model]
        task = config.task
        features = task.read(fields, event_id)
        if config.learn_score:
            features = task.with_signals(features, fields)
        elif self.tries_signals and "signals" in fields:
            with suppress(Refusal):
                features = task.with_signals(features, fields)
        version, group = text(event.model_version), text(event.group)
        ts = time if event.ts is None else _own_time(event.ts, Reason.INVALID_PREDICTION)
        names = config.measured_segments
        segments = read_segments(fields, names) if names else None
        if (reported := event.served) is None:
            threshold, controller, learnt, stale = math.nan, "", 0, False
            size, classes, drawn = math.nan, None, 0
        else:
            threshold = float(reported.threshold)
            controller, learnt, stale = read_token(reported.token, ts)
            size, classes = _reported_output(config, features, threshold, reported)
            drawn = task.drawn(features, threshold)
            if reported.classes is not None and controller and config.by_class:
                controller += BY_SLICES
        draw, unrestricted = tiebreak(event_id), threshold == math.inf and classes is None
        served = Served(
            model, version, group, segments, time, ts, threshold, controller, learnt, draw, size, unrestricted
        )  # fmt: skip
        # By position, since keywords take twice as long.
        fact = Predicted(
            model, version, group, time, size if size < _LARGEST_SIZE else math.inf, unrestricted,
            reported is None, stale, drawn, task.signal(features), draw, None, segments,
        )  # fmt: skip
        packed, sample_draw = pack(features), draw * DRAW_SHIFT % 1.0
        if config.is_censored:
            fact.candidate = task.candidate(features, draw, config.initial_threshold or 0.0)
            fact.features = packed if config.learn_score else None
        elif sample_draw < HIGHEST_CHANCE and is_sampled(config, features, packed, sample_draw):
            fact.features = packed
        return Prediction(event_id, Row(served, packed, classes), fact, features)

    def label(self, fields: Fields, time: float) -> tuple[str, Label]:
        event_id, event = read_label(fields, self.answers)
        return event_id, Label(
            time=time,
            ts=time if event.ts is None else _own_time(event.ts, Reason.INVALID_LABEL),
            model=None if event.model is None else self._model_name(event.model),
            version=None if event.model_version is None else text(event.model_version),
            label=None if event.label is None else str(event.label),
            value=event.value,
            correct=event.correct,
            covered=event.covered,
            weight=event.weight or 1.0,
            priority=int(event.priority or 0),
            relevant=read_relevant(fields) if "relevant" in self.answers else None,
            has_ts=event.ts is not None,
            has_weight=event.weight is not None,
        )

    def model_named(self, fields: Fields) -> str | None:
        """The configured model that an event names, however bad the rest of it is."""
        name = fields.get("model")
        return str(name) if isinstance(name, str | int) and str(name) in self._models else None

    def _model_name(self, given: str | float | None) -> str:
        name = self._only_model if given is None else text(given)
        if name is None:
            raise Refusal(Reason.UNKNOWN_MODEL, "`model` is needed, as several are configured")
        if name not in self._models:
            known = ", ".join(self._models)
            raise Refusal(Reason.UNKNOWN_MODEL, f"the model {name!r} is not one of: {known}")
        return name


def _own_time(ts: float | str, reason: Reason) -> float:
    """One such time would swamp the sum of label delays, and outlast every correction."""
    if (seconds := read_time(ts, reason)) >= _YEAR_2200:
        raise Refusal(reason, f"`ts` is {ts!r}, which is after the year 2199; check its unit")
    return seconds


def assume_served(config: ModelConfig, prediction: Prediction, offered: Offered) -> None:
    """Give it the output that it would have had while this was in force."""
    row, fact, features = prediction.row, prediction.fact, prediction.features
    served = row.served
    served.threshold, controller, served.learnt, rule = offered
    served.size, row.classes = _output(config, features, served.threshold, rule)
    is_by_class = controller and isinstance(rule, ClassThresholds)
    served.controller = controller + BY_SLICES if is_by_class else controller
    served.unrestricted = fact.unrestricted = served.threshold == math.inf and row.classes is None
    fact.size = served.size if served.size < _LARGEST_SIZE else math.inf
    fact.drawn = config.task.drawn(features, served.threshold)


def _output(config: ModelConfig, features: Any, threshold: float, rule: Rule) -> _Output:
    task = config.task
    if rule is None:
        return task.size(features, threshold), None
    if isinstance(rule, Transformed):
        output = rule.output(features, threshold)
    else:
        assert isinstance(task, Classification)
        output = task.output_by_class(features, rule)
    if isinstance(output, bool):
        return int(output), None
    return _listed(list(map(str, output)), features, threshold)


def _reported_output(
    config: ModelConfig, features: Any, threshold: float, served: ServedWith
) -> _Output:
    """Under a transform the event says what was served, so no transform need ever be kept."""
    task = config.task
    if served.transform is not None or (config.by_class and served.classes is not None):
        if isinstance(task, Classification):
            return _listed(task.read_served(features, served.classes), features, threshold)
        if isinstance(task, Answer):
            if served.shown not in (True, False):
                detail = "beside `served.transform`, `served.shown` must be true or false"
                raise Refusal(Reason.INVALID_PREDICTION, detail)
            return int(served.shown), None
    return task.size(features, threshold), None


def _listed(classes: list[str], features: Any, threshold: float) -> _Output:
    is_everything = threshold == math.inf and len(classes) == len(features.values)
    return len(classes), None if is_everything else classes


def label_fields(event_id: str, label: Label) -> Fields:
    """A stored label as an event again, for the rejects topic."""
    fields = {
        "id": event_id,
        "model": label.model,
        "model_version": label.version,
        "ts": label.ts,
        "label": label.label,
        "value": label.value,
        "correct": label.correct,
        "covered": label.covered,
        "relevant": label.relevant,
        "weight": label.weight,
        "priority": label.priority,
    }
    return {name: value for name, value in fields.items() if value is not None}
