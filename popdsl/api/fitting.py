"""Fits a model."""

from __future__ import annotations

import secrets
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from popdsl.api.inputs import model_and_catalog
from popdsl.errors import PopdslError

if TYPE_CHECKING:
    from popdsl.data.catalog import Catalog
    from popdsl.language.model import Model
    from popdsl.results.result import Result

__all__ = ["fit"]

SAMPLERS = ("smc", "nuts", "nested")


def fit(
    model: Model | str | Path,
    catalog: Catalog | str | Path | None = None,
    *,
    guards: Sequence[str] | str | None = None,
    sampler: str = "smc",
    seed: int | None = None,
    ess: int | None = None,
    budget: int | None = None,
    progress: Callable[[str, float], None] = lambda activity, share: None,
) -> Result:
    """Sample the posterior and measure the evidence. `guards` replace those of the model."""
    from popdsl.language.guards import parse_guards

    if sampler not in SAMPLERS:
        raise PopdslError(f"there is no sampler {sampler!r}; choose from {', '.join(SAMPLERS)}")
    chosen = [
        guard
        for text in ([guards] if isinstance(guards, str) else guards or ())
        for guard in parse_guards(text)
    ]
    model, catalog = model_and_catalog(model, catalog)
    from popdsl.data.whereabouts import remember
    from popdsl.results import fitting

    remember(catalog)
    seed = secrets.randbelow(10**6) if seed is None else seed
    return fitting.fit(model, catalog, chosen or model.guards, sampler, seed, ess, budget, progress)  # type: ignore[arg-type]
