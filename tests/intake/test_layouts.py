"""Files as other programs write them, and what `sources:` says about them."""

import gzip
import zipfile

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from irt.errors import InputError
from irt.files import Reading, read_dataset, read_table
from irt.files.layout import matched
from irt.files.limits import LIMITS
from irt.responses import MISSING
from programme.intake import read_catalogue, read_delivery
from programme.rules import load_rules
from tests.intake.exams import chosen, item_ids, keys_of, marks, scored, workbook

FRAME = scored(30)
MARKS = marks(FRAME)


def text_of(rows, between=","):
    return "".join(between.join(map(str, row)) + "\n" for row in rows)


@pytest.mark.parametrize(
    ("pattern", "name", "labels"),
    [
        ("{subject}_G{grade}*.csv", "/in/Maths_g５.CSV", {"subject": "Maths", "grade": "5"}),
        ("{wave}/*.xlsx", "/in/2026/a.xlsx", {"wave": "2026"}),
        ("f[1].csv", "f[1].csv", {}),
        ("a*.csv", "/a/b.csv", None),
    ],
)
def test_patterns_take_labels_from_names(pattern, name, labels):
    assert matched(pattern, name) == labels


def test_every_source_that_matches_applies_and_the_first_prevails(folder):
    sources = {
        "north*": {"labels": {"school": "N"}, "ignore": ["seat"]},
        "{school}_{grade}.csv": {"ignore": ["x"]},
    }
    folder.rules(sources=sources)
    group = folder.group(folder.deliver(FRAME.assign(seat=1, x=2), "north_G5.csv"))
    assert (group.grade, set(group.attributes["school"])) == ("G5", {"N"})
    with pytest.raises(InputError, match="pupil is not a role"):
        Reading.checked({"sources": {"{pupil}.csv": {}}})


def test_a_grade_and_subject_can_be_given_for_a_frame_that_lacks_them(folder):
    rules, catalogue = load_rules(folder.path), read_catalogue(folder.path)
    answers = read_delivery(FRAME, rules, catalogue, "2026", grade="5", subject="maths", name="query")
    assert (answers.source, list(answers.rows_by_wave), set(answers.sittings["grade"])) == (
        "query",
        [("maths", "2026")],
        {"5"},
    )
    with pytest.raises(InputError, match="the grade is '4', but the file was delivered for grade 5"):
        read_delivery(FRAME.assign(grade=4), rules, catalogue, "2026", grade="5")


def test_only_the_named_columns_hold_answers_and_the_rest_are_named(folder):
    folder.rules(answers="M*")
    answers = folder.deliver(FRAME.assign(remark="x")).answers
    assert (list(answers.columns), answers.notes) == (item_ids(12), ("Left out the columns 'remark'.",))


def test_no_sheet_of_students_goes_unread(folder):
    path = workbook(
        folder.path / "a.xlsx", **{"Class A": FRAME[:10], "Class B": FRAME[10:], "Notes": [["May"]]}
    )
    with pytest.raises(InputError, match=r'`sheet: \["Class \{class\}"\]`'):
        folder.group(path)
    folder.rules(sheet="Class A")
    with pytest.raises(InputError, match="Class B would not be read"):
        folder.group(path)
    folder.rules(sheet="Class A", skip_sheets="Class B")
    assert folder.deliver(path).answers.notes == ("Left out the sheets Class B, Notes.",)
    folder.rules(sheet="Class {class}")
    group = folder.group(path)
    assert (group.scoring.categories == MARKS).all()
    assert group.attributes["class"].tolist() == ["A"] * 10 + ["B"] * 20
    assert group.students[["file", "row"]].iloc[10].tolist() == ["a.xlsx, sheet Class B", 2]


def test_a_sheet_with_other_items_or_its_header_elsewhere_is_not_passed_over(folder):
    folder.rules(sheet="G{grade}")
    other = FRAME[10:].rename(columns=lambda name: name.replace("M1", "N2"))
    with pytest.raises(InputError, match=r"not in items.csv: N201"):
        folder.group(workbook(folder.path / "a.xlsx", G1=FRAME[:10], G2=other))
    folder.rules(sheet="*", header=1)
    lower = [["Results"], list(FRAME), *FRAME[10:].to_numpy().tolist()]
    with pytest.raises(InputError, match="the sheets a and b differ"):
        folder.group(workbook(folder.path / "a.xlsx", a=FRAME[:10], b=lower))


def test_a_sheet_that_lacks_a_column_does_not_get_blanks_for_it(folder):
    folder.rules(sheet="*", blank="omitted")
    path = workbook(folder.path / "a.xlsx", a=FRAME[:10], b=FRAME[10:].drop(columns="M112"))
    with pytest.raises(InputError, match="the sheets a and b differ in the columns 'M112'"):
        folder.group(path)


def test_a_header_of_two_rows_is_joined(folder):
    rows = [["student_id", "A", None, "B", None], [None, "(a)", "(b)", 1, 2], ["s", 1, 0, 0, 1]]
    folder.items(["A(a)", "A(b)", "B-1", "B-2"])
    path = workbook(folder.path / "a.xlsx", ["A1:A2", "B1:C1", "D1:E1"], marks=rows)
    assert folder.group(path).scoring.categories.tolist() == [[1, 0, 0, 1]]
    folder.rules(header=[1, 2])
    assert folder.group(text_of(rows).replace("None", "")).scoring.categories.tolist() == [[1, 0, 0, 1]]


@pytest.mark.parametrize("saved", ["", "0"])
def test_formulas_without_values_stop_only_where_they_are_used(folder, saved):
    path = workbook(folder.path / "b.xlsx", marks=FRAME.assign(M112="=1", total="=SUM(B2:M2)"))
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(folder.path / "a.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"<v />", f"<v>{saved}</v>".encode()))
    folder.rules(ignore="total")
    with pytest.raises(InputError, match=r"the formulas in 'M112' have no saved values. Open"):
        folder.group(folder.path / "a.xlsx")
    folder.rules(ignore=["total", "M112"])
    assert (folder.group(folder.path / "a.xlsx").scoring.categories == MARKS[:, :11]).all()


def test_a_string_of_answers_keeps_its_blanks_in_place(folder):
    folder.items(["Q1", "Q2", "Q3"], key="A")
    folder.rules(split={"marks": "Q"}, blank="not-presented", codes={"not_presented": "欠"})
    group = folder.group("student_id,marks\na, AB\nb,BA \nc,欠\nd,AAA\n")
    assert group.scoring.categories.tolist() == [[MISSING, 1, 0], [0, 1, MISSING], [MISSING] * 3, [1, 1, 1]]
    with pytest.raises(InputError, match="row 4: column marks has 2 characters where other rows have 3"):
        folder.group("student_id,marks\na,AAB\nb,BAA\nc,AA\n")
    with pytest.raises(InputError, match="rounded the answers"):
        folder.group("student_id,marks\na,1.2E+24\n")


def moodle():
    header = ["Last name", "ID number", "Status", "Grade/24.00", *(f"Q. {n} /2.00" for n in range(1, 13))]
    rows = [
        ["X", 100 + at, "Finished", 2 * own.sum(), *np.where(own, "2.00", ["-", "0.00"] * 6)]
        for at, own in enumerate(MARKS)
    ]
    return text_of([header, *rows, ["Overall average", "", "", 12.3, *(2 * MARKS.mean(axis=0)).round(2)]])


def google_forms():
    titles = ["Student ID", *["Choose one"] * 12]
    header = [title + part for title in titles for part in ("", " [Score]", " [Feedback]")]
    rows = [
        ["noon", 100 + at, "-- / 0", "", *(f"x,{mark}.00 / 1," for mark in own)]
        for at, own in enumerate(MARKS)
    ]
    return text_of([["Timestamp", *header], *rows])


def canvas():
    header = [
        "name,id,sis_id,section,submitted,attempt,70: Consent?,0.0",
        *(f"{710 + n}: Why?,2.0" for n in range(12)),
        "score",
    ]
    rows = [
        [f"X,{at},{100 + at},A,noon,1,yes,0.0", *(f"x,{2.0 * mark}" for mark in own), 9]
        for at, own in enumerate(MARKS)
    ]
    return text_of([header, *rows])


def warehouse():
    rows = [(100 + at, item + 1, mark) for (at, item), mark in np.ndenumerate(MARKS)]
    return text_of([["id", "item", "resp"], *rows])


def fixed_width():
    return "".join(f"{100 + at:6}  {''.join(map(str, own))}\n" for at, own in enumerate(MARKS))


def aligned():
    return text_of([[100 + at, *own] for at, own in enumerate(MARKS)], " ")


def spaces():
    return text_of([['"id"', *item_ids(12)], *([100 + at, *own] for at, own in enumerate(MARKS))], "  ")


@pytest.mark.parametrize("export", [moodle, google_forms, canvas, warehouse, fixed_width, aligned, spaces])
def test_another_programs_file_gives_the_students_marks(folder, vertiscale, export):
    path, new = folder.write("a.txt", export()), folder.path / "new"
    dataset = read_dataset(path)
    assert (dataset.responses.categories == MARKS).all()
    assert dataset.students["student_id"].tolist() == [str(100 + at) for at in range(30)]
    assert vertiscale("init", new, "--from", path).status == 0
    for name in ("programme.yaml", "items.csv"):
        folder.write(name, (new / name).read_bytes())
    assert (folder.group(path).scoring.categories.sum(axis=1) == MARKS.sum(axis=1)).all()


@pytest.mark.parametrize(
    "layout", [{"format": "spaces"}, {"format": "moodle"}, {"positions": {"student_id": 1}}]
)
def test_an_empty_file_of_any_layout_is_an_input_error(folder, layout):
    folder.rules(**layout)
    with pytest.raises(InputError, match=r"is empty|has no rows"):
        folder.group("")


def test_fixed_positions_count_the_bytes_of_shift_jis_and_leave_nothing_unread(folder):
    folder.items(["Q1", "Q2"])
    layout = {"encoding": "cp932", "split": {"marks": "Q"}}
    content = "a山田  10\nb林    01\n".encode("cp932")
    folder.rules(positions={"student_id": "1", "name": "2-7", "marks": "8-9"}, **layout)
    group = folder.group(content)
    assert (group.names.tolist(), group.scoring.categories.tolist()) == (["山田", "林"], [[1, 0], [0, 1]])
    folder.rules(positions={"student_id": "1", "name": "2-7", "marks": "8"}, **layout)
    with pytest.raises(InputError, match="text outside its `positions:`, at 9"):
        folder.group(content)


def test_spss_keeps_its_codes_for_missing_values_and_stata_is_read(folder):
    frame = FRAME.astype(dict.fromkeys(item_ids(12), float))
    pyreadstat.write_dta(frame, folder.path / "a.dta")
    assert (folder.group(folder.path / "a.dta").scoring.categories == MARKS).all()
    frame.loc[0, "M101"] = 9
    pyreadstat.write_sav(frame, folder.path / "a.sav", missing_ranges={"M101": [9]})
    folder.rules(codes={"omitted": 9}, blank="not-presented")
    assert folder.group(folder.path / "a.sav").scoring.categories[0, 0] == 0
    with pytest.raises(InputError, match="damaged"):
        read_table(folder.write("b.sav", "no"))


def test_long_ids_stored_as_doubles_are_exact_or_refused(folder):
    pd.DataFrame({"student_id": [987654321012.0], "M101": 1}).to_parquet(folder.path / "a.parquet")
    assert folder.group(folder.path / "a.parquet").students["student_id"].tolist() == ["987654321012"]
    pd.DataFrame({"student_id": [2.0**53 + 2], "M101": 1}).to_parquet(folder.path / "a.parquet")
    with pytest.raises(InputError, match="rounded the student id"):
        folder.group(folder.path / "a.parquet")


@pytest.mark.parametrize(
    ("start", "kind"), [(b"%PDF-1.7", "PDF"), (b"SQLite format 3\0", "SQLite"), (b'[{"a": 1}]', "JSON")]
)
def test_any_other_format_is_refused_as_what_it_is(folder, start, kind):
    with pytest.raises(InputError, match=f"a.csv is (a )?{kind}"):
        folder.group(start)


def test_an_empty_row_keeps_its_number_where_there_are_no_ids(folder):
    frame = FRAME.drop(columns="student_id")
    frame.iloc[[0, 7, 29]] = None
    expected = np.where(frame.isna(), MISSING, MARKS)
    assert (read_dataset(frame).responses.categories == expected).all()
    assert (read_dataset(folder.write("a.csv", frame)).responses.categories == expected[:29]).all()


def test_patterns_with_counts_stand_for_that_many_students():
    patterns = pd.DataFrame({"a1": [0, 1, 1], "a2": [1, 0, 1], "a3": [0, 0, 1], "Count": [2, 0, 11]})
    assert read_dataset(patterns).responses.categories.tolist() == [[0, 1, 0]] * 2 + [[1, 1, 1]] * 11
    with pytest.raises(InputError, match="row 1: column Count counts students"):
        read_dataset(patterns.assign(Count=0.5))


@pytest.mark.parametrize("codes", [[0, 11, 12, 21], [10, 70, 10, 70]])
def test_two_digit_score_codes_are_not_taken_for_ordered_scores(codes):
    with pytest.raises(InputError, match=r"column M112 .* looks like a code"):
        read_dataset(FRAME[:28].assign(M112=codes * 7))


def test_a_stray_cell_is_refused_before_its_sheet_is_loaded(folder, monkeypatch):
    path = workbook(folder.path / "b.xlsx", marks=[["student_id", "M101"], ["a", 1], [None, None, "x"]])
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(folder.path / "a.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b'r="C3"', b'r="ZZ900000"'))
    monkeypatch.delattr("irt.files.workbook.CalamineWorkbook")
    with pytest.raises(InputError, match="reaches to row 900,000 and column 702"):
        read_table(folder.path / "a.xlsx")


@pytest.mark.parametrize(("unit", "line"), [("bytes", b"a" * 999 + b",1\n"), ("students", b"a,1\n")])
def test_limits_apply_to_what_is_unpacked_before_it_is_parsed(folder, monkeypatch, unit, line):
    path = folder.write("a.csv.gz", gzip.compress(b"student_id,M101\n" + line * 200_000, 1))
    monkeypatch.setitem(LIMITS, unit, 100_000 if unit == "students" else 10_000_000)
    monkeypatch.delattr("pyarrow.csv.open_csv")
    with pytest.raises(InputError, match=f"more than .* {unit}"):
        read_table(path)


def teachers_workbook(path, frame):
    """A sheet for each class, with a title, topics, the key, an absent student and averages."""
    answers = chosen(frame, "アイウエ")
    sheets = {}
    for number, rows in enumerate(np.array_split(answers.to_numpy(), 2), 1):
        body = [[row[0], f"生徒{row[0]}", "男女"[at % 2], *row[1:], at] for at, row in enumerate(rows)]
        sheets[f"{number}組"] = [
            ["期末テスト"],
            [None] * 3 + ["読解"] * 12,
            ["受験番号", "氏名", "性別", *(f"問{n}" for n in range(1, 13)), "得点"],
            ["正解", None, None, *keys_of(12, "アイウエ").values()],
            *body,
            [f"{frame['student_id'][0]}{number}", "欠席者", "男", *["欠"] * 12],
            [None, "平均", None, *[0.5] * 12],
        ]
    return workbook(path, **sheets)


def test_from_teachers_workbooks_to_year_two(folder, vertiscale):
    frames = {"中1": scored(40), "中2": scored(40, seed=1, first=100)}
    paths = [
        teachers_workbook(folder.path / f"2026年度_{grade}.xlsx", frame) for grade, frame in frames.items()
    ]
    (folder.path / "programme.yaml").unlink()
    (folder.path / "items.csv").unlink()
    first = vertiscale("init", folder.path, "--from", *paths)
    assert (
        "2026年度_中1.xlsx: 42 students, 12 items (問1 to 問12); wave 2026; grade 中1; sheets 1組, 2組"
        in first.out
    )
    assert "Still to settle" in first.out
    forms = pd.read_csv(folder.path / "forms.csv", dtype=str)
    folder.write("forms.csv", forms.assign(item_id=item_ids(24)).to_csv(index=False).encode("cp932"))
    assert "Still to settle" not in vertiscale("init", folder.path, "--from", *paths).out
    groups = folder.sitting(*paths).groups
    for grade, frame in frames.items():
        sat = groups[grade].students["status"] == "scored"
        assert (groups[grade].scoring.categories[sat] == marks(frame)).all()
    assert list(groups["中2"].attributes) == ["class", "性別"]

    rules = (folder.path / "programme.yaml").read_text(encoding="utf-8").splitlines()
    strings = chosen(scored(40, seed=2), "アイウエ").filter(regex="^M").sum(axis=1)
    marked = pd.DataFrame({"学籍番号": range(40), "解答": strings}).to_csv(index=False).encode("cp932")
    path = folder.write("reader_中1.csv", marked)
    with pytest.raises(InputError, match=r'(?s)`encoding: "cp932"`.*`columns: .*`split: \{"解答": "問"\}`'):
        folder.deliver(path, wave="2027")
    assert "count positions (1)" in vertiscale("init", folder.path, "--from", path, "--wave", "2027").out
    assert set(rules) < set((folder.path / "programme.yaml").read_text(encoding="utf-8").splitlines())
    assert len(folder.deliver(path, wave="2027").answers.columns) == 12
    assert len(folder.sitting(*paths).groups["中1"]) == 42
