"""`uninformative`: does the model put the truth any higher among its choices than chance would?

If not, outputs keep their promise only by holding nearly everything. It is a CUSUM of the evidence for
no lead over chance, against a small one. At four classes, a model that is right one time in three has that.
"""

from monitor.config import ModelConfig
from monitor.core.detectors.base import Detector, Observation
from monitor.formats.verdicts import Verdict

_SMALL_LEAD = 0.06
_VARIANCE = 0.25
"""The most that a rank can have."""
_LIMIT = 7.0
_MEMORY = 1000


class Uninformative(Detector, tag="uninformative"):
    """Raised while the truth ranks no better than chance."""

    evidence: float = 0.0
    lead: float = 0.0
    """Of recent ranks over chance, which is a half."""
    weight: float = 0.0

    title = "uninformative scores"
    reason = ("uninformative", Verdict.DOUBTFUL)
    is_alarm = False
    is_pooled = True

    @classmethod
    def is_wanted(cls, config: ModelConfig) -> bool:
        return config.task.task in ("classification", "items")

    def on_label(self, seen: Observation, config: ModelConfig) -> bool:
        if (outcome := seen.fact.after) is None or outcome.rank is None:
            return False
        lead, weight = 0.5 - outcome.rank, seen.relative_weight / seen.discount
        self.weight = total = self.weight + weight if self.weight < _MEMORY else self.weight
        self.lead += (lead - self.lead) * weight / total
        evidence = self.evidence + weight * (_SMALL_LEAD / 2 - lead) * _SMALL_LEAD / _VARIANCE
        self.evidence = 0.0 if evidence < 0 else _LIMIT if evidence > _LIMIT else evidence
        was_raised = self.raised
        # A model that has long been informative, and has a bad spell, is the coverage alarm's to tell.
        self.raised = evidence > 0 if was_raised else evidence >= _LIMIT and self.lead < _SMALL_LEAD
        return self.raised != was_raised

    def explain(self) -> str:
        return (
            f"The truth ranks above {0.5 + self.lead:.0%} of a prediction's other choices, where chance "
            "gives 50%. Check that the numbers are in the order of their names."
        )
