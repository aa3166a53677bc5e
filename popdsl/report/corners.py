"""Figures of parameters: corners, and for many parameters a sheet of their marginals."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter, map_coordinates

from popdsl.report.labels import RATE_UNIT, with_unit
from popdsl.report.legends import DASHES, Style, add_legend, line_style
from popdsl.report.style import COLUMN, INK, PAGE, Figure, add_note, styled

LEVELS = (0.95, 0.68)
MOST_IN_CORNER = 12
_FLAT = 0.1
_TRUTH_STYLE: Style = {"color": INK, "linewidth": 0.6, "linestyle": (0, (2, 1.5))}


@dataclass(frozen=True)
class Quantity:
    symbol: str
    unit: str
    draws: Mapping[str, NDArray]  # by source; one that lacks the quantity is left out
    is_logarithmic: bool
    truth: float | None

    def placed(self, values: NDArray | float) -> NDArray:
        return np.asarray(np.log10(values) if self.is_logarithmic else values)

    def label(self, is_narrow: bool) -> str:
        symbol = r"\log_{10}" * self.is_logarithmic + self.symbol
        if self.unit == RATE_UNIT or (self.unit and is_narrow):
            return f"${symbol}$\n$[{self.unit}]$"
        return with_unit(symbol, self.unit)

    @property
    def limits(self) -> tuple[float, float]:
        spans = np.array([_span(self.placed(values)) for values in self.draws.values()])
        truth = [] if self.truth is None else [float(self.placed(self.truth))]
        return min([*spans[:, 0], *truth]), max([*spans[:, 1], *truth])


@styled()
def corner(quantities: Sequence[Quantity], sources: Sequence[str], notes: Iterable[str]) -> Figure:
    styles = {
        label: line_style(index) | {"linestyle": DASHES[index % len(DASHES)]}
        for index, label in enumerate(sources)
    }
    entries = styles | (
        {"Simulated value": _TRUTH_STYLE} if any(q.truth is not None for q in quantities) else {}
    )
    count, is_corner = len(quantities), len(quantities) <= MOST_IN_CORNER
    # The layout is by hand, in inches: matplotlib's own takes seconds for this many panels.
    columns = count if is_corner else 6 if count <= 42 else 8
    width = PAGE if columns > 3 else COLUMN + 0.6 * (columns == 3)
    is_narrow = is_corner and count > 7
    room = 0.22 + 0.2 * any("\n" in each.label(is_narrow) for each in quantities)  # for the label of an axis
    left, gap = (room + 0.42, 0.04) if is_corner and count > 1 else (0.15, 0.16)
    step = (width - left - 0.12 + gap) / columns
    is_slanted, (small, large) = is_corner and step < 0.9, (8, 10) if step > 0.9 else (6.5, 8.5)
    below = 0.27 if is_slanted else 0.17  # for the labels of the ticks
    rise, lift = (min(step, 2), gap) if is_corner else (0.56 + below + room, below + room)
    legend = 0.1 + 0.18 * len(entries) * (not is_corner or count < 5)
    rows, note = count if is_corner else math.ceil(count / columns), 0.25 if width == PAGE else 0.4
    height = legend + rows * rise - lift + below + room + note
    figure = Figure(figsize=(width, height))

    def label_size(x: Quantity) -> float:
        """The unit of a rate is wider than a narrow panel."""
        return min(large, 10.5 * step) if x.unit == RATE_UNIT else large

    def panel(row: int, column: int, x: Quantity, is_labelled: bool) -> Axes:
        box = left + column * step, height - legend - (row + 1) * rise + lift, step - gap, rise - lift
        axes = figure.add_axes(tuple(np.divide(box, [width, height] * 2)), xlim=x.limits, xticks=_ticks(x))
        axes.tick_params(labelbottom=is_labelled, labelleft=False, labelsize=small, pad=2)
        axes.tick_params("x", labelrotation=45 * is_slanted)
        if is_labelled:
            axes.set_xlabel(x.label(is_narrow), size=label_size(x), linespacing=1.3)
            axes.xaxis.set_label_coords(0.5, -below / (rise - lift))
        if x.truth is not None:
            axes.axvline(float(x.placed(x.truth)), **_TRUTH_STYLE)
        return axes

    for row, y in enumerate(quantities):
        place = (row, row) if is_corner else divmod(row, columns)
        _draw_marginal(panel(*place, y, not is_corner or row == count - 1), y, styles)
        for column, x in enumerate(quantities[: row * is_corner]):
            axes = panel(row, column, x, row == count - 1)
            _draw_contours(axes, x, y, styles)
            axes.set(ylim=y.limits, yticks=_ticks(y))
            if column == 0:
                axes.tick_params(labelleft=True)
                axes.set_ylabel(y.label(is_narrow), size=label_size(y), linespacing=1.3)
                axes.yaxis.set_label_coords(-0.32 / (step - gap), 0.5)
    add_legend(figure, entries, loc="upper right", ncols=1, borderaxespad=0.3)
    contours = f"Contours: {LEVELS[1]:.0%} and {LEVELS[0]:.0%}"
    add_note(figure, [*notes, contours * (is_corner and count > 1)])
    return figure


def _draw_marginal(axes: Axes, x: Quantity, styles: Mapping[str, Style]) -> None:
    for label, values in x.draws.items():
        style, placed = styles[label], x.placed(values)
        if not np.ptp(placed):
            axes.axvline(placed[0], **style)
            continue
        (centres,), heights, _ = _smoothed([placed], 256)
        outline = np.pad(centres, 1, "edge"), np.pad(heights / np.trapezoid(heights, centres), 1)
        axes.plot(*outline, linewidth=1, **style)
        if label == next(iter(styles)):
            axes.fill(*outline, color=style["color"], alpha=0.18, linewidth=0)
    axes.set(ylim=(0, 1.05 * axes.get_ylim()[1]), yticks=[])


def _draw_contours(axes: Axes, x: Quantity, y: Quantity, styles: Mapping[str, Style]) -> None:
    for label in (label for label in x.draws if label in y.draws):
        style, pair = styles[label], [x.placed(x.draws[label]), y.placed(y.draws[label])]
        if not np.ptp(pair, axis=1).all():
            axes.plot(*np.unique(pair, axis=1), ".", color=style["color"])
            continue
        centres, heights, at_draws = _smoothed(pair, 96)
        if heights.std() < _FLAT * heights.mean():
            continue  # contours would only trace the noise
        # Set by the draws that they enclose, so smoothing does not widen them.
        levels = np.unique(np.quantile(at_draws, 1 - np.array(LEVELS)))
        if label == next(iter(styles)):
            shades = [to_rgba(style["color"], opacity) for opacity in (0.18, 0.45)]
            axes.contourf(*centres, heights.T, [*levels, 2 * heights.max()], colors=shades)
        axes.contour(
            *centres,
            heights.T,
            levels,
            colors=style["color"],
            linestyles=[style["linestyle"]],
            linewidths=0.7,
        )
    if y.truth is not None:
        axes.axhline(float(y.placed(y.truth)), **_TRUTH_STYLE)


def _span(values: NDArray) -> tuple[float, float]:
    """All the draws, unless a few lie far out."""
    low, high = np.quantile(values, [0.002, 0.998])
    margin = 0.1 * (high - low)
    if not margin:
        return values.min() - 0.5, values.max() + 0.5
    return max(values.min(), low - margin), min(values.max(), high + margin)


def _smoothed(columns: list[NDArray], bins: int) -> tuple[list[NDArray], NDArray, NDArray]:
    """A grid, the density on it, and the density at each draw. The kernel is mirrored at the ends of the draws, so
    a density that a prior cuts off keeps its height there."""
    spans = np.array([_span(values) for values in columns])
    places = (np.array(columns) - spans[:, :1]) / np.diff(spans) * bins
    scale = 1.2 * len(np.unique(places.sum(0))) ** (-1 / (4 + len(columns)))
    widest = np.maximum(scale * places.std(1), 1)
    narrowest = np.clip(scale * np.subtract(*np.quantile(places, [0.75, 0.25], axis=1)) / 1.35, 1, widest)

    def blurred(group: NDArray, factor: float) -> NDArray:
        counts, _ = np.histogramdd(group.T, bins, [(0, bins)] * len(group))
        return gaussian_filter(
            counts, np.minimum(factor * narrowest, widest * np.clip(widest / narrowest, 1.3, 3))
        )

    def at_draws(heights: NDArray) -> NDArray:
        return map_coordinates(heights, places * (bins - 1) / bins, order=1)

    # The kernel widens where draws are sparse, as in the long tail of a channel that can switch off.
    pilot = at_draws(blurred(places, 1)) + 1e-9
    doublings = np.clip(np.round(np.log2(np.median(pilot) / pilot)), 0, 5)
    heights = np.sum(
        [blurred(places[:, doublings == each], 2**each) for each in np.unique(doublings)], axis=0
    )
    return [np.linspace(low, high, bins) for low, high in spans], heights, at_draws(heights)


def _ticks(x: Quantity) -> NDArray:
    """Two to four, clear of the ends, where they would run into the next panel's."""
    low, high = x.limits
    low, high = low + 0.05 * (high - low), high - 0.05 * (high - low)
    most = 4 if high - low > 0.5 else 3
    steps = 10 ** math.floor(math.log10(high - low) - 1) * np.array([2, 5, 10, 20, 25, 50, 100])
    choices = (step * np.arange(math.ceil(low / step), math.floor(high / step) + 1) for step in steps)
    return next(ticks for ticks in choices if len(ticks) <= most)
