"""A model's record of alarms raised and cleared."""

from msgspec import Struct, field

from monitor.drift import AlarmKind

_CLEARED_KEPT = 200


class Incident(Struct):
    kind: AlarmKind
    model_version: str
    group: str
    raised_at: int
    """The model's predictions read by then."""
    raised_time: float
    shift: float | None
    cleared_at: int | None = None
    cleared_time: float | None = None


class Incidents(Struct):
    open: list[Incident] = field(default_factory=list)
    cleared: list[Incident] = field(default_factory=list)

    def find(self, kind: AlarmKind, version: str, group: str) -> Incident | None:
        wanted = kind, version, group
        return next((i for i in self.open if (i.kind, i.model_version, i.group) == wanted), None)

    def clear(self, incident: Incident, predictions: int, time: float) -> None:
        incident.cleared_at, incident.cleared_time = predictions, time
        self.open.remove(incident)
        self.cleared.append(incident)
        del self.cleared[:-_CLEARED_KEPT]
