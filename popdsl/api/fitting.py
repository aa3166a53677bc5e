"""Fits one model, or many."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from popdsl.jobs.log import Log, Progress

if TYPE_CHECKING:
    from popdsl.api.batch import Batch
    from popdsl.data.catalog import Catalog
    from popdsl.language.model import Model
    from popdsl.results.result import Result


_LOGGER = logging.getLogger("popdsl")


def fit(
    model: Model | Result | str | Path,
    catalog: Catalog | str | Path | None = None,
    *,
    exclude: Sequence[str] | None = None,
    max_samples: int | None = None,
    guards: Sequence[str] | str | None = None,
    set: Sequence[str] | str | None = None,
    sampler: str | None = None,
    seed: int | None = None,
    ess: int | None = None,
    budget: int | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    progress: Progress = lambda activity, share: None,
    log: Log = _LOGGER.info,
) -> Result:
    """Sample the posterior and measure the evidence, of a model or of the model that a result holds.

    `guards` replace those of the model, and each of `set` changes one parameter. With `out` the result is
    saved there, and a call that was broken off resumes.
    """
    from popdsl.api.choices import Choices
    from popdsl.jobs.durable import fit_to_file

    choices = Choices(catalog, exclude, max_samples, guards, set, sampler, seed, ess, budget)
    request = choices.request(model, log, {})
    if out is None:
        return request.run(progress, log)
    return fit_to_file(request, Path(out), overwrite, progress, log)


def fit_many(
    models: Iterable[str | Path],
    catalog: Catalog | str | Path | None = None,
    *,
    exclude: Sequence[str] | None = None,
    max_samples: int | None = None,
    guards: Sequence[str] | str | None = None,
    set: Sequence[str] | str | None = None,
    sampler: str | None = None,
    seed: int | None = None,
    ess: int | None = None,
    budget: int | None = None,
    out: str | Path = ".",
    overwrite: bool = False,
    scheduler: Any = None,
    progress: Progress = lambda activity, share: None,
    log: Log = _LOGGER.info,
) -> Batch:
    """`fit` each file into the folder `out`, skipping what is finished and carrying on past failures.

    A `scheduler` is a Dask address, scheduler file, cluster or client. Without one the fits run here, in turn.
    """
    from popdsl.api.batch import run_batch
    from popdsl.api.choices import Choices

    choices = Choices(catalog, exclude, max_samples, guards, set, sampler, seed, ess, budget)
    paths = list(map(Path, [models] if isinstance(models, str | Path) else models))
    return run_batch(paths, choices, Path(out), overwrite, scheduler, progress, log)
