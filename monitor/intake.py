"""Turns an event's fields into what the join takes, or refuses it. It keeps no state."""

import math
from collections.abc import Callable, Mapping

from monitor.config import ModelConfig
from monitor.entries import Label, Row
from monitor.errors import Reason, Refusal
from monitor.events import read_label, read_prediction, read_time, text
from monitor.facts import Predicted
from monitor.hashing import tiebreak
from monitor.packing import pack
from monitor.thresholds import read_token
from monitor.wire import Fields

InForce = Callable[[str, str, str], tuple[float, str, int]]
"""From model, version and group to the threshold in force, its controller, and its label count."""


class Intake:
    def __init__(self, models: Mapping[str, ModelConfig], in_force: InForce) -> None:
        self._models = models
        self._only_model = next(iter(models)) if len(models) == 1 else None
        self._in_force = in_force

    def prediction(self, fields: Fields, time: float) -> tuple[str, Row, Predicted]:
        event_id, event = read_prediction(fields)
        model = self._model_name(event.model)
        config = self._models[model]
        task = config.task
        features = task.read(fields, event_id)
        version, group = text(event.model_version), text(event.group)
        ts = time if event.ts is None else read_time(event.ts, Reason.INVALID_PREDICTION)
        if event.served is None:
            threshold, controller, learnt = self._in_force(model, version, group)
            stale = False
        else:
            threshold = float(event.served.threshold)
            controller, learnt, stale = read_token(event.served.token, ts)
        draw, size = tiebreak(event_id), task.size(features, threshold)
        row = Row(
            model,
            version,
            group,
            time,
            ts,
            pack(features),
            threshold,
            controller,
            learnt,
            draw,
            size,
            config.assume_correct_after is not None,
        )
        fact = Predicted(
            model,
            version,
            group,
            time,
            size,
            threshold == math.inf,
            event.served is None,
            stale,
            task.drawn(features, threshold),
            task.signal(features),
            draw,
        )
        if config.is_censored:
            fact.candidate = task.candidate(features, draw, config.initial_threshold or 0.0)
        return event_id, row, fact

    def label(self, fields: Fields, time: float) -> tuple[str, Label]:
        event_id, event = read_label(fields)
        return event_id, Label(
            time,
            time if event.ts is None else read_time(event.ts, Reason.INVALID_LABEL),
            None if event.model is None else self._model_name(event.model),
            None if event.model_version is None else str(event.model_version),
            None if event.label is None else str(event.label),
            event.value,
            event.correct,
            event.covered,
            event.weight or 1.0,
            event.priority or 0,
        )

    def _model_name(self, given: str | int | None) -> str:
        name = self._only_model if given is None else str(given)
        if name is None:
            raise Refusal(Reason.UNKNOWN_MODEL, "`model` is needed, as several are configured")
        if name not in self._models:
            known = ", ".join(self._models)
            raise Refusal(Reason.UNKNOWN_MODEL, f"the model {name!r} is not one of: {known}")
        return name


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
        "weight": label.weight,
        "priority": label.priority,
    }
    return {name: value for name, value in fields.items() if value is not None}
