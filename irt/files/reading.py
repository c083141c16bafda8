"""The settings that say how response files are read and marked."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from irt.errors import InputError
from irt.files.layout import Layout, Names, checked_roles, matched
from irt.files.text import canonical, fold
from irt.models import AUTO, BinaryModel, PolytomousModel
from irt.settings import Settings


class Codes(Settings):
    """Values that stand for the lack of an answer."""

    omitted: Names = ()
    not_reached: Names = ()
    not_presented: Names = ()

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if any(self.meaning(name) != kind for kind, names in self for name in names if name.strip()):
            raise ValueError("a code can have only one meaning")
        return self

    def meaning(self, answer: str) -> str | None:
        """The name of the list that holds `answer`, "blank", or None for a real answer."""
        spelling = canonical(answer)
        if answer.strip():
            for kind in ("omitted", "not_reached", "not_presented"):
                # `NA` and `.` are blank unless they are declared.
                if any(
                    (canonical(code) or fold(code)) == (spelling or fold(answer))
                    for code in getattr(self, kind)
                ):
                    return kind
        return None if spelling else "blank"


class Reading(Layout):
    """How files are read and marked. As a layout, it holds what applies to every file."""

    sources: dict[str, Layout] = Field(default_factory=dict)
    """Layouts for the files whose names match each pattern."""
    keep_rows: Names = ()
    """The ids of students whose rows were taken for a key or an average."""
    blank: Literal["omitted", "not-presented"] | None = None
    """What a blank means when no booklet explains it."""
    codes: Codes = Codes()
    not_reached: Literal["wrong", "ignored"] = "wrong"
    """How an item that was not reached counts in the score. The calibration always ignores it."""
    shared_ids: Literal["same-item", "same-paper"] | None = None
    retakes: Literal["stop", "first", "last"] = "stop"
    min_answers: int = Field(default=1, ge=1)
    min_answers_to_calibrate: int = Field(default=1, ge=1)
    model: BinaryModel = "2pl"
    polytomous: PolytomousModel = "grm"

    @field_validator("model", "polytomous", mode="before")
    @classmethod
    def _any_case(cls, name: object) -> object:
        return fold(name) if isinstance(name, str) else name

    @field_validator("sources")
    @classmethod
    def _valid_names(cls, sources: dict[str, Layout]) -> dict[str, Layout]:
        for pattern in sources:
            matched(pattern, "")
        return sources

    @model_validator(mode="after")
    def _queries_are_sources(self) -> Self:
        if self.query or self.database or self.password_env:
            raise ValueError("`query`, `database` and `password_env` belong to one of the `sources`")
        if lacking := [name for name, own in self.sources.items() if own.database and not own.query]:
            raise ValueError(f"the source {lacking[0]} has a `database` but no `query`")
        return self

    def for_file(self, name: str | Path) -> Self:
        """Returns the rules with the layout of every source that matches. The first in the list prevails."""
        rules = self
        text = name.absolute().as_posix() if isinstance(name, Path) else name
        for pattern, layout in reversed(self.sources.items()):
            if (labels := matched(pattern, text)) is not None:
                stated = {
                    key: getattr(layout, key) for key in layout.model_fields_set & {*Layout.model_fields}
                }
                rules = rules.merged({"labels": labels}).merged(stated)
        return rules

    def model_for(self, categories: int) -> str:
        """Under `auto` an item is marked as a 2PL, and its model is chosen afterwards."""
        return self.polytomous if categories > 2 else "2pl" if self.model == AUTO else self.model


def parse_columns(options: Iterable[str] | None) -> dict[str, str]:
    """Reads the command line's `--column ROLE=NAME`."""
    columns = {}
    for option in options or ():
        role, _, header = option.partition("=")
        if not header.strip():
            raise InputError(f"--column {option} must have the form ROLE=NAME, such as wave=year.")
        columns[role] = header
    return checked_roles(columns)
