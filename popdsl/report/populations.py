"""Figures of predicted densities and rates."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.ticker import MaxNLocator, NullFormatter
from numpy.typing import NDArray

from popdsl.errors import PopdslError
from popdsl.report.labels import MASSES, density_label, mass_axis, rate_label, value_label, variable_label
from popdsl.report.legends import DASHES, Style, add_legend, line_style
from popdsl.report.style import COLUMN, INK, PAGE, Figure, add_note, new_figure, styled, wrapped
from popdsl.results.predictions import TOTAL, given_names, rate_name

Quantity = Literal["density", "rate"]
Limits = tuple[tuple[float, float], tuple[float, float]]
_DECADES = 5  # that a logarithmic axis shows
_TOTAL_STYLE: Style = {"color": INK, "linestyle": "-"}


@styled()
def population(
    predictions: Mapping[str, Sequence[xr.Dataset]], quantity: Quantity | None, notes: Iterable[str]
) -> Figure:
    """A panel for each variable. The first source is shown with its channels, and the others as dashed totals."""
    (title, leading), *others = predictions.items()
    count = len(leading)
    columns = count if count < 4 else 2 if count == 4 else 3
    rows = math.ceil(count / columns)
    figure = new_figure(COLUMN if count == 1 else PAGE, 0.6 + rows * (2.3 if columns < 3 else 1.85))
    styles, has_rates = _channel_styles(leading), False
    overlays = {
        label: line_style(len(styles) - 1 + index) | {"linestyle": DASHES[1 + index % 3]}
        for index, (label, _) in enumerate(others)
    }
    for index, prediction in enumerate(leading):
        axes, name = figure.add_subplot(rows, columns, index + 1), prediction.attrs["variable"]
        row = [each[index] for each in predictions.values()]
        # Rates that are relative cannot share an axis with rates that are not.
        is_rate = name in (*MASSES, "z") and len(set(map(rate_name, row))) == 1
        kind = quantity or ("rate" if is_rate else "density")
        bands, has_rates = _bands(row, kind), has_rates or kind == "rate"
        for band, style in zip(bands[1:], overlays.values(), strict=True):
            _draw(axes, band.sel(channel=TOTAL), style, 3)
        _draw_channels(axes, bands[0], styles, is_filled=kind == "density")
        _frame(axes, name, _limits(name, [bands[0], *(band.sel(channel=[TOTAL]) for band in bands[1:])]))
        axes.set(xlabel=variable_label(name), ylabel=_label(row, kind))
    channels = {name: style for name, style in styles.items() if name != TOTAL}
    add_legend(figure, {title: _TOTAL_STYLE, **channels, **overlays})
    dotted = "Dotted lines bound a channel's rate" * (
        has_rates and bool(channels) and leading[0].sizes["draw"] > 1
    )
    add_note(figure, [*notes, *_conditions([each for row in predictions.values() for each in row]), dotted])
    return figure


@styled()
def conditional(
    predictions: Mapping[str, xr.Dataset], by: str, quantity: Quantity, notes: Iterable[str]
) -> Figure:
    """A row for each value of the variable `by`, and a column for each source. A lone source's rows are folded."""
    row = list(predictions.values())
    name, values, is_alone = row[0].attrs["variable"], row[0][by].to_numpy(), len(row) == 1
    columns = math.ceil(len(values) / math.ceil(len(values) / 5)) if is_alone else len(row)
    rows = math.ceil(len(values) / columns) if is_alone else len(values)
    width = max(COLUMN, min(PAGE, 2.4 * columns), 1.1 * columns)
    figure = new_figure(width, 1.1 + rows * (1.2 if is_alone else 0.76))
    figure.get_layout_engine().set(h_pad=0.02, w_pad=0.03, hspace=0, wspace=0)  # type: ignore[union-attr, call-arg]
    grid = figure.subplots(rows, columns, squeeze=False)
    styles, bands = _channel_styles(row), _bands(row, quantity)
    for index, value in enumerate(values):
        shown = [band.isel({by: index}) for band in bands]
        limits = _limits(name, bands if is_alone else shown, headroom=1.35)
        for source, band in enumerate(shown):
            axes = grid.flat[index * len(row) + source]
            _draw_channels(axes, band, styles, is_filled=quantity == "density")
            _frame(axes, name, limits, ticks=3)
            support = float(row[source]["density"].sel(channel=TOTAL).isel({by: index}).notnull().mean())
            label = value_label(by, value) * (source == 0)
            remark = "no binaries" if not support else f"in {support:.0%} of draws" * (support < 0.95)
            axes.annotate(
                f"{label}\n{remark}".strip(),
                (0.5, 1),
                (0, -4),
                "axes fraction",
                "offset points",
                ha="center",
                va="top",
                size=8,
            )
            is_lowest = index * len(row) + source + columns >= len(values) * len(row)
            axes.tick_params(labelbottom=is_lowest, labelleft=axes.get_subplotspec().is_first_col())
            axes.set_xlabel(variable_label(name) * is_lowest)
            if name not in MASSES:
                axes.xaxis.set_major_locator(
                    MaxNLocator(4, steps=[1, 5, 10], prune="upper" if columns > 1 else None)
                )
            if index == 0 and not is_alone:
                axes.set_title(wrapped(list(predictions)[source], int(width / columns * 13)))
    for axes in grid.flat[len(values) * len(row) :]:
        axes.remove()
    figure.supylabel(_label(row, quantity), size=10)
    total = next(iter(predictions)) if is_alone else "Total"
    add_legend(figure, {total: styles.pop(TOTAL), **styles})
    add_note(figure, [*notes, *_conditions(row, by)])
    return figure


@styled()
def channels(predictions: Mapping[str, Sequence[xr.Dataset]], by: str, notes: Iterable[str]) -> Figure:
    """A column for each channel and a row for each variable, with a curve for each value of the variable `by`."""
    columns = []
    for label, found in predictions.items():
        for channel in map(str, found[0]["channel"].to_numpy()[found[0].sizes["channel"] > 1 :]):
            title = (
                label if channel == TOTAL else f"{channel} of {label}" if len(predictions) > 1 else channel
            )
            columns.append(
                (title, [each["density_band"].sel(channel=[channel], statistic=["median"]) for each in found])
            )
    leading = next(iter(predictions.values()))
    values = leading[0][by].to_numpy()
    width = max(COLUMN, min(PAGE, 2.4 * len(columns)), 1.3 * len(columns))
    figure = new_figure(width, 0.5 + 1.7 * len(leading))
    grid = figure.subplots(len(leading), len(columns), squeeze=False)
    colours = colormaps["plasma"](np.linspace(0, 0.88, len(values)))
    for column, (title, medians) in enumerate(columns):
        grid[0, column].set_title(wrapped(title, int(width / len(columns) * 13)))
        for row, (prediction, median) in enumerate(zip(leading, medians, strict=True)):
            axes, name = grid[row, column], prediction.attrs["variable"]
            for index, shade in enumerate(colours):
                axes.plot(median[name], median.isel({by: index}).squeeze(), color=shade)
            _frame(axes, name, _limits(name, [each[row] for _, each in columns]))
            axes.set(xlabel=variable_label(name), ylabel=_label([prediction], "density") * (column == 0))
            axes.tick_params(labelleft=column == 0)
    scale = ScalarMappable(
        BoundaryNorm(np.arange(len(values) + 1) - 0.5, len(values)), ListedColormap(colours)
    )
    bar = figure.colorbar(scale, ax=grid, label=variable_label(by), aspect=15 * len(leading), pad=0.02)
    ticks = range(0, len(values), math.ceil(len(values) / 12))
    bar.set_ticks(list(ticks), labels=[f"{values[tick]:.4g}" for tick in ticks])
    bar.ax.tick_params(which="both", length=0)
    every = [each for row in predictions.values() for each in row]
    add_note(figure, [*notes, *_conditions(every, by, has_bands=False)])
    return figure


def _channel_styles(predictions: Iterable[xr.Dataset]) -> dict[str, Style]:
    names = dict.fromkeys(str(name) for each in predictions for name in each["channel"].to_numpy()[1:])
    return {TOTAL: _TOTAL_STYLE} | {name: line_style(index) for index, name in enumerate(names)}


def _bands(predictions: Sequence[xr.Dataset], quantity: Quantity) -> list[xr.DataArray]:
    if quantity == "density":
        return [each["density_band"] for each in predictions]
    if len(set(map(rate_name, predictions))) > 1:
        raise PopdslError("only some of these models have a rate, so compare their densities")
    return [each[f"{rate_name(each)}_band"] for each in predictions]


def _label(predictions: Sequence[xr.Dataset], quantity: Quantity) -> str:
    first = predictions[0]
    name = first.attrs["variable"]
    given = [other for other in given_names(first) if other != "z" or other in first.dims]
    if quantity == "density":
        return density_label(name, given)
    return rate_label(name, given, rate_name(first) != "rate")


def _conditions(predictions: Sequence[xr.Dataset], by: str = "", has_bands: bool = True) -> list[str]:
    held = {name: float(each[name]) for each in predictions for name in given_names(each) if name != by}
    spread = "Medians" + f" and {predictions[0].attrs['level']:.0%} intervals" * has_bands
    return [
        spread * any(each.sizes["draw"] > 1 for each in predictions),
        ("Densities hold at " + ", ".join(f"{name} = {value:g}" for name, value in held.items()))
        * bool(held),
    ]


def _draw_channels(axes: Axes, band: xr.DataArray, styles: Mapping[str, Style], is_filled: bool) -> None:
    """The channels' rates can be uncertain by decades, and filled bands would then hide each other."""
    total = band.sel(channel=TOTAL)
    _draw(axes, total, styles[TOTAL] | {"linewidth": 1.3}, 4)
    for name in map(str, band["channel"].to_numpy()[1:]):
        if not np.allclose(own := band.sel(channel=name), total, rtol=1e-6, atol=0):
            _draw(axes, own, styles[name] | {"linewidth": 1}, 2, opacity=0.13 * is_filled)


def _draw(axes: Axes, band: xr.DataArray, style: Style, layer: int, opacity: float = 0.2) -> None:
    x, (lower, median, upper, _) = band[band.dims[-1]].to_numpy(), band.to_numpy()
    if opacity:
        axes.fill_between(
            x, lower, upper, color=style["color"], alpha=opacity, linewidth=0, zorder=layer / 10
        )
    else:
        axes.plot(x, lower, x, upper, color=style["color"], linewidth=0.6, linestyle=DASHES[-1], zorder=1)
    axes.plot(x, median, zorder=1 + layer / 10, **style)


def _limits(name: str, bands: Sequence[xr.DataArray], headroom: float = 1.08) -> Limits:
    """They follow every median, and the band of the first channel unless it is far wider."""
    grids = [band[name].to_numpy() for band in bands]
    leading = [band.isel(channel=0).to_numpy() for band in bands]
    medians = [band.sel(statistic="median").to_numpy() for band in bands]
    _, tallest = _range(medians)
    least, top = _range([*leading, *medians])
    across = min(map(np.min, grids)), max(map(np.max, grids))
    if name not in (*MASSES, "z"):
        return across, (0, headroom * min(top, 2 * tallest))
    floor = max(top / 10**_DECADES, least / 1.5)
    seen = np.concatenate(
        [np.broadcast_to(x, y.shape)[y > floor] for x, y in zip(grids, leading, strict=True)]
    )
    if name in MASSES and seen.size:
        across = seen.min() / 1.15, seen.max() * 1.15
    return across, (floor, top * headroom**8)


def _range(curves: Iterable[NDArray]) -> tuple[float, float]:
    """Of the positive values. A spike at an end of the grid does not count."""
    inner = np.concatenate([curve[..., 1:-1].ravel() for curve in curves])
    inner = inner[(inner > 0) & (inner < np.inf)]
    return (inner.min(), inner.max()) if inner.size else (1, 1)


def _frame(axes: Axes, name: str, limits: Limits, ticks: int = 5) -> None:
    if name in (*MASSES, "z"):
        axes.set_yscale("log")
        axes.yaxis.set_minor_formatter(NullFormatter())
    else:
        axes.yaxis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 5, 10], prune="upper"))
    axes.set(xlim=limits[0], ylim=limits[1])
    if name in MASSES:
        mass_axis(axes, "x")
