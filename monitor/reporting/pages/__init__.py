"""HTML that needs no network: the status page and the replay report."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from monitor.formats.errors import printable
from monitor.reporting.wording import ALARM_NAMES, direction, number, ratio

_templates = Environment(
    loader=PackageLoader("monitor.reporting.pages"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= {
    "number": number,
    "ratio": ratio,
    "text": printable,
    "alarm": ALARM_NAMES.get,
    "direction": direction,
}


def render(template: str, **values: Any) -> str:
    return _templates.get_template(template).render(values)
