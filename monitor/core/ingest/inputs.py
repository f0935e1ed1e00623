"""From a record, in a team's own shape or in ours, to the events that it holds."""

from collections.abc import Collection, Iterable, Sequence

from monitor.config import Config, InputConfig
from monitor.formats.events import Kind
from monitor.formats.records import Content
from monitor.formats.wire import Fields, parse_object

Events = Sequence[tuple[Kind, Fields]]


class Inputs:
    """The config's `inputs`, applied to Kafka records and to rows of files alike."""

    def __init__(self, config: Config) -> None:
        self._inputs = config.all_inputs
        self._by_topic: dict[str, list[InputConfig]] = {}
        for each in self._inputs:
            self._by_topic.setdefault(each.topic, []).append(each)
        self._in_our_shape = {
            topic: inputs[0].kind
            for topic, inputs in self._by_topic.items()
            if len(inputs) == 1 and inputs[0].where is None and inputs[0].fields is None
        }

    def of_record(self, record: Content) -> Events:
        """Empty if no `where` takes the record. Raises `Refusal`."""
        if kind := self._in_our_shape.get(record.topic):
            return ((kind, parse_object(record.value)),)
        parts: Fields = {
            "key": _text(record.key),
            "headers": {name: _text(raw) for name, raw in record.headers},
        }
        inputs = self._by_topic[record.topic]
        # A record that its key or headers rule out need not be JSON at all.
        if any(
            each.where is None or "value" in each.where.parts or each.where.holds(parts)
            for each in inputs
        ):
            parts["value"] = parse_object(record.value)
            return _mapped(inputs, parts)
        return ()

    def of_row(self, row: Fields, kinds: Collection[Kind]) -> Events:
        """For a file's row, which is a value with no topic, key or headers. Raises `Refusal`."""
        return _mapped((each for each in self._inputs if each.kind in kinds), {"value": row})


def _mapped(inputs: Iterable[InputConfig], parts: Fields) -> Events:
    return [
        (
            each.kind,
            parts["value"]
            if each.fields is None
            else {name: path.of(parts) for name, path in each.fields.items()},
        )
        for each in inputs
        if each.where is None or each.where.holds(parts)
    ]


def _text(raw: bytes | None) -> str | None:
    return None if raw is None else raw.decode(errors="backslashreplace")
