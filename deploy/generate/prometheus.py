"""The alerts as a Prometheus rule file."""

from deploy.generate.alerts import GROUPS, Alert
from deploy.generate.panels import Json


def rules(runbook: str) -> Json:
    return {
        "groups": [
            {"name": name, "rules": [_rule(alert, runbook) for alert in alerts]}
            for name, alerts in GROUPS.items()
        ]
    }


def _rule(alert: Alert, runbook: str) -> Json:
    return {
        "alert": alert.name,
        "expr": alert.query,
        "for": alert.lasting,
        "labels": {"severity": alert.severity},
        "annotations": alert.annotations(runbook),
    }
