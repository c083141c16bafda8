"""Draws charts in Matplotlib, so that `$x_$` is not read as a formula and Japanese has a font."""

import math
import textwrap
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib import font_manager, patheffects
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from irt.errors import InputError
from irt.report import fonts
from irt.report.charts import ALERT, FAINT, GRID, INK, MUTED, Bars, Chart, Labels, Line, Mark, Points, Raster

_PIXELS_PER_INCH = 96
_POINTS_PER_PIXEL = 72 / _PIXELS_PER_INCH
_ROW_WIDTH = 1300
MAX_PANELS = 120


@cache
def _register_font() -> None:
    font_manager.fontManager.addfont(fonts.font_path())


def with_plain_text(build: Callable[[], Figure]) -> Figure:
    """Runs `build` under settings that the figure keeps, and leaves the user's own as they were."""
    _register_font()
    families = [*plt.rcParams["font.family"], fonts.FAMILY]
    with plt.rc_context({"font.family": families, "text.parse_math": False, "text.usetex": False}):
        figure = build()
        # Tick labels are made on first use, and would otherwise take the settings in force at saving.
        figure.findobj(Text)
    return figure


def draw(charts: Sequence[Chart]) -> Figure:
    """Draws each chart in a panel of its own, in as many rows as they need."""
    if not charts:
        raise InputError("There is nothing to plot.")
    if len(charts) > MAX_PANELS:
        raise InputError(
            f"A figure holds at most {MAX_PANELS} panels, not {len(charts)}. Plot fewer at a time."
        )
    return with_plain_text(lambda: _panels(charts))


def _panels(charts: Sequence[Chart]) -> Figure:
    width = max(chart.size[0] for chart in charts) + 40
    height = max(chart.size[1] + 55 + 25 * bool(chart.legend()) for chart in charts)
    columns = min(len(charts), max(1, _ROW_WIDTH // width))
    rows = math.ceil(len(charts) / columns)
    inches = columns * width / _PIXELS_PER_INCH, rows * height / _PIXELS_PER_INCH
    figure = plt.figure(figsize=inches, layout="constrained")
    for place, chart in enumerate(charts, 1):
        _panel(figure.add_subplot(rows, columns, place), chart)
    return figure


def _panel(axes: Axes, chart: Chart) -> None:
    artists = {id(mark): _mark(axes, mark, depth) for depth, mark in enumerate(chart.marks, 2)}
    for axis, wanted in ((axes.xaxis, chart.x), (axes.yaxis, chart.y)):
        axis.set_label_text(wanted.label, color=MUTED, size=9)
        if wanted.ticks is not None:
            axis.set_ticks(list(wanted.ticks), list(wanted.ticks.values()))
    x_limits, y_limits = chart.limits()
    axes.set(xlim=x_limits, ylim=y_limits, axisbelow=True)
    title = textwrap.fill(chart.title, chart.size[0] // (8 if chart.title.isascii() else 14))
    axes.set_title(title, loc="left", size=11, color=ALERT if chart.flagged else INK, pad=19)
    axes.annotate(chart.note, (0, 1), (0, 7), "axes fraction", "offset points", color=MUTED, size=8.5)
    axes.grid(axis="y", color=GRID)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_color(FAINT)
    axes.tick_params(color=FAINT, labelcolor=MUTED, labelsize=9, left=False)
    if legend := chart.legend():
        handles = [artists[id(mark)] for mark in legend]
        # The legend goes under the axis and its label, where it hides nothing.
        axes.legend(
            handles,
            [mark.label for mark in legend],
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            borderaxespad=4 if chart.x.label else 2.4,
            ncols=chart.size[0] // 120,
            frameon=False,
            fontsize=8.5,
            labelcolor=MUTED,
            handletextpad=0.4,
            columnspacing=1,
        )


def _mark(axes: Axes, mark: Mark, depth: int) -> Any:
    style: dict = {"color": mark.colour, "alpha": mark.opacity, "zorder": depth}
    match mark:
        case Line():
            pattern = "--" if mark.dashed else "-"
            return axes.plot(mark.x, mark.y, pattern, linewidth=mark.width * _POINTS_PER_PIXEL, **style)[0]
        case Bars():
            return axes.bar(mark.x, np.subtract(mark.y, mark.low), mark.width, mark.low, **style)
        case Points():
            size = 2 * mark.radius * _POINTS_PER_PIXEL
            if len(mark.low):
                axes.vlines(mark.x, mark.low, mark.high, linewidth=size / 4.4, **style)
            face = "white" if mark.hollow else mark.colour
            return axes.plot(mark.x, mark.y, "o", markersize=size, markerfacecolor=face, **style)[0]
        case Raster():
            axes.imshow(mark.pixels(), extent=(*mark.x, *mark.y), aspect="auto", interpolation="nearest")
        case Labels():
            for x, y, text in zip(mark.x, mark.y, mark.texts, strict=True):
                axes.annotate(
                    text,
                    (x, y),
                    (mark.offset[0] * _POINTS_PER_PIXEL, mark.offset[1] * _POINTS_PER_PIXEL),
                    textcoords="offset points",
                    ha=mark.align,
                    va="center",
                    size=mark.size * _POINTS_PER_PIXEL,
                    path_effects=[patheffects.withStroke(linewidth=2, foreground="white")],
                    **style,
                )
    return axes
