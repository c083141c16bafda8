"""The suite on the students' rows: how many they are, who gets a score, and who sat twice."""

from collections.abc import Collection, Iterable, Iterator

import pandas as pd
from scipy.special import bdtrc

from data_checks.gates import counted, first_places, placed
from data_checks.limits import DataLimits
from data_checks.suite import Suite
from irt.files.text import listing
from irt.gates import Gate, Scope, at_least, at_most
from irt.marking.group import NOT_PRESENTED, SCORED, Group

FEW_ANSWERS = 10
# On a shorter test many students honestly score nothing.
_LONG_TEST = 20
_LEVEL = 0.01


def student_rows(groups: Iterable[Group]) -> pd.DataFrame:
    """A row for each student, with their attributes."""
    frames = []
    for group in groups:
        own = group.students[["student_id", "form", "answered", "status", "file", "row"]]
        own = own if group.weights is None else own.assign(weight=group.weights)
        attributes = group.attributes.drop(columns=[*own.columns, "grade"], errors="ignore")
        frames.append(own.assign(grade=group.grade).join(attributes.set_axis(own.index)))
    return pd.concat(frames, ignore_index=True)


def size_gates(
    suite: Suite, group: Group, limits: DataLimits, previous: int | None, bank: Collection[str]
) -> Iterator[Gate]:
    students, grade, least = group.students, group.grade, limits.min_students
    banked = bool(bank) and all(item_id in bank for item_id in group.scoring.item_ids)
    name, rows = "small_groups" if banked else "group_size", students[students["calibrated"]]
    size = int(suite.expect(name, rows, "table_row_count_to_be_between", grade, min_value=least).observed)
    count, first = counted(size, "student", "students"), first_places(students.nsmallest(1, "row"))
    if banked:
        yield at_least(name, size, least, f"{count}, first at {first}", "warn")
    else:
        detail = f"{count} can be calibrated, and {least} are needed. The grade starts at {first}"
        yield at_least(name, size, least, detail)
    if previous:
        detail = f"{counted(len(group), 'student', 'students')} against {previous} in the last wave"
        yield at_most("size_change", abs(len(group) / previous - 1), limits.max_size_change, detail, "warn")


def waiting_gates(group: Group, limits: DataLimits) -> list[Gate]:
    size, least = int(group.students["calibrated"].sum()), limits.min_students
    detail = (
        f"{counted(size, 'student', 'students')} can be calibrated, and {least} are needed, so the grade "
        f"gets no scores yet. It starts at {first_places(group.students.nsmallest(1, 'row'))}. Check its "
        "spelling, deliver the rest of it, or lower `min_students`."
    )
    return placed([at_least("waiting_grades", size, least, detail, "warn")], Scope(grade=group.grade))


def sheet_gates(suite: Suite, group: Group, limits: DataLimits, set_aside: pd.DataFrame) -> Iterator[Gate]:
    students, grade = group.students, group.grade
    scored = {"column": "status", "value_set": [SCORED], "mostly": 1 - limits.max_unscored_rate}
    unscored = suite.expect("unscored", students, "column_values_to_be_in_set", grade, **scored).unexpected
    share = len(unscored) / len(group)
    detail = f"{share:.0%} of the students get no score"
    yield at_most("unscored", share, limits.max_unscored_rate, detail, "warn")

    shown = (group.outcomes != NOT_PRESENTED).sum(axis=1, where=group.counted)
    rows = pd.DataFrame({"shown": shown, "enough": min(FEW_ANSWERS, shown.max() / 4)}).drop(unscored.index)
    pair = {"column_A": "shown", "column_B": "enough", "or_equal": True}
    short = suite.expect("short_tests", rows, "column_pair_values_a_to_be_greater_than_b", grade, **pair)
    detail = f"{counted(len(short.unexpected), 'student is', 'students are')} scored on only a few items"
    yield at_most("short_tests", len(short.unexpected), 0, detail, "warn")

    # Absences entered as zeros make the sheets without a point far outnumber those with one.
    right = (group.outcomes > 0).sum(axis=1)[students["answered"].to_numpy() >= _LONG_TEST]
    none, one = int((right == 0).sum()), int((right == 1).sum())
    detail = f"{none} students have not a single point, far more than have one"
    yield at_most("zero_sheets", none * (bdtrc(none - 1, none + one, 0.5) < _LEVEL), 0, detail, "warn")

    repeats = set_aside[(set_aside["grade"] == grade) & (set_aside["reason"] != "corrected")]
    count = counted(len(repeats), "row is a copy or another attempt", "rows are copies or other attempts")
    yield at_most("duplicates", len(repeats), 0, f"{count}, first {first_places(repeats)}", "warn")
    left_out = listing(entry.item_id for entry in group.left_out)
    yield at_most("left_out_items", len(group.left_out), 0, left_out, "warn")


def two_grade_gates(suite: Suite, students: pd.DataFrame, growth_at_stake: bool) -> list[Gate]:
    """A few ids in two grades are a slip. Most of them are a design, harmless while no growth is at stake."""
    present = students[students["answered"] > 0]
    twice = suite.expect("two_grades", present, "column_values_to_be_unique", column="student_id").unexpected
    if 2 * len(twice) > len(students) and not growth_at_stake:
        detail = "Most ids occur in two grades. Each row is scored, and such ids get no growth or page"
        return [at_most("two_grades", len(twice), 0, detail, "warn")]
    gates = [at_most("two_grades", 0, 0)]
    for (grade, file), rows in twice.groupby(["grade", "file"], observed=True):
        count = counted(len(rows), "student", "students")
        detail = f"{count} also sat another grade's test in this wave, first at {first_places(rows)}"
        gates += placed([at_most("two_grades", len(rows), 0, detail)], Scope(grade=grade, file=file))
    return gates
