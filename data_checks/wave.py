"""The suites that a wave must pass before it is fitted."""

from collections.abc import Collection, Iterable, Mapping

import pandas as pd

from data_checks.batches import batch_rows, batches_of
from data_checks.checks import COPY_CHECKS, SOURCE_CHECKS, file_checks, group_checks, item_checks
from data_checks.copies import copy_rows
from data_checks.limits import DataLimits
from data_checks.sources import compare_sources
from data_checks.suite import run_suite
from data_checks.summaries import group_row, item_rows, students_in_two_grades
from irt.checking.keys import KeyCheck, check_keys, gates_of
from irt.gates import Gate
from irt.marking.group import Group


def check_wave(
    groups: Iterable[Group],
    limits: DataLimits,
    *,
    previous_sizes: Mapping[str, int] | None = None,
    bank: Collection[str] = (),
    set_aside: pd.DataFrame | None = None,
) -> list[Gate]:
    """`previous_sizes` are the grades' sizes in the last wave, and `bank` the ids of the banked items.

    `set_aside` has the `grade`, `file`, `row` and `reason` of each row that counts in no group.
    """
    groups = list(groups)
    if not groups:
        return [Gate("group_size", 0, limits.min_students, "block", "the wave: it has no students.")]
    bank = set(bank)
    keys = [check_keys(group) for group in groups]
    batches = [(group, batches_of(group)) for group in groups]
    files = [row for own in batches for row in batch_rows(*own)]
    sources = [comparison for own in batches for comparison in compare_sources(*own)]
    copies = [row for own in batches for row in copy_rows(*own)]
    return [
        *run_suite("groups", _groups(groups, previous_sizes or {}, bank, set_aside), group_checks(limits)),
        *run_suite("files", pd.DataFrame(files), file_checks(limits)),
        *run_suite("sources", pd.DataFrame(sources), SOURCE_CHECKS),
        *run_suite("columns", pd.DataFrame(copies), COPY_CHECKS),
        *gates_of(keys),
        *run_suite("items", _items(groups, keys, bank), item_checks(limits)),
    ]


def _groups(
    groups: list[Group], previous: Mapping[str, int], bank: set[str], set_aside: pd.DataFrame | None
) -> pd.DataFrame:
    if set_aside is None:
        set_aside = pd.DataFrame(columns=["grade", "file", "row", "reason"])
    repeats = set_aside[set_aside["reason"] != "corrected"]
    return pd.DataFrame(
        group_row(group, previous.get(group.grade), bank, twice, repeats[repeats["grade"] == group.grade])
        for group, twice in zip(groups, students_in_two_grades(groups), strict=True)
    )


def _items(groups: list[Group], keys: list[KeyCheck], bank: set[str]) -> pd.DataFrame:
    frame = pd.DataFrame(
        [
            row
            for group, own in zip(groups, keys, strict=True)
            for row in item_rows(group, bank, own.correlations)
        ]
    )
    return (
        frame if frame.empty else frame.assign(item_responses=frame.groupby("item_id")["n"].transform("sum"))
    )
