"""A modelling language and fast sampler for gravitational-wave populations."""

import os

from popdsl.api import analysis, fitting, predictions, sharing
from popdsl.api.analysis import *  # noqa: F403
from popdsl.api.fitting import *  # noqa: F403
from popdsl.api.inputs import catalog, catalog_from_arrays, catalog_of, load, model_of, open_result, parse
from popdsl.api.likelihood import compile, loglike, mock_catalog
from popdsl.api.predictions import *  # noqa: F403
from popdsl.api.sharing import *  # noqa: F403
from popdsl.errors import PopdslError, PopdslWarning

__all__ = [
    "PopdslError",
    "PopdslWarning",
    "catalog",
    "catalog_from_arrays",
    "catalog_of",
    "compile",
    "load",
    "loglike",
    "mock_catalog",
    "model_of",
    "open_result",
    "parse",
]
__all__ += analysis.__all__ + fitting.__all__ + predictions.__all__ + sharing.__all__

# XLA leaves half of a 512-bit processor idle unless it is told otherwise before its first use.
if "xla_cpu_prefer_vector_width" not in os.environ.get("XLA_FLAGS", ""):
    os.environ["XLA_FLAGS"] = f"{os.environ.get('XLA_FLAGS', '')} --xla_cpu_prefer_vector_width=512".strip()
