"""The figure of a catalog's events."""

import math
from collections.abc import Sequence

import numpy as np

from popdsl.algebra.operations import evaluate
from popdsl.algebra.variables import DERIVED, VARIABLES
from popdsl.data.catalog import Catalog
from popdsl.errors import PopdslError
from popdsl.hints import did_you_mean
from popdsl.report.labels import MASSES, mass_axis, variable_label
from popdsl.report.style import COLUMN, PAGE, Figure, add_note, colour, data_note, new_figure, styled

PAIRS = ("m1:chi1", "m2:chi2", "m1:cos_tilt1", "m2:cos_tilt2")
_QUANTILES = (0.16, 0.5, 0.84)


@styled()
def events(catalog: Catalog, pairs: Sequence[str]) -> Figure:
    """A panel for each pair "x:y" of variables, with the median and the 68% interval of every event."""
    panels = [_pair(text) for text in pairs]
    names = list(dict.fromkeys(name for pair in panels for name in pair))
    summaries = []
    for event in catalog.events:
        columns = event.samples.source_frame()
        columns["q"] = columns["m2"] / columns["m1"]
        values = evaluate([DERIVED.get(name, VARIABLES[name]) for name in names], columns)
        summaries.append(np.quantile(values, _QUANTILES, axis=1))
    intervals = dict(zip(names, np.transpose(summaries), strict=True))

    across = min(2, len(panels))
    rows = math.ceil(len(panels) / across)
    figure = new_figure(PAGE if across > 1 else COLUMN, 0.3 + 2.3 * rows)
    for index, (x, y) in enumerate(panels):
        axes = figure.add_subplot(rows, across, index + 1, xlabel=variable_label(x), ylabel=variable_label(y))
        shade = colour(index % across)
        bars = {"xerr": np.diff(intervals[x], axis=0), "yerr": np.diff(intervals[y], axis=0)}
        opacity = min(0.6, 3.5 / math.sqrt(len(catalog.events)))
        axes.errorbar(
            intervals[x][1], intervals[y][1], fmt="none", color=shade, linewidth=0.6, alpha=opacity, **bars
        )
        axes.plot(intervals[x][1], intervals[y][1], "o", color=shade, markersize=3.2, mec="white", mew=0.3)
        for letter, name in (("x", x), ("y", y)):
            if name in MASSES:
                mass_axis(axes, letter)
            else:
                variable = VARIABLES[name]
                axes.set(
                    **{f"{letter}lim": (variable.low, variable.high if variable.high < math.inf else None)}
                )
    summary = f"Medians and 68% intervals of {len(catalog.events)} events, under the priors of their samples"
    add_note(figure, [data_note(catalog.name, catalog.mock), summary])
    return figure


def _pair(text: str) -> tuple[str, str]:
    names = [name.strip() for name in text.split(":")]
    if len(names) != 2:
        raise PopdslError(f"a panel of a catalog is two variables, as in m1:chi_eff, but it is `{text}`")
    for name in names:
        if name not in VARIABLES:
            raise PopdslError(f"`{name}` is not a variable.{did_you_mean(name, VARIABLES)}")
    return names[0], names[1]
