"""Tables of item parameters: a published items.csv, or another program's."""

import math
import re
from collections.abc import Iterable

import numpy as np

from irt.errors import InputError
from irt.files.formats import read_table
from irt.files.table import Source, Table
from irt.files.text import TOTALS, canonical, fold, keyword, label, listing
from irt.marking.item_table import ID_HEADERS, parse_scores
from irt.models import FAMILIES
from irt.models.item import Item, ItemSpec
from irt.tables import require_D

_HEADERS = {
    "item_id": ID_HEADERS,
    "version": ("version",),
    "model": ("model",),
    "scores": ("scores",),
    "n": ("n",),
    "a": ("a", "slope", "discrimination", "alpha", "dscrmn", "a1", "b.cat1.dim1"),
    "b": ("b", "location", "difficulty", "dffclt", "xsi"),
    "c": ("c", "g", "guessing", "guess", "gussng", "lower asymptote"),
    "d": ("d", "u", "upper asymptote"),
    "e": ("e",),
}
# Columns with one value for each step of an item, by the number of the step.
_SERIES = {
    "difficulty": r"b_?(\d+)",
    "offset": r"d_?(\d+)",  # NAEP: step k lies at b - d_k. Beside mirt's a1 these are intercepts.
    "tau": r"tau\.cat(\d+)",  # TAM's item_irt: step k lies at beta + tau_k.
    "threshold": r"axsi_\.cat(\d+)",  # TAM's item: minus the intercept of category k.
    "weight": r"ak(\d+)",  # mirt's GPCM: the multiple of the slope in category k.
    "loading": r"b\.cat(\d+)\.dim1",  # TAM's item: the slope of category k.
}
_NEUTRAL = {"c": 0.0, "d": 1.0, "e": 1.0}
# These columns may hold numbers, and no curve depends on them.
_DESCRIPTIVE = re.compile(
    r"(^|[^a-z])(se|p?sd|s\.e|s\.d)([^a-z]|$)|^se[a-e]\d*$|err|標準誤差|^note|^(subject|wave|grade|form|position"
    r"|passage|domain|key|options|fixed|(n_)?categories|m|xsi\.item|est\.guess)$"
)
_NUMBER = re.compile(r"[-+(]*[.,]?\d[\d.,e+-]*[ %*)]*", re.IGNORECASE)
# Offsets that were rounded to two decimals still sum to less than this.
_ROUNDING = 0.05

Cells = dict[str, str]


def read_item_parameters(source: Source, D: float = 1, polytomous: str | None = None) -> dict[str, Item]:
    """Reads the newest version of each item.

    Args:
        source: A file or a frame, as Vertiscale, mirt, TAM or ltm write it.
        D: The table's scaling constant, by which logistic slopes are multiplied.
        polytomous: The family of items with several steps, where the table does not say.
    """
    require_D(D)
    table = read_table(source, expect=[name for names in _HEADERS.values() for name in names])
    columns = _columns(table)
    _refuse_unread_numbers(table, columns.values())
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


def _columns(table: Table) -> dict[str, str | None]:
    """The column that holds each field. A series has the fields `tau 1`, `tau 2` and so on."""
    columns = {field: table.find(*names) for field, names in _HEADERS.items()}
    columns["item_id"] = columns["item_id"] or _row_names(table) or table.require(*ID_HEADERS)
    if table.find("alpha"):  # Alone, `beta` is an easiness in some programs.
        columns["b"] = columns["b"] or table.find("beta")
    as_intercepts = table.find("a1") and not columns["b"] and not table.find("b1")
    columns["intercept"] = table.find("d") if as_intercepts else None
    if as_intercepts:
        columns["d"] = table.find("u")
    for name, pattern in _SERIES.items():
        series = "intercept" if as_intercepts and name == "offset" else name
        for column in table.cells:
            if step := re.fullmatch(pattern, keyword(column)):
                columns[f"{series} {int(step[1])}"] = column
    if not any(map(columns.get, ("b", "intercept", "difficulty 1", "intercept 1", "threshold 1"))):
        table.require("b")
    return columns


def _row_names(table: Table) -> str | None:
    """R writes the names of the rows in a column without a heading. pandas calls it `Unnamed: 0`."""
    unnamed = [f"column {place}" for place, title in enumerate(table.header, 1) if not title]
    return next((column for column in ("Unnamed: 0", *unnamed) if column in table.cells), None)


def _refuse_unread_numbers(table: Table, read: Iterable[str | None]) -> None:
    """A parameter under a name that is not known would otherwise be lost without a word."""
    if {"model", "scores", "a_se", "b_se"} <= set(table.cells.columns):  # Vertiscale wrote this table.
        return
    unread = []
    for column in table.cells.columns.difference([*filter(None, read), "Unnamed: 0", "column 1"], sort=False):
        numbers = [bool(_NUMBER.fullmatch(cell)) for cell in table.cells[column] if _is_filled(cell)]
        if numbers and 2 * sum(numbers) >= len(numbers) and not _DESCRIPTIVE.search(keyword(column)):
            unread.append(column)
    if unread:
        raise InputError(
            f"{table.name}: the numbers under {listing(unread)} were not understood. Head a parameter `a` "
            "(slope), `b` (difficulty), `c` or `d` (lower or upper asymptote), or `b1`, `b2`, ... (steps). "
            "Delete any other column, or start its heading with `note`."
        )


def _item(cells: Cells, D: float, polytomous: str | None, has_slopes: bool) -> Item:
    if not cells["item_id"]:
        raise InputError("the item has no id.")
    if re.fullmatch(TOTALS, fold(cells["item_id"])):
        raise InputError("this is a row of totals or averages, not an item. Delete it.")
    stated, slope = fold(cells["model"]), _number(cells, "a")
    if slope is None and stated not in ("rasch", "pcm") and (has_slopes or stated):
        raise InputError("the slope a is missing.")
    slope = 1.0 if slope is None else slope
    model = {"graded": "grm", "pcm": "gpcm"}.get(stated, stated)
    unit = D if not model or ItemSpec(cells["item_id"], model).family.logistic else 1
    intercepts, family = _intercepts(cells, slope, unit)
    shape = {key: value for key in _NEUTRAL if (value := _number(cells, key)) not in (None, _NEUTRAL[key])}
    if len(intercepts) > 1 and family and model not in ("", family):
        raise InputError(f"the model is {model}, but these columns are those of the {family}.")
    model = model or _implied_model(len(intercepts), shape, family or polytomous, has_slopes)
    for name in FAMILIES[model].shape if stated else ():
        if _number(cells, name) is None:
            raise InputError(f"a {model} item needs a value for {name}.")
    return Item(
        label(cells["item_id"]),
        "1pl" if model == "rasch" and slope * unit != 1 else model,
        parse_scores(cells["scores"]) or tuple(map(float, range(len(intercepts) + 1))),
        slope=slope * unit,
        intercepts=tuple(intercepts),
        n=int(_number(cells, "n") or 0),
        **shape,  # type: ignore[arg-type]
    )


def _intercepts(cells: Cells, slope: float, unit: float) -> tuple[list[float], str | None]:
    """Each step's intercept, multiplied by `unit`, and the family if the form of the table settles it."""
    series = {name: _series(cells, name) for name in (*_SERIES, "intercept")}
    location, intercept = _number(cells, "b"), _number(cells, "intercept")
    given = [name for name in ("difficulty", "offset", "tau", "threshold", "intercept") if len(series[name])]
    form, steps = (given[0], series[given[0]]) if given else ("", np.zeros(1))
    if len(given) > 1 or (given and intercept is not None):
        raise InputError("its steps are given in two ways. Keep one of them.")
    for name, step in (("weight", 1), ("loading", slope)):
        found, expected = np.trim_zeros(series[name], "b"), step * np.arange(1, len(steps) + 1)
        if len(found) and not (len(found) == len(steps) and np.allclose(found, expected, atol=_ROUNDING)):
            raise InputError("its categories' slopes do not match its steps. A nominal model cannot be read.")

    if form == "threshold":
        return (-unit * np.diff(steps, prepend=0)).tolist(), "gpcm"
    if form == "intercept" and (zero := _number(cells, "intercept 0")) is not None:
        return (unit * np.diff(steps, prepend=zero)).tolist(), "gpcm"
    if form == "intercept" or intercept is not None:
        return (unit * (steps + (intercept or 0))).tolist(), None
    if form == "difficulty":
        if location is not None and steps.tolist() != [location]:
            raise InputError("both b and b1 are given. Give b alone, or each step's own in b1, b2, ...")
    elif location is None:
        raise InputError("the difficulty b is missing.")
    elif abs(steps.sum()) > _ROUNDING:
        raise InputError("its offsets from b do not sum to 0. Give each step's own difficulty in b1, b2, ...")
    else:
        steps = location + (steps if form == "tau" else -steps)
    return (-(slope * unit) * steps).tolist(), "gpcm" if form == "tau" else None


def _series(cells: Cells, name: str) -> np.ndarray:
    """The values for steps 1, 2, ... that this row has."""
    fields = (field for field in cells if field.startswith(f"{name} "))
    given = {int(field.split()[1]): value for field in fields if (value := _number(cells, field)) is not None}
    if name in ("weight", "intercept"):  # mirt counts from category 0.
        given.pop(0, None)
    if sorted(given) != list(range(1, len(given) + 1)):
        raise InputError("its steps must be numbered 1, 2, ..., with none left empty before a later one.")
    return np.array([given[step] for step in sorted(given)])


def _implied_model(steps: int, shape: Iterable[str], polytomous: str | None, has_slopes: bool) -> str:
    if steps > 1:
        if polytomous is None:
            raise InputError(
                "its steps could be those of grm or of gpcm. Say which in a `model` column, or with "
                "`polytomous`."
            )
        return polytomous
    if shape:
        return {"c": "3pl", "d": "4pl", "e": "5pl"}[max(shape)]
    return "2pl" if has_slopes else "rasch"


def _is_filled(cell: str) -> bool:
    return canonical(cell) not in ("", "-", "–", "—")


def _number(cells: Cells, name: str) -> float | None:
    if not _is_filled(cells.get(name, "")):
        return None
    try:
        value = float(canonical(cells[name]).replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"{name} is {cells[name][:40]!r}, which is not a number.")
    return value
