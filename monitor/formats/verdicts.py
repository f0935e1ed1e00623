"""The answers to whether a promise is kept."""

from enum import StrEnum


class Verdict(StrEnum):
    """Worst first."""

    BROKEN = "broken"
    DOUBTFUL = "doubtful"
    UNKNOWN = "unknown"
    KEPT = "kept"
