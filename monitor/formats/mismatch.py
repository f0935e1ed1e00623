"""The stored example of a label that matches no class: its id and shape, and then its text."""

import re

_ID_AND_SHAPE = re.compile(r"""that of the id (['"])(?:\\.|(?!\1)[^\\])*\1, of length [\d,]+""")


def mismatch_example(event_id: str, label: object, text: str) -> str:
    return f"that of the id {event_id!r}, of length {len(str(label)):,}: {text}"


def id_and_shape(example: str | None) -> str | None:
    """None for an example that 0.2.0 stored, which is all text."""
    found = _ID_AND_SHAPE.match(example or "")
    return found[0] if found else None
