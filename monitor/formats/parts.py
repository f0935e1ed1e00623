"""The streams of a version beside its groups: one for each true class, and each value of a segment."""

from collections.abc import Iterable
from typing import NamedTuple

from monitor.formats import limits
from monitor.formats.errors import Reason, Refusal
from monitor.formats.wire import Fields, as_name

Segments = dict[str, str] | None
"""A request's value for each segment that it names. None for a model without `segments`."""


class Part(NamedTuple):
    """One value of a segment, or with no `segment`, one true class."""

    segment: str | None
    value: str


StreamName = str | Part
"""A group, the pooled `*`, or a part."""

RARE_CLASSES = Part(None, "__other__")
"""The classes with too few labels for a threshold of their own, together."""


def is_class(name: StreamName) -> bool:
    return isinstance(name, Part) and name.segment is None


def name_fields(name: StreamName) -> Fields:
    """As the summary writes it."""
    if isinstance(name, str):
        return {"group": name}
    return {"class": name.value} if name.segment is None else name._asdict()


def name_in(fields: Fields) -> StreamName:
    """The reverse of `name_fields`."""
    if "class" in fields:
        return Part(None, fields["class"])
    return Part(fields["segment"], fields["value"]) if "segment" in fields else str(fields["group"])


def read_segments(fields: Fields, names: Iterable[str]) -> dict[str, str]:
    """The values of these segments. Null and "" are absent, and other names are ignored."""
    given = fields.get("segments")
    if given is None:
        return {}
    if not isinstance(given, dict):
        detail = '`segments` must be an object, such as {"language": "de"}'
        raise Refusal(Reason.INVALID_PREDICTION, detail)
    segments = {}
    for name in names:
        value = given.get(name)
        if isinstance(value, int | float):
            value = as_name(value)
        if not isinstance(value, str | None) or len(value or "") > limits.NAME_CHARS:
            detail = f"`segments.{name}` must be a name of up to {limits.NAME_CHARS} characters"
            raise Refusal(Reason.INVALID_PREDICTION, detail)
        if value:
            segments[name] = value
    return segments
