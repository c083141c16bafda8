"""Bad input of every kind tells Prefect where it is, and no student's id, name or answer."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from prefect.settings import get_current_settings

from flows.run import run_programme
from irt.errors import InputError
from programme.failures import public_text
from programme.ingest import read_files, trial_waves
from programme.request import Request
from tests.operations.processes import everything_in, until
from tests.pipeline.school import School

ITEMS = [f"alg{number}" for number in range(3, 39, 3)]
SECRET = "zq"
"""Every id, name and odd answer holds it, and nothing else does."""


def sheets():
    random, students = np.random.default_rng(0), range(30)
    frame = pd.DataFrame(random.choice(list("AAABCD"), (30, len(ITEMS))), columns=ITEMS)
    who = {
        "student_id": [f"zqzq{number:04}" for number in students],
        "name": [f"Zqzq O'{'abcdef'[number % 6]}{'ghijk'[number // 6]}" for number in students],
    }
    return pd.concat([pd.DataFrame(who).assign(wave="2026", grade="5", form="A"), frame], axis=1)


def changed(**cells):
    frame = sheets()
    frame.loc[5, list(cells)] = list(cells.values())
    return frame


def long(frame):
    return frame.melt(list(frame)[:5], var_name="item_id", value_name="response")


def slipped(frame, row, start):
    frame.iloc[row, start:] = ["", *frame.iloc[row, start:-1]]
    return frame


def text(frame, **options):
    return frame.to_csv(index=False, **options).encode()


def workbook(frame):
    frame.to_excel(stream := io.BytesIO(), index=False)
    return stream.getvalue()


ID, NAME = sheets().loc[5, ["student_id", "name"]]
KINDS = {
    "odd_answer.csv": (text(changed(alg3="zqzq wrote this")), "row 7: item alg3 has the value [withheld]"),
    "odd_answer.xlsx": (workbook(changed(alg3=NAME)), "row 7: item alg3 has the value [withheld]"),
    "id_as_grade.csv": (text(changed(grade=ID)), "row 7: the grade is [withheld]"),
    "name_as_wave.csv": (text(changed(wave=NAME)), "row 7: the wave is [withheld]"),
    "name_as_form.csv": (text(changed(form=NAME)), "row 7: the form is [withheld]"),
    "names_as_grades.csv": (text(sheets().rename(columns={"name": "grade", "grade": "name"})), "row 2"),
    "slipped_row.csv": (text(slipped(sheets(), 5, 1)), "row 7"),
    "no_header.csv": (text(sheets(), header=False), ""),
    "transposed.csv": (text(sheets().T.reset_index(), header=False), ""),
    "no_id.csv": (text(changed(student_id="")), "row 7"),
    "same_id.csv": (text(changed(student_id="zqzq0004")), "row 7: the same student has different answers"),
    "unknown_column.csv": (text(sheets().assign(geo1="A")), "not in items.csv: geo1"),
    "ragged.csv": (text(sheets()) + b"zqzq9999,Zqzq,2026\n", "row 32"),
    "open_quote.csv": (text(sheets()).replace(NAME.encode(), b'"' + NAME.encode()), "row 7"),
    "encoding.csv": (
        sheets().assign(name="zqzq 田中さん花子").to_csv(index=False).encode("cp932"),
        "encoding",
    ),
    "totals.csv": (text(changed(student_id="zqzq total")), "row 7"),
    "name_as_item.csv": (text(long(sheets()).replace({"item_id": {"alg3": NAME}})), "not in items.csv"),
    "two_answers.csv": (text(pd.concat([long(sheets()), long(changed(alg3="zqzq"))[5:6]])), "two different"),
    "damaged.xlsx": (workbook(sheets())[:500] + NAME.encode(), ""),
    "damaged.parquet": (b"PAR1" + text(sheets()), ""),
}


def programme(folder, **columns):
    return School.start(folder, pd.DataFrame({"item_id": ITEMS, "key": "A", **columns}))


def test_each_kind_is_located_and_prefects_database_holds_no_student(prefect, tmp_path):
    school = programme(tmp_path / "school", options="A B C D")
    for name, (content, expected) in KINDS.items():
        (tmp_path / name).write_bytes(content)
        state = run_programme(str(school.folder), [str(tmp_path / name)], return_state=True)
        assert (state.name, name in state.message, expected in state.message) == ("BadInput", True, True), (
            state.message
        )
    database = Path(
        get_current_settings().server.database.connection_url.get_secret_value().partition("///")[2]
    )
    # The log is the last to arrive.
    held = until(lambda: f"Reading {name}" in (held := everything_in(database.parent)) and held)
    assert "has the value [withheld]" in held
    assert SECRET * 2 not in held.lower()


@pytest.fixture(scope="module")
def without_options(tmp_path_factory):
    """Any answer is allowed here, so an odd one gets as far as the gates."""
    return programme(tmp_path_factory.mktemp("slips") / "school")


def told_of(programme, file):
    """Returns what Prefect would learn from reading, marking and checking the file."""
    try:
        arrivals, refusals = read_files(programme, Request((str(file),)))
        waves = list(trial_waves(programme, arrivals, refusals))
    except InputError as error:
        return public_text(error)
    found = [(wave.subject, wave.wave, list(wave.groups), wave.checked().gates) for wave in waves]
    return "\n".join([*(public_text(refusal.error) for refusal in refusals), str(found)])


@settings(max_examples=40, suppress_health_check=[HealthCheck.too_slow])
@given(
    slip=st.sampled_from(["copy a cell", "copy a column", "swap cells", "swap columns", "shift a row"]),
    source=st.integers(0, 1),
    target=st.integers(0, 6),
    as_long=st.booleans(),
)
def test_no_slip_carries_a_student_into_an_error_or_a_gate(without_options, slip, source, target, as_long):
    frame = long(sheets()) if as_long else sheets()
    rows, pair = slice(None) if "column" in slip else slice(5, 6), [source, target]
    if slip == "shift a row":
        slipped(frame, 5, source)
    elif slip.startswith("copy"):
        frame.iloc[rows, target] = frame.iloc[rows, source]
    else:
        frame.iloc[rows, pair] = frame.iloc[rows, pair[::-1]].to_numpy()
    told = told_of(without_options.programme, without_options.file(frame, "a.csv"))
    assert SECRET not in told.lower()
