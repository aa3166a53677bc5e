"""A model and a catalog as one pure function of the parameters."""

from collections import Counter
from collections.abc import Mapping
from functools import cached_property, partial, reduce

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from popdsl.algebra.build import ONE, add, exp, mul
from popdsl.algebra.graph import Node, make
from popdsl.compiler.density import channel_factors
from popdsl.compiler.devices import Batched, replicated
from popdsl.errors import PopdslError
from popdsl.language.model import Model
from popdsl.likelihood.estimate import Estimate, estimate
from popdsl.likelihood.faults import explain_nan
from popdsl.likelihood.frame import extent_for, on_points
from popdsl.likelihood.kernel import Kernel
from popdsl.likelihood.packing import Packed
from popdsl.likelihood.points import LOG_WEIGHT, Points


def weight_factors(model: Model, points: Points) -> tuple[Node, list[Node]]:
    """A point's weight at unit rate: the factor that all channels have in common, and the rest of each."""
    channels = [Counter(channel_factors(channel, extent_for(model, points))) for channel in model.channels]
    common = reduce(Counter.__and__, channels)
    parts = [mul(*common.elements(), exp(LOG_WEIGHT)), *(mul(*(own - common).elements()) for own in channels)]
    shared, *others = on_points(model, points, parts)
    return shared, others


def channel_weights(model: Model, points: Points) -> list[Node]:
    common, own = weight_factors(model, points)
    return [common] if len(own) == 1 else [mul(make("hold", [common]), factor) for factor in own]


def total_weight(model: Model, points: Points) -> Node:
    common, own = weight_factors(model, points)
    return mul(common, add(*map(mul, rates(model), own)))


def rates(model: Model) -> list[Node]:
    return [ONE if channel.rate is None else channel.rate for channel in model.channels]


class Likelihood:
    """Maps a dict of the free parameters to an `Estimate`, under `jit`, `grad` and `vmap` too.

    Guards are not applied. Where the model breaks one of its own checks, the result is NaN.
    """

    def __init__(self, model: Model, points: Points) -> None:
        self.model, self.points = model, points
        self._kernel = Kernel([total_weight(model, points)], points)
        self._function = jax.jit(partial(evaluate_total, self._kernel, model.is_scale_free))
        self._batched = Batched(
            lambda data, row: self._function(dict(zip(model.parameters, row, strict=False)), data),
            len(points),
            1,
        )

    def __call__(self, parameters: Mapping[str, Array | float]) -> Estimate:
        if not jax.config.jax_enable_x64:
            raise PopdslError(
                "popdsl needs JAX's double precision, but `jax_enable_x64` has been switched off"
            )
        point = self.model.pick(parameters)
        if many := [name for name, value in point.items() if jnp.ndim(value)]:
            raise PopdslError(f"the parameter `{many[0]}` must be one number; for many points use `jax.vmap`")
        return self._function(point, self._kernel.data)

    def table(self, points: Mapping[str, ArrayLike]) -> Estimate:
        """An array of each statistic, with an entry for each point. NaN is raised as the fault that caused it."""
        columns = self.model.pick(points)
        # The last column stands in for the rows of a model with no parameters.
        rows = np.stack(np.broadcast_arrays(*columns.values(), [0.0]), axis=-1, dtype=float)
        estimates = self._batched(self._replicas, rows)
        for row in rows[np.isnan(estimates.log_likelihood)]:
            raise explain_nan(self.model, self.points, dict(zip(columns, row, strict=False)))
        return estimates

    @cached_property
    def _replicas(self) -> Packed:
        return replicated(self._kernel.data)


def evaluate_total(kernel: Kernel, scale_free: bool, parameters: dict[str, Array], data: Packed) -> Estimate:
    sums = kernel.sums(parameters, data)
    return estimate(sums.log_scale, sums.weights[:, 0], sums.products[:, 0], data.totals, scale_free)
