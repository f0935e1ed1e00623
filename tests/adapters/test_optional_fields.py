"""`items`, `relevant` and `segments` in files, where a model reads them and where none does."""

import pytest

from monitor.adapters.readers.rows import read_rows
from monitor.formats.errors import Failure
from monitor.runners.offline.examples import read_examples
from tests.support.core import config_of
from tests.support.processes import cli_json

CONFIG = config_of({"task": "items", "segments": ["language"]})
ITEMS = CONFIG.models
ROW = {
    "id": "1",
    "items": {"Faq": 0.75, "a.pdf": 0.25},
    "relevant": ["Faq", "007"],
    "segments": {"language": "NA"},
}
COLUMNS = (
    "id,items.Faq,items.a.pdf,items.unlisted,relevant.0,relevant.1,relevant.2,segments.language\n"
)
CELLS = "id,items,relevant,segments\n"
FORMS = {
    "columns": COLUMNS + "1,0.75,0.25,,Faq,007,,NA",
    "header case": COLUMNS.replace("items", "Items").replace("rel", "REL").replace("seg", "Seg")
    + "1,75%,0.25,NA,Faq,007,,NA",
    "decimal commas": COLUMNS.replace(",", ";") + "1;0,75;0,25;;Faq;007;;NA",
    "JSON cells": CELLS
    + '1,"{""Faq"": 0.75, ""a.pdf"": 0.25}","[""Faq"", ""007""]","{""language"": ""NA""}"',
    "Python cells": CELLS
    + """1,"{'Faq': 0.75, 'a.pdf': 0.25}","['Faq', '007']",{'language': 'NA'}""",
    "lines": '{"id": "1", "Items": {"Faq": "0,75", "a.pdf": 0.25}, "Relevant": ["Faq", "007"], '
    '"SEGMENTS": {"language": "NA"}}',
}


@pytest.fixture
def read(tmp_path):
    def rows(content, models=ITEMS):
        (tmp_path / "rows").write_text(content)
        return list(read_rows(tmp_path / "rows", models=models))

    return rows


@pytest.mark.parametrize("models", [ITEMS, None], ids=["configured", "inferred"])
@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_row(read, form, models):
    (row,) = read(FORMS[form], models)
    assert {name: row.fields[name] for name in ROW} == ROW


@pytest.mark.parametrize(
    ("bad", "said"),
    [
        ("2,0.5,0.5,a,de", "`relevant` is 'a': write a list"),
        ('2,0.5,0.5,"a,b",de', "`relevant` is 'a,b': write a list"),
        ("2,0.5,0.5,[a],de", "`relevant` is '[a]': write a list"),
        ("2,high,0.5,[],de", "`items.a` is 'high': write a number"),
        ('2,"1,234",0.5,[],de', "`items.a` is '1,234', which is ambiguous"),
        ("2,0.5", "the row has 2 cells"),
        (f"2,0.5,0.5,[],{'x' * 300}", "`segments.language` must be a name"),
    ],
    ids=lambda each: each[:16],
)
def test_a_bad_cell_refuses_its_row_alone_and_is_named(read, bad, said):
    rows = read(f"id,items.a,items.b,relevant,segments.language\n{bad}\n3,0.5,0.5,[],de")
    refusals = []
    examples, _ = read_examples(CONFIG, [rows], None, lambda refusal, _: refusals.append(refusal))
    assert [(each.truth, each.segments) for each in examples] == [([], {"language": "de"})]
    (refusal,) = refusals
    assert said in str(refusal)


def test_a_segments_name_may_be_in_capitals(read):
    rows = read("id,items.a,relevant,SEGMENTS.LANGUAGE\n1,0.5,[],DE")
    (example,), _ = read_examples(CONFIG, [rows], None, pytest.fail)
    assert example.segments == {"language": "DE"}


def test_two_columns_for_one_item_fail_the_file(read):
    with pytest.raises(Failure, match=r"`items\.a` twice"):
        read("id,items.a,Items.a\n1,0.5,0.6")


def test_served_classes_is_read_from_a_cell(read):
    (row,) = read('id,probs.A,served.threshold,served.classes\n1,1,0.5,"[""A""]"')
    assert row.fields["served"] == {"threshold": 0.5, "classes": ["A"]}


def test_beside_another_task_the_names_refuse_nothing_even_with_no_config(read):
    (row,) = read('id,point,items.x,items.y,relevant,segments\n1,1.234,"1,2",pen,[,{', None)
    assert row.fields["point"] == 1.234


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            "id,point,items.sku,items.a.b,relevant.0,segments\n1,2,007,NA,x,[1]",
            {"items": {"sku": "007", "a": {"b": "NA"}}, "relevant": {"0": "x"}, "segments": "[1]"},
        ),
        (
            '{"id": "1", "point": 2, "items": ["007"], "Segments": 1}',
            {"items": ["007"], "Segments": 1},
        ),
    ],
)
def test_where_no_model_reads_them_they_stay_as_written(read, content, expected):
    (row,) = read(content, config_of({"task": "interval"}).models)
    assert row.fields == {"id": "1", "point": 2, **expected}


@pytest.mark.slow
def test_a_mapping_still_reads_a_field_called_items_as_text(tmp_path):
    (tmp_path / "log.csv").write_text("id,items.sku,point\n1,007,2\n")
    (tmp_path / "monitor.yaml").write_text("""
        models: {m: {task: interval}}
        inputs:
          - {topic: t, kind: prediction, fields: {id: value.id, point: value.point, group: value.items.sku}}
    """)
    summary = cli_json("replay", "-c", "monitor.yaml", "log.csv", "--json", cwd=tmp_path)
    assert [stream["group"] for stream in summary["streams"]] == ["*", "007"]
