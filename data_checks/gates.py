"""Turns the many measurements of a wave into the few gates that a person reads, each with its advice."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import pandas as pd

from irt.files.text import listing
from irt.gates import Gate, Scope

# The log likelihood ratio at which a check that weighs evidence blocks.
STRONG_EVIDENCE = 20
_NAME_THE_FORM = "If students sat different booklets, name their column with `columns: {form: NAME}`."
_ADVICE = {
    "group_size": "Check the grade's spelling, deliver the rest of it, or lower `min_students`.",
    "small_groups": "Check the grade's spelling. They are scored from the bank, but are too few for a group "
    "mean or a check on drift.",
    "two_grades": "Give each student an id of their own, or deliver the right row with --correction.",
    "duplicates": "Each student counts once.",
    "size_change": "Check for a missing or doubled file: a trend compares whoever sat.",
    "short_tests": "See `min_answers`.",
    "zero_sheets": "If they were absent, leave their rows blank: as zeros they get the lowest score.",
    "left_out_items": "These are excluded or credit everyone, and count nowhere.",
    "leading_zeros": "A spreadsheet drops such zeros, and one student would count as two. Withdraw the file "
    "that lost them, and deliver it with its ids saved as text.",
    "blank_rate": _NAME_THE_FORM,
    "blank_columns": "If they were not on these students' paper, delete the columns or fill in a "
    "not_presented code.",
    "hidden_booklets": f"{_NAME_THE_FORM} If they had a choice, give the other item a not_presented code.",
    "answer_coding": "It may hold letters where the keys are digits, or scores in place of options.",
    "sheet_coding": "Look for digits in place of letters, or scores in place of options, and deliver those "
    "rows again with --correction. Declare codes for no answer under `codes:`.",
    "shifted_coding": "Look for 0 to 3 in place of 1 to 4, or the like, also in the file's other rows, and "
    "deliver them again with --correction. If every file is affected, renumber the keys in items.csv.",
    "score_range": "It may hold right and wrong where points were expected.",
    "odd_answers": "These count as wrong answers. Declare any that stand for no answer under `codes:`.",
    "lacking_columns": "Those items count as not presented there.",
    "shifted_columns": "Look for an inserted or deleted column, and deliver it again with --correction.",
    "other_paper": "It may be another paper, or have its columns in another order than its header says.",
    "guessed_answers": "The students may be very weak. Check that they sat this grade's paper, and did not "
    "each see the items or the options in an order of their own.",
    "copied_columns": "If one was pasted over another, deliver the file again with --correction. If they are "
    "one item, or the lost answers cannot be found, give the copy the role `excluded`.",
    "key_unused": "Correct it in items.csv, or exclude the item.",
    "stray_marks": "If it was not on their paper, remove the stray answers or list the paper in forms.csv.",
    "item_responses": "Their parameters will lean on the priors.",
    "constant_items": "They say little about this group.",
    "unused_categories": "The categories are kept as declared.",
    "extreme_items": "These are very easy or very hard.",
}


def placed(gates: Iterable[Gate], scope: Scope) -> list[Gate]:
    """Gives the gates this scope, and starts their details with it, as in `grade 3, file a.csv: `."""
    known = {name: value for name in ("grade", "file", "part", "item") if (value := getattr(scope, name))}
    place = ", ".join(value if name == "part" else f"{name} {value}" for name, value in known.items())
    return [gate.about(**known)._replace(detail=f"{place or 'the wave'}: {gate.detail}") for gate in gates]


def condensed(gates: Iterable[Gate]) -> list[Gate]:
    """Keeps each block as a gate of its own, so that a waiver covers one finding.

    The warnings of one name become one gate with the worst value, and so do its passes if nothing failed.
    """
    by_name = defaultdict(list)
    for gate in gates:
        by_name[gate.name].append(gate)
    kept = []
    for name, own in by_name.items():
        advice = _ADVICE.get(name, "")
        blocks, warnings = ([gate for gate in own if gate.verdict == kind] for kind in ("block", "warn"))
        kept += [gate._replace(detail=f"{gate.detail}. {advice}".strip()) for gate in blocks]
        if warnings:
            worst = warnings[np.argmax([abs(gate.value - gate.limit) for gate in warnings])]
            detail = f"{listing([gate.detail for gate in warnings], 12, '; ')}. {advice}".strip()
            kept.append(worst._replace(detail=detail, scope=worst.scope if len(warnings) == 1 else Scope()))
        elif not blocks:
            closest = min(own, key=lambda gate: abs(gate.value - gate.limit))
            kept.append(Gate(name, closest.value, closest.limit, "pass"))
    return kept


def counted(count: int, one: str, many: str) -> str:
    return f"{count:,} {one if count == 1 else many}"


def first_places(rows: pd.DataFrame) -> str:
    """Says where students' rows stand in their files, since a gate must not name the students."""
    return listing(f"{row.file} row {row.row}" for row in rows.nsmallest(3, "row").itertuples())
