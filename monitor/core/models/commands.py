"""What people may ask of a running monitor: the checks and the log lines that every runner shares."""

from collections.abc import Collection

from monitor.core.facts import Command, Pin, Pinned
from monitor.core.models import forget, pins


def refuse_impossible(command: Command, pinned: list[Pin], versions: Collection[str]) -> None:
    if isinstance(command, Pinned):
        pins.refuse_impossible(pinned, command)
    elif command.version is not None and command.version not in versions:
        raise LookupError(f"the model has no version {command.version!r}; `status` lists them")


def describe(command: Command) -> str:
    return pins.describe(command) if isinstance(command, Pinned) else forget.describe(command)
