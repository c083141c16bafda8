"""A data frame as an HTML table. A column's name decides its heading and its format, on every page."""

import math
import re
from collections.abc import Callable

import numpy as np
import pandas as pd
from markupsafe import Markup, escape

# Any other column is headed by its name.
_HEADINGS = {
    "item_id": "Item",
    "item_rest": "Item-rest r",
    "n": "Students",
    "sd": "SD",
    "interval": "95% interval",
    "from_wave": "From",
    "to_wave": "To",
    "r_hat": "R-hat",
    "rmsd": "RMSD",
    **dict.fromkeys(("p", "p_value"), "p"),
}
_DECIMALS = {
    **dict.fromkeys(("ess", "ess_bulk", "ess_tail"), 0),
    "anchor_position": 2,
    **dict.fromkeys(("gap", "rmsd", "raw_score_gap", "raw_score_p"), 3),
    **dict.fromkeys(("p", "p_value", "r_hat"), 4),
}
_CLASSES = {
    **dict.fromkeys((*_DECIMALS, "interval", "value", "limit"), "n"),
    **dict.fromkeys(("verdict", "status"), "badge"),
    "detail": "prose",
    **dict.fromkeys(("answers", "can do", "partly", "not yet"), "list"),
}
_TONES = {"kept": "pass", "dropped": "block", "higher": "up", "lower": "down"}
# Data that have no wave or no grade hold "" or "all" in these columns.
_LABELS = ("wave", "grade", "fit", "detail")
_PARAMETER = re.compile(r"[acde]|b\d*")


def number(value: float, digits: int = 2, signed: bool = False) -> str:
    """Writes nothing for NaN, and never writes `-0.00`."""
    if math.isnan(value):
        return ""
    return f"{value:{'+' if signed else ''}z,.{digits}f}".replace("-", "−")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def prose(text: str) -> Markup:
    """Messages are written for the terminal too, where backticks set off a command or a setting."""
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(escape(text))))


def newest_first(frame: pd.DataFrame, column: str = "wave") -> pd.DataFrame:
    if column not in frame:
        return frame
    return frame.iloc[np.argsort(-pd.factorize(frame[column])[0], kind="stable")]


def table(frame: pd.DataFrame, columns: str, decimals: int = 2, **headings: str) -> Markup:
    """Shows the columns that match the patterns in `columns`, unless they are blank. All text is escaped.

    A column `share:NAME` is headed NAME and shown as a tinted percentage. An item parameter is followed by
    its standard error. A column `tone`, or else the verdict or the status, colours each row. A column
    `link` holds the id on the page that the row's item leads to.
    """
    if frame.empty:
        return Markup()
    names = [name for wanted in columns.split() for name in frame if re.fullmatch(wanted, name, re.DOTALL)]
    names = [name for name in names if not _is_blank(frame[name])]
    head = "".join(
        f'<th class="{_class_of(frame[name])}">{escape(headings.get(name) or _heading(name))}</th>'
        for name in names
    )
    verdicts = frame.get("verdict", frame.get("status", [""] * len(frame)))
    starts = [f'<tr class="{tone}">' for tone in frame.get("tone", [_TONES.get(v, "") for v in verdicts])]
    rows = "".join(map("".join, zip(starts, *(_cells(frame, name, decimals) for name in names), strict=True)))
    return Markup(f'<div class="table" tabindex="0"><table><thead><tr>{head}<tbody>{rows}</table></div>')


def _is_blank(column: pd.Series) -> bool:
    return column.isna().all() or (column.name in _LABELS and column.isin(["", "all"]).all())


def _heading(name: str) -> str:
    if name.startswith("share:") or _PARAMETER.fullmatch(name):
        return name.removeprefix("share:")
    return _HEADINGS.get(name, name.replace("_", " ").capitalize())


def _class_of(column: pd.Series) -> str:
    return _CLASSES.get(str(column.name), "n" if column.dtype.kind in "iuf" else "")


def _writer(column: pd.Series, decimals: int) -> Callable[[float], str]:
    name = str(column.name)
    decimals = 0 if column.dtype.kind in "iu" else _DECIMALS.get(name, decimals)
    if name.startswith("share:"):
        return "{:.0%}".format
    if name.endswith("_share") or name in ("accuracy", "consistency"):
        return "{:.1%}".format
    if name in ("p", "p_value"):
        least = 10**-decimals
        return lambda value: "&lt;" * (value < least) + number(max(value, least), decimals)
    return lambda value: number(value, decimals, signed=name in ("gain", "change", "not_reached"))


def _cells(frame: pd.DataFrame, name: str, decimals: int) -> list[str]:
    column = frame[name]
    css_class, write = _class_of(column), _writer(column, decimals)
    start = f'<td class="{css_class}"' if css_class else "<td"
    errors = frame.get(f"{name}_se") if _PARAMETER.fullmatch(name) else None
    links = frame["link"].tolist() if name == "item_id" and "link" in frame else None
    cells = []
    for row, (value, missing) in enumerate(zip(column.tolist(), column.isna().tolist(), strict=True)):
        if missing:
            cells.append("<td>")
        elif links and links[row]:
            cells.append(f'{start}><a href="#{links[row]}">{escape(value)}</a>')
        elif isinstance(value, str):
            text = prose(value) if css_class == "prose" else escape(value)
            cells.append(f"{start}><b>{text}</b>" if css_class == "badge" else f"{start}>{text}")
        elif name.startswith("share:"):
            cells.append(f'{start} style="background:rgba(0,114,178,{value / 2:.2f})">{write(value)}')
        elif errors is not None and errors.iat[row] > 0:
            cells.append(f"{start}>{write(value)} <small>({write(errors.iat[row])})</small>")
        else:
            cells.append(f"{start}>{write(value)}")
    return cells
