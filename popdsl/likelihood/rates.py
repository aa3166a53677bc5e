"""Integrates the channels' rates out of the likelihood.

Weights are linear in the rates, so one pass over the points gives the likelihood and the guards for any
rates. The integral is a quasi-Monte Carlo sum over the channels' shares of the detections and their total.
"""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray
from scipy import special, stats

from popdsl.algebra.build import ensure, less_equal, lift, mul
from popdsl.algebra.distributions import expressions, limits
from popdsl.compiler.density import channel_factors, density
from popdsl.compiler.execute import run_at
from popdsl.compiler.quantiles import quantile
from popdsl.language.model import Density, Model
from popdsl.likelihood.estimate import Estimate, estimate
from popdsl.likelihood.kernel import Sums, pairs
from popdsl.likelihood.points import Totals

# Shares are proposed from this Dirichlet distribution, which also reaches those of channels that are off.
_CONCENTRATION = 0.25


class Mixed(NamedTuple):
    """Each segment's sums for several sets of rates, in units of exp(log_scale)."""

    log_scale: Array  # (segments,)
    weights: Array  # (sets, segments)
    squares: Array

    def estimate(self, totals: Totals, scale_free: bool) -> Estimate:
        return estimate(*self, totals, scale_free)


def mix(sums: Sums, rates: Array, dtype: type = np.float64) -> Mixed:
    """`rates` has a row for each set. The sums are rescaled, so that single precision can hold them."""
    typical = rates.max(0)
    first, second = np.array(pairs(rates.shape[1])).T
    unit = jax.lax.stop_gradient(sums.weights @ typical)
    unit = jnp.where(unit > 0, unit, 1)[:, None]
    weights = (sums.weights * typical / unit).astype(dtype)
    products = (
        sums.products * np.where(first == second, 1, 2) * typical[first] * typical[second] / unit / unit
    ).astype(dtype)
    relative = (rates / jnp.where(typical > 0, typical, 1)).astype(dtype)
    return Mixed(
        sums.log_scale + jnp.log(unit[:, 0]),
        sum(relative[:, i, None] * weights[:, i] for i in range(rates.shape[1])),  # type: ignore[arg-type]
        sum(
            (relative[:, i] * relative[:, j])[:, None] * products[:, k]
            for k, (i, j) in enumerate(pairs(rates.shape[1]))
        ),  # type: ignore[arg-type]
    )


def expected_per_rate(sums: Sums, totals: Totals) -> Array:
    """Each channel's expected detections at a rate of 1."""
    unit = jnp.exp(sums.log_scale[-1] + totals.log_units[-1])
    return totals.analysis_time * sums.weights[-1] * unit / totals.drawn[-1]


def integrable_rates(model: Model) -> list[Density]:
    """The prior of each channel's rate, if each is a parameter of its own with a broad prior. Else nothing."""
    by_rate = {mul(prior.symbol, ensure(less_equal(0, prior.symbol))): prior for prior in model.priors}
    priors = [by_rate[channel.rate] for channel in model.channels if channel.rate in by_rate]
    others = [node for channel in model.channels for node in channel_factors(channel)]
    others += [condition for condition, _ in model.requirements]
    others += [model.cosmology.hubble_distance, model.cosmology.stretch]
    used = {name for node in others for name in node.free} | {
        name for p in model.priors for name in p.mentions
    }
    names = {prior.name for prior in priors}
    if len(names) < len(model.channels) or names & used:
        return []
    return priors if all(map(_is_broad, priors)) else []


def _is_broad(prior: Density) -> bool:
    if any(node.free - {prior.name} for node in expressions(prior.distribution)):
        return False
    ends = [quantile(prior.distribution, prior.symbol, lift(share)) for share in (0.05, 0.95)]
    low, high = map(float, run_at(ends, {}))
    return 0 < 10 * low < high


class RateNodes:
    """Sets of rates with log weights, whose weighted sum of any function estimates its prior mean."""

    def __init__(self, priors: list[Density], count: int, copies: int) -> None:
        self.priors = priors
        self._tables = _proposals(len(priors), count, copies) if priors else ()

    def __call__(self, per_rate: Array, n_events: int, copy: Array | int) -> tuple[Array, Array]:
        """Each `copy` is an independent randomisation."""
        shares, log_density, u = (jnp.asarray(table)[copy] for table in self._tables)
        per_rate = jnp.maximum(per_rate, 1e-300)
        ends = [run_at(limits(prior.distribution, prior.symbol), {}) for prior in self.priors]
        lows, highs = (
            jnp.log(jnp.maximum(jnp.array(side), 0) * per_rate / shares) for side in zip(*ends, strict=True)
        )
        low, high = lows.max(-1), highs.min(-1)

        # The total count has a Gamma shape, or an exponential one where a prior cuts it off.
        centre = jnp.clip(jnp.log(n_events), low, high)
        width = 0.6 / jnp.maximum(np.sqrt(n_events), 0.5 * abs(n_events - jnp.exp(centre)))
        start, end = jax.nn.sigmoid((low - centre) / width), jax.nn.sigmoid((high - centre) / width)
        place = start + u * (end - start)
        total = jnp.exp(centre + width * jax.scipy.special.logit(place))
        rates = jnp.where((low < high)[:, None], total[:, None] * shares / per_rate, 1)

        nodes = [density(prior.distribution, prior.symbol) for prior in self.priors]
        priors = jnp.stack(run_at(nodes, dict(zip((p.name for p in self.priors), rates.T, strict=True))), -1)
        log_weights = (
            jnp.log(priors * rates).sum(-1)
            - log_density
            - jnp.log(place * (1 - place) / width / (end - start))
        )
        return rates, jnp.where(low < high, log_weights, -jnp.inf) - np.log(len(u))


@cache
def _proposals(channels: int, count: int, copies: int) -> tuple[NDArray, NDArray, NDArray]:
    """Shares, their density against the logarithms of their ratios, and a uniform number for the total."""
    u = np.stack([stats.qmc.Sobol(channels, rng=copy, bits=52).random(count) for copy in range(copies)])
    shares, left = np.ones_like(u), np.ones(u.shape[:-1])
    for index in range(channels - 1):
        rest = _CONCENTRATION * (channels - 1 - index)
        shares[..., index] = left * special.betaincinv(_CONCENTRATION, rest, u[..., index])
        left = left * special.betaincinv(rest, _CONCENTRATION, 1 - u[..., index])
    shares[..., -1] = left
    constant = special.gammaln(channels * _CONCENTRATION) - channels * special.gammaln(_CONCENTRATION)
    return shares, constant + _CONCENTRATION * np.log(shares).sum(-1), u[..., -1]


def with_rates(parameters: Mapping[str, Array], priors: list[Density], rates: Array) -> dict[str, Array]:
    return {**parameters, **{prior.name: rates[..., index] for index, prior in enumerate(priors)}}
