import gzip
import io
import json
import zipfile
from datetime import date
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.logs import inspect_archive
from support.readers import SECRET, refusal, saved, workbook

from evalgap.files import limits
from evalgap.files.tables import read_table, stream_rows
from evalgap.files.write import csv_text

KNOWN = ("task", "gold")
ROWS = [{"task": "Café, or tea?", "gold": "007"}, {"task": "Open?", "gold": "no"}]
CLEAN = 'task,gold\n"Café, or tea?",007\nOpen?,no\n'
SHEET = [list(KNOWN), *(list(row.values()) for row in ROWS)]
FORMS = {
    "clean.csv": CLEAN,
    "mark.csv": CLEAN.encode("utf-8-sig"),
    "wide.csv": CLEAN.encode("utf-16"),
    "unmarked.csv": CLEAN.encode("utf-16-be"),
    "windows.csv": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "mac.csv": CLEAN.replace("\n", "\r"),
    "semicolons.csv": "task;gold\nCafé, or tea?;007\nOpen?;no",
    "declared.csv": "sep=|\ntask|gold\nCafé, or tea?|007\nOpen?|no\n",
    "tabs.txt": "task\tgold\nCafé, or tea?\t007\nOpen?\tno\n",
    "spaced.csv": ' Task , GOLD\n\n"Café, or tea?", ="007"\n,\nOpen? , no \n\n',
    "titled.csv": f"Questions, second batch\nBy,ci\n\n{CLEAN}",
    "indexed.csv": ',task,gold,\n0,"Café, or tea?",007,\n1,Open?,no,\n',
    "joined.csv": 'task,gold\n"Café, or tea?",007\n\ufefftask,gold\nOpen?,no\n',
    "list.json": json.dumps(ROWS, indent=1),
    "wrapped.json": json.dumps({"format": 1, "rows": ROWS}),
    "lines.jsonl": "\n\n".join(map(json.dumps, ROWS)),
    "pretty.jsonl": "\n".join(json.dumps(row, indent=1) for row in ROWS),
    "list.yaml": "- {task: 'Café, or tea?', gold: 007}\n- task: Open?\n  Gold: no\n",
    "documents.yaml": "---\ntask: Café, or tea?\ngold: 007\n---\ntask: Open?\ngold: no\n",
    "packed.csv.gz": gzip.compress(CLEAN.encode("cp1252")),
    "packed.jsonl.gz": gzip.compress("\n".join(map(json.dumps, ROWS)).encode()),
    "unpacked.csv.gz": CLEAN,
    "columns.parquet": pd.DataFrame(ROWS, index=[7, 3]).to_parquet(),
    "book.xlsx": workbook([["Read me"]], [["Questions"], [], *SHEET]),
}


def texts(rows):
    return [{name: row.text(name) for name in row.cells} for row in rows]


@pytest.mark.parametrize("name", FORMS)
def test_every_way_of_saving_a_table_gives_the_same_rows(tmp_path, monkeypatch, name):
    path = saved(tmp_path, FORMS[name], name)
    assert texts(read_table(path, known=KNOWN).rows) == ROWS
    assert texts(stream_rows(path, known=KNOWN)) == ROWS
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(path.read_bytes())))
    assert texts(read_table(Path("-"), known=KNOWN).rows) == ROWS


@pytest.mark.parametrize(
    ("name", "content", "lines"),
    [
        ("a.csv", 'Title\n\ntask,gold\n"a\nb",1\n\nc,2\n', [4, 7]),
        ("a.csv", "Title\ntask,gold\na,1\nb,2\n", [3, 4]),
        ("a.json", '{"rows": [\n{"task":\n"a"},\n\n{"task": "b"}]}', [2, 5]),
        ("a.jsonl", '\n{"task": "a\u2028b"}\n\n{"task": "b"}', [2, 4]),
        ("a.yaml", "# note\n- task: a\n  gold: 1\n- task: b\n", [2, 4]),
        ("a.xlsx", workbook([[], KNOWN, ["a"], [], ["b"]]), [3, 5]),
    ],
    ids=["quoted", "plain", "json", "jsonl", "yaml", "xlsx"],
)
def test_a_row_keeps_the_line_on_which_it_starts(tmp_path, name, content, lines):
    assert list(read_table(saved(tmp_path, content, name), known=KNOWN).lines) == lines


FAULTY = {
    "long.csv": (f"task,gold\na,1\n{SECRET},0,5\n", ":3: cell 3 has no column"),
    "short.csv": (f"task,gold\n{SECRET}\na,1,2\n", ":2: the row has 1 of the 2 cells"),
    "open.csv": (f'task,gold\na,1\n"{SECRET},1\nb,2\n', ":3: a quoted cell is not closed"),
    "twice.csv": ("task,gold,Gold\na,1,2\n", ":1: columns 2 and 3 have the same name, gold"),
    "mixed.csv": ("task\né\n".encode() + f"{SECRET}é\n".encode("cp1252"), ":2: the text's enc"),
    "cyrillic.csv": ("task\nпривет\n".encode("cp1251"), ":2: the text's encoding"),
    "stray.csv": ("task\nпривет\n".encode() + b"\xff\n", ":2: the text's encoding"),
    "empty.csv": ("\n \n", "is empty"),
    "cut.jsonl": (f'{{"task": "a"}}\n{{"task": "{SECRET}', ":2: the record is not valid JSON"),
    "key.json": (f'[\n{{"task": "{SECRET}", "task": "b"}}]', ":2: the record has the key task"),
    "deep.json": ("[" * 100_000, "nested over the limit"),
    "deeper.jsonl": ('{"task":' + "[" * 70 + "]" * 70 + "}", "nested over the limit"),
    "scalars.json": (f'["{SECRET}"]', ":1: a row must be a mapping"),
    "newer.json": ('{"format": 2, "rows": []}', "Upgrade evalgap"),
    "broken.xlsx": (FORMS["book.xlsx"][:500], "is damaged"),
    "cut.csv.gz": (FORMS["packed.csv.gz"][:-12], "is damaged or cut short"),
    "cut.parquet": (FORMS["columns.parquet"][:-12], "is a damaged Parquet file"),
    "keys.json": ('{"rows": [{"task": "a"}], "rows": [{"task": "b"}]}', "has a key twice"),
    "two.xlsx": (workbook(SHEET, SHEET), "could each be the table"),
}


@pytest.mark.parametrize("name", FAULTY)
def test_a_doubtful_file_is_refused_by_line_and_cause_and_never_quoted(tmp_path, name):
    content, cause = FAULTY[name]
    assert cause in refusal(read_table, saved(tmp_path, content, name), known=KNOWN)


def test_a_missing_file_and_a_folder_are_named(tmp_path):
    assert "does not exist" in refusal(read_table, tmp_path / "absent.csv")
    assert "is a folder" in refusal(read_table, tmp_path)


def test_a_mapped_column_takes_the_place_of_one_with_its_name(tmp_path):
    path = saved(tmp_path, "task,gold,Right Answer\na,old,new\n")
    table = read_table(path, known=KNOWN, columns={"gold": "right answer"})
    assert texts(table.rows) == [{"task": "a", "gold": "new"}]
    assert 'no column "Key"' in refusal(read_table, path, columns={"gold": "Key"})


def test_json_numbers_and_booleans_read_as_they_were_written(tmp_path):
    path = saved(tmp_path, '[{"gold": 1.50}, {"gold": 7}, {"gold": false}, {"gold": 0}]', "a.json")
    assert [row.text("gold") for row in read_table(path).rows] == ["1.50", "7", "false", "0"]


def test_spreadsheet_cells_read_as_they_are_shown(tmp_path):
    def dress(sheet):
        sheet["B2"].number_format, sheet["B3"].number_format = "000", "0%"
        sheet.merge_cells("A2:A3")

    content = workbook([KNOWN, ["a", 7], [None, 0.85], ["b", 42.0], ["c", "=1+1"]], edit=dress)
    *rows, formula = read_table(saved(tmp_path, content, "a.xlsx")).rows
    assert [list(row.values()) for row in texts(rows)] == [["a", "007"], ["a", "85%"], ["b", "42"]]
    assert ":5: gold is a formula with no saved result" in refusal(formula.text, "gold")


def test_a_workbook_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", limits.MEGABYTE)
    path = tmp_path / "a.xlsx"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 2 * limits.MEGABYTE)
    assert "unpacks to over the limit of 1 MB" in refusal(read_table, path)


@pytest.mark.parametrize(("start", "row"), [("task,gold\n", "a,1\n"), ("", '{"task": "a"}\n')])
def test_streaming_gives_a_row_before_the_file_is_read(monkeypatch, start, row):
    source = io.BytesIO((start + row * 1_000_000).encode())
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(source))
    rows = stream_rows(Path("-"))
    assert next(rows).text("task") == "a"
    assert source.tell() < 2 * limits.MEGABYTE


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_characters_and_line_ends_survive_the_edge_of_a_chunk(tmp_path, monkeypatch, encoding):
    monkeypatch.setattr(limits, "MEGABYTE", 23)
    content = ("task,gold\r\n" + "né,1\r\n" * 20).encode(encoding)
    rows = list(stream_rows(saved(tmp_path, content)))
    assert [(row.line, row.text("task")) for row in rows] == [(n, "né") for n in range(2, 22)]


@pytest.mark.parametrize("cell", ["é", "£5 ½ ñ", "it’s"])
def test_windows_text_is_read_however_late_or_little(tmp_path, monkeypatch, cell):
    monkeypatch.setattr(limits, "MEGABYTE", 64)
    content = ("task\n" + "plain\n" * 40 + cell).encode("cp1252")
    assert read_table(saved(tmp_path, content)).cells["task"][-1] == cell


@given(st.text("ab é£€😀∑\u0301“你п½\x1b#$", min_size=1).map(str.strip).filter(bool))
def test_utf8_is_never_taken_for_another_encoding(cell):
    table = read_table(Path("a.csv"), content=f"task,gold\n1,{cell}".encode())
    assert table.cells["gold"] == [cell]


def test_parquet_keeps_lists_and_gives_dates_and_decimals_as_text():
    row = {"choices": ["a", "b"], "day": date(2026, 12, 14), "gold": Decimal("1.50"), "n": None}
    [read] = read_table(Path("a"), content=pd.DataFrame([row]).to_parquet()).rows
    assert read.cells == {"choices": ["a", "b"], "day": "2026-12-14", "gold": "1.50"}


def with_one_long_row(cells):
    source, packed = zipfile.ZipFile(io.BytesIO(workbook(SHEET))), io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in source.namelist():
            archive.writestr(name, source.read(name).replace(b"</row>", cells + b"</row>", 1))
    return packed.getvalue()


@pytest.mark.parametrize(
    "bomb",
    [
        lambda: with_one_long_row(b"<c><v>1</v></c>" * 200_000),
        lambda: gzip.compress(b'{"task": [' + b"{}," * 2_000_000 + b"{}]}"),
        lambda: gzip.compress(b"task,gold\n" + b"a,1\n" * 2_000_000),
    ],
    ids=["xlsx", "json", "csv"],
)
def test_a_small_file_that_would_fill_memory_is_refused(monkeypatch, bomb):
    monkeypatch.setattr(limits, "PACKED_VALUES", 10_000)
    assert "the limit for a file of its size" in refusal(read_table, Path("a"), content=bomb())


def test_a_workbook_with_one_huge_row_is_refused():
    content = with_one_long_row(b'<c t="str"><v>' + b"ab " * 2_000_000 + b"</v></c>")
    assert "has a row over the limit" in refusal(read_table, Path("a"), content=content)


def test_an_inspect_log_is_not_called_a_damaged_workbook(tmp_path):
    assert "is an Inspect log" in refusal(read_table, inspect_archive(tmp_path, []))


def test_no_written_cell_is_a_formula_and_negative_numbers_stay_numbers():
    row = ["=1+1", "+x", "@x", "-1+2", "\t=x", "a;=b", -0.5, "-3", 2.0, float("nan"), None, True]
    assert csv_text(["=a"], [row]) == "'=a\n'=1+1,'+x,'@x,'-1+2,\"'\t=x\",\"a;=b\",-0.5,-3,2,,,1\n"


@given(st.lists(st.text("ab1,;\"'=+-@ \né", min_size=1).map(str.strip), min_size=1, max_size=6))
def test_written_cells_read_back_the_same(tmp_path_factory, cells):
    path = saved(tmp_path_factory.mktemp("trip"), csv_text(KNOWN, enumerate(cells)))
    assert [row.text("gold") for row in read_table(path, known=KNOWN).rows] == cells


@pytest.mark.parametrize("row", ["1,2,3,4\n", '{"a": 1, "b": 2, "c": 3, "d": 4}\n'])
def test_too_many_cells_are_refused_before_any_row_is_parsed(monkeypatch, row):
    monkeypatch.setattr(limits, "CELLS", 399)
    monkeypatch.setattr("evalgap.files.tables._open", None)
    assert "over the limit of 399" in refusal(read_table, Path("a"), content=row.encode() * 100)
