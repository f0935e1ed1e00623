"""Each way of saving a file gives the clean file's rows, or a message that names the cause."""

import codecs
import csv
import gzip
import io
import json
import subprocess

import pytest

from monitor.adapters.readers.rows import read_rows
from monitor.formats.errors import Failure, Refusal
from tests.support.processes import COMMAND, cli_json

ROWS = [
    {"id": "007", "group": "café", "probs": {"A": 0.125, "b.c": 0.875}, "weight": 1.125, "label": "1"},
    {"id": "8", "probs": {"A": 1.0}, "served": {"threshold": "Infinity"}, "audit": False},
    {"id": "9", "confidence": -2.5, "served": {"threshold": 0.5}, "correct": True},
]  # fmt: skip
HEADER = "id,group,probs.A,probs.b.c,weight,label,served.threshold,audit,confidence,correct\n"
BODY = "007,café,0.125,0.875,1.125,1,,,,\n8,,1,,,,Infinity,false,,\n9,,,,,,0.5,,-2.5,true\n"
CSV = HEADER + BODY
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)


def with_json_cells(spell, delimiter=","):
    out = io.StringIO()
    names = list(dict.fromkeys(name for row in ROWS for name in row))
    writer = csv.DictWriter(out, names, delimiter=delimiter)
    writer.writeheader()
    for row in ROWS:
        writer.writerow({k: spell(v) if isinstance(v, dict) else v for k, v in row.items()})
    return out.getvalue()


FORMS = {
    "csv": CSV,
    "csv, byte-order mark": "\ufeff" + CSV,
    "csv, CRLF": CSV.replace("\n", "\r\n"),
    "csv, CR": CSV.replace("\n", "\r"),
    "csv, no last newline": CSV.rstrip(),
    "csv, decimal commas": HEADER.replace(",", ";") + BODY.replace(",", ";").replace(".", ","),
    "csv, semicolons and points": CSV.replace(",", ";"),
    "csv, tabs": CSV.replace(",", "\t"),
    "csv, header case": CSV.replace("id,group,probs.A", " ID , Group,PROBS.A ").replace("thr", "Thr"),
    "csv, spaces": CSV.replace(",", " , "),
    "csv, TRUE": CSV.replace("true", "TRUE").replace("false", "FALSE"),
    "csv, 1": CSV.replace("true", "1").replace("false", "0"),
    "csv, blank rows": "\n" + CSV.replace("\n", "\n\n,,,\n  \n"),
    "csv, title": 'Scores, December\n"unfinished\nid,17\n\n' + CSV,
    "csv, header repeated": CSV.replace("\n8,", f"\n\ufeff{HEADER}8,"),
    "csv, empty ends left off": CSV.replace("true", "true,,").replace(",,\n9", ",\n9"),
    "csv, percentages": CSV.replace("0.125", "12.5%"),
    "csv, JSON cells": with_json_cells(json.dumps),
    "csv, JSON cells over lines": with_json_cells(lambda cell: json.dumps(cell, indent=1), ";"),
    "csv, Python cells": with_json_cells(repr),
    "lines": LINES,
    "lines, byte-order mark": "\ufeff" + LINES,
    "lines, CRLF and blanks": "\r\n" + LINES.replace("\n", "\r\n \r\n"),
    "lines, TRUE and 0": LINES.replace("true", '"TRUE"').replace("false", "0"),
    "lines, decimal commas": LINES.replace("0.875", '"0,875"').replace("0.5", '"0,5"'),
    "array": json.dumps(ROWS),
    "array, indented": "\ufeff" + json.dumps(ROWS, indent=2).replace("\n", "\r\n"),
    "objects over lines": "\n".join(json.dumps(row, indent=2) for row in ROWS),
}  # fmt: skip


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "rows"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return {(row.line, at): row.fields for at, row in enumerate(read_rows(path))}

    return read


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_rows(read, form, pack):
    rows = list(read(pack(FORMS[form].encode())).values())
    assert rows == ROWS
    assert rows[1]["audit"] is False and rows[2]["correct"] is True


@pytest.mark.parametrize(
    ("content", "fields"),
    [
        ("id,claims.1,claims.2,correct.1,correct.2\na,0.5,2,,1",
         {"claims": [0.5, 2], "correct": [None, True]}),
        ('id,claims,correct\na,"[0.5]","[1]"', {"claims": [0.5], "correct": [True]}),
        ("id,samples.0.score,samples.0.cluster\na,2,01", {"samples": [{"score": 2, "cluster": "01"}]}),
        ("id,Model Version,label,value\na,1.10,NA,NA", {"model_version": "1.10", "label": "NA"}),
        ("id,point,value\na,1.234,\"1,234.5\"", {"point": 1.234, "value": 1234.5}),
        ("id;point;value\na;1,234;1.234,5\nb;0,5;1", {"point": 1.234, "value": 1234.5}),
        (",id,point,Note\n0,a,1,05", {"point": 1, "Note": "05", "note": "05"}),
        ('{"ID":"a"," Point ":1}', {"ID": "a", " Point ": 1, "point": 1}),
        ('{"id":"a","value":"text","correct":2}', {"value": "text", "correct": 2}),
    ],
)  # fmt: skip
def test_fields_take_their_types(read, content, fields):
    assert next(iter(read(content).values())) == {"id": "a", **fields}


def test_columns_that_only_a_mapping_knows_are_text(read):
    rows = read("An export, today\n\ntype,request.id,level\nlabel,007,2\nlabel,008,\n")
    assert rows == {
        (4, 0): {"type": "label", "request": {"id": "007"}, "level": "2"},
        (5, 1): {"type": "label", "request": {"id": "008"}},
    }


@pytest.mark.parametrize(
    ("before", "bad", "after", "message"),
    [
        (b"id,point\na,1", b'x,"1,234"', b"b,2", "'1,234', which is ambiguous: write 1234, or 1,2340"),
        (b"id;point\na;1", b"x;1,234", b"b;2", "'1,234', which is ambiguous"),
        (b"id;point\na;1,0", b"x;1.234", b"b;2", "'1.234', which is ambiguous"),
        (b"id,point\na,1", b"x,1,5", b"b,2", "3 cells and the header 2; put quotes"),
        (b"id,point\na,1", b"x", b"b,2", "1 cells and the header 2"),
        (b"id,point\na,1", b"x,nan", b"b,2", "`point` is 'nan': write a number"),
        (b"id,point,correct\na,1", b"x,1,maybe", b"b,2", "`correct` is 'maybe': write true or false"),
        (b"id,point\na,1", b'"x,1', b"b,2", "do not pair"),
        (b"id,point\na,1", b'"x,1', b'"b",2', "do not pair"),
        (b"id,point,probs\na,1,", b"x,1,{A", b"b,2,", "which is not JSON"),
        (b"id,point\na,1", b"caf\xe9,1", b"b,2", r"`caf\xe9` is not UTF-8; save the file as UTF-8"),
        (b'\n{"id":"a","point":1}', b'{"id":"caf\xe9"}', b'{"id":"b","point":2}', r'caf\xe9"}` is not UTF-8'),
        (b'\n{"id":"a","point":1}', b'{"point":"1,234"}', b'{"id":"b","point":2}', "ambiguous"),
        (b'[\n{"id":"a","point":1},', b'{"id":"}","probs":[NaN},', b'{"id":"b","point":2}]', "bare NaN"),
        (b'[\n{"id":"a","point":1},', b"null,", b'{"id":"b","point":2}]', "Expected `object`"),
    ],
)  # fmt: skip
def test_a_bad_row_is_explained_and_loses_no_other(read, before, bad, after, message):
    rows = read(b"\n".join([before, bad, after]))
    refusal = rows.pop((3, 1))
    assert isinstance(refusal, Refusal) and message in str(refusal)
    assert rows == {(2, 0): {"id": "a", "point": 1}, (4, 2): {"id": "b", "point": 2}}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CSV.encode("utf-16"), "UTF-16.*save it as .* UTF-8"),
        (LINES.encode("utf-16-be"), "UTF-16.*save the file as UTF-8"),
        (b"PK\x03\x04" + bytes(30), "a workbook"),
        (b"id,point,Point\na,1,2", "line 1 gives `point` twice"),
        (b"id,probs,probs.A\na,,1", "line 1 gives `probs` twice"),
        (b"id,point,probs.caf\xe9\na,1,1", "line 1: .* not UTF-8"),
        (gzip.compress(CSV.encode())[:-10], "ended before"),
    ],
)
def test_an_unreadable_file_names_the_cause(read, content, message):
    with pytest.raises(Failure, match=message):
        read(content)


def test_an_array_is_read_across_chunks(read):
    rows = [{"id": '\\"}]' * (number % 40), "point": number} for number in range(3000)]
    found = read("[" + ",\n".join(map(json.dumps, rows)) + "]")
    assert found == {(at + 1, at): row for at, row in enumerate(rows)}


@pytest.mark.slow
@pytest.mark.parametrize("command", ["calibrate", "replay"])
def test_commands_read_a_gzipped_spreadsheet_from_standard_input(tmp_path, command):
    rows = [{"id": n, "probs": {"A": n / 40, "B": 0.25}, "label": "A"} for n in range(30)]
    clean = tmp_path / "rows.jsonl"
    clean.write_text("\n".join(map(json.dumps, rows)))
    body = "".join(f"{n};{n / 40};0.25;A\r\n" for n in range(30)).replace(".", ",")
    saved = codecs.BOM_UTF8 + f"Scores\r\nID;Probs.A;Probs.B;Label\r\n{body}".encode()
    done = subprocess.run(
        [*COMMAND, command, "--json", "-"], input=gzip.compress(saved), capture_output=True
    )
    assert done.returncode == 0, done.stderr
    piped, expected = json.loads(done.stdout), cli_json(command, "--json", clean)
    if command == "calibrate":
        piped, expected = (each["models"]["default"]["thresholds"] for each in (piped, expected))
    assert piped == expected
