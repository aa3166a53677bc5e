"""A result's parameters, with their priors and credible intervals, and its draws as rows."""

import math

import numpy as np
from numpy.typing import NDArray

from popdsl.language.model import Model
from popdsl.language.symbols import latex_symbol, latex_text
from popdsl.results.result import Result
from popdsl.results.tables import csv_text, latex_table


def priors(model: Model) -> dict[str, str]:
    """As the model writes them."""
    return {prior.name: prior.span.code for prior in model.priors}


def latex_parameters(result: Result, model: Model) -> str:
    record, written = result.record, priors(model)
    rows = [
        [f"${latex_symbol(name)}$", latex_text(written.get(name, "derived")), _interval(*quantiles.values())]
        for name, quantiles in result.summary()["parameters"].items()
    ]
    caption = (
        rf"Priors, and medians with 90\% credible intervals, of \emph{{{latex_text(record.title)}}} on "
        f"{'the mock data ' * record.data.mock}{latex_text(record.data.name)}."
    )
    return latex_table(
        ["Parameter", "Prior", "Posterior"], rows, caption + " Not converged." * (not result.converged)
    )


def _interval(low: float, median: float, high: float) -> str:
    """To two figures of its narrower side. The strut keeps the rows apart."""
    narrower = min(filter(None, (median - low, high - median)), default=abs(median) or 1)
    form = f"z.{max(0, 1 - math.floor(math.log10(narrower)))}f"
    return rf"${median:{form}}^{{+{high - median:{form}}}}_{{-{median - low:{form}}}}$\rule[-1.2ex]{{0pt}}{{3.8ex}}"


def columns(result: Result) -> dict[str, NDArray]:
    """The equally weighted draws of the parameters, and the likelihood's statistics under `loglike`'s names."""
    statistics = result.tree["sample_stats"].to_dataset().drop_dims("channel", errors="ignore")
    named = {str(name): values.values.ravel() for name, values in result.posterior.data_vars.items()}
    for name, values in statistics.rename(total_log_likelihood="log_likelihood").data_vars.items():
        named[str(name) if name not in named else f"{name} (statistic)"] = values.values.ravel()
    return named


def csv_draws(result: Result) -> str:
    named = columns(result)
    return csv_text([named, *np.transpose(list(named.values())).tolist()])
