"""Reads the HTML of the status page or the report, as a person would."""

import re
from html import unescape


def words(html):
    return " ".join(unescape(re.sub(r"<[^>]*>", "", html)).split())


def table_in(html, name):
    """Each row as a mapping from its heading to its words."""
    (table,) = re.findall(rf'aria-label="{name}"><table>(.*?)</table>', html, re.S)
    headings, *rows = (
        [words(cell) for cell in re.findall(r"<t[dh](?: [^>]*)?>(.*?)</t[dh]>", row, re.S)]
        for row in re.findall(r"<tr.*?</tr>", table, re.S)
    )
    return [dict(zip(headings, row, strict=True)) for row in rows]


def ticks_in(html):
    """Along the first chart over time. The trade-off's names its ticks instead."""
    axis = re.search(r'</svg>\s*<div class="x">(.*?)</div>', html)[1].replace("<br>", " ")
    return re.findall(r"<span>(.*?)</span>", axis)


def figure(cell):
    found = re.search(r"\d[\d.,]*", cell)
    return found and float(found[0].replace(",", ""))
