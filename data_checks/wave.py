"""The suites that a wave must pass before it is fitted."""

from collections.abc import Collection, Iterable, Mapping

import pandas as pd

from data_checks.limits import DataLimits
from data_checks.sources import compare_sources
from data_checks.suite import Check, run_suite
from data_checks.summaries import batch_rows, group_row, item_rows, students_in_two_grades
from irt.checking.keys import key_gates
from irt.files.group import Group
from irt.gates import Gate

# Log likelihood ratios. A sound file reaches one of 20 about once in e^20 comparisons.
_STRONG_EVIDENCE = 20


def check_wave(
    groups: Iterable[Group],
    limits: DataLimits,
    *,
    previous_sizes: Mapping[str, int] | None = None,
    bank: Collection[str] = (),
) -> list[Gate]:
    """`previous_sizes` are the grades' sizes in the last wave, and `bank` the ids of the banked items."""
    groups = list(groups)
    if not groups:
        return [Gate("group_size", 0, limits.min_students, "block", "the wave: it has no students.")]
    bank = set(bank)
    sources = pd.DataFrame([comparison for group in groups for comparison in compare_sources(group)])
    return [
        *run_suite("groups", _groups(groups, limits, previous_sizes or {}, bank), _group_checks(limits)),
        *run_suite(
            "files",
            pd.DataFrame([row for group in groups for row in batch_rows(group)]),
            _file_checks(limits),
        ),
        *run_suite("sources", sources, _SOURCE_CHECKS),
        *key_gates(groups),
        *run_suite("items", _items(groups, limits, bank), _item_checks(limits)),
    ]


def _groups(
    groups: list[Group], limits: DataLimits, previous: Mapping[str, int], bank: set[str]
) -> pd.DataFrame:
    frame = pd.DataFrame(
        group_row(group, previous.get(group.grade), bank, repeated)
        for group, repeated in zip(groups, students_in_two_grades(groups), strict=True)
    )
    enough = frame["calibrated"].clip(lower=limits.min_students)
    return frame.assign(
        group_size=frame["calibrated"].mask(frame["banked"], enough),
        small_groups=frame["calibrated"].where(frame["banked"], enough),
    )


def _items(groups: list[Group], limits: DataLimits, bank: set[str]) -> pd.DataFrame:
    frame = pd.DataFrame([row for group in groups for row in item_rows(group, bank)])
    if frame.empty:
        return frame
    in_wave = frame.groupby("item_id")["n"].transform("sum")
    return frame.assign(
        item_responses=in_wave.where(frame["new"], in_wave.clip(lower=limits.min_item_responses))
    )


def _group_checks(limits: DataLimits) -> list[Check]:
    return [
        Check(
            "group_size",
            limits.min_students,
            "block",
            "{value} students can be calibrated, and {limit} are needed",
            "Check the grade's spelling, deliver the rest of it, or lower `min_students`.",
            at_least=True,
        ),
        Check(
            "small_groups",
            limits.min_students,
            "warn",
            "{value} students",
            "They are scored from the bank, but are too few for a group mean or a check on drift.",
            at_least=True,
        ),
        Check(
            "two_grades",
            0,
            "block",
            "{value} students also sat another grade's test in this wave, first at {places}",
            "Give each student an id of their own, or deliver the right row with --correction.",
        ),
        Check(
            "size_change",
            limits.max_size_change,
            "warn",
            "{size} students against {previous:.0f} in the last wave",
            "Check for a missing or doubled file: a trend compares whoever sat.",
        ),
        Check("unscored", limits.max_unscored_rate, "warn", "{value:.0%} of the students get no score"),
        Check(
            "short_tests", 0, "warn", "{value} students are scored on only a few items", "See `min_answers`."
        ),
        Check(
            "left_out_items",
            0,
            "warn",
            "{left_out}",
            "These are excluded or credit everyone, and count nowhere.",
        ),
    ]


def _file_checks(limits: DataLimits) -> list[Check]:
    return [
        Check(
            "blank_rate",
            limits.max_blank_rate,
            "block",
            "{value:.0%} of the cells are blanks that count as wrong",
            "If students sat different booklets, name their column with `columns: {form: NAME}`.",
        ),
        Check(
            "answer_coding",
            0.5,
            "block",
            "the keys of {value:.0%} of the items appear nowhere in it",
            "It may hold letters where the keys are digits, or scores in place of options.",
        ),
        Check("lacking_columns", 0, "warn", "lacks {lacking}", "Those items count as not presented there."),
    ]


_SOURCE_CHECKS = [
    Check(
        "shifted_columns",
        _STRONG_EVIDENCE,
        "block",
        "{shift}, judging by the rest of the grade",
        "Look for an inserted or deleted column, and deliver it again with --correction.",
    ),
    Check(
        "other_paper",
        _STRONG_EVIDENCE,
        "block",
        "its answers bear no resemblance to those of the rest of the grade",
        "It may be another paper, or have its columns in another order than its header says.",
    ),
]


def _item_checks(limits: DataLimits) -> list[Check]:
    return [
        Check(
            "key_unused",
            0,
            "block",
            "nobody chose the key {key}",
            "Correct it in items.csv, or exclude the item.",
        ),
        Check(
            "stray_marks",
            0.95,
            "block",
            "{value:.0%} of the students left it blank, which counts as wrong",
            "If it was not on their paper, remove the stray answers or list the paper in forms.csv.",
        ),
        Check("omit_rate", limits.max_omit_rate, "warn", "{value:.0%} omitted or not reached"),
        Check(
            "item_responses",
            limits.min_item_responses,
            "warn",
            "{value} responses",
            "Their parameters will lean on the priors.",
            at_least=True,
        ),
        Check(
            "constant_items",
            0,
            "warn",
            "everyone has the same score",
            "They tell this group's students little.",
        ),
        Check(
            "unused_categories", 0, "warn", "nobody scored {unused}", "The categories are kept as declared."
        ),
        Check("extreme_items", 0.97, "warn", "mean score {mean:.1%}", "These are very easy or very hard."),
        Check("flat_items", 0.05, "warn", "item-rest correlation {value:.2f}", at_least=True),
    ]
