"""What only the runner knows: how its loop and its link to Kafka are doing."""

from dataclasses import dataclass, field

STUCK_AFTER_SECONDS = 60


@dataclass(frozen=True)
class Health:
    """A runner's own state at one moment."""

    broker_reachable: bool
    problem: str | None
    missing_topics: list[str]
    lag: dict[str, int]
    read_up_to: float | None
    loop_age: float
    publish_failures: dict[str, int]
    foreign_documents: dict[str, int] = field(default_factory=dict)
    """By model: how many another monitor has published since this one started."""
    other_writers: dict[str, str] = field(default_factory=dict)
    """By model: who has done so lately."""
