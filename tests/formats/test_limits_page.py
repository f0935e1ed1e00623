"""`docs/limits.md` gives every bound, at its present value."""

import re
from pathlib import Path

from monitor.adapters.readers import csv_rows, dates, json_rows, lines, parquet_rows, python_cells
from monitor.config import Config, ModelConfig
from monitor.formats import limits

PAGE = (Path(__file__).parents[2] / "docs" / "limits.md").read_text()
UNITS = {"": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30}


def number(cell):
    if cell == "none":
        return None
    digits, unit = re.match(r"([\d,]+) ?([KMG]iB|)", cell).groups()
    return int(digits.replace(",", "")) * UNITS[unit]


def test_every_constant_is_listed_with_its_value():
    listed = re.findall(r"^\| `([A-Z_]+)` \| ([^|]+) \|", PAGE, re.MULTILINE)
    assert {name: number(value) for name, value in listed} == {
        name: value
        for module in (limits, lines, csv_rows, json_rows, python_cells, dates, parquet_rows)
        for name, value in vars(module).items()
        if re.fullmatch("[A-Z][A-Z_]*", name)
    }


def test_the_configs_caps_are_listed_with_their_defaults_and_ceilings():
    listed = re.findall(r"^\| `([a-z_]+)` \| ([^|]+) \| ([^|]+) \|", PAGE, re.MULTILINE)
    fields = Config.model_fields | ModelConfig.model_fields
    caps = {name for name in fields if name.startswith("max_")} - {"max_age", "max_threshold"}
    assert {name: (number(default), number(most)) for name, default, most in listed} == {
        name: (
            fields[name].default,
            next((rule.le for rule in fields[name].metadata if hasattr(rule, "le")), None),
        )
        for name in caps | {"window"}
    }
