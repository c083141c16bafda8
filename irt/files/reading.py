"""The settings that say how response files are read and marked."""

import codecs
from collections.abc import Iterable
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from irt.errors import InputError
from irt.files.text import canonical, fold, keyword
from irt.models import BinaryModel, PolytomousModel
from irt.settings import Settings

# These roles describe a student. They are stored as attributes under their own names.
DESCRIBING = ("name", "school", "class", "weight")
ROLES = ("student_id", "subject", "wave", "grade", "form", "attempt", "item_id", "response", *DESCRIBING)


def _as_list(value: object) -> object:
    return () if value is None else (value,) if isinstance(value, str | int | float) else value


# `omitted: 9` means `omitted: [9]`.
Names = Annotated[tuple[str, ...], BeforeValidator(_as_list)]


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


class Reading(Settings):
    columns: dict[str, str] = Field(default_factory=dict)
    """The header that holds each role, where it is not the role's own name."""
    ignore: Names = ()
    attributes: Names = ()
    """Columns that describe students and are kept, for instance for DIF."""
    encoding: str = "utf-8"
    sheet: str | None = None
    blank: Literal["omitted", "not-presented"] | None = None
    """What a blank means when no booklet explains it."""
    codes: Codes = Codes()
    not_reached: Literal["wrong", "ignored"] = "wrong"
    """In the score. The calibration always ignores it."""
    shared_ids: Literal["same-item"] | None = None
    retakes: Literal["stop", "first", "last"] = "stop"
    min_answers: int = Field(default=1, ge=1)
    min_answers_to_calibrate: int = Field(default=1, ge=1)
    model: BinaryModel = "2pl"
    polytomous: PolytomousModel = "grm"

    @field_validator("model", "polytomous", mode="before")
    @classmethod
    def _any_case(cls, name: object) -> object:
        return fold(name) if isinstance(name, str) else name

    @field_validator("columns")
    @classmethod
    def _known_roles(cls, columns: dict[str, str]) -> dict[str, str]:
        return _checked_roles(columns)

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str) -> str:
        codec_name(encoding)
        return encoding

    def model_for(self, categories: int) -> str:
        return self.polytomous if categories > 2 else self.model


def codec_name(encoding: str) -> str:
    try:
        "a".encode(encoding)
    except (LookupError, ValueError):
        raise InputError(f"Unknown encoding {encoding!r}. Usual ones are utf-8, cp932 and cp1252.") from None
    name = codecs.lookup(encoding).name
    # What Windows calls Shift-JIS is cp932, which adds characters such as ① and 髙.
    return {"shift_jis": "cp932", "utf-8-sig": "utf-8"}.get(name, name)


def parse_columns(options: Iterable[str] | None) -> dict[str, str]:
    """Reads the command line's `--column ROLE=NAME`."""
    columns = {}
    for option in options or ():
        role, _, header = option.partition("=")
        if not header.strip():
            raise InputError(f"--column {option} must have the form ROLE=NAME, such as wave=year.")
        columns[role] = header
    return _checked_roles(columns)


def _checked_roles(columns: dict[str, str]) -> dict[str, str]:
    columns = {keyword(role): header for role, header in columns.items()}
    for role in columns:
        if role not in ROLES:
            raise InputError(f"{role} is not a role that a column can have. Choose from {', '.join(ROLES)}.")
    return columns
