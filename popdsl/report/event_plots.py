"""Figures of the events under a fit, and of its predictive checks."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import LogLocator, NullFormatter, ScalarFormatter

from popdsl.errors import PopdslError
from popdsl.language.symbols import latex_symbol
from popdsl.report.labels import MASSES, variable_label
from popdsl.report.style import (
    COLUMN,
    GREY,
    INK,
    PAGE,
    Figure,
    add_note,
    colour,
    data_note,
    new_figure,
    plain,
    styled,
)
from popdsl.results.analysis_text import p_text
from popdsl.results.result import QUANTILES

_IN_OVERVIEW = ("m1", "q", "chi_eff", "z")
_MOST_NAMES, _INCHES_PER_NAME = 160, 0.072
_MOST_INFLUENTIAL, _MOST_PARAMETERS = 15, 32


@styled()
def plot_events(table: xr.Dataset) -> Figure:
    """Each event's intervals before and after the population is known, and the probabilities of its channel."""
    table = table.isel(event=np.argsort(np.median(table["informed"].sel(variable="m1"), axis=1)))
    count, has_channels = table.sizes["event"], table.sizes["channel"] > 1
    is_named, places = count <= _MOST_NAMES, np.arange(count) + 1
    width = max(PAGE, min(count, _MOST_NAMES) * _INCHES_PER_NAME)
    figure = new_figure(width, 5.8 + has_channels)
    panels = figure.subplots(len(_IN_OVERVIEW) + has_channels, sharex=True)
    thickness = min(4, 50 * width / count)
    for axes, name in zip(panels, _IN_OVERVIEW, strict=False):
        low, _, high = _quantiles(table["original"].sel(variable=name))
        axes.vlines(places, low, high, "0.8", lw=thickness, label="On its own, 90%")
        low, median, high = _quantiles(table["informed"].sel(variable=name))
        axes.vlines(places, low, high, colour(0), lw=thickness / 3, label="Population-informed, 90%")
        axes.plot(places, median, "o", ms=0.65 * thickness, mew=0, color=colour(0))
        axes.set_ylabel(variable_label(name))
        axes.tick_params("x", bottom=False, top=False)
    panels[0].set_yscale("log")
    _plain_logarithms(panels[0].yaxis)
    _legend(figure, panels[0], None)
    if has_channels:
        _channels(panels[-1], table["channel_probability"])
    if is_named:
        for name, place in zip(table["event"].values, places, strict=True):
            # As tick labels, they would be made for every panel, and take seconds.
            panels[-1].annotate(
                plain(name, 24), (place, 0), (0, -2), panels[-1].get_xaxis_transform(), "offset points",
                rotation=90, ha="center", va="top", fontsize=min(7, 62 * width / count),
            )  # fmt: skip
        panels[-1].set_xticks([])
    else:
        panels[-1].set_xlabel("Event, in order of primary mass")
    panels[-1].set_xlim(0.4, count + 0.6)
    return _noted(figure, table)


def _quantiles(samples: xr.DataArray) -> np.ndarray:
    return np.quantile(samples.values, list(QUANTILES.values()), axis=-1)


def _channels(axes: Axes, probability: xr.DataArray) -> None:
    tops, edges = probability.values.cumsum(1), np.arange(len(probability) + 1) + 0.5
    bands = [
        axes.stairs(top, edges, baseline=top - own, fill=True, color=colour(number), lw=0)
        for number, (top, own) in enumerate(zip(tops.T, probability.values.T, strict=True))
    ]
    names = [plain(name, 20) for name in probability["channel"].values]
    axes.legend(bands, names, loc="lower center", bbox_to_anchor=(0.5, 0.96), ncols=min(len(names), 8))
    axes.set(ylim=(0, 1), ylabel="$P$(channel)")


@styled()
def plot_event(table: xr.Dataset, name: str) -> Figure:
    """One event's posterior before and after the population is known."""
    row = table.sel(event=name)
    figure, panels = _panels(table)
    for variable, axes in panels.items():
        original, informed = (row[key].sel(variable=variable).values for key in ("original", "informed"))
        bins = np.histogram_bin_edges(np.quantile([original, informed], [0.002, 0.998]), 28)
        axes.stairs(*np.histogram(original, bins, density=True), fill=True, color="0.8", label="On its own")
        axes.stairs(*np.histogram(informed, bins, density=True), lw=1.2, label="Population-informed")
        axes.set(xlim=bins[[0, -1]], yticks=[])
    _legend(figure, axes, plain(name, 40))
    return _noted(figure, table)


@styled()
def plot_influence(table: xr.Dataset) -> Figure:
    """The pulls of the events that pull hardest."""
    if not table.sizes["parameter"]:
        raise PopdslError(f"{table.attrs['title']}: has no free parameter for an event to pull")
    sizes = abs(table["pull"].fillna(0).values)
    shown = table.isel(
        event=np.argsort(-sizes.max(1))[:_MOST_INFLUENTIAL],
        parameter=np.sort(np.argsort(-sizes.max(0))[:_MOST_PARAMETERS]),
    )
    rows, columns = shown["pull"].shape
    figure = new_figure(float(np.clip(1.9 + 0.25 * columns, COLUMN, PAGE)), 1.2 + 0.16 * max(rows, 8))
    axes, reach = figure.subplots(), max(sizes.max(), 0.1)
    image = axes.imshow(shown["pull"], "RdBu_r", vmin=-reach, vmax=reach, aspect="auto", interpolation="none")
    marks = np.where(shown["needs_refit"], "* ", "")
    axes.set_yticks(
        range(rows), [mark + plain(name, 24) for mark, name in zip(marks, shown["event"].values, strict=True)]
    )
    axes.set_xticks(
        range(columns), [f"${latex_symbol(name)}$" for name in shown["parameter"].values], rotation=90
    )
    axes.tick_params(length=0)
    figure.colorbar(image, label="Pull [standard deviations]", pad=0.02)
    return _noted(figure, table, "* Needs a refit" * bool(shown["needs_refit"].any()))


@styled()
def plot_ppc(table: xr.Dataset) -> Figure:
    """Cumulative distributions of the observed and of predicted catalogs, with 90% bands."""
    figure, panels = _panels(table, sharey=True)
    for name, axes in panels.items():
        check = table.sel(variable=name)
        for key, shade in ("predicted", GREY), ("observed", colour(0)):
            low, median, high = check[key].values
            axes.fill_between(check["value"], low, high, color=shade, alpha=0.3, lw=0)
            axes.plot(check["value"], median, color=shade, lw=0.9, label=f"{key.capitalize()}, 90%")
        if name in MASSES:
            axes.set_xscale("log")
            _plain_logarithms(axes.xaxis)
        axes.set(xmargin=0, ylim=(0, 1.18), yticks=[0, 0.5, 1])
        verdict = p_text(float(check["p_value"])) + ", fails" * bool(check["fails"])
        axes.text(
            0.07, 0.89, verdict, transform=axes.transAxes, size=8, color=colour(1) if check["fails"] else INK
        )
    figure.supylabel("Cumulative share of detections", fontsize=10)
    _legend(figure, axes, None)
    return _noted(figure, table)


def _panels(table: xr.Dataset, sharey: bool = False) -> tuple[Figure, dict[str, Axes]]:
    figure = new_figure(PAGE, 3.7)
    panels = dict(zip(table["variable"].values, figure.subplots(2, 5, sharey=sharey).flat, strict=False))
    for name, axes in panels.items():
        axes.set_xlabel(variable_label(name))
    return figure, panels


def _legend(figure: Figure, axes: Axes, title: str | None) -> None:
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=2, title=title)


def _plain_logarithms(axis: Axis) -> None:
    axis.set(
        major_locator=LogLocator(subs=(1, 3)),
        major_formatter=ScalarFormatter(),
        minor_formatter=NullFormatter(),
    )


def _noted(figure: Figure, table: xr.Dataset, *notes: str) -> Figure:
    labels = table.attrs
    warning = "NOT CONVERGED" * (labels["status"] != "converged")
    add_note(figure, [*notes, warning, data_note(labels["data"], labels["mock"])])
    return figure
