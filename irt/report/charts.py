"""A plot as plain data. `svg` draws it for a page and `figures` draws it in Matplotlib."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from markupsafe import Markup
    from matplotlib.figure import Figure

# Any one-dimensional run of numbers: a list, an array or a Series.
Numbers = Any
Limits = tuple[float, float]

INK, MUTED, FAINT, GRID, ALERT = "#1f2933", "#5f6b7a", "#a9b3bf", "#e6eaee", "#c62828"
# The first six follow Okabe and Ito, and stay apart under colour blindness.
_PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a4c93", "#7f5539", "#607d3b")
BLUE = _PALETTE[0]
_RAMP = ((176, 58), (150, 32), (214, 104))


def colour(index: int) -> str:
    return _PALETTE[index % len(_PALETTE)]


def shade(index: int, of: int) -> str:
    """From light to dark, for series that have an order."""
    share = index / (of - 1) if of > 1 else 1
    return "#" + bytes(round(light + share * (dark - light)) for light, dark in _RAMP).hex()


def floats(values: Numbers) -> list[float]:
    """Most marks hold a few points, where lists are many times faster than arrays."""
    return values.tolist() if hasattr(values, "tolist") else list(values)


@dataclass(slots=True)
class Line:
    x: Numbers
    y: Numbers
    colour: str = BLUE
    label: str = ""
    dashed: bool = False
    width: float = 2

    def reach(self) -> tuple[list[float], list[float]]:
        return floats(self.x), floats(self.y)


@dataclass(slots=True)
class Band:
    x: Numbers
    low: Numbers
    high: Numbers
    colour: str = BLUE
    label: str = ""
    opacity: float = 0.18

    def reach(self) -> tuple[list[float], list[float]]:
        return floats(self.x), floats(self.low) + floats(self.high)


@dataclass(slots=True)
class Bars:
    """Centred on `x`, rising from zero."""

    x: Numbers
    height: Numbers
    width: float = 0.8
    colour: str = BLUE
    label: str = ""
    opacity: float = 0.75

    def reach(self) -> tuple[list[float], list[float]]:
        edges = [x + side * self.width / 2 for x in floats(self.x) for side in (-1, 1)]
        return edges, [0, *floats(self.height)]


@dataclass(slots=True)
class Points:
    """With vertical intervals from `low` to `high`, if given."""

    x: Numbers
    y: Numbers
    colour: str = BLUE
    label: str = ""
    radius: float = 3.5
    hollow: bool = False
    opacity: float = 1
    low: Numbers = None
    high: Numbers = None

    def reach(self) -> tuple[list[float], list[float]]:
        ends = [] if self.low is None else floats(self.low) + floats(self.high)
        return floats(self.x), floats(self.y) + ends


@dataclass(slots=True)
class Labels:
    """`align` says which edge of each text touches its point; `offset` moves it right and up, in pixels."""

    x: Numbers
    y: Numbers
    texts: Sequence[str]
    colour: str = INK
    align: Literal["left", "centre", "right"] = "left"
    offset: tuple[float, float] = (0, 0)
    size: float = 12

    def reach(self) -> tuple[list[float], list[float]]:
        return floats(self.x), floats(self.y)


@dataclass(slots=True)
class Rule:
    """A line across the whole plot, at `x` or at `y`."""

    x: float | None = None
    y: float | None = None
    colour: str = FAINT
    dashed: bool = True

    def reach(self) -> tuple[list[float], list[float]]:
        return [] if self.x is None else [self.x], [] if self.y is None else [self.y]


@dataclass(slots=True)
class Raster:
    """values[row, column] from 0 (white) to 1 (`colour`), NaN in grey. Row 0 is on top."""

    values: Any
    extent: tuple[float, float, float, float]
    colour: str = BLUE

    def reach(self) -> tuple[list[float], list[float]]:
        return list(self.extent[:2]), list(self.extent[2:])

    def pixels(self) -> Any:
        """uint8[row, column, red green blue]"""
        import numpy as np

        values = np.asarray(self.values, float)[..., None].clip(0, 1)
        full = np.array(list(bytes.fromhex(self.colour[1:])))
        return np.where(np.isnan(values), 200, 255 + values * (full - 255)).round().astype(np.uint8)


Mark = Line | Band | Bars | Points | Labels | Rule | Raster


@dataclass(slots=True)
class Axis:
    label: str = ""
    ticks: Mapping[float, str] | None = None
    """None gives round numbers."""
    limits: Limits | None = None
    """None fits the marks."""

    @classmethod
    def of_labels(cls, label: str, names: Sequence[str], margin: float = 0.5) -> Axis:
        """The names stand at 0, 1, 2..."""
        return cls(label, dict(enumerate(names)), (-margin, len(names) - 1 + margin))


@dataclass(slots=True)
class Chart:
    title: str
    x: Axis = field(default_factory=Axis)
    y: Axis = field(default_factory=Axis)
    marks: Sequence[Mark] = ()
    size: tuple[int, int] = (640, 360)
    """In pixels."""
    note: str = ""
    """A second line under the title."""
    flagged: bool = False

    def limits(self) -> tuple[Limits, Limits]:
        if self.x.limits and self.y.limits:
            return self.x.limits, self.y.limits
        reaches = [mark.reach() for mark in self.marks]
        return (
            self.x.limits or _around([value for across, _ in reaches for value in across]),
            self.y.limits or _around([value for _, up in reaches for value in up]),
        )

    def legend(self) -> list[Line | Band | Bars | Points]:
        return [mark for mark in self.marks if isinstance(mark, Line | Band | Bars | Points) and mark.label]

    def svg(self) -> Markup:
        """The plot alone: `page.plots` adds the title and the legend as HTML, which can wrap."""
        from irt.report.svg import draw

        return draw(self)

    def figure(self) -> Figure:
        from irt.report.figures import draw

        return draw([self])


def _around(values: list[float]) -> Limits:
    finite = list(filter(math.isfinite, values)) or [0]
    low, high = min(finite), max(finite)
    if math.isclose(low, high, abs_tol=1e-9):
        return low - max(0.5, abs(low) / 20), high + max(0.5, abs(low) / 20)
    room = 0.07 * (high - low)
    return low if low == 0 else low - room, high + room
