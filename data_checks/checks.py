"""What is expected of each group, file, source and item, and how a finding is worded."""

from data_checks.limits import DataLimits
from data_checks.suite import Check

# A log likelihood ratio.
STRONG_EVIDENCE = 20
_NAME_THE_FORM = "If students sat different booklets, name their column with `columns: {form: NAME}`."


def group_checks(limits: DataLimits) -> list[Check]:
    return [
        Check(
            "group_size",
            limits.min_students,
            "block",
            "{value:student|students} can be calibrated, and {limit} are needed. The grade starts at "
            "{first_row}",
            "Check the grade's spelling, deliver the rest of it, or lower `min_students`.",
            at_least=True,
            among="unbanked",
        ),
        Check(
            "small_groups",
            limits.min_students,
            "warn",
            "{value:student|students}, first at {first_row}",
            "Check the grade's spelling. They are scored from the bank, but are too few for a group mean or "
            "a check on drift.",
            at_least=True,
            among="banked",
        ),
        Check(
            "two_grades",
            0,
            "block",
            "{value:student|students} also sat another grade's test in this wave, first at {places}",
            "Give each student an id of their own, or deliver the right row with --correction.",
        ),
        Check(
            "duplicates",
            0,
            "warn",
            "{value:row is a copy or another attempt|rows are copies or other attempts}, first {repeats}",
            "Each student counts once.",
        ),
        Check(
            "size_change",
            limits.max_size_change,
            "warn",
            "{size:student|students} against {previous:.0f} in the last wave",
            "Check for a missing or doubled file: a trend compares whoever sat.",
            among="sat_before",
        ),
        Check("unscored", limits.max_unscored_rate, "warn", "{value:.0%} of the students get no score"),
        Check(
            "short_tests",
            0,
            "warn",
            "{value:student is|students are} scored on only a few items",
            "See `min_answers`.",
        ),
        Check(
            "zero_sheets",
            0,
            "warn",
            "{value} students have not a single point, far more than have one",
            "If they were absent, leave their rows blank: as zeros they get the lowest score.",
        ),
        Check(
            "left_out_items",
            0,
            "warn",
            "{left_out}",
            "These are excluded or credit everyone, and count nowhere.",
        ),
    ]


def file_checks(limits: DataLimits) -> list[Check]:
    return [
        Check(
            "blank_rate",
            limits.max_blank_rate,
            "block",
            "{value:.0%} of the cells are blanks that count as wrong",
            _NAME_THE_FORM,
            among="large",
        ),
        Check(
            "blank_columns",
            0,
            "block",
            "nobody answered {empty}, unlike in the other files, and the blanks count as wrong",
            "If they were not on these students' paper, delete the columns or fill in a not_presented code.",
        ),
        Check(
            "hidden_booklets",
            0,
            "block",
            "students answer one of {apart} but not both, and the other counts as wrong",
            f"{_NAME_THE_FORM} If they had a choice, give the other item a not_presented code.",
        ),
        Check(
            "answer_coding",
            0.5,
            "block",
            "the keys of {value:.0%} of the items appear nowhere in it",
            "It may hold letters where the keys are digits, or scores in place of options.",
            among="has_choices",
        ),
        Check(
            "sheet_coding",
            0,
            "block",
            "{value:sheet is|sheets are} coded otherwise than the keys, first in row {miscoded}",
            "Look for digits in place of letters, or scores in place of options, and deliver those rows "
            "again with --correction. Declare codes for no answer under `codes:`.",
        ),
        Check(
            "shifted_coding",
            0,
            "block",
            "{value:sheet numbers its|sheets number their} options {shift} than the keys do, first in row "
            "{shifted}",
            "Look for 0 to 3 in place of 1 to 4, or the like, also in the file's other rows, and deliver "
            "them again with --correction. If every file is affected, renumber the keys in items.csv.",
        ),
        Check(
            "score_range",
            0,
            "block",
            "it has only the two lowest scores of items on which the other files go higher",
            "It may hold right and wrong where points were expected.",
        ),
        Check(
            "odd_answers",
            0,
            "warn",
            "no key is {odd}",
            "These count as wrong answers. Declare any that stand for no answer under `codes:`.",
            among="many_choices",
        ),
        Check("lacking_columns", 0, "warn", "lacks {lacking}", "Those items count as not presented there."),
    ]


SOURCE_CHECKS = [
    Check(
        "shifted_columns",
        STRONG_EVIDENCE,
        "block",
        "{shift}, judging by the rest of the grade",
        "Look for an inserted or deleted column, and deliver it again with --correction.",
    ),
    Check(
        "other_paper",
        STRONG_EVIDENCE,
        "block",
        "its answers bear no resemblance to those of the rest of the grade",
        "It may be another paper, or have its columns in another order than its header says.",
    ),
]


COPY_CHECKS = [
    Check(
        "copied_columns",
        STRONG_EVIDENCE,
        "block",
        "every student has the same answer in these columns, which is far beyond chance",
        "If one was pasted over another, deliver the file again with --correction. If they are one item, or "
        "the lost answers cannot be found, give the copy the role `excluded`.",
    )
]


def item_checks(limits: DataLimits) -> list[Check]:
    return [
        Check(
            "key_unused",
            0,
            "block",
            "nobody chose the key {key}",
            "Correct it in items.csv, or exclude the item.",
            among="keyed",
        ),
        Check(
            "stray_marks",
            0.95,
            "block",
            "{value:.0%} of the students left it blank, which counts as wrong",
            "If it was not on their paper, remove the stray answers or list the paper in forms.csv.",
            among="counts",
        ),
        Check(
            "omit_rate", limits.max_omit_rate, "warn", "{value:.0%} omitted or not reached", among="judged"
        ),
        Check(
            "item_responses",
            limits.min_item_responses,
            "warn",
            "{value:response|responses}",
            "Their parameters will lean on the priors.",
            at_least=True,
            among="new",
        ),
        Check(
            "constant_items",
            0,
            "warn",
            "everyone has the same score",
            "They say little about this group.",
            among="judged",
        ),
        Check(
            "unused_categories",
            0,
            "warn",
            "nobody scored {unused}",
            "The categories are kept as declared.",
            among="varies",
        ),
        Check(
            "extreme_items",
            0.97,
            "warn",
            "mean score {mean:.1%}",
            "These are very easy or very hard.",
            among="varies",
        ),
        Check(
            "flat_items", 0.05, "warn", "item-rest correlation {value:.2f}", at_least=True, among="correlates"
        ),
    ]
