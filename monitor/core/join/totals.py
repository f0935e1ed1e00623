"""The join's totals."""

from msgspec import Struct, structs


class JoinTotals(Struct):
    """Events that are waiting for their other half, or never found it."""

    pending: int = 0
    waiting_labels: int = 0
    duplicate_predictions: int = 0
    duplicate_labels: int = 0
    expired_predictions: int = 0
    expired_labels: int = 0
    evicted_predictions: int = 0
    evicted_labels: int = 0
    abstention_labels: int = 0
    conflicting_labels: int = 0
    """Dropped like repeats: they differ from the label in force, which was said later."""

    def plus(self, other: "JoinTotals", sign: int = 1) -> "JoinTotals":
        pairs = zip(structs.astuple(self), structs.astuple(other), strict=True)
        return JoinTotals(*(mine + sign * theirs for mine, theirs in pairs))
