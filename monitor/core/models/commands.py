"""What people may ask of a running monitor: the checks and the log lines that every runner shares."""

from collections.abc import Collection

from monitor.config import ModelConfig
from monitor.core.facts import Command, Pin, Pinned
from monitor.core.models import forget, pins
from monitor.formats.parts import Part


def refuse_impossible(
    command: Command, config: ModelConfig, pinned: list[Pin], versions: Collection[str]
) -> None:
    if isinstance(command, Pinned):
        part = command.group
        if command.pin and isinstance(part, Part) and not config.promises(part):
            lacks = "`by_class`" if part.segment is None else f"{part.segment!r} in `segments`"
            raise ValueError(
                f"the model does not have {lacks}, so there is no such threshold to pin"
            )
        pins.refuse_impossible(pinned, command)
    elif command.version is not None and command.version not in versions:
        raise LookupError(f"the model has no version {command.version!r}; `status` lists them")


def describe(command: Command) -> str:
    return pins.describe(command) if isinstance(command, Pinned) else forget.describe(command)
