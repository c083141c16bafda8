"""Draws a chart as inline SVG, in a fraction of a millisecond and a few kilobytes."""

import base64
import io
import math
from collections.abc import Iterator, Mapping
from html import escape
from typing import NamedTuple
from unicodedata import east_asian_width

from markupsafe import Markup

from irt.report import charts
from irt.report.charts import FAINT, GRID, MUTED, Chart, Labels, Limits, Numbers, floats

_FONT_SIZE = 12
_ANCHORS = {"left": "start", "center": "middle", "right": "end"}


class _Frame(NamedTuple):
    """The plotting area in pixels, and the range of the data that it spans."""

    left: float
    right: float
    top: float
    bottom: float
    x: Limits
    y: Limits

    def across(self, values: Numbers) -> list[float]:
        start, stretch = self.x[0], (self.right - self.left) / (self.x[1] - self.x[0])
        return [self.left + (value - start) * stretch for value in floats(values)]

    def up(self, values: Numbers) -> list[float]:
        start, stretch = self.y[0], (self.bottom - self.top) / (self.y[1] - self.y[0])
        return [self.bottom - (value - start) * stretch for value in floats(values)]

    def places(self, x: Numbers, *heights: Numbers) -> list[tuple[float, ...]]:
        """Returns the pixels of each point whose coordinates are all known."""
        points = zip(self.across(x), *map(self.up, heights), strict=True)
        return [point for point in points if math.isfinite(sum(point))]


def draw(chart: Chart) -> Markup:
    width, height = chart.size
    x_limits, y_limits = chart.limits()
    x_ticks = _ticks(chart.x.ticks, x_limits, width / 75)
    y_ticks = _ticks(chart.y.ticks, y_limits, height / 48)
    left = 12 + max(map(_text_width, y_ticks.values()), default=0) + (20 if chart.y.label else 0)
    frame = _Frame(round(left), width - 12, 8, height - (42 if chart.x.label else 24), x_limits, y_limits)
    area = frame.left, frame.top, frame.right - frame.left, frame.bottom - frame.top
    parts = [
        f'<svg viewBox="0 0 {width} {height}" font-size="{_FONT_SIZE}" role="img" '
        f'aria-label="{escape(chart.title)}">',
        *_axes(chart, frame, _thinned(x_ticks, frame), y_ticks),
        # An inner SVG clips what it holds and, unlike a clip path, needs no id.
        '<svg x="{0}" y="{1}" width="{2}" height="{3}" viewBox="{0} {1} {2} {3}" fill="none">'.format(*area),
        *(_SHAPES[type(mark)](mark, frame) for mark in chart.marks if not isinstance(mark, Labels)),
        "</svg>",
        *(_labels(mark, frame) for mark in chart.marks if isinstance(mark, Labels)),
        "</svg>",
    ]
    return Markup("".join(parts))


def _text_width(text: str) -> float:
    ems = 0.6 * len(text) if text.isascii() else sum(1 if east_asian_width(c) in "WF" else 0.6 for c in text)
    return _FONT_SIZE * ems


def _ticks(given: Mapping[float, str] | None, limits: Limits, most: float) -> Mapping[float, str]:
    low, high = sorted(limits)
    if given is not None:
        return {place: text for place, text in given.items() if low <= place <= high}
    rough = (high - low) / max(most, 3)
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= 0.8 * rough)
    digits = max(0, -math.floor(math.log10(step)))
    places = (step * k for k in range(math.ceil(low / step), math.floor(high / step) + 1))
    return {place: f"{place:,.{digits}f}".replace("-", "−") for place in places}


def _thinned(ticks: Mapping[float, str], frame: _Frame) -> Iterator[tuple[float, str]]:
    """Leaves out the labels that would run into their left neighbour."""
    taken = -math.inf
    for x, text in sorted(zip(frame.across(ticks), ticks.values(), strict=True)):
        half = _text_width(text) / 2
        if x - half >= taken:
            taken = x + half + 2
            yield x, text


def _axes(
    chart: Chart, frame: _Frame, x_ticks: Iterator[tuple[float, str]], y_ticks: Mapping[float, str]
) -> Iterator[str]:
    left, right, top, bottom = frame[:4]
    rows = frame.up(y_ticks)
    columns = list(x_ticks)
    yield f'<path stroke="{GRID}" d="{"".join(f"M{left} {y:.0f}H{right}" for y in rows)}"/>'
    notches = "".join(f"M{x:.0f} {bottom}v4" for x, _ in columns)
    yield f'<path stroke="{FAINT}" d="M{left} {bottom}H{right}{notches}"/>'
    yield f'<g fill="{MUTED}" text-anchor="end">'
    for y, text in zip(rows, y_ticks.values(), strict=True):
        yield f'<text x="{left - 6}" y="{y + 4:.0f}">{escape(text)}</text>'
    yield f'</g><g fill="{MUTED}" text-anchor="middle">'
    for x, text in columns:
        yield f'<text x="{x:.0f}" y="{bottom + 18}">{escape(text)}</text>'
    if chart.x.label:
        yield f'<text x="{(left + right) // 2}" y="{bottom + 37}">{escape(chart.x.label)}</text>'
    if chart.y.label:
        middle = (top + bottom) // 2
        yield f'<text transform="rotate(-90)" x="{-middle}" y="13">{escape(chart.y.label)}</text>'
    yield "</g>"


def _line(mark: charts.Line, frame: _Frame) -> str:
    path = " ".join(f"{x:.1f} {y:.1f}" for x, y in frame.places(mark.x, mark.y))
    stroke = f'stroke="{mark.colour}" stroke-width="{mark.width}"' + ' stroke-dasharray="5 4"' * mark.dashed
    return path and f'<path {stroke} stroke-linejoin="round" d="M{path}"/>'


def _points(mark: charts.Points, frame: _Frame) -> str:
    # A stroke of no length with round ends is a dot, and takes a third of the bytes of a <circle>.
    dots = "".join(f"M{x:.1f} {y:.1f}h0" for x, y in frame.places(mark.x, mark.y))
    parts = f'<path stroke-width="{2 * mark.radius:g}" d="{dots}"/>'
    if mark.hollow:
        parts += f'<path stroke="#fff" stroke-width="{2 * mark.radius - 3:g}" d="{dots}"/>'
    if len(mark.low):
        spans = frame.places(mark.x, mark.low, mark.high)
        lines = "".join(f"M{x:.1f} {low:.1f}V{high:.1f}" for x, low, high in spans)
        parts = f'<path stroke-width="{mark.radius / 2.2:.1f}" d="{lines}"/>{parts}'
    return f'<g stroke="{mark.colour}" stroke-linecap="round" opacity="{mark.opacity}">{parts}</g>'


def _bars(mark: charts.Bars, frame: _Frame) -> str:
    start, end = frame.across([0, mark.width])
    lines = "".join(f"M{x:.1f} {low:.1f}V{y:.1f}" for x, low, y in frame.places(mark.x, mark.low, mark.y))
    stroke = f'stroke="{mark.colour}" stroke-width="{end - start:.1f}"'
    return f'<path {stroke} opacity="{mark.opacity}" d="{lines}"/>'


def _raster(mark: charts.Raster, frame: _Frame) -> str:
    from PIL import Image

    png = io.BytesIO()
    Image.fromarray(mark.pixels()).save(png, "png")
    (left, bottom), (right, top) = frame.places(mark.x, mark.y)
    return (
        f'<image x="{left:.1f}" y="{top:.1f}" width="{right - left:.1f}" height="{bottom - top:.1f}" '
        'preserveAspectRatio="none" style="image-rendering:pixelated" '
        f'href="data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"/>'
    )


_SHAPES: dict = {charts.Line: _line, charts.Points: _points, charts.Bars: _bars, charts.Raster: _raster}


def _labels(mark: Labels, frame: _Frame) -> str:
    right, up = mark.offset
    texts = "".join(
        f'<text x="{x + right:.0f}" y="{y - up + mark.size / 3:.0f}">{escape(str(text))}</text>'
        for x, y, text in zip(frame.across(mark.x), frame.up(mark.y), mark.texts, strict=True)
        if math.isfinite(x + y)
    )
    return (
        f'<g fill="{mark.colour}" font-size="{mark.size}" text-anchor="{_ANCHORS[mark.align]}" '
        f'stroke="#fff" stroke-width="3" stroke-linejoin="round" paint-order="stroke">{texts}</g>'
    )
