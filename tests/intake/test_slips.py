"""Slips in a few rows, which no statistic of a whole file shows."""

import numpy as np
import pandas as pd
import pytest

from data_checks.coding import miscoded_sheets
from tests.intake.exams import chosen, findings, item_ids, keys_of, scored


def with_sheet(frame, answers):
    frame = frame.copy()
    frame.iloc[3, 1:] = list(answers)
    return frame


@pytest.mark.parametrize(
    ("options", "typed"),
    [
        ("ABCD", "1234"),
        ("1234", "ABCD"),
        ("ABCD", "FGHJ"),
        ("ABCD", "01"),
        ("1234", "0111"),
        ("ABCD", ["A)", "B)", "C)", "D)"]),
        (["TRUE", "FALSE"], "TF"),
    ],
)
def test_one_sheet_in_another_coding_is_found(folder, options, typed):
    folder.items(12, key=keys_of(12, options))
    frame = with_sheet(chosen(scored(), options), np.resize(list(typed), 12))
    assert np.flatnonzero(miscoded_sheets(folder.group(frame))).tolist() == [3]


def test_miscoded_sheets_block_by_file_and_row_however_many_they_are(folder):
    folder.items(12, key=keys_of(12))
    frame = pd.concat([chosen(scored(80)), chosen(scored(120, seed=1, first=80), "1234")])
    detail = findings(folder.gates(frame))["sheet_coding"]
    assert "file a.csv: 120 sheets are coded otherwise than the keys, first in row 82" in detail
    assert "S00" not in detail


@pytest.mark.parametrize(
    "sheet",
    [
        "BBBBBBBBBBBB",
        "DEDEDEDEDEDE",
        "AB1C*DOA2BCD",
        "AB??????????",
        ["A,B", "AC", "A B", "B/C"] * 3,
    ],
)
def test_weak_students_and_stray_marks_are_no_coding(folder, sheet):
    folder.items(12, key=keys_of(12, "ABC"))
    frame = chosen(scored(), "ABC")
    frame.iloc[::4, 1::4], frame.iloc[1::4, 2::4] = "D", "E"
    assert not miscoded_sheets(folder.group(with_sheet(frame, sheet))).any()


@pytest.mark.parametrize("keys", ["123456789123", [f"word{number}" for number in range(12)]])
def test_wrong_free_text_is_no_coding(folder, keys):
    frame, rng = scored(2000, ability=-1), np.random.default_rng(0)
    for item_id, key in zip(item_ids(12), keys, strict=True):
        frame[item_id] = np.where(frame[item_id] == 1, key, rng.integers(0, 100, 2000).astype(str))
    folder.items(12, key=dict(zip(item_ids(12), keys, strict=True)))
    assert not miscoded_sheets(folder.group(frame)).any()
