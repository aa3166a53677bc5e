"""Samples an approximate posterior with gradients, for models with too many parameters to do without."""

from collections.abc import Callable
from typing import Any

import blackjax
import jax
import jax.numpy as jnp
import numpy as np
from blackjax.adaptation.base import get_filter_adapt_info_fn
from jax import Array
from jax.tree_util import Partial
from numpy.typing import NDArray

from popdsl.inference.problem import (
    FOCUS,
    Evaluated,
    NoRoom,
    Problem,
    Report,
    Visits,
    joined,
    log_prior,
    new_key,
)
from popdsl.inference.proposal import Proposal
from popdsl.memo import remembered

_CHAINS, _WARMUP, _DRAWS, _MAX_DEPTH = 2, 200, 256, 8
_GROUP = 32  # consecutive draws, many times the usual autocorrelation


class Nuts:
    def __init__(self, problem: Problem, random: np.random.Generator, report: Report) -> None:
        self._problem, self._random, self._report = problem, random, report
        self.gradient_calls = self._groups = 0

    def find(self, effort: float) -> None:
        problem, random, self._effort = self._problem, self._random, int(effort)
        x = random.standard_normal((16 * FOCUS, problem.dimension))
        self._smooth = problem.smooth(x[:FOCUS], random)
        values = self.approximation(x)
        if np.isfinite(values).sum() < _CHAINS:
            raise NoRoom(f"the likelihood was 0 at nearly all of {len(x)} draws from the prior")
        self._positions = list(x[np.argsort(-values)[:_CHAINS]])
        self._warm_up()
        self._smooth = problem.smooth(random.choice(self._draw(FOCUS)[0], FOCUS, replace=False), random)
        self._warm_up()

    def approximation(self, x: NDArray) -> NDArray:
        return self._call("smooth", _evaluate, x)

    def settle(self) -> Proposal:
        visits = joined([self.advance() for _ in range(2 * self._effort)])
        proposal = Proposal(visits.x, self._random)
        draws = tried = Evaluated(visits.x, visits.log_likelihood)
        for _ in range(3):
            self._report("learning the shape of the posterior")
            proposal.train(draws, tried, self._random)
            fresh, _ = proposal.draw(4 * len(visits.x), self._random)
            tried = joined([tried, Evaluated(fresh, self.approximation(fresh))])
        proposal.train(draws, tried, self._random)
        self._proposal = proposal
        return proposal

    def fresh_ratios(self) -> NDArray:
        fresh, log_density = self._proposal.draw(3 * _CHAINS * _DRAWS, self._random)
        return self.approximation(fresh) + log_prior(fresh) - log_density

    def advance(self) -> Visits:
        x, log_density, depth = self._draw(_DRAWS)
        for places, depths in zip(np.split(x, _CHAINS), np.split(depth, _CHAINS), strict=True):
            # A frozen chain accepts every step and never diverges. It just goes nowhere, at the greatest depth.
            travelled = np.median(np.abs(np.diff(places, axis=0)) / (places.std(0) + 1e-300))
            if travelled < 0.05 or (travelled < 0.2 and np.mean(depths == _MAX_DEPTH) > 0.9):
                raise NoRoom("a NUTS chain froze, as at a step in the likelihood; use the default sampler")
        self._groups += len(x) // _GROUP
        group = self._groups - 1 - np.arange(len(x)) // _GROUP
        return Visits(x, log_density + 0.5 * np.square(x).sum(1), group)

    def _call(self, label: str, function: Callable[..., Any], *arguments: Any) -> Any:
        key = jax.tree.leaves(self._smooth), arguments
        return remembered(label, key, lambda: jax.device_get(function(self._smooth, *arguments)))

    def _warm_up(self) -> None:
        self._tuning = []
        for chain, position in enumerate(self._positions):
            self._report("tuning NUTS")
            self._positions[chain], tuning, calls = self._call(
                "adapt", _adapt, new_key(self._random), jnp.asarray(position)
            )
            self._tuning.append(tuning)
            self.gradient_calls += int(calls)

    def _draw(self, count: int) -> tuple[NDArray, NDArray, NDArray]:
        parts = []
        for chain, tuning in enumerate(self._tuning):
            for _ in range(count // _GROUP):
                self._report("sampling with NUTS")
                *part, calls = self._call(
                    "nuts", _sample, new_key(self._random), self._positions[chain], tuning
                )
                self._positions[chain] = part[0][-1]
                self.gradient_calls += int(calls)
                parts.append(tuple(part))
        return joined(parts)


def _log_density(log_likelihood: Partial, x: Array) -> Array:
    return log_likelihood(x) - 0.5 * jnp.square(x).sum()


@jax.jit
def _at(log_likelihood: Partial, x: Array) -> Array:
    return log_likelihood(x)


def _evaluate(log_likelihood: Partial, x: NDArray) -> NDArray:
    return np.array([_at(log_likelihood, row) for row in x])


@jax.jit
def _adapt(log_likelihood: Partial, key: Array, position: Array) -> tuple[Array, dict, Array]:
    adaptation = blackjax.window_adaptation(
        blackjax.nuts,
        Partial(_log_density, log_likelihood),
        initial_step_size=0.05,
        adaptation_info_fn=get_filter_adapt_info_fn(info_keys={"num_integration_steps"}),
        max_num_doublings=_MAX_DEPTH,
    )
    (state, tuning), history = adaptation.run(key, position, _WARMUP)
    kept = {name: tuning[name] for name in ("step_size", "inverse_mass_matrix")}
    return state.position, kept, history.info.num_integration_steps.sum()


@jax.jit
def _sample(log_likelihood: Partial, key: Array, position: Array, tuning: dict) -> tuple[Array, ...]:
    sampler = blackjax.nuts(Partial(_log_density, log_likelihood), **tuning, max_num_doublings=_MAX_DEPTH)

    def step(state: blackjax.mcmc.hmc.HMCState, key: Array) -> tuple:
        state, info = sampler.step(key, state)
        return state, (
            state.position,
            state.logdensity,
            info.num_trajectory_expansions,
            info.num_integration_steps,
        )

    history: tuple[Array, ...] = jax.lax.scan(step, sampler.init(position), jax.random.split(key, _GROUP))[1]
    return *history[:-1], history[-1].sum()
