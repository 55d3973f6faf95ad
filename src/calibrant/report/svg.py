"""Drawing a chart as inline SVG, with a `<title>` that names each point."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise, zip_longest
from typing import Any

import numpy as np
from markupsafe import Markup, escape
from numpy.typing import ArrayLike

from calibrant.frozen import Array, Indices
from calibrant.report.chart import GREY, INK, Band, Bars, Chart, Layer, Line, Points, Rule

MOST_POINTS = 1000
MOST_LINES = 40

_LEFT, _RIGHT, _BOTTOM = 62, 14, 44
_CHARACTER_WIDTH = 6.1
_OUTLINED_TEXT = ' font-size="11" stroke="#fff" stroke-width="3" paint-order="stroke"'
_MARKERS = (
    "m0-3.4a3.4 3.4 0 1 0 .1 0z",
    "m0-4.6l4.6 4.6-4.6 4.6-4.6-4.6z",
    "m-3.2-3.2h6.4v6.4h-6.4z",
    "m0-4.4l4.2 7.6h-8.4z",
)
# Rises steadily in lightness, so it also reads in grey.
_RAMP = np.array([(45, 30, 110), (0, 114, 178), (0, 158, 135), (150, 185, 60), (240, 185, 30)])


@dataclass(frozen=True)
class _Scale:
    """Maps data to pixels. With `log`, `low` and `high` are powers of ten."""

    low: float
    high: float
    start: float
    stop: float
    log: bool = False

    def __call__(self, values: ArrayLike) -> Array:
        share = (_position(values, self.log) - self.low) / (self.high - self.low)
        return self.start + share * (self.stop - self.start)

    def ticks(self, spacing: float, whole: bool = False) -> list[tuple[float, str]]:
        most = max(2.0, abs(self.stop - self.start) / spacing)
        if self.log and self.high - self.low > 0.7:
            stride = int(np.ceil((self.high - self.low) / most))
            decades = np.arange(np.floor(self.low), self.high, stride)
            multiples = (1, 2, 5) if self.high - self.low < 2 else (1,)
            values = np.outer(10.0**decades, multiples).ravel()
            values = values[(np.log10(values) >= self.low) & (np.log10(values) <= self.high)]
        else:
            low, high = (10**self.low, 10**self.high) if self.log else (self.low, self.high)
            decade = 10 ** np.floor(np.log10((high - low) / most))
            step = decade * next(m for m in (1, 2, 5, 10, 20) if m * decade >= (high - low) / most)
            step = max(step, 1.0) if whole else step
            values = np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step + 0.0
        gap = np.diff(values).min(initial=np.inf) if not self.log else np.inf
        # Enough digits to tell neighbours apart where the range is narrow and far from zero.
        digits = max(6, len(f"{np.abs(values).max(initial=0) / gap:.0f}") + 1)
        return [(value, f"{value:.{digits}g}".replace("-", "−")) for value in values.tolist()]


def _position(values: ArrayLike, log: bool) -> Array:
    numbers = np.asarray(values, dtype=float)
    numbers = np.where(np.isfinite(numbers), numbers, np.nan)
    return np.log10(np.where(numbers > 0, numbers, np.nan)) if log else numbers


def _ends(values: ArrayLike, log: bool) -> tuple[float, float]:
    """Return the least and greatest value that can be drawn, without a copy of many spectra."""
    numbers = np.asarray(values, dtype=float)
    drawn = np.isfinite(numbers) & (numbers > 0) if log else np.isfinite(numbers)
    return numbers.min(where=drawn, initial=np.inf), numbers.max(where=drawn, initial=-np.inf)


def _extent(parts: list[Any], log: bool, margin: float) -> tuple[float, float]:
    ends = _position([_ends(part, log) for part in parts], log)
    ends = ends[~np.isnan(ends)]
    low, high = (float(ends.min()), float(ends.max())) if ends.size else (0.0, 1.0)
    flat = high - low <= 1e-12 * abs(high)
    pad = (0.1 * abs(high) or 1.0) if flat else margin * (high - low)
    return low - pad, high + pad


def _data(layer: Layer) -> tuple[list[Any], list[Any]]:
    """Return the x and y values that the axes must hold."""
    match layer:
        case Rule():
            return [layer.x], [layer.y]
        case Band():
            return [layer.x], [layer.lower, layer.upper]
        case Bars():
            return [np.add.outer(layer.x, [-layer.width / 2, layer.width / 2])], [layer.y, 0]
        case Line(backdrop=True):
            return [layer.x], []
    return [layer.x], [layer.y]


def _scales(chart: Chart, width: int, height: int, top: float) -> tuple[_Scale, _Scale]:
    data = [_data(layer) for layer in chart.layers]
    x0, x1 = _extent([v for x, _ in data for v in x], chart.log_x, 0.01 if chart.wide else 0.04)
    y0, y1 = _extent([v for _, y in data for v in y], chart.log_y, 0.06)
    if chart.equal:
        across, down = width - _LEFT - _RIGHT, height - _BOTTOM - top
        per_pixel = max((x1 - x0) / across, (y1 - y0) / down)
        x0, x1 = (x0 + x1 - per_pixel * across) / 2, (x0 + x1 + per_pixel * across) / 2
        y0, y1 = (y0 + y1 - per_pixel * down) / 2, (y0 + y1 + per_pixel * down) / 2
    return (
        _Scale(x0, x1, _LEFT, width - _RIGHT, chart.log_x),
        _Scale(y0, y1, height - _BOTTOM, top, chart.log_y),
    )


def ramp(shares: Array) -> Indices:
    """Return the colour scale's red, green and blue (0 to 255) for shares from 0 to 1."""
    stops = np.linspace(0, 1, len(_RAMP))
    return np.stack([np.interp(shares, stops, part) for part in _RAMP.T], axis=-1).astype(np.intp)


def _shades(values: ArrayLike, picked: Indices | slice = slice(None)) -> list[str]:
    shares = _Scale(*_extent([values], False, 0), 0, 1)(values)[picked]
    colours = ["#{:02x}{:02x}{:02x}".format(*rgb) for rgb in ramp(np.nan_to_num(shares)).tolist()]
    missing = np.isnan(shares).tolist()
    return [GREY if none else colour for none, colour in zip(missing, colours, strict=True)]


def _names(layer: Points | Line | Bars, picked: Indices) -> list[str]:
    return [layer.names[i] if layer.names else "" for i in picked.tolist()]


def _text(x: float, y: float, text: str, anchor: str = "middle", extra: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"{extra}>{escape(text)}</text>'


def _path(outline: str, style: str, name: str = "") -> str:
    title = f"<title>{escape(name)}</title>" if name else ""
    return f'<path d="{outline}" {style}>{title}</path>'


def _polyline(x: Array, y: Array) -> str:
    if x.size > 1000:
        # Keep each run's extremes, so that no narrow peak disappears.
        run = -(-x.size // 400)
        runs = np.pad(y, (0, -x.size % run), mode="edge").reshape(-1, run)
        starts = np.arange(0, x.size, run)
        kept = np.r_[0, starts + runs.argmin(axis=1), starts + runs.argmax(axis=1), x.size - 1]
        kept = np.unique(np.minimum(kept, x.size - 1))
        x, y = x[kept], y[kept]
    shown = np.flatnonzero(~np.isnan(x + y))
    cuts = [0, *(np.flatnonzero(np.diff(shown) > 1) + 1).tolist(), shown.size]
    pattern = "".join("M" + "%.1f %.1f " * (b - a) for a, b in pairwise(cuts) if b > a)
    return pattern % tuple(np.column_stack([x, y])[shown].ravel().tolist())


def _thinned(x: Array, y: Array) -> Indices:
    """Return the points to draw: of very many, one per small cell, so that outliers are kept."""
    shown = np.flatnonzero(~np.isnan(x + y))
    cell = 2
    while shown.size > MOST_POINTS:
        shown = shown[np.unique(x[shown] // cell * 1000 + y[shown] // cell, return_index=True)[1]]
        cell += 1
    return shown


def representatives(rows: Array) -> Indices:
    """Return the lines to draw: evenly through the rows by height, the highest and lowest too."""
    picks = np.linspace(0, len(rows) - 1, min(len(rows), MOST_LINES)).round().astype(int)
    return np.sort(np.argsort(rows.sum(axis=1, where=np.isfinite(rows)))[picks])


def _points(layer: Points, to_x: _Scale, to_y: _Scale) -> Iterator[str]:
    x, y = to_x(layer.x), to_y(layer.y)
    shown = _thinned(x, y)
    fills = [] if layer.shade is None else [f'fill="{s}"' for s in _shades(layer.shade, shown)]
    marker = _MARKERS[layer.shape % len(_MARKERS)]
    yield f'<g class="points" fill="{layer.colour}" fill-opacity=".8" stroke="#fff" '
    yield f'stroke-width=".6" aria-label="{escape(layer.label)}">'
    columns = x[shown].tolist(), y[shown].tolist(), _names(layer, shown), fills
    for across, down, name, fill in zip_longest(*columns, fillvalue=""):
        yield _path(f"M{across:.1f} {down:.1f}{marker}", fill, name)
    yield "</g>"


def _lines(layer: Line, to_x: _Scale, to_y: _Scale) -> Iterator[str]:
    if layer.backdrop:
        to_y = _Scale(*_extent([layer.y], False, 0.06), to_y.start, to_y.stop)
    x, rows = to_x(layer.x), np.atleast_2d(np.asarray(layer.y, dtype=float))
    shown = representatives(rows)
    colours = [layer.colour] * shown.size if layer.shade is None else _shades(layer.shade, shown)
    style = 'stroke-width="1.7"' if len(rows) == 1 else 'stroke-width=".8" stroke-opacity=".7"'
    dashes = ' stroke-dasharray="5 4"' if layer.dashed else ""
    yield f'<g fill="none" stroke-linejoin="round" {style}{dashes}>'
    for y, colour, name in zip(to_y(rows[shown]), colours, _names(layer, shown), strict=True):
        yield _path(_polyline(x, y), f'stroke="{colour}"', name)
    yield "</g>"


def _band(layer: Band, to_x: _Scale, to_y: _Scale) -> Iterator[str]:
    x, lower, upper = np.broadcast_arrays(to_x(layer.x), to_y(layer.lower), to_y(layer.upper))
    known = ~np.isnan(x + lower + upper)
    back = _polyline(x[known][::-1], upper[known][::-1]).replace("M", "L")
    style = f'fill="{layer.colour}" fill-opacity="{layer.opacity}"'
    yield _path(_polyline(x[known], lower[known]) + back, style)


def _bars(layer: Bars, to_x: _Scale, to_y: _Scale) -> Iterator[str]:
    sides = to_x(_data(layer)[0][0]).tolist()
    base = to_y.start if to_y.log else float(to_y(0))
    tops = np.nan_to_num(to_y(layer.y), nan=base).tolist()
    names = _names(layer, np.arange(len(tops)))
    for (left, right), top, name in zip(sides, tops, names, strict=True):
        style = f'fill="{layer.colour}" fill-opacity=".8"'
        style += ' stroke="#fff"' * (abs(top - base) > 3)
        yield _path(f"M{left:.1f} {base:.1f}V{top:.1f}H{right:.1f}V{base:.1f}z", style, name)


def _rule(layer: Rule, to_x: _Scale, to_y: _Scale) -> Iterator[str]:
    style = f'stroke="{layer.colour}" stroke-dasharray="5 4"'
    if layer.y is not None and not np.isnan(at := float(to_y(layer.y))):
        yield _path(f"M{to_x.start} {at:.1f}H{to_x.stop}", style)
        yield _text(to_x.stop - 3, at - 4, layer.text, "end", _OUTLINED_TEXT)
    if layer.x is not None and not np.isnan(at := float(to_x(layer.x))):
        yield _path(f"M{at:.1f} {to_y.start}V{to_y.stop}", style)
        anchor, offset = ("end", -4) if at > (to_x.start + to_x.stop) / 2 else ("start", 4)
        yield _text(at + offset, to_y.stop + 11, layer.text, anchor, _OUTLINED_TEXT)


_MARKS: dict[type, Callable[[Any, _Scale, _Scale], Iterator[str]]] = {
    Points: _points, Line: _lines, Band: _band, Bars: _bars, Rule: _rule,
}  # fmt: skip


def _legend(chart: Chart, width: int) -> tuple[list[str], float]:
    """Return the legend's elements and the height that they take."""
    parts: list[str] = []
    x, y = float(_LEFT), 10.0
    for layer in chart.layers:
        if isinstance(layer, Points | Line) and layer.shade is not None and chart.shade_label:
            low, high = _extent([layer.shade], False, 0)
            for step, colour in enumerate(_shades(np.arange(12))):
                parts.append(_path(f"M{x + 4 * step:.0f} {y - 4}h4.3v8h-4.3z", f'fill="{colour}"'))
            label = f"{chart.shade_label}, {low:.3g} to {high:.3g}"
            parts.append(_text(x + 54, y + 4, label, "start"))
            x += 70 + _CHARACTER_WIDTH * len(label)
        if not layer.label:
            continue
        length = 28 + _CHARACTER_WIDTH * len(layer.label)
        if x + length > width and x > _LEFT:
            x, y = _LEFT, y + 16
        if isinstance(layer, Points):
            key = f"M{x + 7:.0f} {y}{_MARKERS[layer.shape % len(_MARKERS)]}"
        elif isinstance(layer, Rule) or (isinstance(layer, Line) and layer.dashed):
            key = f"M{x:.0f} {y - 1}h5.5v2h-5.5zm8.5 0h5.5v2h-5.5z"
        else:
            thick = 8 if isinstance(layer, Band | Bars) else 2
            key = f"M{x:.0f} {y - thick / 2}h14v{thick}h-14z"
        opacity = max(layer.opacity, 0.3) if isinstance(layer, Band) else 1
        parts.append(_path(key, f'fill="{layer.colour}" fill-opacity="{opacity}"'))
        parts.append(_text(x + 18, y + 4, layer.label, "start"))
        x += length
    # Room for one row even where there is none, so that neighbouring charts line up.
    return parts, y + 14 if parts or not chart.wide else 10


def _frame(chart: Chart, to_x: _Scale, to_y: _Scale) -> Iterator[str]:
    grid = 'stroke="#e6eaee"'
    for value, text in chart.x_ticks or to_x.ticks(55, chart.x_counts):
        at = float(to_x(value))
        yield _path(f"M{at:.1f} {to_y.start}V{to_y.stop}", grid)
        inside = min(at, to_x.stop + _RIGHT - _CHARACTER_WIDTH * len(text) / 2 - 2)
        yield _text(inside, to_y.start + 16, text)
    for value, text in to_y.ticks(32):
        at = float(to_y(value))
        yield _path(f"M{to_x.start} {at:.1f}H{to_x.stop}", grid)
        yield _text(to_x.start - 5, at + 4, text, "end", ' font-size="10"' * (len(text) > 6))
    yield _path(f"M{to_x.start} {to_y.stop}V{to_y.start}H{to_x.stop}", 'fill="none" stroke="#aab"')
    ink = f' fill="{INK}"'
    yield _text((to_x.start + to_x.stop) / 2, to_y.start + 36, chart.x_label, extra=ink)
    middle = (to_y.start + to_y.stop) / 2
    fits = 2 * middle / _CHARACTER_WIDTH / max(len(chart.y_label), 1)
    size = f' font-size="{max(8, 12 * fits):.1f}"' * (fits < 1)
    yield _text(-middle, 11, chart.y_label, extra=f'{ink}{size} transform="rotate(-90)"')


def draw(chart: Chart) -> Markup:
    """Return the chart as one self-contained `<svg>` element."""
    width, height = (920, 290) if chart.wide else (450, 320)
    legend, top = _legend(chart, width)
    to_x, to_y = _scales(chart, width, height, top)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" role="img" '
        f'aria-label="{escape(chart.title)}" font-size="12" fill="#4d5a68" '
        'font-family="-apple-system,Segoe UI,Roboto,Helvetica,Arial,sans-serif">',
        *_frame(chart, to_x, to_y),
        *(mark for layer in chart.layers for mark in _MARKS[type(layer)](layer, to_x, to_y)),
        *legend,
        "</svg>",
    ]
    return Markup("".join(parts))
