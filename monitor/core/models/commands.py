"""What people may ask of a running monitor: the checks and the log lines that every runner shares."""

from collections.abc import Collection

from monitor.config import ModelConfig
from monitor.core.facts import Command, Pin, Pinned
from monitor.core.models import forget, pins
from monitor.formats.slices import GROUP


def refuse_impossible(
    command: Command, config: ModelConfig, pinned: list[Pin], versions: Collection[str]
) -> None:
    if isinstance(command, Pinned):
        name = command.slice
        if command.pin and name.dimension != GROUP and not config.promises(name):
            lacks = "`by_class`" if name.segment is None else f"{name.segment!r} in `segments`"
            raise ValueError(
                f"the model does not have {lacks}, so there is no such threshold to pin"
            )
        pins.refuse_impossible(pinned, command)
    elif command.version is not None and command.version not in versions:
        raise LookupError(f"the model has no version {command.version!r}; `status` lists them")


def describe(command: Command) -> str:
    return pins.describe(command) if isinstance(command, Pinned) else forget.describe(command)
