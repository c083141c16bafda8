"""A file as people really save it gives the marks of the clean file, or a message that names the cause."""

import csv
import gzip
import io
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from irt.errors import InputError
from irt.files import read_dataset, read_table
from irt.files.limits import LIMITS
from irt.files.text import tidy
from tests.intake.exams import Folder, workbook

RESPONSES = [
    ["student_id", "grade", "M1", "M2", "M3", "M4"],
    ["007", "3", "1", "0.5", "B", "2"],
    ["7", "3", "0", "1", "A", "1"],
    ["12E3", "3", "1", "0", "C", "2"],
]
ITEMS = [
    ["item_id", "scores", "key", "role"],
    ["M1", "", "", "scored"],
    ["M2", "0 0.5 1", "", ""],
    ["M3", "", "B C", "no-anchor"],
    ["M4", "", "2", ""],
]
MARKS = {"007": [1, 1, 1, 1], "12E3": [1, 0, 1, 1], "7": [0, 2, 0, 0]}
FULL_WIDTH = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}


def saved(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def each_cell(rows, change, first_column=1):
    return [rows[0], *([*row[:first_column], *map(change, row[first_column:])] for row in rows[1:])]


def as_float(pattern):
    return lambda cell: pattern.format(float(cell)) if cell.replace(".", "").isdigit() else cell


TABLE_CHANGES = {
    "title rows": lambda rows: [["Spring exam"], ["Grade", "3"], [], *rows],
    "title rows as wide as the table": lambda rows: [["Results"] + [""] * (len(rows[0]) - 1), *rows],
    "empty rows": lambda rows: [*rows[:-1], [], [""] * len(rows[-1]), rows[-1], ["  "], []],
}
CELL_CHANGES = {
    "padded headers": lambda rows: [[f" {name}  " for name in rows[0]], *rows[1:]],
    "upper-case headers": lambda rows: [[name.upper() for name in rows[0]], *rows[1:]],
    "headers as words": lambda rows: [[name.replace("_", " ").title() for name in rows[0]], *rows[1:]],
    "1.0 for 1": lambda rows: each_cell(rows, as_float("{:.1f}")),
    "exponents": lambda rows: each_cell(rows, as_float("{:.18e}"), 2),
    "lower case": lambda rows: each_cell(rows, str.lower),
    "padded cells": lambda rows: each_cell(rows, " {} ".format, 0),
    "full width": lambda rows: [[cell.translate(FULL_WIDTH) for cell in row] for row in rows],
    "a trailing delimiter": lambda rows: [[*row, ""] for row in rows],
    "columns reversed": lambda rows: [row[::-1] for row in rows],
}
SAVINGS = {
    "plain": saved,
    "semicolons": lambda rows: saved(rows, delimiter=";"),
    "decimal commas": lambda rows: saved(rows, delimiter=";").replace(".", ","),
    "tabs": lambda rows: saved(rows, delimiter="\t"),
    "all quoted": lambda rows: saved(rows, quoting=csv.QUOTE_ALL),
    "byte-order mark": lambda rows: "\ufeff" + saved(rows),
    "Windows line ends": lambda rows: saved(rows, lineterminator="\r\n"),
    "old Mac line ends": lambda rows: saved(rows, lineterminator="\r"),
    "no last line end": lambda rows: saved(rows).removesuffix("\n"),
}
WAYS = SAVINGS | {
    name: lambda rows, change=change: saved(change(rows))
    for name, change in (TABLE_CHANGES | CELL_CHANGES).items()
}


def marks_by_id(group):
    assert [item.scores for item in group.items] == [(0, 1), (0, 0.5, 1), (0, 1), (0, 1)]
    assert (group.grade, group.roles["M3"]) == ("3", "no-anchor")
    return dict(zip(group.students["student_id"], group.scoring.categories.tolist(), strict=True))


def as_long(rows):
    melted = [[*row[:2], *cell] for row in rows[1:] for cell in zip(rows[0][2:], row[2:], strict=True)]
    return [[*rows[0][:2], "item_id", "response"], *melted]


@pytest.fixture
def exam(folder):
    folder.write("items.csv", saved(ITEMS))
    return folder


@pytest.mark.parametrize("way", WAYS)
def test_responses_and_item_table_saved_in_any_way_give_the_same_marks(exam, way):
    assert marks_by_id(exam.group(WAYS[way](RESPONSES))) == MARKS
    assert marks_by_id(exam.group(WAYS[way](as_long(RESPONSES)))) == MARKS
    exam.write("items.csv", WAYS[way](ITEMS))
    assert marks_by_id(exam.group(saved(RESPONSES))) == MARKS


@given(
    st.lists(st.sampled_from(list(CELL_CHANGES)), max_size=3, unique=True),
    st.sampled_from(list(TABLE_CHANGES)),
    st.sampled_from(list(SAVINGS)),
)
def test_the_ways_combine(cell_changes, table_change, saving):
    def save(rows):
        # A later change must not find another column first.
        for name in sorted(cell_changes, key=list(CELL_CHANGES).index):
            rows = CELL_CHANGES[name](rows)
        return SAVINGS[saving](TABLE_CHANGES[table_change](rows))

    with tempfile.TemporaryDirectory() as path:
        folder = Folder(Path(path))
        items = folder.write("items.csv", save(ITEMS))
        responses = folder.write("a.csv", save(RESPONSES))
        assert marks_by_id(folder.group(responses)) == MARKS
        assert marks_by_id(read_dataset(responses, items=items).marked[0]) == MARKS


def test_gzip_workbooks_and_parquet_with_typed_cells(exam):
    typed = each_cell(RESPONSES, lambda cell: cell if cell.isalpha() else float(cell))
    pd.DataFrame(typed[1:], columns=typed[0]).to_parquet(exam.path / "a.parquet")
    offset = [["Spring exam"], [], *([None, *row] for row in typed)]
    for path in (
        exam.write("a.tsv.gz", gzip.compress(SAVINGS["tabs"](RESPONSES).encode())),
        workbook(exam.path / "a.XLSX", notes=[["Marked in May"]], answers=offset),
        exam.path / "a.parquet",
    ):
        assert marks_by_id(exam.group(path)) == MARKS


@pytest.mark.parametrize("column", [2, 4])
def test_a_spreadsheet_error_is_neither_a_blank_nor_a_wrong_answer(exam, column):
    rows = [list(row) for row in RESPONSES]
    rows[2][column] = "#REF!"
    exam.rules(blank="omitted")
    for content in (workbook(exam.path / "a.xlsx", answers=rows), saved(rows)):
        with pytest.raises(InputError, match=r"row 3: item M\d holds the spreadsheet error #REF!"):
            exam.group(content)


@pytest.mark.parametrize(
    ("saved_as", "named"), [("cp932", "shift-jis"), ("utf-16", "utf-16"), ("euc-jp", "euc-jp")]
)
def test_other_encodings_are_read_once_named_and_utf_8_always_is(exam, saved_as, named):
    text = saved(RESPONSES).replace(",3,", ",中１,")
    with pytest.raises(InputError, match=r"a.csv is not text in the encoding utf-8.*`encoding: "):
        exam.group(text.encode(saved_as))
    exam.rules(encoding=named, shared_ids="same-paper")
    exam.write(
        "items.csv",
        saved(ITEMS)
        .replace("role", "role,備考")
        .replace("\n", ",\n")
        .replace("備考,", "備考")
        .encode(saved_as),
    )
    other = text.replace("7,", "8,").replace("12E3", "9")
    group = exam.group(text.encode(saved_as), other.encode())
    assert (group.grade, len(group)) == ("中1", 6)


@given(
    st.lists(
        st.sampled_from(["高1", "山田", "○", "×", "髙橋", "ﾔﾏﾀﾞ", "ア", "北", "a"]), min_size=1, max_size=4
    )
)
def test_short_japanese_text_is_never_garbled(tmp_path_factory, words):
    path = tmp_path_factory.getbasetemp() / "words.csv"
    for encoding in ("utf-8", "cp932"):
        path.write_bytes(saved([["id", "word"], *enumerate(words)]).encode(encoding))
        assert read_table(path, encoding="cp932").cells["word"].tolist() == [tidy(word) for word in words]


def test_a_wrong_encoding_far_down_the_file_is_named(folder):
    path = folder.write("a.csv", b"id,name\n" + b"1,abcdefgh\n" * 200_000 + "2,髙橋\n".encode("cp932"))
    with pytest.raises(InputError, match="not text in the encoding utf-8"):
        read_table(path, encoding="utf-8")


HEADER = "student_id,grade,M1,M2,M3,M4\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (HEADER, "has no rows below its header"),
        (HEADER + "a,3,1,0,B,2\n\nb,3,1,0,B\n", "row 4: the row has 5 cells"),
        (HEADER + "1,a,3,1,0,B,2\n2,b,3,1,0,B,2\n", "the rows have 7 cells but the header has 6"),
        (HEADER + 'a,3,1,0,B,"2\nb,3,1,0,B,2\nc,3,1,0,B,2"\n', "row 2: a quotation mark is not closed"),
        (HEADER + "a,3,1,0,B,2\n" + HEADER, "row 3: the header is repeated"),
        ("a,3,1,0,B,2\n" + HEADER + "b,3,1,0,B,2\n", "row 1: this looks like data"),
        (HEADER + "KEY,3,1,1,B,2\na,3,1,0,B,2\n", "row 2: 'KEY' does not look like a student"),
        (HEADER + ",3,1,0,B,2\n", "row 2: the student id is missing"),
        (HEADER + "a,#N/A,1,0,B,2\n", "row 2: the grade is missing"),
        (HEADER + "1.23457E+11,3,1,0,B,2\n", "row 2: a spreadsheet has rounded the student id"),
        (HEADER + "a,3,1,0,B,2\nb,03,1,0,B,2\n", "One grade is spelled in several ways: '03', '3'"),
        ("student_id,M1,m1\na,1,0\n", "two columns are headed 'm1'"),
        ("pupil,M1\na,1\n", "'pupil' may be the student_id"),
        ("M1,M2\n1,1\n", "no column student_id.*--column student_id=NAME"),
        ("student_id,item_id\na,M1\n", "looks like a long file, but it has no column response"),
        ('student_id,wave,M1\na,"2,026",1\n', "row 2: a spreadsheet has formatted the wave"),
        ("student_id,wave,M1\na,2025,1\n", "the wave is '2025', but the file was delivered for wave 2026"),
    ],
)
def test_an_ambiguous_file_gets_a_message_with_the_cause(exam, text, message):
    with pytest.raises(InputError, match=message):
        exam.group(text)


def test_an_id_with_a_thousands_separator_is_not_taken_for_a_small_one(exam):
    group = exam.group(HEADER + '1,3,1,0,B,2\n"1,000",3,0,0,B,2\n')
    assert group.students["student_id"].tolist() == ["1", "1,000"]


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.csv.gz"])
def test_a_damaged_file_is_an_input_error(folder, name):
    with pytest.raises(InputError, match="damaged"):
        read_table(folder.write(name, gzip.compress(saved(RESPONSES).encode())[:30]))


def test_a_name_with_brackets_is_no_pattern(folder):
    folder.write("f1.csv", "a,b\nother,file\n")
    assert read_table(folder.write("f[1].csv", "a,b\nthis,file\n")).cells["a"].tolist() == ["this"]


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(LIMITS["bytes"] + 1)
    with pytest.raises(InputError, match="more than 4,000,000,000 bytes"):
        read_table(tmp_path / "huge.csv")


@pytest.mark.parametrize("layout", [list, as_long])
@pytest.mark.parametrize(
    ("unit", "limit"), [("columns", 3), ("cells", 11), ("students", 2), ("different answers", 3)]
)
def test_each_limit_is_enforced(exam, monkeypatch, layout, unit, limit):
    path = exam.write("a.csv", saved(layout(RESPONSES)))
    monkeypatch.setitem(LIMITS, unit, limit)
    with pytest.raises(InputError, match=f"more than {limit} {unit}"):
        read_dataset(path)
