"""Slips in a few rows, which no statistic of a whole file shows."""

import numpy as np
import pandas as pd
import pytest

from data_checks.ids import leading_zero_gates
from irt.errors import InputError
from irt.files import read_dataset
from irt.marking.coding import miscoded_sheets
from irt.marking.shifts import shifted_sheets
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
    folder.items(12, key=keys_of(12, options), options="*")
    frame = with_sheet(chosen(scored(), options), np.resize(list(typed), 12))
    assert np.flatnonzero(miscoded_sheets(folder.group(frame))).tolist() == [3]


def test_an_analyst_is_told_of_such_a_sheet(folder):
    folder.items(12, key=keys_of(12))
    path = folder.write("a.csv", with_sheet(chosen(scored()), "1234" * 3))
    (note,) = read_dataset(path, items=folder.path / "items.csv").notes
    assert "coded otherwise than the keys, and so count as wrong: row 5." in note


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
    folder.items(12, key=keys_of(12, "ABC"), options="*")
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


def numbered(students, options, items=30, **who):
    """Under `keys_of` the same place is right, however the options are spelled."""
    return chosen(scored(students, items, **who), options)


@pytest.mark.parametrize(
    ("keys", "typed", "said"),
    [
        ("1234", "0123", "1 lower"),
        ("0123", "1234", "1 higher"),
        ("12345", "34567", "2 higher"),
        ("ABCD", "BCDE", "1 higher"),
        ("12", "01", "1 lower"),
    ],
)
def test_a_small_file_in_a_shifted_coding_blocks_by_name(folder, keys, typed, said):
    folder.items(30, key=keys_of(30, keys))
    detail = findings(folder.gates(numbered(100, keys), numbered(3, typed, seed=1, first=100)))[
        "shifted_coding"
    ]
    assert f"file b.csv: 3 sheets number their options {said} than the keys do, first in row 2" in detail
    assert "a.csv" not in detail


@pytest.mark.parametrize("listed", [{}, {"options": "1 2 3 4"}])
def test_a_code_for_no_answer_does_not_hide_a_whole_shifted_group(folder, listed):
    folder.items(30, key=keys_of(30, "1234"), **listed)
    folder.rules(codes={"omitted": [0]})
    assert (shifted_sheets(folder.group(numbered(40, "0123"))) == -1).all()


def test_only_the_shifted_sheets_of_a_file_are_named(folder):
    folder.items(30, key=keys_of(30, "1234"))
    frame = pd.concat([numbered(500, "1234"), numbered(2, "0123", seed=1, first=500, ability=1)])
    assert np.flatnonzero(shifted_sheets(folder.group(frame))).tolist() == [500, 501]


@pytest.mark.parametrize("declared", [False, True])
@pytest.mark.parametrize("code", "059")
def test_omissions_are_no_shift(folder, code, declared):
    folder.items(30, key=keys_of(30, "1234"))
    folder.rules(codes={"omitted": [code] * declared})
    late, rng = numbered(40, "1234", seed=1, first=100, ability=-1), np.random.default_rng(0)
    late.iloc[:, 1:] = np.where(
        rng.random((40, 30)) < np.linspace(0, 0.8, 40)[:, None], code, late.iloc[:, 1:]
    )
    late = with_sheet(late, "2" * 22 + code * 8)  # One option all the way down, until time ran out.
    assert not shifted_sheets(folder.group(numbered(100, "1234"), late)).any()


def test_an_analyst_is_told_of_a_shifted_coding(folder):
    folder.items(30, key=keys_of(30, "1234"))
    (note,) = read_dataset(folder.write("a.csv", numbered(40, "0123")), items=folder.path / "items.csv").notes
    assert "numbered from 0" in note


def with_copy(frame):
    return frame.assign(M105=frame["M102"])


@pytest.mark.parametrize(
    ("files", "about"),
    [
        ([with_copy(scored())], "grade all, file a.csv"),
        ([scored(), with_copy(scored(seed=1, first=200))], "grade all, file b.csv"),
        ([with_copy(scored(20, seed=file, first=20 * file)) for file in range(10)], "grade all"),
    ],
)
def test_a_column_that_repeats_another_blocks_by_name(folder, files, about):
    assert findings(folder.gates(*files))["copied_columns"].startswith(f"{about}, items M102, M105: ")


def test_columns_that_may_agree_by_chance_do_not_block(folder):
    easy = scored(1000).assign(M102=[0] * 2 + [1] * 998)
    # Absences entered as zeros make any two easy items agree on both scores.
    absent = scored(1000).assign(M102=1)
    absent.iloc[:300, 1:] = 0
    for frame in (scored(15), easy, absent):
        assert "copied_columns" not in findings(folder.gates(with_copy(frame)))


def with_ids(ids, **labels):
    return scored(len(ids)).assign(student_id=ids, **labels)


@pytest.mark.parametrize(
    ("files", "known", "detail"),
    [
        ([["001", "002"], ["9", "2"]], [], "file b.csv: the id in row 3 differs only in leading zeros"),
        ([["0", "2"], ["000"]], [], "from that in a.csv, row 2"),
        ([["1", "2", "3"]], ["002", "003"], "row 3 differs only in leading zeros from an id of another wave"),
        ([["001", "002"]], ["1", "2"], "likewise 1 more"),
        ([["007", "7"]], [], None),
        ([["007", "7"], ["007"]], [], None),
        ([["007", "7"]], ["007"], None),
        ([["7"]], ["007", "7"], None),
        ([["7"], ["007"]], ["007", "7"], None),
        ([["0A1", "10"], ["A1", "100"]], ["00A1", "1"], None),
    ],
)
def test_ids_that_differ_in_leading_zeros(folder, files, known, detail):
    deliveries = [
        folder.deliver(with_ids(ids), f"{'ab'[place]}.csv", id=place, correction=place > 0)
        for place, ids in enumerate(files)
    ]
    sitting = folder.sitting(*deliveries)
    (gate,) = leading_zero_gates(sitting.groups.values(), sitting.set_aside, pd.Series(known, dtype="str"))
    assert gate.verdict == ("block" if detail else "pass")
    assert (detail or "") in gate.detail


@pytest.mark.parametrize(
    ("spelling", "growth", "gates"),
    [
        ("{:05}", True, []),
        ("{}", True, ["leading_zeros", "returning_ids"]),
        ("S{}", True, ["returning_ids"]),
        ("{}", False, []),
    ],
)
def test_ids_are_followed_from_wave_to_wave(folder, vertiscale, spelling, growth, gates):
    folder.rules(shared_ids="same-item", growth=growth)
    files = [
        folder.write(f"{wave}.csv", with_ids([own.format(number) for number in range(100)], wave=wave))
        for wave, own in ((2025, "{:05}"), (2026, spelling))
    ]
    outcome = vertiscale("check", folder.path, *files)
    assert [name for name in ("leading_zeros", "returning_ids") if name in outcome.out] == gates
    assert outcome.status == 3 * ("leading_zeros" in gates)


@pytest.mark.parametrize("typo", ["Y10", "Yr 10"])
def test_a_mistyped_grade_is_named_by_its_row(folder, typo):
    frame = scored().assign(grade="Year 10")
    frame.loc[6, "grade"] = typo
    with pytest.raises(InputError, match=f"^a.csv, row 8: .*grade .*{typo}.* typo for grade Year 10"):
        folder.sitting(frame)
    folder.rules(shared_ids="same-item", grades=["Year 10", typo])
    warnings = findings(folder.gates(frame, bank=item_ids(12)), "warn")
    assert "1 student, first at a.csv row 8. Check the grade's spelling" in warnings["small_groups"]
