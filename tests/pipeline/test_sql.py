import io

import pandas as pd
import pytest

from programme.hashing import file_hash
from tests.pipeline.school import LABELS, one_grade


def query(school, text):
    return pd.read_csv(io.StringIO(school.do("sql", text)), dtype=dict.fromkeys(LABELS, str))


def test_the_view_of_answers_holds_every_cell_that_was_delivered(second_year):
    before = file_hash(second_year.folder / "store.duckdb")
    found = query(second_year, "SELECT student_id, wave, item_id, answer, score FROM Answers")
    cells = pd.concat(one_grade().frame(wave).melt(LABELS, var_name="item_id") for wave in ("2024", "2025"))
    both = found.merge(cells, validate="1:1")
    assert len(both) == len(found) == len(cells)
    assert ((both["answer"] == both["value"]) & (both["score"] == both["value"])).all()
    assert file_hash(second_year.folder / "store.duckdb") == before


def test_answers_join_the_live_scores_and_bank(second_year):
    text = """
        SELECT student_id, wave, any_value(scaled_score) AS scaled_score, count(b) AS items
        FROM answers JOIN scores USING (subject, student_id, wave)
        JOIN (SELECT item_id, b FROM bank) USING (item_id) GROUP BY ALL
    """
    both = query(second_year, text).merge(second_year.table("scores"))
    assert (len(both), set(both["items"])) == (500, {20})
    assert second_year.do("sql", "SELECT grade, change FROM trend WHERE false") == "grade,change\n"


def test_omitted_and_unreached_answers_are_told_apart(new_school):
    from programme.ingest import ingest
    from programme.request import Request

    school = new_school(
        pd.DataFrame({"item_id": list("xyz"), "key": "B"}), codes={"omitted": 9, "not_reached": 8}
    )
    frame = pd.DataFrame({"student_id": ["=1", "007"], "x": ["b", "C"], "y": ["9", "B"], "z": ["8", "A"]})
    ingest(school.programme, Request((school.file(frame, "a.csv"),), "2024"))
    said = school.do(
        "sql", "SELECT student_id, answer, outcome, score FROM answers WHERE row = 2 ORDER BY item_id"
    )
    assert said.splitlines()[1:] == ["'=1,b,answered,1", "'=1,9,omitted,0", "'=1,8,not reached,"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("DELETE FROM scores", "one SELECT"),
        ("SELECT 1; SELECT 2", "one SELECT"),
        ("SELECT * FROM read_csv('items.csv')", "disabled"),
        ("SELECT * FROM nothing", "The views are answers, bank, scores"),
    ],
)
def test_anything_but_a_query_on_the_views_is_refused(second_year, text, message):
    assert message in second_year.do("sql", text, expect=2)
