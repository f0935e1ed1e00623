"""Grafana's dashboard JSON for a few kinds of panel, and their layout.

The same dashboard through grafana-foundation-sdk 0.0.21 takes as much code (19.4 kB against
19.1 kB, with dashboard.py), and sets about 200 more fields, which no Grafana here can check.
"""

from collections.abc import Mapping, Sequence
from string import ascii_uppercase
from typing import Any, NamedTuple

from deploy.generate.promql import scoped

Json = dict[str, Any]

DATA_SOURCE = {"type": "prometheus", "uid": "${datasource}"}
_GRID_WIDTH = 24


class Row(NamedTuple):
    title: str
    height: int
    panels: Sequence[Json]


def chart(
    title: str, about: str, queries: Mapping[str, str], unit: str = "short", dashed: str = ""
) -> Json:
    """`queries` maps legends to PromQL. Series whose legend starts with `dashed` are guides."""
    guide = {
        "matcher": {"id": "byRegexp", "options": f"/^({dashed}).*/"},
        "properties": [
            {"id": "custom.lineStyle", "value": {"fill": "dash", "dash": [6, 6]}},
            {"id": "color", "value": {"mode": "fixed", "fixedColor": "gray"}},
        ],
    }
    return {
        **_panel("timeseries", title, about, queries, instant=False),
        "fieldConfig": {"defaults": {"unit": unit}, "overrides": [guide] if dashed else []},
        "options": {
            "legend": {"showLegend": True, "displayMode": "list", "placement": "bottom"},
            "tooltip": {"mode": "multi", "sort": "desc"},
        },
    }


def figure(title: str, about: str, queries: Mapping[str, str], unit: str) -> Json:
    return _stat(title, about, queries, {"unit": unit, "decimals": 1}, "none")


def verdict(title: str, about: str, query: str, words: Mapping[int, tuple[str, str]]) -> Json:
    """A coloured word for each value of `query`."""
    options = {str(value): {"text": text, "color": color} for value, (text, color) in words.items()}
    defaults = {
        "mappings": [{"type": "value", "options": options}],
        "color": {"mode": "fixed", "fixedColor": "gray"},
        "noValue": "Unknown",
    }
    return _stat(title, about, {title: query}, defaults, "background")


def table(
    title: str,
    about: str,
    query: str,
    value: str = "",
    unit: str = "short",
    words: Sequence[str] = (),
) -> Json:
    """A row for each series, lowest first. Without a heading for it, the value is hidden.

    With `words`, a value is shown as the word at that position.
    """
    # As defaults these would reach the labels too, and the version 3 would read 300%.
    properties: list[Json] = [{"id": "unit", "value": unit}]
    if words:
        options = {str(number): {"text": word} for number, word in enumerate(words)}
        properties.append({"id": "mappings", "value": [{"type": "value", "options": options}]})
    of_value = {"matcher": {"id": "byName", "options": value}, "properties": properties}
    columns = {
        "excludeByName": {"Time": True, "Value": not value},
        "renameByName": {"Value": value},
    }
    panel = _panel("table", title, about, {title: query}, instant=True)
    panel["targets"][0]["format"] = "table"
    return {
        **panel,
        "fieldConfig": {"defaults": {}, "overrides": [of_value] if value else []},
        "options": {"sortBy": [{"displayName": value, "desc": False}] if value else []},
        "transformations": [{"id": "organize", "options": columns}],
    }


def lay_out(rows: Sequence[Row]) -> list[Json]:
    placed: list[Json] = []
    top = 0
    for title, height, panels in rows:
        heading = {"h": 1, "w": _GRID_WIDTH, "x": 0, "y": top}
        placed.append({"type": "row", "title": title, "collapsed": False, "gridPos": heading})
        width = _GRID_WIDTH // len(panels)
        for column, panel in enumerate(panels):
            position = {"h": height, "w": width, "x": column * width, "y": top + 1}
            placed.append({**panel, "gridPos": position})
        top += 1 + height
    return [{"id": number, **panel} for number, panel in enumerate(placed, 1)]


def _stat(title: str, about: str, queries: Mapping[str, str], defaults: Json, color: str) -> Json:
    return {
        **_panel("stat", title, about, queries, instant=True),
        "fieldConfig": {"defaults": defaults, "overrides": []},
        "options": {
            "colorMode": color,
            "graphMode": "none",
            "reduceOptions": {"calcs": ["lastNotNull"], "values": False},
        },
    }


def _panel(kind: str, title: str, about: str, queries: Mapping[str, str], instant: bool) -> Json:
    targets = [
        {
            "refId": name,
            "datasource": DATA_SOURCE,
            "expr": scoped(query),
            "legendFormat": legend,
            "instant": instant,
            "range": not instant,
        }
        for name, (legend, query) in zip(ascii_uppercase, queries.items(), strict=False)
    ]
    return {
        "type": kind,
        "title": title,
        "description": about,
        "datasource": DATA_SOURCE,
        "targets": targets,
    }
