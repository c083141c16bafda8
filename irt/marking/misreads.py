"""Finds answers that can be marked, but whose marks would probably be wrong."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from irt.files.reading import Reading
from irt.files.text import RIGHT, WRONG, canonical, listing, points, spelling
from irt.marking.group import NOT_PRESENTED, Group
from irt.marking.item_table import Entry

# An item with more different answers than this is typed, not chosen.
_MOST_OPTIONS = 15
_DATE = re.compile(
    r"[0-9]{4}[-/][0-9]{1,2}[-/][0-9]{1,2}.*|[0-9]+月[0-9]+日|[0-9]{1,2}-[A-Z]{3}|[A-Z]{3}-[0-9]{2}"
)
# The other items explain all the variance of a sum. Of a real item's they leave a tenth or more.
_UNEXPLAINED, _SPARE_ROWS = 0.02, 20
# On shorter papers and in smaller groups a full score is nothing unusual.
_FEWEST_ITEMS, _FEWEST_STUDENTS, _LEAD = 10, 20, 0.2


class Fault(NamedTuple):
    student: int
    item: int
    cause: str


def misreads(group: Group, rows: np.ndarray, rules: Reading) -> Iterator[Fault]:
    """Looks at the students where `rows` is true, and yields the first fault of each kind."""
    if rows.any():
        yield from _doubtful_answers(group, rows)
        yield from _key_rows(group, rows, rules)
        yield from _subtotals(group, rows)


def _doubtful_answers(group: Group, rows: np.ndarray) -> Iterator[Fault]:
    spelled = group.spellings
    singles = {text for text in spelled if len(text) == 1}
    found: dict[str, list[tuple[int, int]]] = {}
    places = np.flatnonzero(rows)[::-1]
    for item, entry in enumerate(group.entries):
        if not entry.key or entry.options or entry.typed:
            continue
        given, outcomes = group.given[:, item], group.outcomes[:, item]
        answers = given[places]
        counts = np.bincount(answers)
        # All who gave one answer have the same outcome, so any one of them stands for it.
        holder = np.zeros(len(counts), int)
        holder[answers] = places
        codes = [code for code in np.flatnonzero(counts).tolist() if outcomes[holder[code]] >= 0]
        written = Counter[str]()
        for code in codes:
            written[spelled[code]] += counts[code]
        for code in (code for code in codes if outcomes[holder[code]] == 0):
            if why := _doubt(group.vocabulary[code], entry, written, singles):
                found.setdefault(why, []).append((int(holder[code]), item))
    for why, cells in found.items():
        student, item = min(cells)
        texts = dict.fromkeys(repr(group.vocabulary[group.given[cell]][:20]) for cell in (min(cells), *cells))
        items = dict.fromkeys(group.entries[own].item_id for _, own in (min(cells), *cells))
        yield Fault(student, item, f"the answer {listing(texts, 5)} to {listing(items, 4)} {why}")


def _doubt(raw: str, entry: Entry, written: Counter[str], singles: set[str]) -> str:
    """Says why an answer that is no key may not be a wrong one either."""
    answer, anything = spelling(raw), "If any other answer is wrong, write `*` as the item's `options`."
    if "," in raw and canonical(raw) in entry.key:
        return f"is the key if its comma is a decimal comma. If it is, add it to the key. {anything}"
    if _DATE.fullmatch(answer) and any(re.fullmatch("[0-9]+[-/][0-9]+", key) for key in entry.key):
        return f"is a date, as a spreadsheet makes of 1/2. Export the answers as text. {anything}"
    if not any(key in written for key in entry.key) and any(answer in key.split() for key in entry.key):
        return f"is part of a key that nobody wrote in full. Put `|` between separate keys. {anything}"
    if sorted(re.split("[,; ]+", answer)) == list(entry.key) and 10 * written[answer] > written.total():
        return f"lists all the keys. If that is the one right answer, end the key with `|`. {anything}"
    if all(len(key) == 1 for key in entry.key) and not _known_wrong(answer, entry, len(written), singles):
        return (
            "is neither a key nor a known wrong answer. If it stands for no answer, declare it, as in "
            "`codes: {omitted: [MARK]}` or `codes: {not_presented: [MARK]}`. If it is right, add it to the "
            "key. If it is wrong, list it in the item's `options`, or write `*` there for any answer."
        )
    return ""


def _known_wrong(answer: str, entry: Entry, different: int, singles: set[str]) -> bool:
    if {RIGHT, WRONG} & {*entry.key}:
        return answer in (RIGHT, WRONG, "X")
    script = _script(entry.key[0])
    if different > _MOST_OPTIONS or script not in ("DIGIT", "LATIN", "KATAKANA", "HIRAGANA"):
        return True
    marks = re.findall(r"\w", answer)
    if len(marks) > 1 and singles.issuperset(marks):
        return True
    # Sheets of digits among keys of letters are left to the data checks, which judge whole sheets.
    single = len(answer) == 1 and _script(answer) in (script, "DIGIT", "LATIN")
    return single or all(points(part) is not None for part in answer.split("/"))


def _script(character: str) -> str:
    return unicodedata.name(character, "?").split()[0]


def _key_rows(group: Group, rows: np.ndarray, rules: Reading) -> Iterator[Fault]:
    """A key under any label looks like a student with full marks, so something else must give it away."""
    if len(group) < _FEWEST_STUDENTS:
        return
    students, top = group.students, np.array([item.categories - 1 for item in group.items], np.int8)
    by_file = students.groupby("batch")["row"]
    ends = np.union1d(by_file.idxmin(), by_file.idxmax())
    shown = group.outcomes[ends] != NOT_PRESENTED
    full = ((group.outcomes[ends] == top) == shown).all(axis=1) & (shown.sum(axis=1) >= _FEWEST_ITEMS)
    if not len(perfect := ends[full & rows[ends]]):
        return
    others = np.delete(group.outcomes, perfect, axis=0)
    far_ahead = ((others == top).sum(axis=1) <= (1 - _LEAD) * (others != NOT_PRESENTED).sum(axis=1)).all()
    ids = students["student_id"]
    shapes = (
        ids[:: max(1, len(ids) // 1000)].str.replace("[0-9]", "0", regex=True).value_counts(normalize=True)
    )
    mostly_named = (group.names != "").mean() > 0.9

    def gives_it_away(student: int) -> bool:
        unusual = shapes.iloc[0] > 0.9 and re.sub("[0-9]", "0", ids[student]) != shapes.index[0]
        # A mark-sheet reader's key sheet often has an id such as 9999.
        reserved = re.fullmatch("0{3,}|9{3,}", ids[student])
        return bool(far_ahead or unusual or reserved or (mostly_named and not group.names[student]))

    for student in [
        own for own in perfect.tolist() if ids[own] not in rules.keep_rows and gives_it_away(own)
    ][:3]:
        label = ids[student]
        cause = (
            f"this row has every answer right and is unlike the others. If it is the key, set "
            f"`skip_rows: [{label!r}]`. If it is a student, set `keep_rows: [{label!r}]`."
        )
        yield Fault(student, 0, cause)


def _subtotals(group: Group, rows: np.ndarray) -> Iterator[Fault]:
    if all(item.categories == 2 for item in group.items):
        return
    sample = np.flatnonzero(rows)[:: max(1, rows.sum() // (300 + 5 * len(group.items)))]
    outcomes = group.outcomes[sample]
    scores = [
        np.where(own >= 0, np.array(item.scores)[own.clip(0)], np.nan)
        for item, own in zip(group.items, outcomes.T, strict=True)
    ]
    if sums := summed_columns(scores):
        names = ", ".join(group.entries[item].item_id for item in sums)
        cause = (
            f"the marks of {names} follow from those of other items, as subtotals do, and would count those "
            f"twice. Give them the role `excluded` in the item table, or set `ignore: [{names}]`."
        )
        yield Fault(int(sample[0]), sums[0], cause)


def summed_columns(columns: Sequence[np.ndarray]) -> list[int]:
    """Returns the places of the columns that are a weighted sum of coarser ones. NaN is no answer."""
    values = [len(np.unique(column[~np.isnan(column)])) for column in columns]
    alike: dict[tuple[int, bytes], list[int]] = {}
    for place, column in enumerate(columns):
        if values[place] > 2:
            alike.setdefault((values[place], np.isnan(column).tobytes()), []).append(place)
    found = []
    for (count, _), places in alike.items():
        rows = ~np.isnan(columns[places[0]])
        parts = [
            np.nan_to_num(column[rows]) for column, own in zip(columns, values, strict=True) if own < count
        ]
        design = np.column_stack([np.ones(rows.sum()), *(part for part in parts if part.any())])
        if (spare := len(design) - design.shape[1]) >= _SPARE_ROWS:
            targets = np.column_stack([columns[place][rows] for place in places])
            squares = (targets - design @ np.linalg.lstsq(design, targets)[0]) ** 2
            # A teacher's sums have a few slips, so the worst rows are left out.
            kept = squares.argsort(axis=0)[: len(design) - len(design) // 50]
            unexplained = np.take_along_axis(squares, kept, 0).sum(axis=0) / spare
            sums = unexplained < _UNEXPLAINED * np.take_along_axis(targets, kept, 0).var(axis=0)
            found += np.array(places)[sums].tolist()
    return sorted(found)
