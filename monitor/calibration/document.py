"""A model's state as the document that serving reads."""

from monitor.calibration.model import Model
from monitor.calibration.versions import OVERFLOW
from monitor.events import POOLED, rfc3339
from monitor.thresholds import Document, Entry, make_token
from monitor.wire import spell


def build_document(model: Model, revision: int, writer: str, now: float) -> Document:
    entries = []
    for version, group, stream in model.streams():
        if OVERFLOW in (version, group) or (group != POOLED and not model.config.groups):
            continue
        serving = model.serving(version, group)
        entries.append(
            Entry(
                model_version=version,
                group=group,
                threshold=spell(serving.threshold),
                alpha=serving.level,
                labels=stream.window.count,
                status=serving.status.value,
                best_coverage=model.best_coverage(stream, serving),
                # A token that charges no one still carries its time, which reveals stale serving.
                token=make_token(serving.controller, serving.learnt, now),
            )
        )
    return Document(
        schema=1,
        model=model.name,
        revision=revision,
        published_at=rfc3339(now),
        writer=writer,
        task=model.config.task.model_dump(mode="json", exclude_none=True),
        target_alpha=model.config.alpha,
        default_threshold=spell(model.default_threshold),
        thresholds=entries,
    )
