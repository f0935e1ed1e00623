"""A model's state as the document that serving reads."""

from collections.abc import Iterator

from monitor.core.models.model import Model
from monitor.core.models.pins import pin_for
from monitor.core.models.serving import best_coverage
from monitor.formats.events import OVERFLOW, POOLED, rfc3339
from monitor.formats.parts import Part
from monitor.formats.thresholds import Document, Entry, SegmentEntry, make_token
from monitor.formats.wire import spell


def build_document(model: Model, revision: int, writer: str, now: float) -> Document:
    streams = {
        (version, group): stream
        for version, group, stream in model.state.streams()
        if isinstance(group, str)
    }
    listed = [
        key for key in streams if OVERFLOW not in key and (key[1] == POOLED or model.config.groups)
    ]
    parts = (
        [
            (version, name)
            for version, name, _ in model.state.streams()
            if isinstance(name, Part) and OVERFLOW not in (version, name.value)
        ]
        if model.config.segments
        else []
    )
    # A pin also holds for a version or a group that has had no traffic.
    versions = {
        "",
        *model.state.versions,
        *(pin.model_version or "" for pin in model.state.pins),
    } - {OVERFLOW}
    for pin in model.state.pins:
        pinned = sorted(versions) if pin.model_version is None else [pin.model_version]
        listed += [
            (version, pin.group)
            for version in pinned
            if (pin.model_version, pin.group) != (None, POOLED) and isinstance(pin.group, str)
        ]
        if isinstance(pin.group, Part):
            listed += [(version, POOLED) for version in pinned]
            parts += [(version, pin.group) for version in pinned]
    whole = pin_for(model.state.pins, None, POOLED)
    entries = []
    for version, group in dict.fromkeys(listed):
        serving, stream = model.serving(version, group), streams.get((version, group))
        entries.append(
            Entry(
                model_version=version,
                group=group,
                threshold=spell(serving.threshold),
                alpha=serving.level,
                labels=stream.window.count if stream else 0,
                status=serving.status.value,
                best_coverage=best_coverage(stream, serving) if stream else None,
                # A token with no controller still carries its time, which reveals stale serving.
                token=make_token(serving.controller, serving.learnt, now),
            )
        )
        if group == POOLED and (classes := model.thresholds.classes(version)):
            entries[-1].classes = {name: spell(each) for name, each in classes.by_name.items()}
            entries[-1].other_classes = spell(classes.other)
    return Document(
        schema=1,
        model=model.name,
        revision=revision,
        published_at=rfc3339(now),
        writer=writer,
        task=model.config.task.model_dump(mode="json", exclude_none=True),
        target_alpha=model.config.alpha,
        default_threshold=whole.threshold if whole else spell(model.thresholds.default),
        thresholds=entries,
        segments=list(_segments(model, parts, now)) if model.config.segments else None,
        segment_names=model.config.segments or None,
        groups=model.config.groups and bool(model.config.segments),
        pins=model.state.pins or None,
    )


def _segments(model: Model, parts: list[tuple[str, Part]], now: float) -> Iterator[SegmentEntry]:
    """A version's segments share one token, since each answers for all of its requests' misses."""
    tokens = {}
    for version, part in dict.fromkeys(parts):
        if part.segment in model.config.segments:
            if version not in tokens:
                shared = model.thresholds.by_parts(version)
                tokens[version] = make_token(shared.controller, shared.learnt, now)
            serving = model.serving(version, part)
            yield SegmentEntry(
                model_version=version,
                segment=part.segment,
                value=part.value,
                threshold=spell(serving.threshold),
                status=serving.status.value,
                token=tokens[version],
            )
