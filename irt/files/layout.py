"""A layout says how a kind of file is arranged. A reader that meets something unexplained proposes one."""

import codecs
import json
import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveInt, field_validator

from irt.errors import InputError
from irt.files.text import keyword, label
from irt.settings import Settings

# These roles describe a student. They are stored as attributes under their own names.
DESCRIBING = ("name", "school", "class", "weight")
ROLES = ("student_id", "subject", "wave", "grade", "form", "attempt", "item_id", "response", *DESCRIBING)
# These roles can be the same for a whole file or sheet, so its name can state them.
SHARED = ("subject", "wave", "grade", "form", "school", "class")
ADDED_UP = ("ignore", "attributes", "skip_rows", "skip_sheets")


def _as_list(value: object) -> object:
    return () if value is None else (value,) if isinstance(value, str | int | float) else value


# `omitted: 9` means `omitted: [9]`.
Names = Annotated[tuple[str, ...], BeforeValidator(_as_list)]
Span = Annotated[str, Field(pattern=r"^[1-9][0-9]{0,5}(-[1-9][0-9]{0,5})?$")]


class Layout(Settings):
    format: Literal["plain", "spaces", "moodle", "google-forms", "canvas"] | None = None
    encoding: str = "utf-8"
    """The encoding of text files that are not UTF-8."""
    sheet: Names = ()
    """Patterns for the names of the sheets to read."""
    skip_sheets: Names = ()
    header: Annotated[tuple[PositiveInt, ...], BeforeValidator(_as_list)] = ()
    """The rows that hold the header, counted from 1."""
    positions: dict[str, Span] = Field(default_factory=dict)
    """In a fixed-width file, the characters that each column takes up, such as `6-17`."""
    split: dict[str, str] = Field(default_factory=dict)
    """Columns with one character for each answer, and the prefix of the numbered columns that they become."""
    skip_rows: Names = ()
    """The labels of rows that are no students."""
    columns: dict[str, str] = Field(default_factory=dict)
    """The header that holds each role, where it is not the role's own name."""
    answers: Names = ()
    """Patterns for the columns that hold answers. Any column without a role is then left out."""
    ignore: Names = ()
    attributes: Names = ()
    """Columns that describe students and are kept, for instance for DIF."""
    labels: dict[str, str] = Field(default_factory=dict)
    """The value of each role that the file has no column for."""
    aliases: dict[str, str] = Field(default_factory=dict)
    """Other spellings of labels, each with the spelling to use."""
    query: str | None = None
    """A SQL query whose result is the table. Without a `database` it runs on the file, which is SQLite."""
    database: str | None = None
    """The URL of a database, without a password."""
    password_env: str | None = Field(default=None, pattern=r"^[A-Z_][A-Z0-9_]*$")
    """The name of the environment variable that holds the database's password."""

    @field_validator("database")
    @classmethod
    def _without_password(cls, url: str | None) -> str | None:
        if url and re.search(r"://[^/]*:.*@|pass(w(or)?d)?(=|%3D)|pwd(=|%3D)", url, re.IGNORECASE):
            raise ValueError(
                "it holds a password, which would be stored and published with the rules. Put that in an "
                "environment variable, and name the variable with `password_env`"
            )
        return url

    @field_validator("columns", "labels")
    @classmethod
    def _known_roles(cls, values: dict[str, str], info: Any) -> dict[str, str]:
        return checked_roles(values, ROLES if info.field_name == "columns" else SHARED)

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str) -> str:
        codec_name(encoding)
        return encoding

    @field_validator("sheet")
    @classmethod
    def _valid_patterns(cls, patterns: tuple[str, ...]) -> tuple[str, ...]:
        for pattern in patterns:
            matched(pattern, "")
        return patterns

    def merged(self, settings: Mapping[str, Any]) -> Self:
        """Returns the layout with these settings too."""
        current = {name: getattr(self, name) for name in settings}
        return self.model_copy(update=merged_settings(current, settings))


def merged_settings(settings: Mapping[str, Any], more: Mapping[str, Any]) -> dict[str, Any]:
    """Mappings and lists of what to leave out are added up. Any other setting is replaced."""
    merged = dict(settings)
    for name, value in more.items():
        if isinstance(value, dict):
            value = {**merged.get(name, {}), **value}
        elif name in ADDED_UP:
            value = tuple(dict.fromkeys((*merged.get(name, ()), *value)))
        merged[name] = value
    return merged


class Unsettled(InputError):
    """A file holds something that its layout does not explain, and that `settings` would explain."""

    def __init__(self, finding: str, **settings: Any) -> None:
        self.finding, self.settings = finding, settings
        super().__init__(f"{finding} If so, set {yaml_lines(**settings)}." if settings else finding)


def yaml_lines(**settings: Any) -> str:
    """JSON is YAML too, and its quotes keep text from a file out of Prefect."""
    return " and ".join(f"`{name}: {json.dumps(own, ensure_ascii=False)}`" for name, own in settings.items())


def matched(pattern: str, name: str) -> dict[str, str] | None:
    """Returns the labels that `pattern` takes from a name or the end of a path, or None if it does not fit.

    `*` stands for any text within one part of a path, and `{grade}` for the text that is the grade.
    """
    found = _compiled(pattern).fullmatch(unicodedata.normalize("NFKC", name))
    return None if found is None else {role: label(text) for role, text in found.groupdict().items()}


@lru_cache(maxsize=1024)
def _compiled(pattern: str) -> re.Pattern[str]:
    parts = re.split(r"(\*|\{\w+\})", unicodedata.normalize("NFKC", pattern))
    roles = [part[1:-1] for part in parts[1::2] if part != "*"]
    if len(checked_roles(dict.fromkeys(roles, ""), SHARED)) < len(roles):
        raise InputError(f"The pattern {pattern} names a role twice.")
    parts[::2] = map(re.escape, parts[::2])
    parts[1::2] = ("[^/]*?" if part == "*" else f"(?P<{keyword(part[1:-1])}>[^/]+?)" for part in parts[1::2])
    return re.compile("(?:.*/)?" + "".join(parts), re.IGNORECASE)


def checked_roles(values: Mapping[str, str], roles: tuple[str, ...] = ROLES) -> dict[str, str]:
    checked = {keyword(role): value for role, value in values.items()}
    for role in checked:
        if role not in roles:
            raise InputError(f"{role} is not a role that can be given here. Choose from {', '.join(roles)}.")
    return checked


def codec_name(encoding: str) -> str:
    try:
        "a".encode(encoding)
    except (LookupError, ValueError):
        raise InputError(f"Unknown encoding {encoding!r}. Usual ones are utf-8, cp932 and cp1252.") from None
    name = codecs.lookup(encoding).name
    # What Windows calls Shift-JIS is cp932, which adds characters such as ① and 髙.
    return {"shift_jis": "cp932", "utf-8-sig": "utf-8"}.get(name, name)
