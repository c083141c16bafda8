"""Reading one response file for a programme, where nothing is guessed."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from irt.errors import InputError
from irt.files.answers import Answers
from irt.files.reading import Reading
from irt.files.roles import gather, missing_role, read_responses, unclaimed
from irt.files.table import Table
from irt.files.text import fold, keyword, label, listing
from irt.labels import DEFAULT_GRADE
from irt.marking.sittings import require_one_spelling
from programme.intake.catalogue import DEFAULT_SUBJECT, Catalogue


def read_delivery(path: Path, rules: Reading, catalogue: Catalogue, wave: str | None = None) -> Answers:
    """`wave` is the one named on the command line or by the inbox folder."""
    table = read_responses(path, rules, catalogue.column_names)
    known = {fold(name) for name in catalogue.column_names}
    _require_known(
        path, "columns", [name for name in unclaimed(table, rules) if table.long or fold(name) not in known]
    )
    answers = labelled_answers(table, rules, wave)
    _require_known(path, "item ids", [name for name in answers.columns if fold(name) not in known])
    if not answers.columns:
        raise InputError(f"{answers.source} has no column for any item of items.csv.")
    return answers if "subject" in table.roles else _by_subject(answers, catalogue)


def _require_known(path: Path, kind: str, unknown: list[str]) -> None:
    if unknown:
        raise InputError(
            f"{Path(path).name} has {kind} that are not in items.csv: {listing(unknown, 12)}. If they are "
            "items, add them with `vertiscale init DIR --from FILE`. If not, list them in programme.yaml "
            "under `ignore:`, or give them a role under `columns:`."
        )


def labelled_answers(table: Table, rules: Reading, wave: str | None) -> Answers:
    """The answers in the unclaimed columns, each sitting with its wave and grade."""
    if "student_id" not in table.roles:
        raise InputError(f"{table.name} cannot be read: {missing_role(table, 'student_id')}")
    answers = gather(table, unclaimed(table, rules), rules.attributes)
    sittings = answers.sittings
    wave = label(wave) if wave is not None else None
    if "wave" not in table.roles:
        if not wave:
            raise InputError(
                f"{answers.source} does not say which wave it belongs to. Give --wave, put it in "
                "inbox/<wave>/, or name its wave column with `columns: {wave: NAME}`."
            )
        sittings["wave"] = wave
    elif wave and (other := (sittings["wave"] != wave).to_numpy()).any():
        raise InputError(
            f"{answers.where(other.argmax())}: the wave is {sittings['wave'].iloc[other.argmax()]}, but the "
            f"file was delivered for wave {wave}."
        )
    if "grade" not in table.roles:
        sittings["grade"] = DEFAULT_GRADE
    for role in ("subject", "wave"):
        require_one_spelling(role, sittings[role].unique())
    # A long file carries a total as rows, not as a column.
    ignored = {keyword(name) for name in rules.ignore}
    return (
        answers.without([name for name in answers.columns if keyword(name) in ignored])
        if table.long
        else answers
    )


def _by_subject(answers: Answers, catalogue: Catalogue) -> Answers:
    """Where the file names no subject the item table does, and one row may then hold several."""
    subjects = sorted({entry.subject or DEFAULT_SUBJECT for entry in catalogue.items.entries})
    if len(subjects) == 1:
        answers.sittings["subject"] = subjects[0]
        return answers
    pieces = []
    for (wave, grade, form), rows in answers.sittings.groupby(["wave", "grade", "form"]).indices.items():
        paper = catalogue.forms.paper(None, wave, grade, form)
        item_ids = [paper[fold(name)].item_id if fold(name) in paper else name for name in answers.columns]
        owners = np.array([_subject_of(item_id, answers, catalogue) for item_id in item_ids], object)
        # A group that answered nothing is still accounted for, in every subject of the file.
        sat = set(owners[answers.codes[rows].any(axis=0)]) or set(owners)
        pieces += [(subject, rows, owners == subject) for subject in sorted(sat)]
    rows = np.concatenate([rows for _, rows, _ in pieces])
    subject = pd.Index([subject for subject, _, _ in pieces]).repeat([len(rows) for _, rows, _ in pieces])
    return replace(
        answers,
        sittings=answers.sittings.iloc[rows].reset_index(drop=True).assign(subject=subject),
        attributes=answers.attributes.iloc[rows].reset_index(drop=True),
        codes=np.concatenate([answers.codes[rows] * own for _, rows, own in pieces]),
        cell_rows=None if answers.cell_rows is None else answers.cell_rows[rows],
    )


def _subject_of(item_id: str, answers: Answers, catalogue: Catalogue) -> str:
    subjects = sorted({entry.subject or DEFAULT_SUBJECT for entry in catalogue.items.named(item_id)})
    if len(subjects) > 1:
        raise InputError(
            f"{answers.source} has no subject column, but items.csv has item {item_id} in "
            f"{listing(subjects)}. Add a subject column to the file."
        )
    return subjects[0] if subjects else DEFAULT_SUBJECT
