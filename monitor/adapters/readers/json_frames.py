"""Finds the rows of a table that pandas' `to_json` wrote as one object."""

from monitor.formats.wire import Fields


def frame_rows(whole: Fields) -> list[Fields] | None:
    """None if the object is a row itself. pandas calls each of these forms an `orient`."""
    match whole:
        case {"schema": {"pandas_version": _}, "data": list(rows)}:
            return rows
        case {"columns": list(names), "data": list(rows)} if whole.keys() <= {
            "columns",
            "index",
            "data",
        }:
            if all(isinstance(row, list) and len(row) == len(names) for row in rows):
                return [dict(zip(map(str, names), row, strict=True)) for row in rows]
    parts = list(whole.values())
    if not parts or not all(
        isinstance(each, dict) and each.keys() == parts[0].keys() for each in parts
    ):
        return None
    if all(map(str.isdigit, whole)):
        return parts
    if len(parts) > 1 and ("id" in whole or all(map(str.isdigit, parts[0]))):
        return [{name: column[key] for name, column in whole.items()} for key in parts[0]]
    return None
