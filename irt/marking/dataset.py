"""One file or frame as an analyst reads it: a blank is missing, and equal ids are the same item."""

import logging
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from irt.errors import InputError
from irt.files.answers import Answers
from irt.files.gathering import gather
from irt.files.layout import DESCRIBING, yaml_lines
from irt.files.limits import require_within
from irt.files.numbering import numbered
from irt.files.reading import Reading
from irt.files.roles import read_responses, require_column, unclaimed
from irt.files.table import Source, Table
from irt.files.text import canonical, fold, keyword, listing, points
from irt.labels import natural_key, natural_sorted
from irt.marking.booklets import find_booklets
from irt.marking.coding import miscoded_sheets
from irt.marking.group import Group
from irt.marking.guessing import as_scores, likely_code, observed_values, odd_columns, other_columns
from irt.marking.item_table import Entry, ItemTable, read_item_table
from irt.marking.marks import mark
from irt.marking.shifts import shifted_sheets
from irt.marking.sittings import Delivery, roll_call
from irt.models.item import ItemSpec
from irt.responses import MISSING, Responses

log = logging.getLogger("vertiscale")
# A column such as 学年 would change the groups, so only the analyst can name it.
_FOUND_BY_HEADER = ("student_id", "item_id", "response")
_DECLARE = "List the items in a table given as --items"


@dataclass(frozen=True, eq=False)
class Dataset:
    students: pd.DataFrame
    """In the file's order: student_id, wave, grade, group, form, file, row, status, calibrated."""
    attributes: pd.DataFrame
    """The columns that describe the students or were left out, as text."""
    responses: Responses
    """The marks that are calibrated. `scoring` holds those that count in the scores."""
    scoring: Responses
    marked: list[Group]
    notes: list[str]

    @cached_property
    def groups(self) -> dict[str, Responses]:
        """Each group's calibrated students on the items that it answered."""
        members = self.students[self.students["calibrated"]].groupby("group").groups
        groups = {
            name: self.responses.of_students(members[name].to_numpy()) for name in natural_sorted(members)
        }
        return {name: own.of_items({i for i, n in own.answered.items() if n}) for name, own in groups.items()}


def read_dataset(
    source: Source,
    *,
    group: str | None = None,
    items: Source | None = None,
    fixed: Mapping[str, ItemSpec] | None = None,
    rules: Reading | None = None,
) -> Dataset:
    """Reads and marks one wide or long table.

    Args:
        source: A file or a frame.
        group: The column that makes the groups. Without it, the `wave` and `grade` columns do.
        items: An item table, with keys, scores or models.
        fixed: Items that lend their ids, models and scores to the columns that they match.
        rules: How to read and mark the table.
    """
    rules = rules or Reading()
    columns = rules.columns if group is None else {**rules.columns, "grade": group}
    rules = rules.model_copy(update={"columns": columns, "blank": rules.blank or "not-presented"})
    table = None if items is None else read_item_table(items, rules.encoding)
    known = {fold(item_id): spec for item_id, spec in (fixed or {}).items()}
    notes: list[str] = []
    item_ids = [*known, *(entry.item_id for entry in (table.entries if table else ()))]
    if table and any(entry.key for entry in table.entries):
        rules = rules.merged({"format": rules.format or "plain"})  # An export's own marks need no keys.
    responses, rules, proposals = read_responses(source, rules, item_ids, wanted=_FOUND_BY_HEADER)
    for proposal in proposals:
        if "encoding" in proposal.settings:
            raise InputError(f"{proposal.finding} If so, give --encoding {proposal.settings['encoding']}.")
        notes.append(f"{proposal.finding} It was read with {yaml_lines(**proposal.settings)}.")
    for role, name in rules.columns.items():
        require_column(responses, name, role)
    if "student_id" not in responses.roles:
        responses = numbered(responses, rules, {*map(fold, item_ids)}, not isinstance(source, pd.DataFrame))
    notes += responses.notes
    answers = _gather(responses, rules, table, known, notes)
    entries = _entries(answers, rules, table, known, notes, responses.marks)
    deliveries = [Delivery(answers)]
    marked: list[Group] = []
    for subject, wave in sorted(answers.rows_by_wave, key=lambda pair: natural_key(pair[1])):
        roll = roll_call(deliveries, rules, subject, wave)
        if len(aside := roll["row"][roll["reason"] != ""]):
            notes.append(f"Left out rows {listing(aside)}, whose students have another row that counts.")
        grades = find_booklets(roll, deliveries, lambda *_: (entries, ()), rules, {})
        require_within(answers.source, len(marked) + len(grades), "tests and booklets")
        marked += [mark(booklets, rules, notes) for booklets in grades.values()]
    miscoded = (own.students["row"][miscoded_sheets(own) | (shifted_sheets(own) != 0)] for own in marked)
    if rows := sorted(row for own in miscoded for row in own):
        notes.append(
            "Warning: some sheets are coded otherwise than the keys, and so count as wrong: "
            f"{listing(f'row {row}' for row in rows)}. Look for digits in place of letters, or "
            "options numbered from 0 in place of 1."
        )
    for note in notes:
        log.info(note)
    read = {*answers.columns, *(responses.roles[role] for role in responses.roles.keys() - {*DESCRIBING})}
    first = (
        np.searchsorted(responses.rows, answers.sittings["row"])
        if responses.long
        else np.arange(len(answers))
    )
    about = {
        name: own.take(first).texts().to_pandas()
        for name, own in responses.columns.items()
        if name not in read
    }
    dataset = _pooled(
        marked,
        entries,
        pd.DataFrame(about, answers.sittings.index),
        rules,
        by_wave=group is None,
        notes=notes,
    )
    if not dataset.students["calibrated"].any():
        raise InputError(f"{answers.source} holds no answers to any item that counts.")
    return dataset


def _gather(
    responses: Table, rules: Reading, table: ItemTable | None, known: Collection[str], notes: list[str]
) -> Answers:
    others = unclaimed(responses, rules)
    if table and not responses.long:
        left_out = {name: "not in the item table" for name in others if not table.named(name)}
    else:
        left_out = other_columns(responses, rules)
    left_out = {name: reason for name, reason in left_out.items() if fold(name) not in known}
    if left_out:
        reasons = listing((f"{name} ({reason})" for name, reason in left_out.items()), 30)
        notes.append(f"Left out as no items: {reasons}.")
    columns = [name for name in others if name not in left_out]
    answers = gather(responses, columns, rules, grade="all")
    sittings = answers.sittings
    if sittings["subject"].nunique() > 1:
        raise InputError(
            f"{answers.source} holds several subjects ({listing(sittings['subject'].unique())}), and each "
            "needs a scale of its own. Give one at a time."
        )
    return answers


def _entries(
    answers: Answers,
    rules: Reading,
    table: ItemTable | None,
    known: Mapping[str, ItemSpec],
    notes: list[str],
    marks: Collection[str],
) -> tuple[Entry | None, ...]:
    values = observed_values(answers, rules)
    ignored = {keyword(name) for name in rules.ignore}
    listed = {name: _listed(name, answers, table, known) for name in values if keyword(name) not in ignored}
    entries = {name: entry for name, entry in listed.items() if entry}
    if unlisted := listed.keys() - entries.keys():
        notes.append(f"Left out as not in the item table: {listing(natural_sorted(unlisted), 30)}.")
    if table is None and not marks:
        odd = odd_columns({name: values[name] for name in entries})
        if doubtful := [f"{name} ({why})" for name, why in odd.items() if fold(name) not in known]:
            raise InputError(
                f"{answers.source}: {listing(doubtful)} may not be an item. Leave it out with --ignore "
                "NAME, or list the items in a table given as --items."
            )
    scores = [score for name in entries for score in as_scores(values[name]) or ()]
    binary = not scores or min(scores) == 0 or max(scores) == 1
    measuring = [name for name, entry in entries.items() if entry.measures]
    for name, entry in entries.items():
        if entry.measures and not entry.key and not entry.scores:
            entries[name] = _with_scores(entry, values[name], answers, answers.columns.index(name), binary)
    if empty := [name for name, entry in entries.items() if entry.measures and not values[name]]:
        notes.append(f"Nobody answered {listing(empty, 30)}.")
    if same := [name for name in measuring if not entries[name].measures]:
        notes.append(f"Left out {listing(same, 30)}, on which everyone has the same score.")
    return tuple(entries.get(name) for name in answers.columns)


def _listed(
    name: str, answers: Answers, table: ItemTable | None, known: Mapping[str, ItemSpec]
) -> Entry | None:
    entry, spec = None, known.get(fold(name))
    if table and (candidates := table.named(name)):
        entry = (
            candidates[0] if len(candidates) == 1 else table.find(name, answers.sittings["subject"].iloc[0])
        )
        if entry is None:
            raise InputError(
                f"{table.name} has item {name} in several subjects. Keep the rows of one subject."
            )
    if spec is None:
        return entry if table else Entry(name)
    entry = replace(entry or Entry(name), item_id=spec.item_id, model=spec.model)
    return entry if entry.scores else replace(entry, scores=spec.scores)


def _with_scores(entry: Entry, values: set[str], answers: Answers, column: int, binary: bool) -> Entry:
    """The scores are the values that occur, in any group, so an unused one never shifts the others."""

    def refusal(value: str, cause: str) -> InputError:
        holds = np.array([canonical(raw) == value for raw in answers.vocabulary])
        place = answers.where(int(holds[answers.codes[:, column]].argmax()), column)
        return InputError(f"{place}: column {answers.columns[column]} has the value {value[:20]!r}, {cause}")

    scores = as_scores(values)
    if scores is None:
        raise refusal(
            min(value for value in values if points(value) is None),
            f"which is not a number. {_DECLARE} with a `key` for each, or leave the column out with "
            "--ignore.",
        )
    if (code := likely_code(scores)) is not None:
        raise refusal(
            next(value for value in values if points(value) == code),
            "which looks like a code and not like a score. If it means no answer, declare it with "
            f"--missing or --omitted. Otherwise: {_DECLARE.lower()}, with the right codes as their `key`, "
            "or with their `scores`.",
        )
    if len(scores) > 1:
        return replace(entry, scores=tuple(scores))
    return entry if not scores or (binary and scores[0] in (0, 1)) else replace(entry, role="excluded")


def _pooled(
    marked: list[Group],
    columns: Iterable[Entry | None],
    attributes: pd.DataFrame,
    rules: Reading,
    by_wave: bool,
    notes: list[str],
) -> Dataset:
    students = pd.concat([group.students.assign(wave=group.wave, grade=group.grade) for group in marked])
    students["group"] = students["grade"]
    if by_wave and len({group.wave for group in marked}) > 1:
        one_grade = len({group.grade for group in marked}) == 1
        students["group"] = students["wave"] if one_grade else students["wave"] + " " + students["grade"]
    order = np.argsort(students["sitting"].to_numpy())
    presented = {entry for group in marked for entry in group.entries}
    entries = [entry for entry in columns if entry and entry in presented]
    place = {entry.item_id: column for column, entry in enumerate(entries)}
    calibration, scoring = np.full((2, len(students), len(entries)), MISSING, np.int8)
    ends = np.cumsum([len(group) for group in marked])
    for group, rows in zip(marked, np.split(np.argsort(order), ends[:-1]), strict=True):
        calibrated = rows[group.students["calibrated"].to_numpy()]
        for target, who, own in (
            (calibration, calibrated, group.calibration),
            (scoring, rows, group.scoring),
        ):
            target[np.ix_(who, np.array([place[item] for item in own.item_ids], int))] = own.categories
    specs = tuple(entry.spec(rules) for entry in entries)
    about = ["student_id", "wave", "grade", "group", "form", "file", "row", "status", "calibrated"]
    return Dataset(
        students[about].iloc[order].reset_index(drop=True),
        attributes.take(students["sitting"].iloc[order]).reset_index(drop=True),
        Responses(specs, calibration),
        Responses(specs, scoring).of_items(
            {entry.item_id for entry in entries if entry.role != "field-test"}
        ),
        marked,
        notes,
    )
