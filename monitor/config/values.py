"""The kinds of value that config keys take, and the base of every section."""

import difflib
import re
from collections.abc import Collection
from enum import EnumType
from pathlib import Path
from typing import Annotated, Any, Literal, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    model_validator,
)

from monitor.formats import limits

_UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_DURATION_PART = r"(\d+(?:\.\d+)?) ?(ms|[smhdw]) ?"


def duration_seconds(value: Any) -> float:
    text = str(value).strip()
    if re.fullmatch(r"\d+(\.\d+)?", text):
        return float(text)
    if not re.fullmatch(f"(?:{_DURATION_PART})+", text):
        raise ValueError(f"{value!r} is not a duration such as 90s, 15m, 1h30m or 7d")
    return sum(
        float(count) * _UNIT_SECONDS[unit] for count, unit in re.findall(_DURATION_PART, text)
    )


def _a_number(value: Any) -> Any:
    if isinstance(value, bool) or str(value).lower() == "nan":
        raise ValueError(f"expected a number, not {str(value).lower()}")
    return value


def beside_config(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / path


Real = Annotated[float, BeforeValidator(_a_number)]
Whole = Annotated[int, BeforeValidator(_a_number), Field(ge=-(2**63), le=2**63 - 1)]
Count = Annotated[int, BeforeValidator(_a_number), Field(ge=1)]
Duration = Annotated[float, BeforeValidator(duration_seconds), Field(gt=0)]
Place = Annotated[Path, AfterValidator(beside_config)]
Topic = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,249}$")]
ModelName = Annotated[str, Field(min_length=1, max_length=limits.NAME_CHARS)]


def refuse_unknown(keys: Collection[Any], known: Collection[str]) -> None:
    for key in keys:
        if key not in known:
            close = difflib.get_close_matches(str(key).lower(), known, n=1)
            hint = f"did you mean `{close[0]}`?" if close else f"the keys are {', '.join(known)}"
            raise ValueError(f"unknown key `{key}`; {hint}")


def with_choices_lowered(given: dict[str, Any], shape: type[BaseModel]) -> dict[str, Any]:
    """A value from a fixed list may be typed in any case, as in `adapt: ACI`."""
    choices = {
        name
        for name, field in shape.model_fields.items()
        if get_origin(field.annotation) is Literal or isinstance(field.annotation, EnumType)
    }
    return {k: v.lower() if k in choices and isinstance(v, str) else v for k, v in given.items()}


class Section(BaseModel):
    """The base of config sections. It refuses unknown keys, and keeps input out of its errors."""

    model_config = ConfigDict(hide_input_in_errors=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _arrange(cls, given: Any) -> Any:
        if given is None:  # A heading whose keys are all commented out.
            return {}
        return (
            cls._arrange_keys(with_choices_lowered(given, cls))
            if isinstance(given, dict)
            else given
        )

    @classmethod
    def _arrange_keys(cls, given: dict[str, Any]) -> dict[str, Any]:
        refuse_unknown(given, cls.model_fields)
        return given
