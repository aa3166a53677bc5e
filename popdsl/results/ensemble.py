"""A model with points in its parameter space: a posterior, a prior, or points that were given."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from popdsl.algebra.build import mul, symbol
from popdsl.compiler.quantiles import quantile
from popdsl.errors import PopdslError
from popdsl.language.diagnostics import error
from popdsl.language.model import Model
from popdsl.results.integration import Numeric
from popdsl.results.record import DataRecord
from popdsl.results.result import Result

Origin = Literal["posterior", "prior", "best", "truth", "given"]
_PRIOR_DRAWS, _MOST_BATCHES = 20_000, 100


@dataclass(frozen=True)
class Ensemble:
    model: Model
    origin: Origin
    parameters: dict[str, NDArray]  # the free ones
    rows: NDArray  # the number of each point in its source
    data: DataRecord | None = None  # what it was fitted to
    converged: bool = True

    def __len__(self) -> int:
        return len(self.rows)

    def thinned(self, count: int) -> "Ensemble":
        """At most `count` points, evenly spread."""
        kept = np.arange(count) * len(self) // count if count < len(self) else slice(None)
        parameters = {name: values[kept] for name, values in self.parameters.items()}
        return replace(self, parameters=parameters, rows=self.rows[kept])


def of_prior(model: Model) -> Ensemble:
    """In NumPy, because compiling a long chain of priors takes far longer than drawing from it."""
    if not model.parameters:
        return of_points(model, {})
    random, share = np.random.default_rng(0), symbol("a share", (0, 1))
    quantiles = {prior.name: quantile(prior.distribution, prior.symbol, share) for prior in model.priors}
    allowed = mul(*(condition for condition, _ in model.requirements))
    kept = np.zeros((len(quantiles), 0))
    for _ in range(_MOST_BATCHES):
        draws: dict[str, NDArray] = {}
        for name, node in quantiles.items():
            shares = (random.permutation(_PRIOR_DRAWS) + random.random(_PRIOR_DRAWS)) / _PRIOR_DRAWS
            (draws[name],) = Numeric().values([node], draws | {share.value: shares})
        holds = np.broadcast_to(Numeric().values([allowed], draws)[0] != 0, _PRIOR_DRAWS)
        kept = np.concatenate([kept, np.array(list(draws.values()))[:, holds]], axis=1)
        if kept.shape[1] >= _PRIOR_DRAWS / 10:
            return of_points(model, dict(zip(quantiles, kept, strict=True)), "prior")
    message = (
        f"only {kept.shape[1]} of {_MOST_BATCHES * _PRIOR_DRAWS:,} draws from the prior meet the requirements"
    )
    raise error(
        model.requirements[0][1], message, "narrow the priors, or let one prior depend on another parameter"
    )


def of_points(model: Model, points: Mapping[str, ArrayLike], origin: Origin = "given") -> Ensemble:
    picked = model.pick(points)
    try:
        columns = np.broadcast_arrays(np.zeros(1), *(np.ravel(v).astype(float) for v in picked.values()))
    except (TypeError, ValueError):
        raise PopdslError(f"{model.title}: each parameter needs a number, or equally many numbers") from None
    parameters = dict(zip(picked, columns[1:], strict=True))
    if broken := [
        name for name, values in parameters.items() if not (values.size and np.isfinite(values).all())
    ]:
        raise PopdslError(f"{model.title}: {', '.join(broken)} must be finite numbers")
    return Ensemble(model, origin, parameters, np.arange(len(columns[0])))


def of_result(model: Model, result: Result, origin: Origin = "posterior") -> Ensemble:
    """Its posterior, the draw with the highest likelihood, or the point that its mock data came from."""
    record = result.record
    if origin == "truth":
        if missing := [name for name in model.parameters if name not in record.data.truth]:
            raise PopdslError(
                f"{model.title}: the data, {record.data.name}, has no true value for {missing[0]}"
            )
        return of_points(model, record.data.truth, origin)
    if "posterior" not in result.tree:
        raise PopdslError(f"{model.title}: the fit is undetermined, so it has no posterior; try --at prior")
    draws = {str(name): values.to_numpy().ravel() for name, values in result.posterior.data_vars.items()}
    if origin == "best":
        if "sample_stats" not in result.tree or "total_log_likelihood" not in result.tree["sample_stats"]:
            raise PopdslError(f"{model.title}: the result does not hold the likelihood of its draws")
        best = result.tree["sample_stats"]["total_log_likelihood"].to_numpy().argmax()
        draws = {name: values[best] for name, values in draws.items()}
    return replace(of_points(model, draws, origin), data=record.data, converged=result.converged)
