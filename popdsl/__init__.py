"""A modelling language and fast sampler for gravitational-wave populations."""

import os

from popdsl.api.analysis import compare, events, format_comparison, plot_events, plot_influence, plot_ppc, ppc
from popdsl.api.exports import export, write_report
from popdsl.api.fitting import fit, fit_many
from popdsl.api.inputs import catalog, catalog_from_arrays, catalog_of, load, model_of, open_result, parse
from popdsl.api.likelihood import compile, loglike, mock_catalog
from popdsl.api.predictions import (
    plot_catalog,
    plot_channels,
    plot_conditional,
    plot_corner,
    plot_population,
    plot_rates,
    predict,
)
from popdsl.api.sharing import bundle, diff, fingerprint, fmt, latex, library, lint, new
from popdsl.errors import PopdslError, PopdslWarning

__all__ = [
    "PopdslError",
    "PopdslWarning",
    "bundle",
    "catalog",
    "catalog_from_arrays",
    "catalog_of",
    "compare",
    "compile",
    "diff",
    "events",
    "export",
    "fingerprint",
    "fit",
    "fit_many",
    "fmt",
    "format_comparison",
    "latex",
    "library",
    "lint",
    "load",
    "loglike",
    "mock_catalog",
    "model_of",
    "new",
    "open_result",
    "parse",
    "plot_catalog",
    "plot_channels",
    "plot_conditional",
    "plot_corner",
    "plot_events",
    "plot_influence",
    "plot_population",
    "plot_ppc",
    "plot_rates",
    "ppc",
    "predict",
    "write_report",
]

# XLA leaves half of a 512-bit processor idle unless it is told otherwise before its first use.
if "xla_cpu_prefer_vector_width" not in os.environ.get("XLA_FLAGS", ""):
    os.environ["XLA_FLAGS"] = f"{os.environ.get('XLA_FLAGS', '')} --xla_cpu_prefer_vector_width=512".strip()
