"""Drafts a programme's layouts, items.csv and forms.csv from response files, for the user to review."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import pandas as pd

from irt.errors import InputError, all_of, noting
from irt.files.answers import Answers
from irt.files.formats import read_table
from irt.files.layout import Unsettled, merged_settings
from irt.files.roles import read_responses, unclaimed
from irt.files.table import Column, Table
from irt.files.text import RIGHT, WRONG, fold, keyword, listing, spell_scores, spelling
from irt.files.usual import ABSENT, KEY_ROW, SUBJECTS
from irt.files.writer import csv_lines
from irt.labels import natural_sorted
from irt.marking.guessing import as_scores, likely_code, observed_values, odd_columns, other_columns
from irt.marking.item_table import ItemTable, read_item_table
from irt.marking.sittings import Delivery
from programme.intake.assembly import assemble
from programme.intake.catalogue import FORMS_FILE, ITEMS_FILE, Catalogue, read_catalogue
from programme.intake.deliveries import describe, labelled_answers, propose_other_columns, read_delivery
from programme.intake.forms import SCOPE, UNKNOWN_WAVE, read_forms
from programme.intake.shared_ids import counts_positions
from programme.intake.sources import Values, named_labels
from programme.rules import Rules, load_rules

_ITEM_COLUMNS = ("item_id", "subject", "model", "scores", "key", "options", "role")


@dataclass
class NewItem:
    values: set[str] = field(default_factory=set)
    keys: set[str] = field(default_factory=set)
    """What the rows of keys in the files say."""
    choices: set[str] = field(default_factory=set)
    """The letters or digits that most items of its paper have as answers."""

    @property
    def cells(self) -> dict[str, str]:
        """Only values that start at 0 are taken for scores, since options 1 to 5 look just like ratings."""
        key = next(iter(self.keys)) if len(self.keys) == 1 else ""
        if self.values & {RIGHT, WRONG}:
            return {"key": key if key in (RIGHT, WRONG) else RIGHT, "options": f"{RIGHT} {WRONG}"}
        scores = as_scores(self.values) or []
        if (
            (not key or self.values <= {"0", "1"})
            and len(scores) > 1
            and scores[0] == 0
            and likely_code(scores) is None
        ):
            return {"scores": spell_scores(scores)}
        chosen = len(self.choices) > 1 and self.values & self.choices and key in {"", *self.choices}
        return {"key": key, "options": " ".join(sorted(self.choices)) if chosen else ""}


@dataclass
class Draft:
    layouts: dict[Path, Values] = field(default_factory=dict)
    """The settings that each file needs."""
    items: dict[tuple[str, str], NewItem] = field(default_factory=dict)
    """The items that items.csv lacks, by subject and id."""
    papers: dict[tuple[str, ...], list[str]] = field(default_factory=dict)
    """The columns of each paper that is headed Q1, Q2, ... and that forms.csv lacks."""
    absences: dict[str, None] = field(default_factory=dict)
    report: list[str] = field(default_factory=list)
    """How each file was understood."""

    def advice(self) -> Iterator[str]:
        """Says what the user must review."""
        cells = {item_id: item.cells for (_, item_id), item in self.items.items()}
        if graded := [name for name, own in cells.items() if own.get("scores", "0 1") != "0 1"]:
            yield f"Check that the values of {listing(graded)} are points, and that `scores` lists them all."
        if circled := listing([name for name, own in cells.items() if own.get("key") == RIGHT], 4):
            yield f"{RIGHT} was taken to mean right in {circled}. If it is an option, correct the keys."
        unclear = {
            item_id: item.values
            for (_, item_id), item in self.items.items()
            if not (item.cells.get("key") or item.cells.get("scores")) and not item.values <= {"0", "1"}
        }
        if unclear:
            yield (
                f"Give {listing(unclear)} a `key` if their values "
                f"({listing(sorted(set().union(*unclear.values())))}) "
                "are options, or `scores` if they are points. Declare codes for no answer under `codes:`."
            )
        if self.papers:
            yield (
                f"{FORMS_FILE} lists the papers whose headers may only count positions ({len(self.papers)}). "
                "If a header names the same item on every paper, leave it as it is. Otherwise fill in an "
                "item_id for each column, the same wherever an item is used again, and repeat `init`."
            )


def draft_programme(
    folder: Path,
    paths: Sequence[Path],
    rules: Rules,
    wave: str | None,
    grade: str | None,
    subject: str | None,
) -> Draft:
    """Finds what the programme lacks in order to read `paths`. Writes nothing."""
    draft = Draft()
    catalogue = _catalogue(folder, rules, draft)
    subjects = {entry.subject for entry in catalogue.items.entries} - {""}
    if not catalogue.items.entries:
        named = {named_labels(path, ["subject"], SUBJECTS).get("subject", "") for path in paths} - {""}
        subjects = named if len(named) > 1 else set()
    given = {role: text for role, text in (("wave", wave), ("grade", grade), ("subject", subject)) if text}
    problems: list[InputError] = []
    for path in paths:
        with noting(problems):
            _draft_file(draft, path, rules.merged({"labels": given}), catalogue, given, subjects)
    if problems:
        raise all_of(problems)
    drafted = {fold(item_id) for _, item_id in draft.items}
    for slot in catalogue.forms.slots:
        if not catalogue.items.named(slot.item_id) and fold(slot.item_id) not in drafted:
            draft.items["", slot.item_id] = NewItem()
            drafted.add(fold(slot.item_id))
    return draft


def _catalogue(folder: Path, rules: Rules, draft: Draft) -> Catalogue:
    """Reads whichever of the two tables exist, and drafts the encoding that Excel gave them."""
    encodings = {name: rules.for_file(name).encoding for name in (ITEMS_FILE, FORMS_FILE)}
    for name in (name for name in encodings if (folder / name).exists()):
        try:
            read_table(folder / name, _ITEM_COLUMNS, encodings[name])
        except Unsettled as proposal:
            encodings[name] = proposal.settings.get("encoding", encodings[name])
            draft.layouts[folder / name] = {"encoding": encodings[name]}
    exists = (folder / ITEMS_FILE).exists()
    items = read_item_table(folder / ITEMS_FILE, encodings[ITEMS_FILE]) if exists else ItemTable()
    return Catalogue(items, read_forms(folder / FORMS_FILE, encodings[FORMS_FILE]))


def _draft_file(
    draft: Draft, path: Path, rules: Rules, catalogue: Catalogue, given: dict[str, str], subjects: set[str]
) -> None:
    known = catalogue.column_names
    understood = read_responses(path, rules, known, check=partial(propose_other_columns, known))
    table, own, _ = understood
    lacking = [
        role for role in ("subject", "wave", "grade", "class") if role not in {*table.roles, *table.labels}
    ]
    labels = named_labels(path, lacking, subjects)
    draft.layouts[path] = merged_settings(understood.settings, {"labels": labels} if labels else {})
    stated = {
        role: Column.constant(text, len(table)) for role, text in ({"wave": UNKNOWN_WAVE} | labels).items()
    }
    doubtful = (
        {name: "it may say who sat what" for name in other_columns(table, own) if fold(name) not in known}
        if {*map(fold, unclaimed(table, own))} - known
        else {}
    )
    table = replace(
        table,
        labels=stated | table.labels,
        columns={name: column for name, column in table.columns.items() if name not in doubtful},
    )
    answers = labelled_answers(table, own, given.get("wave"), given.get("grade"))
    odd = {} if table.marks else odd_columns(observed_values(answers, own))
    odd = {name: why for name, why in odd.items() if fold(name) not in known}
    if len(odd) == len(answers.columns):
        raise InputError(f"{table.name} has no column that looks like an item. List them in {ITEMS_FILE}.")
    answers = answers.without(odd)
    draft.report += describe(answers)
    draft.report += [
        f"  Column {name} was not added ({why}). Add it to {ITEMS_FILE}, `ignore:` or `columns:`."
        for name, why in (doubtful | odd).items()
    ]
    _draft_items(draft, answers, _keys(table), rules, catalogue)


def _keys(table: Table) -> dict[str, str]:
    rows = (cells for name, cells in table.skipped.items() if re.fullmatch(KEY_ROW, fold(name)))
    return {column: spelling(key) for cells in rows for column, key in cells.items() if key}


def _draft_items(
    draft: Draft, answers: Answers, keys: dict[str, str], rules: Rules, catalogue: Catalogue
) -> None:
    forms, items = catalogue.forms, catalogue.items
    mapped = {fold(slot.column) for slot in forms.slots if fold(slot.column) != fold(slot.item_id)}
    several_subjects = answers.sittings["subject"].nunique() > 1
    spelled = {fold(item_id): item_id for _, item_id in draft.items}
    for paper, rows in answers.sittings.groupby(list(SCOPE)).indices.items():
        subject, wave, *_ = paper
        slots = forms.paper(subject or None, *paper[1:])
        observed = observed_values(replace(answers, codes=answers.codes[rows]), rules)
        draft.absences |= {mark: None for values in observed.values() for mark in values if mark in ABSENT}
        observed = {name: {*map(spelling, values)} - {*ABSENT} for name, values in observed.items()}
        uses = Counter(
            value for values in observed.values() for value in values if len(value) == 1 and value.isalnum()
        )
        choices = {value for value, count in uses.items() if 2 * count > len(observed)}
        choices -= {f"{likely_code(as_scores(choices) or []) or -1:g}"}
        used = [name for name, values in observed.items() if values]
        if not slots and wave == UNKNOWN_WAVE and mapped.intersection(map(fold, used)):
            raise InputError(f"{answers.source} names no wave, and {FORMS_FILE} needs it. Give --wave.")
        unlisted = not slots and tuple(map(fold, paper)) not in forms.unfilled
        if unlisted and rules.shared_ids != "same-item" and counts_positions(frozenset(used)):
            draft.papers[paper] = natural_sorted({*used, *draft.papers.get(paper, ())})
        for name, values in observed.items():
            if fold(name) in slots:
                item_id = slots[fold(name)].item_id
            elif values or not several_subjects:
                item_id = name
            else:
                continue
            # Once forms.csv is in use, a header such as Q1 is no item of its own.
            is_known = items.find(item_id, subject) if subject else items.named(item_id)
            if not is_known and (fold(name) in slots or fold(name) not in mapped):
                item = draft.items.setdefault(
                    (subject, spelled.setdefault(fold(item_id), item_id)), NewItem()
                )
                item.values |= values
                item.choices |= choices
                item.keys |= {keys[name]} if name in keys else set()


def write_draft(folder: Path, draft: Draft, rules: Rules) -> Iterator[str]:
    """Appends to items.csv and forms.csv, and yields a sentence for each column that they lack."""
    items = [
        {"item_id": item_id, "subject": subject, **item.cells}
        for (subject, item_id), item in draft.items.items()
    ]
    yield from _append(folder / ITEMS_FILE, _ITEM_COLUMNS, items, rules)
    slots = [
        {**dict(zip(SCOPE, paper, strict=True)), "column": column}
        for paper, columns in draft.papers.items()
        for column in columns
    ]
    if slots:
        yield from _append(folder / FORMS_FILE, (*SCOPE, "column", "item_id"), slots, rules)


def _append(path: Path, columns: Sequence[str], rows: list[dict[str, str]], rules: Rules) -> Iterator[str]:
    """Keeps to the table's own dialect and encoding, so that nothing the user wrote is touched."""
    if not path.exists():
        # Without a byte-order mark Excel garbles other scripts, and this file is meant to be edited there.
        mark = "" if all("".join(row.values()).isascii() for row in rows) else "\ufeff"
        path.write_text(mark + ",".join(columns) + "\n", encoding="utf-8", newline="")
    table = read_table(path, (*columns, "item"), rules.for_file(path.name).encoding)
    fields = [
        "item_id" if name == table.require("item_id", "item") else keyword(name) for name in table.header
    ]
    if rows:
        lines = csv_lines(
            pd.DataFrame([[row.get(name, "") for name in fields] for row in rows]), table.delimiter
        )
        start = "" if path.read_bytes().decode(table.encoding).endswith(("\n", "\r")) else "\n"
        with path.open("a", encoding=table.encoding, newline="") as file:
            file.write(start + lines.decode())
    needed = {name for row in rows for name, text in row.items() if text not in ("", "0 1", "all")} - {
        "options"
    }
    if lacking := sorted(needed - {*fields}):
        yield f"The new rows of {path.name} need {listing(lacking)}, for which it has no column. Add it."


def open_problems(
    folder: Path, paths: Sequence[Path], wave: str | None, grade: str | None, subject: str | None
) -> str:
    """Marks the files under the programme as it now stands, and returns what would stop a run."""
    problems: list[InputError] = []
    deliveries = []
    try:
        rules = load_rules(folder)
        catalogue = read_catalogue(folder, rules)
    except InputError as problem:
        return str(problem)
    rules = rules.merged({"labels": {"wave": UNKNOWN_WAVE} | rules.labels})
    for path in paths:
        with noting(problems):
            deliveries.append(
                Delivery(read_delivery(path, rules, catalogue, wave, grade=grade, subject=subject))
            )
    for key in sorted({key for delivery in deliveries for key in delivery.answers.rows_by_wave}):
        with noting(problems):
            assemble([own for own in deliveries if key in own.answers.rows_by_wave], rules, catalogue, *key)
    return str(all_of(problems)) if problems else ""
