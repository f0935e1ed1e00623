"""Thresholds that a person holds in place."""

from contextlib import suppress

from monitor.core import migrations
from monitor.core.facts import Pin, Pinned
from monitor.formats import limits
from monitor.formats.slices import POOL


def pin_for(pins: list[Pin], version: str | None, name: tuple[str, str]) -> Pin | None:
    """The narrowest that applies: a slice's before the model's, and a version's before that of all."""
    applying = [
        pin for pin in pins if pin.model_version in (None, version) and pin.slice in (POOL, name)
    ]
    return max(
        applying, key=lambda pin: (pin.slice != POOL, pin.model_version is not None), default=None
    )


def others(pins: list[Pin], change: Pinned) -> list[Pin]:
    return [pin for pin in pins if (pin.model_version, pin.slice) != (change.version, change.slice)]


def changed(pins: list[Pin], change: Pinned) -> list[Pin]:
    return others(pins, change) + ([change.pin] if change.pin else [])


def refuse_impossible(pins: list[Pin], change: Pinned) -> None:
    kept = len(others(pins, change))
    if change.pin is None and kept == len(pins):
        raise LookupError("there is no such pin; `status` lists them")
    if change.pin is not None and kept >= limits.PINS:
        raise ValueError(f"the model has {limits.PINS} pins already")


def lapsed(model: str, pins: list[Pin], now: float) -> list[Pinned]:
    return [
        Pinned(model, pin.model_version, pin.slice, None)
        for pin in pins
        if pin.expires_at is not None and pin.expires_at <= now
    ]


def published(given: object) -> list[Pin]:
    """A document's pins, or none if another program wrote them in another shape."""
    with suppress(ValueError):
        return migrations.read_pins(given or [])[: limits.PINS]
    return []


def inherited(model: str, own: list[Pin], given: object) -> list[Pinned]:
    """What a monitor with new state takes over from the document that it finds."""
    taken = {(pin.model_version, pin.slice) for pin in own}
    return [
        Pinned(model, pin.model_version, pin.slice, pin)
        for pin in published(given)
        if (pin.model_version, pin.slice) not in taken
    ]


def describe(change: Pinned) -> str:
    done = f"pinned at {change.pin.threshold}: {change.pin.reason!r}" if change.pin else "unpinned"
    named = ", ".join(f"{key} {value!r}" for key, value in change.slice.fields.items())
    return f"{change.model!r}, {named}, {done}"
