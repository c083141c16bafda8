"""Tables of item parameters: a published items.csv, or another program's."""

import math
import re

from irt.errors import InputError
from irt.files.formats import read_table
from irt.files.table import Source, Table
from irt.files.text import TOTALS, canonical, fold, keyword, label, points
from irt.marking.item_table import ID_HEADERS, parse_scores
from irt.models.item import Item, ItemSpec
from irt.tables import require_D

_HEADERS = {
    "item_id": ID_HEADERS,
    "version": ("version",),
    "model": ("model",),
    "scores": ("scores",),
    "n": ("n",),
    "a": ("a", "slope", "discrimination"),
    "b": ("b", "location", "difficulty"),
    "c": ("c", "g", "guessing", "lower asymptote"),
    "d": ("d", "u", "upper asymptote"),
    "e": ("e",),
}
_NEUTRAL = {"c": 0.0, "d": 1.0, "e": 1.0}
_RANGES = {"a": ("slope", 0, 10), "c": ("lower asymptote", 0, 0.5), "d": ("upper asymptote", 0.6, 1)}
_ERRORS = re.compile(r"(^|[^a-z])(se|sd|s\.e|s\.d)([^a-z]|$)|^se[a-e]\d*$|err|標準誤差")


def read_item_parameters(source: Source, D: float = 1, polytomous: str | None = None) -> dict[str, Item]:
    """The newest version of each item in the file or frame `source`, with logistic slopes multiplied by `D`.

    Without a `model` column the family follows from the parameters given, and `polytomous` says
    whether b1, b2, ... are those of the GRM or of the GPCM.
    """
    require_D(D)
    table = read_table(source, expect=[name for names in _HEADERS.values() for name in names])
    table.require(*ID_HEADERS)
    columns = {field: table.find(*names) for field, names in _HEADERS.items()}
    steps = {int(step[1]): name for name in table.cells if (step := re.fullmatch(r"b_?(\d+)", keyword(name)))}
    if not steps:
        table.require(*_HEADERS["b"])
    columns |= {f"b{step}": steps[step] for step in sorted(steps)}
    if columns["model"] is None:
        _refuse_unread_parameters(table, columns)
    versions: dict[str, dict[float, tuple[int, Item]]] = {}
    for row, cells in table.records(columns):
        try:
            item = _item(cells, D, polytomous, has_slopes=columns["a"] is not None)
            version = _number(cells, "version") or 0
        except InputError as error:
            raise table.error(row, error) from None
        first_row, first = versions.setdefault(fold(item.item_id), {}).setdefault(version, (row, item))
        if first != item:
            raise table.error(row, f"item {item.item_id} has other values in row {first_row}. Keep one row.")
    if not versions:
        raise InputError(f"{table.name} lists no items.")
    return {item.item_id: item for _, item in (rows[max(rows)] for rows in versions.values())}


def _refuse_unread_parameters(table: Table, columns: dict[str, str | None]) -> None:
    """The family follows from the columns that are found, so one under an unknown name would change it."""
    for column in table.cells.columns.difference(list(filter(None, columns.values()))):
        values = [points(text) for cell in table.cells[column].unique() if (text := canonical(cell))]
        numbers = [value for value in values if value is not None]
        if _ERRORS.search(keyword(column)) or all(number.is_integer() for number in numbers):
            continue
        for name, (meaning, low, high) in reversed(_RANGES.items()):
            if columns[name] is None and low <= min(numbers) and max(numbers) <= high:
                raise InputError(
                    f"{table.name}: column {column} could be the {meaning}, which would then be lost. If it "
                    f"is, name it {name}. If not, delete it or add a `model` column."
                )


def _item(cells: dict[str, str], D: float, polytomous: str | None, has_slopes: bool) -> Item:
    if not cells["item_id"]:
        raise InputError("the item has no id.")
    if re.fullmatch(TOTALS, fold(cells["item_id"])):
        raise InputError("this is a row of totals or averages, not an item. Delete it.")
    difficulties = _difficulties(cells)
    shape = {
        name: value for name in _NEUTRAL if (value := _number(cells, name)) not in (None, _NEUTRAL[name])
    }
    model = fold(cells["model"]) or _implied_model(len(difficulties), set(shape), polytomous, has_slopes)
    model = {"graded": "grm", "pcm": "gpcm"}.get(model, model)
    slope = _number(cells, "a")
    if slope is None and fold(cells["model"] or model) not in ("rasch", "pcm"):
        raise InputError("the slope a is missing.")
    family = ItemSpec(cells["item_id"], model).family
    slope = (1.0 if slope is None else slope) * (D if family.logistic else 1)
    if model == "rasch" and slope != 1:
        model = "1pl"
    for name in family.shape:
        if _number(cells, name) is None and cells["model"]:
            raise InputError(f"a {model} item needs a value for {name}.")
    return Item(
        label(cells["item_id"]),
        model,
        parse_scores(cells["scores"]) or tuple(map(float, range(len(difficulties) + 1))),
        slope=slope,
        intercepts=tuple(-slope * difficulty for difficulty in difficulties),
        n=int(_number(cells, "n") or 0),
        **shape,  # type: ignore[arg-type]
    )


def _difficulties(cells: dict[str, str]) -> list[float]:
    steps = [_number(cells, name) for name in cells if re.fullmatch(r"b\d+", name)]
    given = [step for step in steps if step is not None]
    if None in steps[: len(given)]:
        raise InputError("one of b1, b2, ... is empty although a later one is not.")
    single = _number(cells, "b")
    if single is not None and given and given != [single]:
        raise InputError(
            "both b and b1 are given. Give b alone, or each step's own difficulty in b1, b2, ..."
        )
    if single is None and not given:
        raise InputError("the difficulty b is missing.")
    return given if single is None else [single]


def _implied_model(steps: int, shape: set[str], polytomous: str | None, has_slopes: bool) -> str:
    if steps > 1:
        if polytomous is None:
            raise InputError("b1, b2, ... could be those of grm or of gpcm. Say which in a `model` column.")
        return polytomous
    if shape:
        return {"c": "3pl", "d": "4pl", "e": "5pl"}[max(shape)]
    return "2pl" if has_slopes else "rasch"


def _number(cells: dict[str, str], name: str) -> float | None:
    text = canonical(cells[name])
    if text in ("", "-", "–", "—"):
        return None
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"{name} is {cells[name][:40]!r}, which is not a number.")
    return value
