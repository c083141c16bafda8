"""When two spellings in a user's file mean the same thing."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

# A spreadsheet runs a cell that starts with one of these. An apostrophe in front keeps it text.
FORMULA_START = "[=+\\-@\t\r＝＋－＠]"
SPREADSHEET_ERROR = r"#[A-Z/0_]{3,12}[!?]"
TOTALS = r"totals?|sum|mean|average|合計|平均点?"
# Three zeros are left alone, since 1,000 may be a thousand.
NUMBER_WITH_POINT = r"^([0-9]+)[.,](00?|0{4,})$"
# How R, SPSS, pandas, databases and spreadsheets write an empty cell.
_EMPTY = frozenset({"na", "n/a", "#n/a", "<na>", "nan", "null", "\\n", "."})
_DECIMAL = re.compile(r"([+-]?)([0-9]*)(?:[.,]([0-9]*))?")
_EXPONENT = re.compile(r"-?[0-9]([.,][0-9]{1,30})?[eE][+-][0-9]{2}")
_LOOKALIKES = str.maketrans({"\u200b": None, "\u2060": None, "\ufeff": None, "\u2212": "-"})
_SUPERSCRIPTS = re.compile("([⁰¹²³⁴-⁹⁺⁻ⁿ]+)")
_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]+)?")
RIGHT, WRONG = "○", "×"
_MARKS = str.maketrans(
    dict.fromkeys("〇◯⭕⚪", RIGHT) | dict.fromkeys("✕✖✗✘☓╳❌⨯", WRONG) | {"⁄": "/", "\ufe0f": ""}
)
# This stands in a workbook's cell whose formula was never calculated.
UNSAVED = "#UNSAVED!"


def tidy(text: str) -> str:
    """Full-width characters become plain ones, and padding goes. `2³` does not become 23, nor `1½` 11/2."""
    parts = _SUPERSCRIPTS.split(re.sub("(?<=[0-9０-９])(?=[¼-¾⅐-⅞])", " ", text))
    parts[::2] = (unicodedata.normalize("NFKC", part) for part in parts[::2])
    return "".join(parts).translate(_LOOKALIKES).strip()


def _flat(text: str) -> str:
    return unicodedata.normalize("NFKC", text).translate(_LOOKALIKES).strip()


@lru_cache(maxsize=1 << 16)
def fold(name: str) -> str:
    """Column names and item ids match in any case."""
    return _flat(name).casefold()


@lru_cache(maxsize=1 << 16)
def keyword(name: str) -> str:
    """The product's own words match more loosely: `Student ID` is `student_id`."""
    return re.sub(r"[\s_-]+", "_", fold(name))


def label(text: str) -> str:
    """A wave, grade, form or id, without the `.0` that a column of numbers picks up."""
    return re.sub(NUMBER_WITH_POINT, r"\1", _flat(text))


@lru_cache(maxsize=1 << 16)
def canonical(answer: str) -> str:
    """One spelling for each score or code: `b` is `B`, `1.0` is `1`, `0,50` is `0.5` and `NA` is blank."""
    answer = _flat(answer)
    if answer.casefold() in _EMPTY:
        return ""
    if _EXPONENT.fullmatch(answer):
        answer = f"{float(answer.replace(',', '.')):.15f}"
    parts = _DECIMAL.fullmatch(answer)
    if not parts or not (parts[2] or parts[3]):
        return answer.upper()
    digits = f"{parts[2].lstrip('0') or '0'}.{parts[3] or ''}".rstrip("0").rstrip(".")
    return f"-{digits}" if parts[1] == "-" and digits != "0" else digits


@lru_cache(maxsize=1 << 16)
def spelling(answer: str) -> str:
    """One spelling to compare with a key. It is as `canonical`, but `1,000` is 1000 and `2³` is `2^3`."""
    answer = _SUPERSCRIPTS.sub(r"^\1", " ".join(tidy(answer).split())).translate(_MARKS)
    if answer == "Na":  # No program writes a blank like this, so it is sodium.
        return "NA"
    return canonical(answer.replace(",", "") if _THOUSANDS.fullmatch(answer) else answer)


def points(answer: str) -> float | None:
    """The number that a canonical answer spells, if any."""
    if re.fullmatch(r"-?[0-9]{1,15}(\.[0-9]+)?", answer):
        return float(answer)
    return {"TRUE": 1.0, "FALSE": 0.0}.get(answer)


def listing(names: Iterable[object], most: int = 8, separator: str = ", ") -> str:
    """A list short enough for a message."""
    texts = [str(name) for name in names]
    return separator.join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


def spell_scores(scores: Iterable[float]) -> str:
    return " ".join(f"{score:.10g}" for score in scores)
