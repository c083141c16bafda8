"""What can be told about columns without an item table: which are items, and what they can score."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from itertools import pairwise

import numpy as np

from irt.files.answers import Answers
from irt.files.reading import Reading
from irt.files.roles import unclaimed
from irt.files.table import Table
from irt.files.text import RIGHT, WRONG, canonical, fold, points, spelling
from irt.marking.misreads import summed_columns
from irt.models.item import MAX_CATEGORIES

_NAMES = """
    id name surname firstname lastname fullname email student person pupil candidate seat total tot
    totalscore sum score scores rawscore raw mean average percent percentage pct rank theta school
    schoolid class classroom section teacher district region state country site campus track cohort
    booklet form version paper group grade year wave date time duration timestamp weight language sex
    gender male female age dob birth ethnicity race ses column unnamed index
"""
_WORDS_OF_OTHER_COLUMNS = frozenset(_NAMES.split())
_JAPANESE_WORDS = re.compile(
    "合計|小計|総点|得点|点数|氏名|名前|学校|学年|学級|クラス|性別|年齢|年度|番号|偏差値|順位|^[組姓名]$"
)
_USUAL_CODES = frozenset({7, 8, 9, 66, 77, 88, 96, 97, 98, 99, 888, 997, 998, 999, 9999})


def other_columns(table: Table, rules: Reading) -> dict[str, str]:
    """The columns that are plainly no items, each with the reason."""
    names = unclaimed(table, rules)
    if table.long or table.marks:
        return {name: "it holds no answers" for name in names if name not in table.marks}
    words = {name: _words(name) for name in names}
    uses = Counter(word for own in words.values() for word in own)
    # In `score_1` to `score_30` the word is how the items are named.
    telling = {word for word in _WORDS_OF_OTHER_COLUMNS if uses[word] <= max(2, len(names) / 4)}
    reasons = {name: "by its name" for name in names if words[name] & telling}
    japanese = [name for name in names if _JAPANESE_WORDS.search(name)]
    reasons |= {
        name: "by its name" for name in japanese if len(japanese) < len(names) / 2 or not _has_digit(name)
    }
    numbers = {}
    sample = slice(None, None, max(1, len(table) // (300 + 5 * len(names))))
    for name, (codes, values) in ((name, table.columns[name]) for name in names if name not in reasons):
        if len(values) > MAX_CATEGORIES + 10:
            reasons[name] = "it has too many different values"
        else:
            numbers[name] = np.array([_number(text, rules) for text in values.to_pylist()], float)[
                codes[sample]
            ]
    sums = summed_columns(list(numbers.values()))
    return reasons | {name: "it is a sum of other columns" for at, name in enumerate(numbers) if at in sums}


def _number(text: str, rules: Reading) -> float | None:
    return (
        None
        if rules.codes.meaning(text)
        else {RIGHT: 1.0, WRONG: 0.0}.get(spelling(text), points(canonical(text)))
    )


def _words(name: str) -> set[str]:
    return set(re.findall(r"[a-z]+", fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))))


def _has_digit(name: str) -> bool:
    return bool(re.search(r"[0-9]", name))


def odd_columns(values: Mapping[str, Collection[str]]) -> dict[str, str]:
    """Columns that differ from the rest enough to doubt that they are items, each with the reason."""
    reasons = {}
    stems = {name: re.split(r"[0-9]", fold(name))[0] for name in values}
    uses = Counter(stems.values())
    numbered = sum(map(_has_digit, values)) >= max(3, 0.6 * len(values))
    in_series = sum(count for count in uses.values() if count >= 3) >= 0.8 * len(values)
    usual = np.median([len(own) for own in values.values()] or [0])
    for name, own in values.items():
        if len(own) > max(10, 3 * usual):
            reasons[name] = f"it has {len(own)} different values"
        elif numbered and not _has_digit(name):
            reasons[name] = "it is not numbered like the others"
        elif numbered and in_series and uses[stems[name]] == 1 and re.fullmatch(r"[a-z_ ]{4,}", stems[name]):
            reasons[name] = "it is not named like the others"
    return reasons


def observed_values(answers: Answers, rules: Reading) -> dict[str, set[str]]:
    """The canonical answers in each column, without blanks and codes."""
    spelled = ["" if rules.codes.meaning(raw) else canonical(raw) for raw in answers.vocabulary]
    return {
        name: {spelled[code] for code in np.flatnonzero(np.bincount(codes))} - {""}
        for name, codes in zip(answers.columns, np.asfortranarray(answers.codes).T, strict=True)
    }


def as_scores(values: Collection[str]) -> list[float] | None:
    """The values as rising numbers, or None if one is not a number."""
    numbers = {points(value) for value in values}
    return None if None in numbers else sorted(number for number in numbers if number is not None)


def likely_code(scores: list[float]) -> float | None:
    """A value such as 9, 99 or -1 that stands apart from the rest, as a code for no answer would."""
    if scores and scores[0] < 0:
        return scores[0]
    gaps = np.diff(scores)
    # Surveys write 10, 11, 20 and 70, where the first digit says how right an answer is and 7 means wrong.
    if (
        len(gaps)
        and (scores[0] >= 10 or gaps.max() >= 8 * gaps.min())
        and scores[-1] >= 10
        and gaps.max() >= 8
    ):
        return scores[-1]
    return next((high for low, high in pairwise(scores) if high in _USUAL_CODES and high - low >= 3), None)
