"""Whether ids are spelled alike from file to file. A spreadsheet turns 00002 into 2, who is someone else."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from data_checks.gates import placed
from irt.gates import Gate, Scope, at_least, at_most
from irt.marking.group import Group

_PLACE = ["student_id", "file", "row", "delivery"]
_FEWEST_RETURNING = 0.05


def id_gates(
    groups: list[Group], set_aside: pd.DataFrame, earlier: Sequence[pd.Series], later: Sequence[pd.Series]
) -> list[Gate]:
    """`earlier` and `later` hold the ids of each other wave."""
    known = pd.concat([pd.Series(dtype="str"), *earlier, *later], ignore_index=True).drop_duplicates()
    gates = leading_zero_gates(groups, set_aside, known)
    return [*gates, _returning_gate(groups, pd.concat(earlier))] if earlier else gates


def leading_zero_gates(groups: Iterable[Group], set_aside: pd.DataFrame, known: pd.Series) -> list[Gate]:
    """A gate for each file with ids that differ from others only in leading zeros.

    `known` are the ids of the other waves. Ids that one file, or the other waves, tell apart are two people.
    """
    frames = [group.students[_PLACE] for group in groups]
    rows = pd.concat([*frames, set_aside[_PLACE]] if len(set_aside) else frames, ignore_index=True)
    rows = rows.assign(number=_number(rows["student_id"]), known=_among(rows["student_id"], known))
    clashes = pd.concat([_within(rows), _between(rows, known)]).sort_values(["file", "row"])
    gates = []
    for file, own in clashes.drop_duplicates("student_id").groupby("file"):
        first = own.iloc[0]
        detail = f"the id in row {first['row']} differs only in leading zeros from {first['other']}"
        detail += f", and likewise {len(own) - 1:,} more of its ids" * (len(own) > 1)
        gates += placed([at_most("leading_zeros", len(own), 0, detail)], Scope(file=str(file)))
    return gates or [at_most("leading_zeros", 0, 0)]


def _among(ids: pd.Series, others: pd.Series) -> np.ndarray:
    """This is `Series.isin`, which itself would go through the others one by one in Python."""
    return np.array(pc.is_in(pa.array(ids, pa.large_string()), pa.array(others, pa.large_string())), bool)


def _number(ids: pd.Series) -> pd.Series:
    ids = ids.astype("str")
    return ids.str.replace(r"^0+([0-9]+)$", r"\1", regex=True) if ids.str.startswith("0").any() else ids


def _within(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows that spell an id otherwise than an earlier delivery of their wave."""
    padded = rows["number"][rows["number"] != rows["student_id"]]
    rows = rows[_among(rows["number"], padded)]
    spellings = rows.groupby("number")["student_id"].transform("nunique")
    rows, spellings = rows[spellings > 1], spellings[spellings > 1]
    together = rows.groupby(["number", "delivery"])["student_id"].transform("nunique") == spellings
    apart = _among(rows["number"], rows["number"][together]) | rows.groupby("number")["known"].transform(
        "all"
    )
    rows = rows[~apart].sort_values(["delivery", "file", "row"])
    pairs = rows.merge(rows.drop_duplicates("number"), on="number", suffixes=("", "_first"))
    pairs = pairs[pairs["student_id"] != pairs["student_id_first"]]
    return pairs.assign(other=[f"that in {p.file_first}, row {p.row_first}" for p in pairs.itertuples()])


def _between(rows: pd.DataFrame, known: pd.Series) -> pd.DataFrame:
    """The rows whose id is new, while one of the same number has gone."""
    gone = _number(known[~_among(known, rows["student_id"])] if len(known) else known)
    return rows[~rows["known"] & _among(rows["number"], gone)].assign(other="an id of another wave")


def _returning_gate(groups: Iterable[Group], earlier: pd.Series) -> Gate:
    ids = pd.concat([group.students["student_id"] for group in groups]).drop_duplicates()
    returning = int(_among(ids, earlier).sum())
    share = returning / min(len(ids), earlier.nunique())
    detail = (
        f"the wave: earlier waves hold {returning:,} of its {len(ids):,} ids. The others get no growth. "
        "Check that ids are written as before, or set `growth: false` if these are other students"
    )
    return at_least("returning_ids", share, _FEWEST_RETURNING, detail, "warn")
