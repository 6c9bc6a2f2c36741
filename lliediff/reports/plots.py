"""Line and scatter plots as inline SVG, styled by the page."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

from lliediff.reports.tables import escape

WIDTH, HEIGHT = 520, 300
LEFT, RIGHT, TOP, BOTTOM = 58, 20, 14, 44
MOST_POINTS, MOST_MARKED_POINTS = 400, 30
# Paul Tol's vibrant and muted colours, which colour-blind readers can tell apart.
COLOURS = ("#0077bb", "#ee7733", "#009988", "#ee3377", "#33bbee", "#999933", "#aa4499", "#cc3311", "#888888")

Point = tuple[float, float]


@dataclass(frozen=True)
class Series:
    name: str
    points: Sequence[Point]
    colour: int | None = None  # an index, to keep a run's colour across plots; None takes the series' position


def plot(title: str, series: Sequence[Series], x_label: str, y_label: str = "", *, log_x: bool = False) -> str:
    """A figure with a line for each series; a series of one point is a dot. Points that can't be drawn are dropped."""
    lines = [
        [(x, y) for x, y in one.points if math.isfinite(x) and math.isfinite(y) and (x > 0 or not log_x)]
        for one in series
    ]
    lines = [_thin(line) for line in lines]
    if not any(lines):
        return ""
    xs, ys = zip(*(point for line in lines for point in line), strict=True)
    x_ticks, to_x = _axis(min(xs), max(xs), LEFT, WIDTH - RIGHT, log_x)
    y_ticks, to_y = _axis(min(ys), max(ys), HEIGHT - BOTTOM, TOP, log=False)
    shapes = [
        f'<path class="grid" d="M{LEFT} {to_y(tick):.1f}H{WIDTH - RIGHT}"/>'
        f'<text x="{LEFT - 8}" y="{to_y(tick) + 4:.1f}" text-anchor="end">{_label(tick)}</text>'
        for tick in y_ticks
    ]
    shapes += [f'<text x="{to_x(tick):.1f}" y="{HEIGHT - BOTTOM + 18}">{_label(tick)}</text>' for tick in x_ticks]
    shapes.append(f'<text x="{(LEFT + WIDTH - RIGHT) / 2}" y="{HEIGHT - 6}">{escape(x_label)}</text>')
    shapes.append(f'<text transform="translate(12 {(TOP + HEIGHT - BOTTOM) / 2}) rotate(-90)">{escape(y_label)}</text>')
    legend = []
    for position, (one, line) in enumerate(zip(series, lines, strict=True)):
        if not line:
            continue
        colour, name = COLOURS[(position if one.colour is None else one.colour) % len(COLOURS)], escape(one.name)
        path = " ".join(f"{to_x(x):.1f},{to_y(y):.1f}" for x, y in line)
        shapes.append(f'<polyline points="{path}" stroke="{colour}"><title>{name}</title></polyline>')
        shapes += [
            f'<circle cx="{to_x(x):.1f}" cy="{to_y(y):.1f}" r="{5 if len(line) == 1 else 3}" fill="{colour}">'
            f"<title>{name}: {x:g}, {y:.5g}</title></circle>"
            for x, y in (line if len(line) <= MOST_MARKED_POINTS else ())
        ]
        legend.append(f'<span><i style="background:{colour}"></i>{name}</span>')
    return (
        f'<figure class="card plot"><figcaption>{escape(title)}</figcaption>'
        f'<svg viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="{escape(title)}" text-anchor="middle">'
        f'{"".join(shapes)}</svg><div class="legend">{"".join(legend)}</div></figure>'
    )


def _thin(line: list[Point]) -> list[Point]:
    """A long curve becomes the means of runs of neighbours."""
    size = math.ceil(len(line) / MOST_POINTS)
    if size <= 1:
        return line
    runs = (line[start : start + size] for start in range(0, len(line), size))
    return [(fmean(x for x, _ in run), fmean(y for _, y in run)) for run in runs]


def _axis(low: float, high: float, start: int, end: int, log: bool) -> tuple[list[float], Callable[[float], float]]:
    """Round ticks that enclose the range, and the map from a value to its coordinate."""
    if log:
        first = math.floor(math.log10(low))
        ticks = [10.0**power for power in range(first, max(math.ceil(math.log10(high)), first + 1) + 1)]
    else:
        if math.isclose(low, high, rel_tol=1e-4, abs_tol=1e-30):
            margin = abs(low) / 10 if abs(low) > 1e-30 else 1
            low, high = low - margin, high + margin
        rough = (high - low) / 5
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 2.5, 5, 10, 20) if power * factor >= rough)
        ticks = [index * step for index in range(math.floor(low / step), math.ceil(high / step) + 1)]
    warp: Callable[[float], float] = math.log10 if log else float
    first_tick, span = warp(ticks[0]), warp(ticks[-1]) - warp(ticks[0])
    return ticks, lambda value: start + (end - start) * (warp(value) - first_tick) / span


def _label(value: float) -> str:
    if 0 < abs(value) < 1e-3 or abs(value) >= 1e9:
        mantissa, exponent = f"{value:.4e}".split("e")
        return f"{float(mantissa):g}e{int(exponent)}"
    if abs(value) >= 1e3:
        return f"{value / 1e6:g}M" if abs(value) >= 1e6 else f"{value / 1e3:g}k"
    return f"{value:g}"
