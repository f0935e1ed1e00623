"""Sentences and dates as a page shows them."""

import re
from datetime import UTC, datetime

from markupsafe import Markup, escape

from monitor.config import Config, ModelConfig
from monitor.formats.errors import printable

# Our own names alone, so that backticks in a user's own text stay as they were written.
_KEYS = "|".join({**Config.model_fields, **ModelConfig.model_fields})
_SETTING = re.compile(rf"`((?:{_KEYS})(?:: [\w.]+)?|ts|priority|--trace)`")
_SECONDS_MATTER_UNDER = 3600
_HOURS_MATTER_UNDER = 30 * 86400


def sentence(text: str) -> Markup:
    """Escaped, with each config key in backticks shown as code."""
    return Markup(_SETTING.sub(r"<code>\1</code>", str(escape(printable(text)))))


def date(rfc3339: str) -> str:
    return rfc3339.replace("T", " ").replace("Z", " UTC")


def axis_date(seconds: float, span: float) -> tuple[str, str]:
    """The day and the time of day, as exact as an axis that spans so many seconds needs."""
    moment = datetime.fromtimestamp(seconds, UTC)
    if span >= _HOURS_MATTER_UNDER:
        return f"{moment:%Y-%m-%d}", ""
    clock = f"{moment:%H:%M:%S}" if span < _SECONDS_MATTER_UNDER else f"{moment:%H:%M}"
    return f"{moment:%Y-%m-%d}", f"{clock} UTC"
