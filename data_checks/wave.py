"""Every check that a wave's data must pass before it is fitted."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial

import pandas as pd

from data_checks.batches import batch_gates, batches_of
from data_checks.copies import copy_gates
from data_checks.expectations import Expectation, own_gates, require_columns
from data_checks.gates import condensed, counted, placed
from data_checks.ids import id_gates
from data_checks.items import item_gates
from data_checks.limits import DataLimits
from data_checks.sources import source_gates
from data_checks.students import sheet_gates, size_gates, student_rows, two_grade_gates, waiting_gates
from data_checks.suite import Checked, Suite
from irt.checking.keys import KeyCheck, check_keys, gates_of
from irt.connectivity import connectivity_gate
from irt.gates import Gate, Scope, at_least
from irt.marking.group import Group
from irt.threads import side_by_side

_NOBODY = pd.DataFrame(columns=["student_id", "grade", "file", "row", "delivery", "reason"])


def check_wave(
    groups: Iterable[Group],
    limits: DataLimits,
    *,
    set_aside: pd.DataFrame = _NOBODY,
    bank: Collection[str] = (),
    to_fit: Collection[str] = (),
    waiting: Collection[str] = (),
    previous_sizes: Mapping[str, int] | None = None,
    earlier_ids: Sequence[pd.Series] = (),
    later_ids: Sequence[pd.Series] = (),
    expectations: Mapping[str, Expectation] | None = None,
) -> Checked:
    """Checks the marked answers of one subject and wave.

    Args:
        groups: The wave's groups.
        limits: The settings under `gates:`.
        set_aside: The `student_id`, `grade`, `file`, `row`, `delivery` and `reason` of rows in no group.
        bank: The ids of the banked items.
        to_fit: The grades that are about to be calibrated, which must be tied to each other or the bank.
        waiting: The grades that are too small to calibrate. Their answers are checked once they have grown.
        previous_sizes: The number of students that each grade had when it last sat.
        earlier_ids: The student ids of each earlier wave, if students are followed from wave to wave.
        later_ids: The same for each later wave.
        expectations: The programme's own, by name.
    """
    groups, bank, set_aside = list(groups), set(bank), set_aside.astype({"row": int})
    if not groups:
        return Checked([Gate("group_size", 0, limits.min_students, "block", "the wave: it is empty.")], [])
    students, suite = student_rows(groups), Suite("students")
    require_columns(expectations or {}, list(students.columns))
    gates = list(own_gates(suite, students, expectations or {}))
    gates += two_grade_gates(suite, students, growth_at_stake=bool(earlier_ids))
    gates += id_gates(groups, set_aside, earlier_ids, later_ids)
    waits = [gate for group in groups if group.grade in waiting for gate in waiting_gates(group, limits)]
    groups = [group for group in groups if group.grade not in waiting]
    keys = []
    for group, (own, of_answers) in zip(
        groups, side_by_side(partial(_answer_gates, limits), groups), strict=True
    ):
        previous = (previous_sizes or {}).get(group.grade)
        gates += placed(size_gates(suite, group, limits, previous, bank), Scope(grade=group.grade))
        gates += placed(sheet_gates(suite, group, limits, set_aside), Scope(grade=group.grade))
        gates += of_answers
        keys.append(own)
    gates = condensed(gates + _response_gates(groups, bank, limits)) + gates_of(keys) + waits
    # Field-test items are calibrated afterwards, so they tie nothing.
    tests = {
        f"grade {group.grade} in wave {group.wave}": group.calibration.of_items(group.scoring.item_ids)
        for group in groups
        if group.grade in to_fit
    }
    return Checked([*gates, connectivity_gate(tests, bank)] if tests else gates, suite.results)


def _answer_gates(limits: DataLimits, group: Group) -> tuple[KeyCheck, list[Gate]]:
    """The checks that need no suite, and so can be made on several groups at once."""
    keys, batches = check_keys(group), batches_of(group)
    gates = [*batch_gates(group, batches, limits), *source_gates(group, batches), *copy_gates(group, batches)]
    for item, spec in enumerate(group.items):
        scope = Scope(grade=group.grade, item=spec.item_id)
        gates += placed(item_gates(group, item, keys.correlations[item], limits), scope)
    return keys, gates


def _response_gates(groups: list[Group], bank: set[str], limits: DataLimits) -> list[Gate]:
    responses: Counter[str] = Counter()
    for group in groups:
        responses.update(group.calibration.answered)
    gates = []
    for item_id, count in responses.items():
        if item_id not in bank:
            detail = counted(count, "response", "responses")
            gate = at_least("item_responses", count, limits.min_item_responses, detail, "warn")
            gates += placed([gate], Scope(item=item_id))
    return gates
