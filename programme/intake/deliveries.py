"""Reads one response file for a programme, which stops at whatever its layout does not explain."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from irt.errors import InputError, all_of, noting
from irt.files.answers import Answers
from irt.files.gathering import gather
from irt.files.layout import Unsettled
from irt.files.reading import Reading
from irt.files.roles import left_out, missing_role, read_responses, unclaimed
from irt.files.table import Column, Source, Table, quoted
from irt.files.text import fold, keyword, label, listing
from irt.files.usual import COMPARED, MAY_BE_A_ROLE
from irt.labels import DEFAULT_GRADE
from irt.marking.guessing import other_columns
from irt.marking.sittings import require_one_spelling
from programme.intake.catalogue import DEFAULT_SUBJECT, Catalogue
from programme.intake.forms import Slot
from programme.intake.order import require_no_stray_label


def read_delivery(
    source: Source,
    rules: Reading,
    catalogue: Catalogue,
    wave: str | None = None,
    *,
    grade: str | None = None,
    subject: str | None = None,
    name: str | None = None,
) -> Answers:
    """Returns the raw answers of a file or a frame. One InputError lists all that is unexplained.

    `wave`, `grade` and `subject` come from the command line or the inbox, for files that do not say.
    `name` is what a frame is called, in messages and under `sources:`.
    """
    known = catalogue.column_names
    rules = rules.merged(
        {"labels": {role: label(text) for role, text in (("grade", grade), ("subject", subject)) if text}}
    )
    table, rules, proposals = read_responses(
        source, rules, known, name=name, check=partial(propose_other_columns, known)
    )
    problems: list[InputError] = [*proposals]
    with noting(problems):
        unknown = [own for own in unclaimed(table, rules) if table.long or fold(own) not in known]
        _require_known(table, "columns", list(map(_heading(table, known), unknown)))
        answers = labelled_answers(table, rules, wave, grade, catalogue.only_subject)
        _require_known(table, "item ids", [repr(own) for own in answers.columns if fold(own) not in known])
        require_no_stray_label(answers, rules)
        if not answers.columns:
            raise InputError(f"{answers.source} has no column for any item of items.csv.")
    if proposals:
        where = "Such settings go in programme.yaml, at the top for all files or under `sources:` for some."
        problems.append(InputError(f"{where} `vertiscale init DIR --from FILE` writes them for you."))
    if problems:
        raise all_of(problems)
    if "subject" in table.roles or ("subject" in table.labels and not subject):
        return answers
    return _by_subject(answers, catalogue, subject and label(subject))


def propose_other_columns(known: frozenset[str], table: Table, rules: Reading) -> None:
    """Proposes to ignore the columns that are plainly no items, or to keep them for DIF."""
    if all(fold(name) in known for name in unclaimed(table, rules)):
        return
    # Ignoring a column such as `cohort` unasked could pool groups that must stay apart.
    reasons = {
        name: reason
        for name, reason in other_columns(table, rules).items()
        if fold(name) not in known and not MAY_BE_A_ROLE.search(fold(name))
    }
    if reasons:
        kept = tuple(name for name in reasons if COMPARED.fullmatch(fold(name)))
        settings = {"ignore": tuple(name for name in reasons if name not in kept), "attributes": kept}
        found = listing(
            (f"{_heading(table, known)(name)} ({reason})" for name, reason in reasons.items()), 30
        )
        raise Unsettled(
            f"{table.name} has columns that are not in items.csv, and seem to be no items: {found}.",
            **{name: value for name, value in settings.items() if value},
        )


def _heading(table: Table, known: frozenset[str]) -> Callable[[str], str]:
    """Until an item is found among the headings, they may be students, and errors must quote them."""
    return str if any(fold(name) in known for name in table.columns) else repr


def _require_known(table: Table, kind: str, unknown: list[str]) -> None:
    if unknown:
        raise InputError(
            f"{table.name} has {kind} that are not in items.csv: {listing(unknown, 12)}. If they are "
            "items, add them with `vertiscale init DIR --from FILE`. If not, list them in programme.yaml "
            "under `ignore:`, or give them a role under `columns:`."
        )


def labelled_answers(
    table: Table, rules: Reading, wave: str | None, grade: str | None = None, subject: str = ""
) -> Answers:
    """Returns the answers in the unclaimed columns. `wave` and `grade` must agree with the file's columns."""
    if "student_id" not in table.roles:
        raise InputError(f"{table.name} cannot be read: {missing_role(table, 'student_id')}")
    given = {role: label(text) for role, text in (("wave", wave), ("grade", grade)) if text}
    labels = table.labels | {role: Column.constant(text, len(table)) for role, text in given.items()}
    if "wave" not in {*table.roles, *labels}:
        raise InputError(
            f"{table.name} does not say which wave it belongs to. Give --wave, put it in "
            "inbox/<wave>/, or name its wave column with `columns: {wave: NAME}`."
        )
    if unread := left_out(table, rules):
        table = table.noting(f"Left out the columns {quoted(unread, 30)}.")
    answers = gather(
        replace(table, labels=labels), unclaimed(table, rules), rules, grade=DEFAULT_GRADE, subject=subject
    )
    for role in given.keys() & table.roles.keys():
        if (other := (answers.sittings[role] != given[role]).to_numpy()).any():
            found = answers.sittings[role].iloc[other.argmax()]
            raise InputError(
                f"{answers.where(other.argmax())}: the {role} is {found!r}, but the file was delivered for "
                f"{role} {given[role]}."
            )
    for role in {"subject", "wave"} & table.roles.keys():
        require_one_spelling(role, answers.sittings[role].unique())
    if not table.long:
        return answers
    # A long file carries a total as rows, not as a column.
    ignored = {keyword(name) for name in rules.ignore}
    totals = [name for name in answers.columns if keyword(name) in ignored]
    notes = (*answers.notes, f"Left out the rows of {quoted(totals, 30)}.")
    return replace(answers.without(totals), notes=notes) if totals else answers


def describe(answers: Answers) -> Iterator[str]:
    """Says how a file was read."""
    sittings = answers.sittings
    labels = {role: [*filter(None, sittings[role].unique())] for role in ("subject", "wave", "grade", "form")}
    parts = [f"{role} {listing(texts)}" for role, texts in labels.items() if texts]
    parts += [f"sheets {listing(answers.sheets)}"] * bool(answers.sheets)
    parts += [f"with {listing(answers.attributes)}"] * len(answers.attributes.columns[:1])
    yield (
        f"{answers.source}: {sittings['student_id'].nunique():,} students, {len(answers.columns):,} items "
        f"({answers.columns[0]} to {answers.columns[-1]}); {'; '.join(parts)}."
    )
    yield from (f"  {note}" for note in answers.notes)


def _by_subject(answers: Answers, catalogue: Catalogue, given: str | None) -> Answers:
    """Where the file names no subject the item table does, and one row may then hold several.

    The `given` subject counts unless items.csv itself gives each column to one subject.
    """
    stated = ({entry.subject for entry in catalogue.items.named(name)} for name in answers.columns)
    if given and not all(len(subjects - {""}) == len(subjects) == 1 for subjects in stated):
        return replace(answers, sittings=answers.sittings.assign(subject=given))
    if catalogue.only_subject:
        return answers
    pieces = []
    for (wave, grade, form), rows in answers.sittings.groupby(["wave", "grade", "form"]).indices.items():
        papers = [catalogue.forms.paper(subject, wave, grade, form) for subject in catalogue.subjects]
        owners = np.array([_subject_of(name, papers, answers, catalogue) for name in answers.columns], object)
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


def _subject_of(column: str, papers: list[dict[str, Slot]], answers: Answers, catalogue: Catalogue) -> str:
    item_ids = [paper[fold(column)].item_id for paper in papers if fold(column) in paper] or [column]
    subjects = sorted(
        {entry.subject or DEFAULT_SUBJECT for own in item_ids for entry in catalogue.items.named(own)}
    )
    if len(subjects) > 1:
        raise InputError(
            f"{answers.source} does not say its subject, and column {column} could be {listing(subjects)}. "
            f"Give --subject or, under `sources:`, set `labels: {{subject: {subjects[0]}}}`."
        )
    return subjects[0] if subjects else DEFAULT_SUBJECT
