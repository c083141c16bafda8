"""A bad file holds up only the subjects that it may belong to."""

import pandas as pd
import pytest

from irt.errors import InputError
from programme.ingest import ingest
from programme.request import Request
from tests.pipeline.school import School, one_grade, renamed

ITEMS = pd.DataFrame({"item_id": ["add", "sum", "verb", "noun"], "subject": ["maths"] * 2 + ["reading"] * 2})
MATHS = "student_id,add,sum\na,1,0\nb,0,1\n"


def deliver(tmp_path, files, **rules):
    school = School.start(tmp_path / "school", ITEMS, **rules)
    (inbox := school.folder / "inbox/2024").mkdir(parents=True)
    for name, text in (files | {"READY": ""}).items():
        (inbox / name).write_text(text)
    try:
        held = [order.subject for order in ingest(school.programme, Request()) if order.refusal]
    except InputError:
        held = ["maths", "reading"]
    return held, [receipt.file.split("/")[-1] for receipt in school.programme.store.deliveries.receipts()]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a bad value.csv", "student_id,verb,noun\na,1,7\n"),
        ("an unknown column.csv", "student_id,verb,adverb\na,1,0\n"),
        ("a missing id.csv", "student_id,subject,item_id,response\n,reading,verb,1\n"),
        ("reading.xlsx", "This is no workbook, but `sources:` gives its subject."),
    ],
)
def test_the_other_subject_goes_on(tmp_path, name, text):
    files = {"maths.csv": MATHS, name: text, "sound.csv": "student_id,verb,noun\nz,1,0\n"}
    assert deliver(tmp_path, files, sources={"{subject}.xlsx": {}}) == (["reading"], ["maths.csv"])


@pytest.mark.parametrize(
    "more",
    [
        {"unknown.xlsx": "This is no workbook."},
        {"both.csv": "student_id,add,verb\nz,1,7\n"},
        {"bad.csv": "student_id,verb\na,7\n", "both.csv": "student_id,add,verb\nz,1,0\n"},
    ],
)
def test_a_file_that_may_belong_to_both_holds_both(tmp_path, more):
    assert deliver(tmp_path, {"maths.csv": MATHS} | more) == (["maths", "reading"], [])


def test_the_run_publishes_the_other_subject_and_ends_as_bad_input(school):
    school.set_items(
        pd.concat([pd.DataFrame({"item_id": list(one_grade().items), "subject": "main"}), ITEMS])
    )
    school.drop(renamed(one_grade().frame("2024")[:3]), "2024", "late.csv")
    school.drop(pd.DataFrame({"student_id": ["a"], "verb": [7]}), "2024", "bad.csv")
    assert "bad.csv, row 2" in school.do("run", "--scheduled", expect=2)
    assert len(school.table("scores")) == 253
