"""Grafana is not run, so its files are held to what its provisioning documentation requires."""

import re
from itertools import product

from tests.alerts.shipped import DASHBOARD, GRAFANA_RULES, PANELS, RULES, provisioning

DURATION = r"\d+[smh]"


def test_the_data_source_and_the_dashboard_provider_have_their_required_fields():
    sources, providers = provisioning("datasources"), provisioning("dashboards")
    (source,), (provider,) = sources["datasources"], providers["providers"]
    assert sources["apiVersion"] == providers["apiVersion"] == 1
    assert source["name"] and (source["type"], source["access"]) == ("prometheus", "proxy")
    assert provider["name"] and provider["type"] == "file"
    assert provider["options"]["path"].startswith("/")


def test_alert_groups_have_their_required_fields():
    document = provisioning("alerting")
    assert document["apiVersion"] == 1
    for group in document["groups"]:
        assert group["name"] and group["folder"] and group["rules"]
        assert int(group["interval"].removesuffix("s")) % 10 == 0  # The scheduler's tick.


def test_each_alert_is_a_chain_from_the_provisioned_source_to_its_condition():
    (source,) = provisioning("datasources")["datasources"]
    assert len({rule["uid"] for rule in GRAFANA_RULES}) == len(GRAFANA_RULES)
    for rule in GRAFANA_RULES:
        assert re.fullmatch(r"[\w-]{1,40}", rule["uid"]) and re.fullmatch(DURATION, rule["for"])
        assert rule["noDataState"] == "OK"  # A healthy system returns no series.
        assert rule["execErrState"] in ("Error", "Alerting")
        assert "$" not in str(rule["labels"])  # It would be read as an environment variable.
        query, math, threshold = rule["data"]
        assert query["datasourceUid"] == source["uid"] and query["model"]["instant"]
        assert query["relativeTimeRange"]["from"] > query["relativeTimeRange"]["to"]
        assert math["datasourceUid"] == threshold["datasourceUid"] == "__expr__"
        assert set(re.findall(r"\$(\w+)", math["model"]["expression"])) == {query["refId"]}
        assert threshold["model"]["expression"] == math["refId"]
        assert rule["condition"] == threshold["refId"]


def test_grafana_and_prometheus_have_the_same_alerts():
    translated = {
        rule["title"]: {
            "alert": rule["title"],
            "expr": rule["data"][0]["model"]["expr"],
            **{field: rule[field] for field in ("for", "labels", "annotations")},
        }
        for rule in GRAFANA_RULES
    }
    assert translated == RULES


def test_panels_have_ids_of_their_own_and_do_not_overlap():
    panels = DASHBOARD["panels"]
    assert len({panel["id"] for panel in panels}) == len(panels)
    cells = [
        cell
        for at in (panel["gridPos"] for panel in panels)
        for cell in product(range(at["x"], at["x"] + at["w"]), range(at["y"], at["y"] + at["h"]))
    ]
    assert len(set(cells)) == len(cells) and max(x for x, _ in cells) == 23
    for panel in PANELS:
        assert len({target["refId"] for target in panel["targets"]}) == len(panel["targets"]) > 0


def test_the_variables_used_are_those_defined():
    defined = {variable["name"] for variable in DASHBOARD["templating"]["list"]}
    assert set(re.findall(r"\$\{?([a-z]\w*)", str(PANELS))) == defined
