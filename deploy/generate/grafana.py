"""Grafana's provisioning files: the data source, where dashboards lie, and the alerts."""

from deploy.generate.alerts import GROUPS, Alert
from deploy.generate.panels import Json

DATA_SOURCE_UID = "conformal-prometheus"
_FOLDER = "Conformal monitor"
_EXPRESSION = "__expr__"


def data_sources() -> Json:
    source = {
        "name": "Conformal Prometheus",
        "uid": DATA_SOURCE_UID,
        "type": "prometheus",
        "access": "proxy",
        "url": "http://prometheus:9090",
        "jsonData": {"httpMethod": "POST", "timeInterval": "15s"},
    }
    return {"apiVersion": 1, "datasources": [source]}


def providers() -> Json:
    provider = {
        "name": "conformal-monitor",
        "folder": _FOLDER,
        "type": "file",
        "options": {"path": "/var/lib/grafana/dashboards"},
    }
    return {"apiVersion": 1, "providers": [provider]}


def rules(runbook: str) -> Json:
    groups = [
        {
            "orgId": 1,
            "name": name,
            "folder": _FOLDER,
            "interval": "30s",
            "rules": [_rule(alert, runbook) for alert in alerts],
        }
        for name, alerts in GROUPS.items()
    ]
    return {"apiVersion": 1, "groups": groups}


def _rule(alert: Alert, runbook: str) -> Json:
    # Prometheus fires for every series returned, even one worth 0. Grafana needs that spelled out.
    returned = "is_number($A) || is_nan($A) || is_inf($A)"
    above_zero = [{"evaluator": {"type": "gt", "params": [0]}}]
    return {
        "uid": alert.name,
        "title": alert.name,
        "condition": "C",
        "data": [
            _step("A", DATA_SOURCE_UID, {"expr": alert.query, "instant": True, "range": False}),
            _step("B", _EXPRESSION, {"type": "math", "expression": returned}),
            _step(
                "C", _EXPRESSION, {"type": "threshold", "expression": "B", "conditions": above_zero}
            ),
        ],
        "noDataState": "OK",
        "execErrState": "Error",
        "for": alert.lasting,
        "labels": {"severity": alert.severity},
        "annotations": alert.annotations(runbook),
    }


def _step(name: str, source: str, model: Json) -> Json:
    return {
        "refId": name,
        "datasourceUid": source,
        "relativeTimeRange": {"from": 600, "to": 0},
        "model": {"refId": name, **model},
    }
