"""A model's likelihood on a catalog, and catalogs simulated from a model."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from popdsl.api.inputs import load, model_and_catalog

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from popdsl.data.catalog import Catalog
    from popdsl.language.model import Model
    from popdsl.likelihood.estimate import Estimate
    from popdsl.likelihood.fused import Likelihood


def compile(model: Model | str | Path, catalog: Catalog | str | Path | None = None) -> Likelihood:
    """A pure JAX function from a dict of the free parameters to the likelihood and its Monte Carlo statistics."""
    from popdsl.likelihood.fused import Likelihood
    from popdsl.likelihood.points import Points

    model, catalog = model_and_catalog(model, catalog)
    return Likelihood(model, Points.of(catalog))


def loglike(
    model: Model | str | Path, catalog: Catalog | str | Path | None, points: Mapping[str, ArrayLike]
) -> Estimate:
    """`compile`, at each row of a table of points. A point that breaks the model is an error, not NaN."""
    return compile(model, catalog).table(points)


def mock_catalog(
    model: Model | str | Path,
    point: Mapping[str, float],
    events: int,
    *,
    samples: int = 4096,
    injections: int | None = None,
    seed: int = 0,
) -> Catalog:
    """Simulate a catalog from a model at one point. By default there are 40 found injections per event squared."""
    from popdsl.simulate.mock import Simulator

    found = min(max(40 * events**2, 20_000), 10_000_000) if injections is None else injections
    return Simulator(load(model) if isinstance(model, str | Path) else model).catalog(
        point, events, samples, found, seed
    )
