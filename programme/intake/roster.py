"""roster.csv says what the response files do not: who each student is, and which id they had before."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from irt.errors import InputError
from irt.files.formats import read_table
from irt.files.gathering import checked_labels
from irt.files.layout import DESCRIBING
from irt.files.reading import Reading
from irt.files.table import quoted
from irt.files.text import label

ROSTER_FILE = "roster.csv"
_KEYS = ("student_id", "wave", "former_id")


class Roster:
    """It may list a million students, so it is parsed only when it is needed."""

    def __init__(self, content: bytes = b"", rules: Reading | None = None) -> None:
        self._content, self._rules = content, (rules or Reading()).for_file(ROSTER_FILE)

    @cached_property
    def _rows(self) -> pd.DataFrame:
        """Text, with "" for an empty cell, indexed by the file's row numbers."""
        if not self._content:
            return pd.DataFrame(columns=_KEYS, dtype="str")
        fields, rules = dict.fromkeys((*_KEYS, *DESCRIBING, *self._rules.attributes)), self._rules
        with TemporaryDirectory() as folder:
            (path := Path(folder, ROSTER_FILE)).write_bytes(self._content)
            table = read_table(path, (*fields, *rules.columns.values()), rules.encoding)
        found = {name: table.find(name, rules.columns.get(name, name)) for name in fields}
        found["student_id"] = table.require("student_id", rules.columns.get("student_id", "student_id"))
        if unknown := [
            own for own in table.columns if own not in {*found.values(), *map(table.find, rules.ignore)}
        ]:
            raise InputError(
                f"{ROSTER_FILE} has columns that it cannot use: {quoted(unknown)}. It takes "
                f"{', '.join(fields)}. List any other under `attributes:` or `ignore:` in programme.yaml."
            )
        table = replace(table, roles={name: own for name, own in found.items() if own})
        columns = {name: checked_labels(table, name, rules) for name in table.roles if name != "wave"}
        if "wave" in table.roles:  # Unlike in a response file, it may be empty.
            columns["wave"] = table.columns[table.roles["wave"]].rewritten(label)
        rows = pd.DataFrame({name: own.texts().to_pandas() for name, own in columns.items()}).set_axis(
            table.rows
        )
        rows = rows.assign(**{name: "" for name in _KEYS if name not in rows}).astype("str").drop_duplicates()
        changes = rows[rows["former_id"] != ""]
        for wrong, cause in (
            (
                rows.duplicated(["student_id", "wave"]),
                "an earlier row has this student and wave too. Keep one.",
            ),
            (
                changes.duplicated(["former_id", "wave"]),
                "an earlier row gives another student this former_id.",
            ),
        ):
            if wrong.any():
                raise table.error(wrong.idxmax(), cause)
        return rows

    def about(self, ids: pd.Series, wave: str) -> pd.DataFrame:
        """Returns these students' roles and attributes. A row for the wave prevails over one for all."""
        if not self._content:
            return pd.DataFrame(index=ids)
        rows = self._rows.set_index("student_id")
        listed = rows.index[rows["wave"].isin(["", wave])]
        if len(listed) and len(strangers := ids[listed.unique().get_indexer(ids) < 0]):
            absent = listed.difference(ids, sort=False).str.lstrip("0")
            if len(alike := strangers[absent.unique().get_indexer(strangers.str.lstrip("0")) >= 0]):
                raise InputError(
                    f"{ROSTER_FILE} spells the id {alike.iloc[0]!r} of wave {wave} with other leading zeros. "
                    "A spreadsheet drops such zeros: save the ids as text."
                )
        general, own = (rows[rows["wave"] == which].reindex(ids) for which in ("", wave))
        return own.mask(own == "").fillna(general).drop(columns=["wave", "former_id"]).fillna("")

    @cached_property
    def changes(self) -> list[tuple[str, str, str]]:
        """The former id, the new id and any first wave with it, for each id that changed."""
        rows = self._rows[
            (self._rows["former_id"] != "") & (self._rows["former_id"] != self._rows["student_id"])
        ]
        return sorted(rows[["former_id", "student_id", "wave"]].itertuples(index=False, name=None))

    def latest_ids(self, ids: pd.Series, wave: str, order: Callable[[Iterable[str]], list[str]]) -> pd.Series:
        """Returns the id that each student of a wave has in the end, which tells who is who."""
        latest, waves = ids, order([wave, *(since for *_, since in self.changes if since)])
        for later in waves[waves.index(wave) + 1 :]:
            renamed = {old: new for old, new, since in self.changes if since == later}
            # Whoever held an id before it passed to another student is someone else.
            displaced = {new: f"{new}\n{later}" for new in renamed.values()}
            latest = _renamed(latest, displaced | renamed)
        anytime = {old: new for old, new, since in self.changes if not since}
        latest = _renamed(latest, {old: _last_of(old, anytime) for old in anytime})
        if self.changes and len(clash := latest[latest.duplicated() & ~ids.duplicated()]):
            raise InputError(
                f"{ROSTER_FILE} makes one student of two ids that both sat in wave {wave}, and one is "
                f"{clash.iloc[0]!r}. Correct the former_id, or give the first `wave` with the new id."
            )
        return latest


def _renamed(ids: pd.Series, names: dict[str, str]) -> pd.Series:
    return ids.map(names).fillna(ids).astype("str") if names else ids


def _last_of(student_id: str, renamed: dict[str, str]) -> str:
    for _ in range(len(renamed) + 1):
        if student_id not in renamed:
            return student_id
        student_id = renamed[student_id]
    raise InputError(
        f"{ROSTER_FILE}: the former ids of {student_id!r} lead in a circle. Give each its `wave`."
    )
