"""The item table: each item's key, scores, model and role."""

import difflib
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from irt.errors import InputError
from irt.files.formats import read_table
from irt.files.reading import Reading
from irt.files.table import Source, Table
from irt.files.text import canonical, fold, keyword, label, listing, points, spell_scores, spelling
from irt.models import FAMILIES
from irt.models.item import ItemSpec

ID_HEADERS = ("item_id", "item")
FIELDS = ("item_id", "subject", "model", "scores", "key", "options", "role")
ITEM_ROLES = ("scored", "no-anchor", "field-test", "excluded")
CREDIT_FOR_ALL = "*"
# Ignoring one of these would change scores without a word.
_MISNAMED = {
    **dict.fromkeys(
        ("answer", "answer_key", "correct", "correct_answer", "correct_response", "正答", "正解"), "key"
    ),
    **dict.fromkeys(("exclude", "excluded"), "role"),
}


@dataclass(frozen=True)
class Entry:
    item_id: str
    subject: str = ""
    """Empty where the item belongs to whichever subject the responses name."""
    model: str = ""
    scores: tuple[float, ...] = ()
    key: tuple[str, ...] = ()
    """The accepted answers."""
    options: tuple[str, ...] = ()
    """Every answer that can be given, where the table limits them."""
    role: str = "scored"
    domain: str = ""
    passage: str = ""
    """The text or stem that it shares with other items."""
    typed: bool = False
    """Whether any answer but a key is known to be wrong, which `*` as its options says."""
    former: tuple[tuple[str, ...], tuple[str, ...]] = field(default=((), ()), compare=False, repr=False)
    """The key and options as they are read for answers that are not `exact`."""

    def __hash__(self) -> int:
        return hash(self.item_id)  # A wave of many files looks each item up thousands of times.

    @property
    def measures(self) -> bool:
        """An item that credits everyone says nothing about ability."""
        return self.role != "excluded" and CREDIT_FOR_ALL not in self.key

    def spec(self, rules: Reading) -> ItemSpec:
        scores = self.scores or (0.0, 1.0)
        return ItemSpec(self.item_id, self.model or rules.model_for(len(scores)), scores)


class ItemTable:
    def __init__(self, entries: Iterable[Entry] = (), name: str = "items.csv") -> None:
        self.name = name
        self.entries = tuple(entries)
        self._by_id: dict[str, list[Entry]] = {}
        for entry in self.entries:
            self._by_id.setdefault(fold(entry.item_id), []).append(entry)

    def named(self, item_id: str) -> list[Entry]:
        """The entries with this id, in any subject."""
        return self._by_id.get(fold(item_id), [])

    def find(self, item_id: str, subject: str) -> Entry | None:
        by_subject = {fold(entry.subject): entry for entry in self.named(item_id)}
        return by_subject.get(fold(subject)) or by_subject.get("")


def read_item_table(source: Source, encoding: str | None = None) -> ItemTable:
    table = read_table(source, (*FIELDS, *ID_HEADERS), encoding)
    columns = {name: table.find(name) for name in FIELDS} | {"item_id": table.require(*ID_HEADERS)}
    require_no_misspelling(table, columns, _MISNAMED)
    columns |= {name: table.find(name) for name in ("domain", "passage")}
    seen: dict[tuple[str, str], tuple[int, Entry]] = {}
    for row, cells in table.records(columns):
        try:
            entry = _entry(cells)
        except InputError as error:
            raise table.error(row, error) from None
        first_row, first = seen.setdefault((fold(entry.subject), fold(entry.item_id)), (row, entry))
        if first != entry:
            raise table.error(
                row, f"item {entry.item_id} is described otherwise in row {first_row}. Keep one."
            )
    return ItemTable((entry for _, entry in seen.values()), table.name)


def require_no_misspelling(table: Table, columns: dict[str, str | None], misnamed: dict[str, str]) -> None:
    """Other columns are the user's own notes, unless one seems meant for a field that the table lacks."""
    lacking = [name for name, column in columns.items() if column is None]
    for column in set(table.cells.columns) - set(columns.values()):
        close = difflib.get_close_matches(keyword(column), lacking, cutoff=0.8)
        meant = close[0] if close else misnamed.get(keyword(column))
        if meant in lacking:
            raise InputError(
                f"{table.name}: column {column} is not read. Did you mean `{meant}`? "
                f"Rename it, or add a column `{meant}` beside it."
            )


def _entry(cells: dict[str, str]) -> Entry:
    if not cells["item_id"]:
        raise InputError("the item has no item_id.")
    options = _answers(cells["options"])
    entry = Entry(
        item_id=label(cells["item_id"]),
        subject=label(cells["subject"]),
        model=_choice("model", cells["model"], tuple(FAMILIES)),
        scores=parse_scores(cells["scores"]),
        key=_key(cells["key"], options),
        options=() if options == ("*",) else options,
        typed=options == ("*",),
        former=(
            _answers(cells["key"], canonical),
            _answers(cells["options"], canonical) if options != ("*",) else (),
        ),
        role=_choice("role", cells["role"], ITEM_ROLES) or "scored",
        domain=label(cells["domain"]) if canonical(cells["domain"]) else "",
        passage=label(cells["passage"]) if canonical(cells["passage"]) else "",
    )
    entry.spec(Reading())
    if entry.key and len(entry.scores) > 2:
        raise InputError(
            f"item {entry.item_id} has a key, so it has two scores, not {spell_scores(entry.scores)}."
        )
    if entry.options and not set(entry.key) <= {*entry.options, CREDIT_FOR_ALL}:
        raise InputError(f"the key of item {entry.item_id} is not among its options.")
    return entry


def _choice(kind: str, text: str, choices: tuple[str, ...]) -> str:
    choice = keyword(text).replace("_", "-") if canonical(text) else ""
    if choice and choice not in choices:
        raise InputError(f"the {kind} {text[:40]!r} is unknown. Choose from {listing(choices, 12)}.")
    return choice


def _answers(text: str, spell: Callable[[str], str] = spelling) -> tuple[str, ...]:
    """Where there is a `|` nothing else separates, so that an answer can hold spaces."""
    parts = text.split("|") if "|" in text else re.split(r",\s+|[\s;]+", text)
    return tuple(sorted({spell(part) for part in parts} - {""}))


def _key(text: str, options: tuple[str, ...]) -> tuple[str, ...]:
    """Spaces separate options and numbers, as in `A C`. Any other key is one answer, such as `have been`."""
    parts = _answers(text)
    numbers = all(points(part) is not None for part in parts)
    letters = all(re.fullmatch(r"[^\d+/=<>^-]", part) for part in parts)
    if "|" in text or numbers or letters or {*options}.issuperset(parts):
        return parts
    return _answers(text.replace(";", "|") + "|")


def parse_scores(text: str) -> tuple[float, ...]:
    """`0 1 2`, also with `|`, `;` or commas between. Beside another separator a comma is a decimal comma."""
    if not canonical(text):
        return ()
    parts = re.split(r",\s+|[\s|;]+" if re.search(r"[\s|;]", text) else ",", text)
    values = [points(canonical(part)) for part in parts if part]
    scores = sorted({value for value in values if value is not None})
    if len(scores) < max(2, len(values)):
        raise InputError(f"the scores {text[:40]!r} must list each possible score once, such as 0 1 2.")
    return tuple(scores)
