"""Reads a table of responses: which column plays which role, and which columns may hold answers."""

from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from irt.errors import InputError, all_of
from irt.files.exports import proposed_export
from irt.files.formats import read_table
from irt.files.layout import DESCRIBING, ROLES, Unsettled, matched, merged_settings
from irt.files.reading import Reading
from irt.files.rows import student_rows
from irt.files.table import FEW_VALUES, Column, Source, Table, quoted
from irt.files.text import fold, keyword, listing
from irt.files.usual import HEADERS

_USUAL = frozenset(name for names in HEADERS.values() for name in names)
# These settings can be applied to a table without reading its file again.
_AFTER_READING = {"columns", "ignore", "attributes", "skip_rows"}


class Understood(NamedTuple):
    table: Table
    rules: Reading
    """The rules of this file, with the settings that the proposals add."""
    proposals: list[Unsettled]

    @property
    def settings(self) -> dict[str, Any]:
        settings: dict[str, Any] = {}
        for proposal in self.proposals:
            settings = merged_settings(settings, proposal.settings)
        return settings


def read_responses(
    source: Source,
    rules: Reading,
    item_ids: Collection[str] = (),
    *,
    name: str | None = None,
    wanted: Collection[str] = ROLES,
    check: Callable[[Table, Reading], None] = lambda *_: None,
) -> Understood:
    """Reads a table, and goes on past each thing that its layout does not explain by proposing a setting.

    A programme refuses a file that needed proposals, `init` writes them down, and `fit` reports them.
    Columns are proposed for the `wanted` roles only. `check` may raise proposals of its own.
    """
    rules = rules.for_file(name or ("" if isinstance(source, pd.DataFrame) else Path(source)))
    known = {keyword(item_id) for item_id in item_ids}
    proposals: list[Unsettled] = []
    raw = None
    while True:
        try:
            if raw is None:
                expect = {
                    *ROLES,
                    *_USUAL,
                    *rules.columns.values(),
                    *rules.ignore,
                    *rules.attributes,
                    *item_ids,
                }
                raw = read_table(source, expect, layout=rules, name=name)
            table = _with_roles(raw, rules, known, wanted)
            table = student_rows(table, rules, [] if table.long else unclaimed(table, rules))
            if not len(table):
                raise InputError(f"{table.name} has no rows below its header.")
            _require_no_strings(table, rules, known)
            check(table, rules)
            return Understood(table, rules, proposals)
        except InputError as error:
            if not isinstance(error, Unsettled) or any(error.settings == own.settings for own in proposals):
                raise all_of([*proposals, error]) from None
            proposals.append(error)
            rules = rules.merged(error.settings)
            raw = raw if error.settings.keys() <= _AFTER_READING else None


def unclaimed(table: Table, rules: Reading) -> list[str]:
    """The columns that no role or setting claims. In a wide file they may be items."""
    # A column that bears a role's name while another plays the role is no item either.
    taken = {*map(keyword, (*table.roles.values(), *rules.ignore, *rules.attributes))}
    taken |= {*ROLES} - {*DESCRIBING} | {*table.roles}
    names = [name for name in table.columns if keyword(name) not in taken]
    if not rules.answers:
        return names
    # A slash in a header is no folder.
    patterns = [pattern.replace("/", "\0") for pattern in rules.answers]
    return [
        name for name in names if any(matched(own, name.replace("/", "\0")) is not None for own in patterns)
    ]


def left_out(table: Table, rules: Reading) -> list[str]:
    """The columns that are neither answers nor stored."""
    used = {*table.roles.values(), *unclaimed(table, rules), *map(table.find, rules.attributes)}
    return [name for name in table.columns if name not in used]


def missing_role(table: Table, role: str) -> str:
    return (
        f"it has no column {role}. Its columns are {quoted(table.columns)}. Name the right one with "
        f"--column {role}=NAME or, in programme.yaml, `columns: {{{role}: NAME}}`."
    )


def require_column(table: Table, name: str, role: str) -> None:
    if table.find(name) is None:
        raise InputError(
            f"{table.name} has no column {name}, which is named as the {role}. "
            f"Its columns are {quoted(table.columns)}."
        )


def _with_roles(table: Table, rules: Reading, known: set[str], wanted: Collection[str]) -> Table:
    stated = {role: Column.constant(text, len(table)) for role, text in rules.labels.items()} | table.labels
    # An attribute keeps its role, or DIF by grade would pool the grades.
    claimed = {keyword(name) for name in (*rules.columns.values(), *rules.ignore)}
    # An item may be called `name`, and a `weight` among the attributes is no sampling weight.
    claimed |= known & {*DESCRIBING} | {*map(keyword, rules.attributes)} & {"weight"}
    if table.export and not rules.answers and not {*map(keyword, table.export[1])} <= {*known, *claimed}:
        raise proposed_export(table.name, table.export[0])
    roles = {}
    for role in ROLES:
        names = [rules.columns[role]] if role in rules.columns else []
        if column := table.find(*names, *([] if role in claimed else [role])):
            roles[role] = column
    table = replace(table, roles=roles, labels=stated)
    _require_no_usual_headers(table, {*map(keyword, unclaimed(table, rules))} - known, wanted)
    for role in ("student_id", "subject", "grade"):
        if role in rules.columns and role not in {*roles, *stated}:
            require_column(table, rules.columns[role], role)
    if ("item_id" in roles) != ("response" in roles):
        lacking = "response" if "item_id" in roles else "item_id"
        raise InputError(f"{table.name} looks like a long file, but {missing_role(table, lacking)}")
    return table


def _require_no_usual_headers(table: Table, free: set[str], wanted: Collection[str]) -> None:
    if not (free := free & _USUAL):
        return
    found = {
        role: [table.require(name) for name in HEADERS.get(role, ()) if name in free]
        for role in wanted
        if role not in table.roles
    }
    long = all(role in table.roles or found.get(role) for role in ("item_id", "response"))

    def fits(role: str, name: str) -> bool:
        if role != "student_id":
            return long or role not in ("item_id", "response")
        # An export may have an empty column for ids, and a plain `id` may be the school's.
        codes = table.columns[name].codes[table.columns[name].filled()]
        may_repeat = long or "wave" in table.roles or keyword(name) not in ("id", "student", "person")
        return 2 * len(codes) > len(table) and (may_repeat or len(np.unique(codes)) == len(codes))

    columns = {role: own[0] for role, names in found.items() if (own := [n for n in names if fits(role, n)])}
    if columns:
        raise Unsettled(
            f"{table.name}: {quoted([*columns.values()])} may be the {listing(columns)}.", columns=columns
        )


def _require_no_strings(table: Table, rules: Reading, known: set[str]) -> None:
    """A mark-sheet reader puts all answers in one column, and the file then has no columns of items."""
    others = [] if table.long or rules.split else unclaimed(table, rules)
    if len(others) > 8 or any(keyword(name) in known for name in others):
        return
    for name in others:
        values = table.columns[name].values[:1000]
        lengths = pc.utf8_length(values).to_numpy()
        usual = np.bincount(lengths, minlength=1).argmax()
        symbols = set("".join(values.to_pylist()))
        alike = usual >= 10 and 2 * (lengths == usual).sum() > len(lengths) > min(FEW_VALUES, len(table) / 2)
        if alike and len(symbols) <= 10 and not symbols & {":", "/"}:
            prefix = next((own for own in "問Q" if fold(f"{own}1") in known), "Q" if name.isascii() else "問")
            raise Unsettled(
                f"{table.name}: column {name!r} seems to hold all answers in one string.",
                split={name: prefix},
            )
