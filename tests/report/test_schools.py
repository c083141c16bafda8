import io
import re
import zipfile
from html import unescape

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from irt import scoring
from irt.errors import InputError
from irt.report.hiding import hidden_parts
from tests.report.example import LEVELS, SCRIPT
from tests.report.shapes import schools_of

SCALE = scoring.Scale(levels=LEVELS, cuts=dict.fromkeys("34", (420, 500, 600))).pinned()
HOSTILE = [
    "=1+1",
    '=HYPERLINK("x","y")',
    "+1",
    "-1",
    "@SUM(A1)",
    "{=1}",
    "007",
    "mailto:x",
    SCRIPT,
    "_x0041_",
    "<r>&</r>",
]


def students(classes, lead=(), gain=()):
    """Grade 3 in 2025 and grade 4 in 2026. `classes` gives the size of each school and class."""
    rng = np.random.default_rng(5)
    rows = [(school, name) for (school, name), size in classes.items() for _ in range(size)]
    who = pd.DataFrame(rows, columns=["school", "class"])
    who = who.assign(student_id=[f"id-{k}" for k in who.index], name=[f"name-{k}" for k in who.index])
    start = rng.normal(size=len(who)) + who["school"].isin(lead)
    end = start + 0.5 + rng.normal(0, 0.3, len(who)) + 0.6 * who["school"].isin(gain)
    waves = [who.assign(wave="2025", grade="3", theta=start), who.assign(wave="2026", grade="4", theta=end)]
    return pd.concat(waves, ignore_index=True).assign(theta_se=0.3, status="scored")


def reports_of(rows, **options):
    return schools_of(scoring.scaled_scores(rows, SCALE), SCALE, **options)


def words(html):
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", html.partition("<body>")[2])).split())


def sheets(path):
    book = openpyxl.load_workbook(path)
    cells = {sheet.title: list(sheet.iter_rows(min_row=3, values_only=True)) for sheet in book}
    return {name: pd.DataFrame(rows[1:], columns=rows[0]) for name, rows in cells.items()}


@pytest.fixture(scope="module")
def rows():
    sizes = {
        ("North", "A"): 40,
        ("North", "B"): 30,
        ("North", "C"): 3,
        ("South", "A"): 60,
        ("South", "B"): 60,
    }
    return students(sizes, lead=["North"], gain=["North"])


@pytest.fixture(scope="module")
def reports(rows):
    earned = np.random.default_rng(1).binomial(
        10, np.where(rows["class"] + rows["school"] == "BSouth", 0.2, 0.5)
    )
    return reports_of(rows, earned=earned, release=2)


@pytest.fixture(scope="module")
def folder(reports, tmp_path_factory):
    return reports.write(tmp_path_factory.mktemp("reports"))[0].parent


def test_the_page_opens_with_what_was_planted(reports, rows):
    now = scoring.scaled_scores(rows, SCALE).query("wave == '2026'")
    lead = now.loc[now["school"] == "North", "scaled_score"].mean() - now["scaled_score"].mean()
    north, south = (words(reports.page(school)).partition("The dot")[0] for school in ("North", "South"))
    assert f"Clearly above the average of all schools: Grade 4 (+{lead:.0f})." in north
    assert "Students grew more than others" in north and "Students grew less than others" in south
    assert "worth a look: Fractions (Grade 4" in south


def test_a_small_class_is_hidden_and_so_is_the_one_that_would_give_it_away(reports):
    text = words(reports.page("North"))
    assert re.search(r"Class A 40 \d+ .* Class B 30 Hidden.* Class C 3 Hidden", text)


def test_the_page_says_nothing_of_how_the_hidden_classes_divide_their_results(rows):
    """Three students change places with three of the other hidden class, which moves no total."""
    swapped, ids = rows.copy(), rows["student_id"]
    swapped.loc[ids.isin(["id-40", "id-41", "id-42"]), "class"] = "C"
    swapped.loc[ids.isin(["id-70", "id-71", "id-72"]), "class"] = "B"
    assert reports_of(swapped).page("North") == reports_of(rows).page("North")
    assert reports_of(swapped, min_group_size=3).page("North") != reports_of(rows, min_group_size=3).page(
        "North"
    )


def test_a_school_learns_nothing_of_a_few_students_elsewhere(tmp_path):
    rows = students({("Big", "A"): 30, ("Big", "B"): 30, ("Tiny", "A"): 4})
    moved = rows.assign(theta=rows["theta"] + 2 * (rows["school"] == "Tiny") * (rows["wave"] == "2026"))
    pages, summaries = [], []
    for own in (rows, moved):
        book, page = reports_of(own).write(tmp_path, ["Big"])
        pages.append(page.read_text(encoding="utf-8"))
        summaries.append(sheets(book)["Summary"].drop(columns="May need help"))
    assert pages[0] == pages[1] and "Average scores: Grade 4" in pages[0]
    pd.testing.assert_frame_equal(*summaries)
    assert re.search("Big 60 Hidden.* Tiny 4 Hidden", words(reports_of(rows).page()))


def test_a_change_does_not_give_away_a_small_earlier_group():
    rows = students({("North", "A"): 40, ("South", "A"): 40}).assign(grade="3")
    rows = rows[(rows["wave"] == "2026") | (rows["school"] == "South") | (rows.index < 3)]
    assert "last time" not in reports_of(rows).page("North")
    assert "last time" in reports_of(rows, min_group_size=3).page("North")


@given(st.lists(st.integers(1, 25), min_size=1, max_size=6), st.integers(0, 12), st.integers(1, 12))
def test_no_total_leaves_a_small_remainder_and_little_else_is_hidden(sizes, unlabelled, least):
    total = sum(sizes) + unlabelled
    rows = [("all", "", total + 50), ("school", "s", total), *(("class", "s", size) for size in sizes)]
    table = pd.DataFrame(rows, columns=["by", "school", "n"]).assign(wave="w", grade="g")
    shown = table.loc[~hidden_parts(table, least) & (table["by"] == "class"), "n"]
    assert (shown >= least).all()
    assert shown.empty or not 0 < total - shown.sum() < least
    assert len(shown) >= sum(size >= least for size in sizes) - 1


def test_a_schools_files_hold_its_own_students_only_and_pages_hold_none(folder, rows):
    for school, own in rows.groupby("school"):
        with zipfile.ZipFile(folder / "schools" / school / f"{school}.xlsx") as book:
            text = b"".join(map(book.read, book.namelist())).decode()
        assert set(re.findall(r"(?:id|name)-\d+", text)) == {*own["student_id"], *own["name"]}
    for page in folder.rglob("*.html"):
        assert not re.search(r"\b(id|name)-\d", page.read_text(encoding="utf-8"))
    assert "South" not in (folder / "schools/North/North.html").read_text(encoding="utf-8")


def test_the_workbook_lists_each_class_with_its_published_scores(folder, rows):
    book = sheets(folder / "schools/North/North.xlsx")
    classes = [f"Grade 4 Class {name}" for name in "ABC"]
    assert list(book) == ["Summary", *classes, "How to read this"]
    scores = scoring.scaled_scores(rows, SCALE).pivot(index="name", columns="wave", values="scaled_score")
    for name in classes:
        own, summary = book[name].set_index("Name"), book["Summary"].set_index("Grade and class").loc[name]
        assert own[["Last score", "Score"]].to_numpy().tolist() == scores.loc[own.index].to_numpy().tolist()
        assert (own["Gain"] == own["Score"] - own["Last score"]).all()
        assert np.allclose(own["Fractions"] + own["Geometry"], 1)
        assert (summary["Students with a score"], summary["Average"]) == pytest.approx(
            (len(own), own["Score"].mean())
        )


def test_who_may_need_help_and_why(tmp_path):
    rows = students({("North", "A"): 4}).assign(
        theta=[1, 1, 1, -2, 1, -0.5, -3, -1.5], answered=30, presented=30
    )
    rows.loc[6, "answered"] = 5
    absent = rows[-1:].assign(student_id="id-9", theta=np.nan, status="no answers")
    book, _ = reports_of(pd.concat([rows, absent], ignore_index=True)).write(tmp_path, ["North"])
    reasons = ["", "Score fell", "Left most questions blank", "Lowest level", "No score"]
    assert sheets(book)["Grade 4 Class A"]["May need help"].fillna("").tolist() == reasons
    assert sheets(book)["Summary"]["May need help"].tolist() == [4, 4]


def test_hostile_names_stay_text(tmp_path):
    classes = ["=A1", "a/b", "a:b", "'x'", "History", "😀" * 40, "A", "a"]
    rows = students({("../=up", name): len(HOSTILE) for name in classes})
    rows["name"] = np.resize(HOSTILE, len(rows))
    rows["student_id"] = "=" + rows["student_id"]
    _, book, page = reports_of(rows).write(tmp_path / "out")
    assert book.parents[1] == page.parents[1] == tmp_path / "out" / "schools"
    with zipfile.ZipFile(book) as parts:
        assert not any(re.search(b"<f[ >]|<hyperlink", parts.read(name)) for name in parts.namelist())
    # Calamine undoes Excel's escapes, as Excel does.
    read = pd.read_excel(io.BytesIO(book.read_bytes()), None, header=2, dtype=str, engine="calamine")
    assert [sheet["Name"].tolist() for sheet in list(read.values())[1:-1]] == [HOSTILE] * len(classes)


def test_a_programme_without_schools_gets_one_page_and_one_workbook(rows, tmp_path):
    page, book = reports_of(rows.drop(columns="school")).write(tmp_path)
    assert (page.name, book.name) == ("overview.html", "students.xlsx")
    assert "Class A 100" in words(page.read_text(encoding="utf-8"))
    assert sum(len(sheet) for name, sheet in sheets(book).items() if "Class" in name) == len(rows) / 2


def test_the_overview_gives_gaps_between_large_subgroups(rows):
    rows = rows.assign(sex=np.where(rows["student_id"].str[-1] < "6", "F", "M"), aid="no")
    rows.loc[rows["student_id"] == "id-5", "aid"] = "yes"
    means = scoring.scaled_scores(rows, SCALE).query("wave == '2026'").groupby("sex")["scaled_score"].mean()
    text = words(reports_of(rows, attributes=["sex", "aid"]).page()).replace("−", "-")
    assert re.search(
        rf"Gap from F.* M \d+ {means['M']:.0f} . ?{abs(means['M'] - means['F']):.0f} ",
        text.replace("-", "+ "),
    )
    assert re.search(r"no 192 Hidden.* yes 1 Hidden", text)


def test_japanese_files_stand_beside_the_english_and_hold_no_english(folder, rows):
    book, page = reports_of(rows, language="ja").write(folder, ["north"])
    assert sorted(path.name for path in page.parent.iterdir()) == [
        "North.html",
        "North.ja.html",
        "North.ja.xlsx",
        "North.xlsx",
    ]
    text = words(page.read_text(encoding="utf-8")) + " ".join(
        " ".join(sheet) for sheet in sheets(book).values()
    )
    assert set(re.findall("[A-Z][a-z]+", text)) == {"North", "Fractions", "Geometry", *LEVELS}


def test_an_unknown_school_is_refused(reports, tmp_path):
    with pytest.raises(InputError, match=r"has no school West\. It has: North, South"):
        reports.write(tmp_path, ["West"])
