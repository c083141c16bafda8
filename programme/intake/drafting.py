"""Drafts items.csv from response files, for the user to review."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from irt.errors import InputError
from irt.files.answers import Answers
from irt.files.formats import read_table
from irt.files.reading import Reading
from irt.files.roles import read_responses
from irt.files.text import fold, keyword, listing, spell_scores
from irt.files.writer import csv_lines
from irt.marking.guessing import as_scores, likely_code, observed_values, odd_columns, other_columns
from irt.marking.item_table import ID_HEADERS, ItemTable, read_item_table
from programme.intake.catalogue import FORMS_FILE, ITEMS_FILE, Catalogue
from programme.intake.deliveries import labelled_answers
from programme.intake.forms import Forms, read_forms

_COLUMNS = ("item_id", "subject", "model", "scores", "key", "role")
_UNKNOWN_WAVE = "?"
# Ignoring one of these unasked could pool groups that must stay apart.
_MAY_BE_A_ROLE = re.compile("year|wave|grade|group|cohort|subject|version|paper|学年|年度")
# Kept, so that the data checks can compare each school's rows with the rest.
_SCHOOL = re.compile("school|学校")


@dataclass
class Draft:
    values: dict[tuple[str, str], set[str]] = field(default_factory=dict)
    """The answers seen to each new item, by subject and item id."""
    left_out: dict[str, str] = field(default_factory=dict)
    """Columns that are plainly no items, with the reason."""
    attributes: dict[str, None] = field(default_factory=dict)
    """Columns that name the school."""
    undecided: dict[str, str] = field(default_factory=dict)
    """Columns that only the user can place, with the reason."""

    def scores(self, subject: str, item_id: str) -> list[float]:
        """Only values that start at 0 are taken for scores: options 1 to 5 look just like ratings."""
        scores = as_scores(self.values[subject, item_id]) or []
        return scores if len(scores) > 1 and scores[0] == 0 and likely_code(scores) is None else []

    def notes(self) -> Iterator[str]:
        """What the user must review."""
        graded = [item[1] for item in self.values if self.scores(*item)[-1:] > [1]]
        unclear = {
            item[1]: values
            for item, values in self.values.items()
            if not self.scores(*item) and not set(as_scores(values) or values) <= {0, 1}
        }
        if graded:
            yield f"Check that the values of {listing(graded)} are points, and that `scores` lists them all."
        if unclear:
            yield (
                f"Give {listing(unclear)} a `key` if their values "
                f"({listing(sorted(set().union(*unclear.values())))}) are options, or `scores` if they are "
                "points. Declare codes for no answer under `codes:`."
            )
        for name, reason in self.undecided.items():
            yield f"Column {name} was not added ({reason}). Add it to {ITEMS_FILE}, `ignore:` or `columns:`."


def draft_items(folder: Path, paths: Sequence[Path], rules: Reading, wave: str | None = None) -> Draft:
    """Finds the items in `paths` and in forms.csv that the programme's item table lacks. Writes nothing."""
    items = read_item_table(folder / ITEMS_FILE) if (folder / ITEMS_FILE).exists() else ItemTable()
    catalogue = Catalogue(items, read_forms(folder / FORMS_FILE))
    draft = Draft()
    spelling: dict[str, str] = {}
    for path in paths:
        answers = _candidates(path, rules, catalogue, wave, draft)
        for subject, item_id, values in _uses(answers, rules, catalogue.forms):
            if not (items.find(item_id, subject) if subject else items.named(item_id)):
                item_id = spelling.setdefault(fold(item_id), item_id)
                draft.values.setdefault((subject, item_id), set()).update(values)
    for slot in catalogue.forms.slots:
        if not items.named(slot.item_id) and fold(slot.item_id) not in spelling:
            draft.values["", spelling.setdefault(fold(slot.item_id), slot.item_id)] = set()
    return draft


def _candidates(path: Path, rules: Reading, catalogue: Catalogue, wave: str | None, draft: Draft) -> Answers:
    """The file's answers without the columns that are, or may be, something else."""
    table = read_responses(path, rules, catalogue.column_names)
    known = {fold(name) for name in catalogue.column_names}
    others = {name: reason for name, reason in other_columns(table, rules).items() if fold(name) not in known}
    for name, reason in others.items():
        if _MAY_BE_A_ROLE.search(fold(name)):
            draft.undecided[name] = "it may say who sat what"
        elif _SCHOOL.search(fold(name)):
            draft.attributes[name] = None
        else:
            draft.left_out[name] = reason
    table = replace(table, cells=table.cells.drop(columns=list(others)))
    answers = labelled_answers(table, rules, wave or (None if "wave" in table.roles else _UNKNOWN_WAVE))
    odd = {
        name: why
        for name, why in odd_columns(observed_values(answers, rules)).items()
        if fold(name) not in known
    }
    draft.undecided |= odd
    if len(odd) == len(answers.columns):
        raise InputError(f"{table.name} has no column that looks like an item. List them in {ITEMS_FILE}.")
    return answers.without(odd)


def _uses(answers: Answers, rules: Reading, forms: Forms) -> Iterator[tuple[str, str, set[str]]]:
    """The subject, item id and values of each column of each paper."""
    mapped = {fold(slot.column) for slot in forms.slots if fold(slot.column) != fold(slot.item_id)}
    several_subjects = answers.sittings["subject"].nunique() > 1
    papers = answers.sittings.groupby(["subject", "wave", "grade", "form"]).indices
    for (subject, wave, grade, form), rows in papers.items():
        slots = forms.paper(subject or None, wave, grade, form)
        for name, values in observed_values(replace(answers, codes=answers.codes[rows]), rules).items():
            if fold(name) in slots:
                yield subject, slots[fold(name)].item_id, values
            elif fold(name) in mapped and wave == _UNKNOWN_WAVE:
                raise InputError(f"{answers.source} names no wave, and {FORMS_FILE} needs it. Give --wave.")
            elif values or not (several_subjects or fold(name) in mapped):
                yield subject, name, values


def write_draft(folder: Path, draft: Draft) -> list[str]:
    """Appends to items.csv in its own dialect, so that nothing the user wrote is touched.

    Returns the columns that the new rows needed and the table lacks.
    """
    path = folder / ITEMS_FILE
    if not path.exists():
        # Without a byte-order mark Excel garbles other scripts, and this file is meant to be edited there.
        mark = "" if all("".join(item).isascii() for item in draft.values) else "\ufeff"
        path.write_text(mark + ",".join(_COLUMNS) + "\n", encoding="utf-8", newline="")
    table = read_table(path, expect=(*_COLUMNS, *ID_HEADERS))
    id_column = table.require(*ID_HEADERS)
    fields = ["item_id" if name == id_column else keyword(name) for name in table.header]
    rows = [
        {"item_id": item_id, "subject": subject, "scores": spell_scores(draft.scores(subject, item_id))}
        for subject, item_id in draft.values
    ]
    if rows:
        lines = csv_lines(
            pd.DataFrame([[row.get(name, "") for name in fields] for row in rows]), table.delimiter
        )
        start = b"" if path.read_bytes().endswith((b"\n", b"\r")) else b"\n"
        with path.open("ab") as file:
            file.write(start + lines)
    return [
        name
        for name in ("subject", "scores")
        if name not in fields and any(row[name] not in ("", "0 1") for row in rows)
    ]
