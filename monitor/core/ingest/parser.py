"""Turns an event's fields into what the join takes, or refuses it. It keeps no state."""

import math
from collections.abc import Callable, Mapping

from monitor.config import ModelConfig
from monitor.core.facts import Predicted
from monitor.core.join.entries import Label, Row
from monitor.core.packing import pack
from monitor.formats.errors import Reason, Refusal
from monitor.formats.events import read_label, read_prediction, read_time, text
from monitor.formats.hashing import tiebreak
from monitor.formats.thresholds import read_token
from monitor.formats.wire import Fields

InForce = Callable[[str, str, str], tuple[float, str, int]]
"""From model, version and group to the threshold in force, its controller, and its label count."""


class EventParser:
    """Checks predictions and labels against the configured models."""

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
            model=model,
            version=version,
            group=group,
            time=time,
            ts=ts,
            features=pack(features),
            threshold=threshold,
            controller=controller,
            learnt=learnt,
            tiebreak=draw,
            size=size,
            is_young=config.assume_correct_after is not None,
        )
        fact = Predicted(
            model=model,
            version=version,
            group=group,
            time=time,
            size=size,
            unrestricted=threshold == math.inf,
            assumed=event.served is None,
            stale=stale,
            drawn=task.drawn(features, threshold),
            signal=task.signal(features),
            tiebreak=draw,
        )
        if config.is_censored:
            fact.candidate = task.candidate(features, draw, config.initial_threshold or 0.0)
        return event_id, row, fact

    def label(self, fields: Fields, time: float) -> tuple[str, Label]:
        event_id, event = read_label(fields)
        return event_id, Label(
            time=time,
            ts=time if event.ts is None else read_time(event.ts, Reason.INVALID_LABEL),
            model=None if event.model is None else self._model_name(event.model),
            version=None if event.model_version is None else str(event.model_version),
            label=None if event.label is None else str(event.label),
            value=event.value,
            correct=event.correct,
            covered=event.covered,
            weight=event.weight or 1.0,
            priority=event.priority or 0,
        )

    def model_named(self, fields: Fields) -> str | None:
        """The configured model that an event names, however bad the rest of it is."""
        name = fields.get("model")
        return str(name) if isinstance(name, str | int) and str(name) in self._models else None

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
