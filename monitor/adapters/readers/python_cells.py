"""Parses a CSV cell that holds a list or a dict, as JSON or as Python and numpy print it."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from monitor.formats.errors import Reason, Refusal
from monitor.formats.wire import dumps, parse_object

PYTHON_CELL_CHARS = 64 * 1024  # Python's parser takes far more memory than JSON's.

_STARTS = ("[", "{", "(", "array(", "tensor(")
_TOKEN = re.compile(
    r"""
      (?P<dropped> ,\s*+(?:dtype|shape|device)=(?:\([\d,\ ]*+\)|[^,()]++) )
    | (?P<opens> [\[{(] | (?:np\.\w++|array|tensor)\( )
    | (?P<closes> [\]})] )
    | (?P<mark> [,:] )
    | '(?:[^'\\]++|\\.)*+'? | "(?:[^"\\]++|\\.)*+"? | [^\s\[\]{}(),:'"]++
    """,
    re.VERBOSE | re.DOTALL,
)
_WORDS = {"inf": "1e999", "-inf": "-1e999", "nan": "None", "np.True_": "True", "np.False_": "False"}


def is_structure(cell: str) -> bool:
    return cell.startswith(_STARTS)


def read_structure(cell: str, name: str) -> Any:
    try:
        return parse_object(b'{"cell":%b}' % cell.encode())["cell"]
    except Refusal as refusal:
        if refusal.reason is Reason.TOO_LARGE:
            raise
    problem = "is not JSON; write it whole, in one quoted cell"
    if len(cell) > PYTHON_CELL_CHARS:
        problem = f"is not JSON, as a cell of over {PYTHON_CELL_CHARS:,} characters must be"
    elif "..." in cell and any(token[0] == "..." for token in _TOKEN.finditer(cell)):
        problem = "numpy cut short with `...`; save each array's `.tolist()`, or use Parquet"
    else:
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if isinstance(value := ast.literal_eval(" ".join(_literal(cell))), list | tuple | dict):
                return parse_object(dumps({"cell": value}))["cell"]
    raise Refusal(Reason.INVALID_JSON, f"`{name}` is {cell[:60]!r}, which {problem}")


def _literal(cell: str) -> Iterator[str]:
    """The cell's tokens, less numpy's names of types, and with the commas that it leaves out."""
    separators: list[set[str]] = [set()]
    follows_value = False
    for token in _TOKEN.finditer(cell):
        kind, text = token.lastgroup, token[0]
        if kind == "dropped":
            continue
        if kind == "mark":
            separators[-1].add(",")
        elif kind == "closes":
            if len(separators) == 1 or len(separators.pop()) > 1:  # Such as [0,95 0,05].
                raise ValueError(cell)
        elif follows_value:
            separators[-1].add(" ")
            yield ","
        if kind == "opens":
            separators.append(set())
            text = text[-1]
        follows_value = kind in (None, "closes")
        yield _WORDS.get(text, text)
    if separators != [set()]:
        raise ValueError(cell)
