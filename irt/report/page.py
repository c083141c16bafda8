"""The shell of a self-contained page, and the blocks that fill it. Every block escapes its text."""

import math
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from irt.report.charts import Chart
from irt.report.fonts import font_face

TEMPLATES = Environment(
    loader=PackageLoader("irt.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)


class Section(NamedTuple):
    title: str
    blocks: Sequence[Markup]
    intro: str = ""


class Verdict(NamedTuple):
    tone: Literal["pass", "warn", "block"]
    headline: str
    message: str = ""


def prose(text: str) -> Markup:
    """Messages are written for the terminal too, where backticks set off a command or a setting."""
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(escape(text))))


def render_page(
    title: str,
    sections: Sequence[Section],
    verdict: Verdict | None = None,
    provenance: Mapping[str, str] = {},
    summary: Mapping[str, str] = {},
) -> str:
    """A section with nothing in it is left out."""
    shown = [section for section in sections if any(section.blocks)]
    body = TEMPLATES.get_template("report.html").render(
        title=title,
        sections=shown,
        verdict=verdict,
        provenance=provenance,
        summary=facts(summary),
        prose=prose,
    )
    return document(title, "report.css", body)


def document(title: str, style: str, body: str, language: str = "en", font: Markup | None = None) -> str:
    return TEMPLATES.get_template("document.html").render(
        title=title,
        style=style,
        body=Markup(body),
        language=language,
        font=font_face(body) if font is None else font,
    )


def _blocks() -> Any:
    return TEMPLATES.get_template("blocks.html").module


def paragraph(text: str) -> Markup:
    return Markup("<p>{}</p>").format(text) if text else Markup()


def heading(text: str) -> Markup:
    return Markup("<h3>{}</h3>").format(text)


def facts(values: Mapping[str, str]) -> Markup:
    return _blocks().facts(values) if values else Markup()


def details(summary: str, *blocks: Markup) -> Markup:
    """Collapsed until it is clicked."""
    return _blocks().details(summary, blocks) if any(blocks) else Markup()


def beside(*blocks: Markup) -> Markup:
    """Side by side, where the window is wide enough."""
    return Markup('<div class="beside">{}</div>').format(Markup().join(blocks))


def plots(charts: Iterable[Chart]) -> Markup:
    """A grid whose columns are about as wide as the charts."""
    charts = list(charts)
    return _blocks().plots(charts, max(chart.size[0] for chart in charts)) if charts else Markup()


def number(value: float, digits: int = 2, signed: bool = False) -> str:
    """Empty for NaN. Never `-0.00`."""
    if math.isnan(value):
        return ""
    return f"{value:{'+' if signed else ''}z,.{digits}f}".replace("-", "−")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def table(
    frame: pd.DataFrame,
    headers: Mapping[Any, str] | None = None,
    digits: int | Mapping[Any, int] = 2,
    tones: Iterable[str] | None = None,
    shade: Collection[Any] = (),
    right: Collection[Any] = (),
    percent: Collection[Any] = (),
) -> Markup:
    """Shows the columns named in `headers` that the frame has (by default all), in that order.

    `tones` colours each row, and its `verdict` or `status` as a badge. `shade` tints columns that run from 0
    to 1, and `percent` shows them as percentages. Numbers, and the text columns in `right`, align right.
    """
    if frame.empty:
        return Markup()
    names = {column: name for column, name in (headers or {c: c for c in frame}).items() if column in frame}
    classes = {column: _class_of(frame[column], column in right) for column in names}
    cells = [
        _cells(
            frame[column], classes[column], _writer(frame[column], digits, column in percent), column in shade
        )
        for column in names
    ]
    starts = ["<tr>"] * len(frame) if tones is None else [f'<tr class="{escape(tone)}">' for tone in tones]
    rows = "".join(map("".join, zip(starts, *cells, strict=True)))
    return _blocks().table([(name, classes[column]) for column, name in names.items()], Markup(rows))


def _class_of(column: pd.Series, right: bool) -> str:
    if right or (pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column)):
        return "n"
    return {"verdict": "badge", "status": "badge", "detail": "prose"}.get(str(column.name), "")


def _writer(column: pd.Series, digits: int | Mapping[Any, int], percent: bool) -> Callable[[float], str]:
    own = {} if isinstance(digits, int) else digits
    if percent:
        return lambda value: f"{number(100 * value, own.get(column.name, 0))}%"
    usual = digits if isinstance(digits, int) else 2
    decimals = 0 if pd.api.types.is_integer_dtype(column) else own.get(column.name, usual)
    if column.name in ("p", "p_value"):
        least = 10**-decimals
        return lambda value: "&lt;" * (value < least) + number(max(value, least), decimals)
    return lambda value: number(value, decimals)


def _cells(column: pd.Series, css_class: str, write: Callable[[float], str], shaded: bool) -> list[str]:
    start = f'<td class="{css_class}"' if css_class else "<td"
    cells = []
    for value, missing in zip(column.tolist(), column.isna().tolist(), strict=True):
        if missing:
            cells.append("<td>")
        elif isinstance(value, bool) or not isinstance(value, int | float):
            text = prose(str(value)) if css_class == "prose" else escape(value)
            cells.append(f"{start}><b>{text}</b>" if css_class == "badge" else f"{start}>{text}")
        elif shaded:
            cells.append(f'{start} style="background:rgba(0,114,178,{value / 2:.2f})">{write(value)}')
        else:
            cells.append(f"{start}>{write(value)}")
    return cells
