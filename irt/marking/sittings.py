"""Which row counts when a student was delivered more than once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from irt.errors import InputError
from irt.files.answers import Answers
from irt.files.reading import Reading
from irt.files.table import SHEET_ROWS, located, quoted
from irt.labels import natural_sorted
from irt.patterns import rows_where


class Delivery(NamedTuple):
    answers: Answers
    arrival: int = 0
    """The number of the run that took it. Files of one run share it, and have no order."""
    correction: bool = False
    id: int | str = ""


def roll_call(deliveries: Sequence[Delivery], rules: Reading, subject: str, wave: str) -> pd.DataFrame:
    """Every sitting of the wave, with the `reason` for which it is set aside, if any.

    `place` is its delivery's place in `deliveries`, and `sitting` its own place in that delivery.
    """
    sizes = [len(delivery.answers) for delivery in deliveries]
    roll = pd.concat([delivery.answers.sittings for delivery in deliveries], ignore_index=True).assign(
        sitting=np.concatenate([np.arange(size) for size in sizes]), place=np.arange(len(sizes)).repeat(sizes)
    )
    inside = (roll["subject"] == subject) & (roll["wave"] == wave)
    roll = roll.iloc[rows_where(inside.to_numpy())].reset_index(drop=True)
    about = pd.DataFrame(
        [(each.answers.source, each.id, each.arrival, each.correction) for each in deliveries],
        columns=["file", "delivery", "arrival", "correction"],
    )
    roll = roll.join(about.take(roll["place"]).set_axis(roll.index)).assign(reason="")
    for place, delivery in enumerate(deliveries):
        if sheets := delivery.answers.sheets:
            own = roll["place"] == place
            sheet, roll.loc[own, "row"] = np.divmod(roll.loc[own, "row"].to_numpy(), SHEET_ROWS)
            names = [
                located(delivery.answers.source, sheets, at * SHEET_ROWS)[0] for at in range(len(sheets))
            ]
            roll.loc[own, "file"] = np.array(names)[sheet]
    for role in ("grade", "form"):
        require_one_spelling(role, roll[role].unique())
    repeated = roll[roll["student_id"].duplicated(keep=False)]
    if len(repeated):
        roll.loc[repeated.index, "reason"] = _reasons(_with_fingerprints(repeated, deliveries), rules)
    return roll


def corrected_descriptions(roll: pd.DataFrame, deliveries: Sequence[Delivery]) -> pd.DataFrame:
    """Returns, by id, the name, school and attributes of each student who has a correction.

    The last correction that gives a value prevails, whether or not it changed an answer. A value that no
    correction gives stays as it was delivered.
    """
    if not roll["correction"].any():
        return pd.DataFrame()
    rows = roll[roll["student_id"].isin(roll["student_id"][roll["correction"]])]
    parts = [
        deliveries[place].answers.attributes.iloc[own["sitting"]].set_axis(own["student_id"])
        for (*_, place), own in rows.groupby(["correction", "arrival", "place"])
    ]
    return pd.concat(parts).replace("", None).groupby(level=0).last() if parts else pd.DataFrame()


def require_one_spelling(role: str, labels: Sequence[str]) -> None:
    """`G3` beside `g3`, or `03` beside `3`, would silently split a group in two."""
    spellings: dict[str, list[str]] = {}
    for label in sorted(set(labels) - {""}):
        spelling = (
            str(int(label)) if label.isdecimal() and len(label) < 20 else "".join(label.casefold().split())
        )
        spellings.setdefault(spelling, []).append(label)
    for same in spellings.values():
        if len(same) > 1:
            raise InputError(
                f"One {role} is spelled in several ways: {quoted(same)}. Use one spelling, or set "
                f"`aliases: {{{same[0]!r}: {same[1]!r}}}`."
            )


def _with_fingerprints(rows: pd.DataFrame, deliveries: Sequence[Delivery]) -> pd.DataFrame:
    fingerprints = np.zeros(len(rows), np.uint64)
    for place, own in rows.groupby("place").indices.items():
        fingerprints[own] = deliveries[place].answers.fingerprints(rows["sitting"].to_numpy()[own])
    return rows.assign(fingerprint=fingerprints).sort_values(["arrival", "correction", "file", "row"])


def _reasons(rows: pd.DataFrame, rules: Reading) -> pd.Series:
    """`rows` are in order of arrival, so the first of several equal ones is the one that is kept."""
    sheet = rows.groupby(["student_id", "grade", "form", "attempt", "fingerprint"], sort=False).ngroup()
    first = ~sheet.duplicated()
    turn = 2 * rows["arrival"] + rows["correction"]
    corrected_at = (
        turn.where(rows["correction"]).groupby([rows["student_id"], rows["attempt"]]).transform("max")
    )
    # A correction may bring an earlier sheet back, but a mere second copy of that sheet may not.
    stands = ~(turn < corrected_at) & (first | rows["correction"])
    standing = first & sheet.isin(sheet[stands])
    reasons = pd.Series(np.select([standing, first], ["", "corrected"], "duplicate"), rows.index)
    rivals = rows[standing]
    rivals = rivals[rivals.duplicated(["student_id", "grade"], keep=False)]
    if len(rivals):
        reasons[_other_attempts(rivals, rules)] = "other attempt"
    return reasons


def _other_attempts(rivals: pd.DataFrame, rules: Reading) -> pd.Index:
    """An empty sheet yields to any other, since that is an absence and its make-up sitting."""
    order = {attempt: rank for rank, attempt in enumerate(natural_sorted(rivals["attempt"].unique()))}
    rank = rivals["attempt"].map(order) * (rivals["arrival"].max() + 1) + rivals["arrival"]
    rank = (rank * {"stop": 0, "first": 1, "last": -1}[rules.retakes]).where(
        rivals["fingerprint"] != 0, np.inf
    )
    student = [rivals["student_id"], rivals["grade"]]
    best = rivals[rank == rank.groupby(student).transform("min")]
    tied = best[best.duplicated(["student_id", "grade"], keep=False) & (best["fingerprint"] != 0)]
    if len(tied):
        raise _conflict(tied, rules)
    return rivals.index.difference(best.drop_duplicates(["student_id", "grade"]).index)


def _conflict(tied: pd.DataFrame, rules: Reading) -> InputError:
    students = tied.groupby(["student_id", "grade"], sort=False)
    one, other = tied[students.ngroup() == 0].head(2).itertuples()
    remedy = (
        "If the later file corrects the earlier, give it with --correction. If these are retakes, set "
        "`retakes: first` or `retakes: last`. If they are two students, give each an id of their own."
        if rules.retakes == "stop"
        else "Nothing says which attempt came first: add an `attempt` column with a number or a date."
    )
    others = f" So do {students.ngroups - 1:,} more students." if students.ngroups > 1 else ""
    return InputError(
        f"{one.file}, row {one.row} and {other.file}, row {other.row}: the same student has different "
        f"answers in one wave.{others} {remedy}"
    )
