"""What the pages for students and schools share: their language, and the names of their files."""

import tomllib
from collections import Counter
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from typing import get_args

from irt.errors import InputError
from irt.files.paths import safe_name
from irt.files.text import fold, listing
from irt.labels import DEFAULT_GRADE, natural_sorted
from irt.report.settings import Language


@cache
def words_in(language: str) -> dict:
    """Returns the words of the pages that students and schools read, from `words/LANGUAGE.toml`."""
    if language not in get_args(Language):
        raise InputError(f"There are no pages in {language!r}. Choose from {', '.join(get_args(Language))}.")
    return tomllib.loads((files("irt.report") / "words" / f"{language}.toml").read_text("utf-8"))


def grade_label(grade: str, language: str) -> str:
    """A bare 3 would read as a count, so it becomes `Grade 3`."""
    words = words_in(language)["labels"]
    if grade == DEFAULT_GRADE:
        return words["no_grade"]
    return words["grade"].format(grade) if grade.isdecimal() and len(grade) < 3 else grade


def class_label(name: str, language: str) -> str:
    """A bare B becomes `Class B`. A longer name, such as `4-B` or `2組`, stands as it was typed."""
    return words_in(language)["labels"]["class"].format(name) if name.isascii() and len(name) < 3 else name


def suffix(language: str, extension: str) -> str:
    """The language is part of a file's name, so that one language never overwrites another."""
    return f".{extension}" if language == "en" else f".{language}.{extension}"


def file_names(labels: Iterable[str]) -> dict[str, str]:
    """Gives each label its own name, also on Windows and macOS, where the file `a` would replace `A`."""
    names, taken = {}, Counter[str]()
    for label in sorted(set(labels)):
        name = safe_name(label)
        taken[name.casefold()] += 1
        names[label] = name if taken[name.casefold()] == 1 else f"{name}~{taken[name.casefold()]}"
    return names


def chosen(wanted: Iterable[str], known: Iterable[str], noun: str, wave: str) -> list[str]:
    """Returns the labels of `known` that were asked for. Only if none is exact may case and width differ."""
    known, found = natural_sorted(set(known) - {""}), []
    for label in [wanted] if isinstance(wanted, str) else wanted:
        alike = [label] if label in known else [each for each in known if fold(each) == fold(label)]
        if not alike:
            raise InputError(f"Wave {wave} has no {noun} {label}. It has: {listing(known) or 'none'}.")
        found += alike
    return found
