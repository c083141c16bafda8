"""Stops two different papers from being linked just because both are headed Q1, Q2, ..."""

import math
import re
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import NamedTuple

from irt.errors import InputError
from irt.files.text import fold, listing
from irt.labels import natural_sorted
from irt.marking.booklets import Booklet

_PATTERNS = (re.compile(r"(\D*)([0-9]{1,6})(?:\D.*)?"), re.compile(r"(.*?)([0-9]{1,6})\D*"))
# Fewer students than this on a paper are more likely a slip of the keyboard than a design.
_FEW_STUDENTS = 5
_LONGER_SERIES = 1.2


class Paper(NamedTuple):
    """The item ids of one paper."""

    wave: str
    grade: str
    form: str
    item_ids: frozenset[str]
    students: float = math.inf
    first_row: str = ""
    """This and `students` are known only in the wave at hand."""

    def __str__(self) -> str:
        return f"grade {self.grade} in wave {self.wave}" + (f" (form {self.form})" if self.form else "")


def require_ids_name_items(
    wave: str, grades: Mapping[str, list[Booklet]], earlier: Mapping[tuple[str, str], Collection[str]]
) -> None:
    """Compares each paper that forms.csv does not list with all papers of the subject, `earlier` ones too."""
    sat: dict[tuple[str, str, bool], list[Booklet]] = {}
    for grade, booklets in grades.items():
        for booklet in booklets:
            sat.setdefault((grade, booklet.roll["form"].iloc[0], booklet.declared), []).append(booklet)
    every = [Paper(*group, "", frozenset(ids)) for group, ids in earlier.items() if group[0] != wave]
    unmapped = []
    for (grade, form, declared), booklets in sat.items():
        ids = frozenset(entry.item_id for booklet in booklets for entry in booklet.shown if entry.measures)
        every.append(Paper(wave, grade, form, ids, sum(len(own.roll) for own in booklets), booklets[0].where))
        unmapped += [] if declared else every[-1:]
    papers = {paper: counting_ids(paper.item_ids) for paper in every if paper.item_ids}
    counting = {paper: own for paper, own in papers.items() if own}
    alike: dict[frozenset[str], list[Paper]] = {}
    for paper in papers:
        alike.setdefault(paper.item_ids, []).append(paper)
    for paper in unmapped:
        for other, own in counting.items() if paper in counting else ():
            shared = own & counting[paper]
            if other != paper and 2 * len(shared) > min(len(paper.item_ids), len(other.item_ids)):
                raise _refusal(paper, other, f"both have ids that count positions ({_ends(shared)})")
        for other in alike.get(paper.item_ids, ()):
            # Booklets of one test often hold the same items in another order.
            if (other.wave, other.grade) != (paper.wave, paper.grade):
                raise _refusal(paper, other, f"have identical item ids ({_ends(paper.item_ids)})")


def require_one_paper(wave: str, booklets: list[Booklet], listed: Collection[str]) -> None:
    """Files or sheets of one grade that are each headed Q1, Q2, ... may be classes, or different papers.

    If the series goes on among the `listed` item ids, it numbers a bank of items and not one paper.
    """
    forms: dict[str, dict[str, Booklet]] = {}
    for booklet in booklets if len(booklets) > 1 else ():
        shown = frozenset(entry.item_id for entry in booklet.shown)
        if not booklet.declared and counts_positions(shown) and not booklet.roll["correction"].iloc[0]:
            forms.setdefault(booklet.roll["form"].iloc[0], {})[booklet.roll["file"].iloc[0]] = booklet
    for files in forms.values():
        if len(files) > 1 and any(booklet.answers.exact for booklet in files.values()):
            ids = {entry.item_id for booklet in files.values() for entry in booklet.shown}
            stems = {_stem(item_id) for item_id in ids}
            if sum(_stem(item_id) in stems for item_id in listed) > _LONGER_SERIES * len(ids):
                continue
            first = next(iter(files.values()))
            headers = _ends(ids)
            raise InputError(
                f"{listing(files, 4, '; ')} are all read as grade {first.roll['grade'].iloc[0]} of wave "
                f"{wave}, and their headers ({headers}) only count positions. If "
                "they are different papers, give each its grade, subject or form, by --grade or under "
                "`sources:`. If they are one paper, list it in forms.csv or set `shared_ids: same-paper`."
            )


@lru_cache(maxsize=256)
def counts_positions(item_ids: frozenset[str]) -> bool:
    return 2 * len(counting_ids(item_ids)) > len(item_ids)


def counting_ids(item_ids: Collection[str]) -> set[str]:
    """The ids in a series that counts up from its start, with parts such as Q3a, and a gap or so."""
    counting: set[str] = set()
    for pattern in _PATTERNS:
        series: dict[str, dict[str, int]] = {}
        for item_id in item_ids:
            if parts := pattern.fullmatch(fold(item_id)):
                series.setdefault(parts[1], {})[item_id] = int(parts[2])
        for stem, members in series.items():
            numbers = set(members.values())
            # In G1_07, G2_11 and G3_04 the first number names a grade and counts nothing.
            plain = {item_id for item_id in members if len(re.findall("[0-9]+", fold(item_id))) == 1}
            # M982Q01 to M982Q04 are the parts of a unit whose number is its name.
            shortest = 10 if re.search("[0-9]{3}", stem) else 3
            if len(numbers) >= max(shortest, 0.9 * max(numbers), 0.5 * len(members.keys() - plain)):
                counting |= members.keys()
    return counting


def _stem(item_id: str) -> str:
    return re.sub("[0-9]+", "0", fold(item_id))


def _ends(item_ids: Collection[str]) -> str:
    ordered = natural_sorted(item_ids)
    return f"{ordered[0]} to {ordered[-1]}" if len(ordered) > 2 else listing(ordered)


def _refusal(paper: Paper, other: Paper, finding: str) -> InputError:
    small, large = sorted((paper, other), key=lambda own: own.students)
    typo = (
        f"{small.first_row}: {small} has only {'this student' if small.students == 1 else 'a few students'}. "
        f"If that is a typo for {large}, correct it. "
        if small.students < _FEW_STUDENTS <= large.students
        else ""
    )
    return InputError(
        f"{typo}The papers of {paper} and {other} {finding}. If they are different papers, say in forms.csv "
        "(wave, grade, form, column, item_id) which item each column holds. If equal ids really are the "
        "same item, set `shared_ids: same-item` in programme.yaml."
    )
