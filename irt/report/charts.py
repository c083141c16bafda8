"""A chart as plain data: its marks, axes, limits and legend.

Every chart is described once, here, and has two small back ends. `svg` draws it for a page, and `figures`
draws it in Matplotlib for `irt.plots`. Matplotlib cannot serve the pages as well: it takes about 75 ms and
12 kB for an item's curve, against 0.2 ms and 1.5 kB, and a report may hold a thousand of them.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

if TYPE_CHECKING:
    from markupsafe import Markup
    from matplotlib.figure import Figure

# A list, an array or a Series of numbers.
Numbers = Any
Limits = tuple[float, float]

INK, MUTED, FAINT, GRID, ALERT = "#1f2933", "#5f6b7a", "#a9b3bf", "#e6eaee", "#c62828"
# The first six are Okabe and Ito's colours, which colour-blind readers can tell apart.
_PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a4c93", "#7f5539", "#607d3b")
BLUE = _PALETTE[0]
_RAMP = ((176, 58), (150, 32), (214, 104))


def colour(index: int) -> str:
    return _PALETTE[index % len(_PALETTE)]


def shade(index: int, of: int) -> str:
    """Returns colours that run from light to dark, for series that have an order."""
    share = index / (of - 1) if of > 1 else 1
    return "#" + bytes(round(light + share * (dark - light)) for light, dark in _RAMP).hex()


def floats(values: Numbers) -> list[float]:
    """Most marks hold only a few points, and for those a list is many times faster than an array."""
    return values.tolist() if hasattr(values, "tolist") else list(values)


@dataclass(slots=True)
class Mark:
    """Something drawn at the points (x, y). A mark that has a label appears in the legend."""

    x: Numbers
    y: Numbers
    colour: str = BLUE
    label: str = ""
    _: KW_ONLY
    opacity: float = 1
    low: Numbers = ()
    high: Numbers = ()


@dataclass(slots=True, kw_only=True)
class Line(Mark):
    dashed: bool = False
    width: float = 2


@dataclass(slots=True, kw_only=True)
class Bars(Mark):
    """Rectangles that are centred on `x` and rise from `low` to `y`."""

    width: float


@dataclass(slots=True, kw_only=True)
class Points(Mark):
    """Dots, with vertical intervals from `low` to `high` if those are given."""

    radius: float = 3.5
    hollow: bool = False


@dataclass(slots=True, kw_only=True)
class Labels(Mark):
    """`align` says which edge of each text touches its point. `offset` moves it right and up, in pixels."""

    texts: Sequence[str]
    align: Literal["left", "center", "right"] = "left"
    offset: tuple[float, float] = (0, 0)
    size: float = 12


@dataclass(slots=True, kw_only=True)
class Raster(Mark):
    """An image between two corners. Its values run from 0 (white) to 1 (`colour`), and NaN is grey."""

    values: np.ndarray

    def pixels(self) -> np.ndarray:
        """Returns uint8[row, column, red green blue], with row 0 on top."""
        values, full = self.values[..., None].clip(0, 1), np.array(list(bytes.fromhex(self.colour[1:])))
        return np.where(np.isnan(values), 200, 255 + values * (full - 255)).round().astype(np.uint8)


@dataclass(slots=True)
class Axis:
    """By default the ticks are round numbers, and the limits fit the marks."""

    label: str = ""
    ticks: Mapping[float, str] | None = None
    limits: Limits | None = None

    @classmethod
    def of_labels(cls, label: str, names: Sequence[str], margin: float = 0.5) -> Axis:
        """Returns an axis on which the names stand at 0, 1, 2 and so on."""
        return cls(label, dict(enumerate(names)), (-margin, len(names) - 1 + margin))


@dataclass(slots=True)
class Chart:
    """`size` is in pixels, `note` is a second line under the title, and `id` is what a page links to."""

    title: str
    x: Axis = field(default_factory=Axis)
    y: Axis = field(default_factory=Axis)
    marks: Sequence[Mark] = ()
    size: tuple[int, int] = (640, 360)
    note: str = ""
    flagged: bool = False
    id: str = ""

    def limits(self) -> tuple[Limits, Limits]:
        return (
            self.x.limits or _around([mark.x for mark in self.marks]),
            self.y.limits or _around([part for mark in self.marks for part in (mark.y, mark.low, mark.high)]),
        )

    def legend(self) -> list[Mark]:
        return [mark for mark in self.marks if mark.label]

    def svg(self) -> Markup:
        """Returns the plot alone. A page adds the title and the legend as HTML, which can wrap."""
        from irt.report.svg import draw

        return draw(self)

    def figure(self) -> Figure:
        from irt.report.figures import draw

        return draw([self])


def _around(parts: list[Numbers]) -> Limits:
    finite = [value for part in parts for value in floats(part) if math.isfinite(value)] or [0]
    low, high = min(finite), max(finite)
    if math.isclose(low, high, abs_tol=1e-9):
        return low - max(0.5, abs(low) / 20), high + max(0.5, abs(low) / 20)
    room = 0.07 * (high - low)
    return low if low == 0 else low - room, high + room
