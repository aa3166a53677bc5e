"""How close a fit came to its guards, and where its variance comes from."""

import math

import numpy as np

from popdsl.language.guards import parse_guards
from popdsl.report.style import PAGE, Figure, colour, new_figure, plain, styled
from popdsl.results.result import Result

_MOST_GUARDS = 3


@styled()
def plot_guards(result: Result) -> Figure:
    record = result.record
    reports = record.guards[:_MOST_GUARDS] if "sample_stats" in result.tree else []
    figure = new_figure(PAGE if reports else PAGE / 2, 2)
    *panels, bars = figure.subplots(1, len(reports) + 1, squeeze=False)[0]
    for axes, report in zip(panels, reports, strict=True):
        (guard,) = parse_guards(report.guard)
        stored = "min_n_eff_event" if guard.statistic == "n_eff_event" else guard.statistic
        values = np.ravel(result.tree["sample_stats"][stored])
        axes.stairs(*np.histogram(values[np.isfinite(values)], 30), fill=True, color=colour(0))
        if math.isfinite(limit := guard.limit(len(record.data.lost))):
            axes.axvline(limit, color=colour(1), linestyle="--")
        axes.set(xlabel=guard.statistic, title=plain(guard.text, 40), yticks=[])
    sources = record.variance_sources
    bars.barh(range(len(sources)), list(sources.values()), tick_label=[plain(name, 24) for name in sources])
    bars.set(xlabel=r"Variance of $\ln \mathcal{L}$", yinverted=True)
    bars.tick_params("y", length=0)
    return figure
