"""The tests that watch each stream, one to a file.

To add one, subclass `Detector` and name it in `AnyDetector`. Streams, incidents, verdicts, metrics and
pages all read this table. A detector is stored under its tag, which is also its `kind` for users.
"""

from typing import get_args

from monitor.core.detectors.agreement import JudgeDrift
from monitor.core.detectors.bias import LabelBias
from monitor.core.detectors.coverage import CoverageAlarm
from monitor.core.detectors.information import Uninformative
from monitor.core.detectors.shift import InputDrift, ScoreDrift
from monitor.core.detectors.shortfall import Shortfall

AnyDetector = (
    CoverageAlarm | Shortfall | ScoreDrift | InputDrift | JudgeDrift | LabelBias | Uninformative
)

DETECTORS: dict[str, type[AnyDetector]] = {each().kind: each for each in get_args(AnyDetector)}
