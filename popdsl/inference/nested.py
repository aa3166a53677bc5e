"""Nested slice sampling on the exact likelihood: slow, but it shares no approximation with the other samplers."""

from functools import partial

import blackjax
import jax
import jax.numpy as jnp
import numpy as np
from blackjax.ns import utils
from blackjax.ns.base import NSInfo
from jax import Array
from jax.tree_util import Partial
from scipy.special import logsumexp

from popdsl.inference.problem import NoRoom, Problem, Report, Weighted, joined, new_key
from popdsl.memo import remembered

LIVE = 256
_STEPS_PER_CALL = 32
_MOST_PRIOR_DRAWS = 400 * LIVE


def nested_sampling(problem: Problem, random: np.random.Generator, report: Report) -> tuple[Weighted, int]:
    """The result of one run, and the calls that its slices made."""
    live, drawn = np.zeros((0, problem.dimension)), 0
    while len(live) < LIVE:
        if drawn >= _MOST_PRIOR_DRAWS:
            raise NoRoom(f"only {len(live)} of {drawn:,} draws from the prior pass the guards")
        report("drawing live points")
        x = random.standard_normal((4 * LIVE, problem.dimension))
        live, drawn = (
            np.concatenate([live, x[np.isfinite(problem.exact(x, random).log_likelihood)]]),
            drawn + len(x),
        )
    volume, log_likelihood = len(live) / drawn, problem.traceable()

    state, dead, calls = _start(log_likelihood, jnp.asarray(live[:LIVE])), [], LIVE
    while (
        np.ptp(state.particles.loglikelihood) > 0
        and not state.integrator.logZ_live < state.integrator.logZ - 4
    ):
        report(f"nested sampling, ln Z = {state.integrator.logZ + np.log(volume):.1f} so far")
        state, particles, made = remembered(
            "nested", (key := new_key(random), state), partial(_steps, log_likelihood, key, state)
        )
        dead.append(particles)
        calls += int(made)
    particles = jax.tree.map(jnp.asarray, joined([*dead, state.particles]))
    simulated = np.asarray(utils.log_weights(jnp.asarray(new_key(random)), NSInfo(particles, None)))
    evidences = logsumexp(simulated, axis=0)
    weights = np.exp(simulated - evidences).mean(1)
    x = np.asarray(particles.position)
    # The live points came from the part of the prior that passes, so its share is multiplied back in.
    error = np.sqrt(evidences.var() + (1 - volume) / len(live))
    weighted = Weighted(
        x, problem.exact(x, random), weights, np.arange(len(x)), evidences.mean() + np.log(volume), error, 0.0
    )
    return weighted, calls


def _sampler(log_likelihood: Partial, dimension: int) -> blackjax.base.SamplingAlgorithm:
    return blackjax.nss(
        lambda x: -0.5 * jnp.square(x).sum(), log_likelihood, num_inner_steps=max(5, 2 * dimension)
    )


@jax.jit
def _start(log_likelihood: Partial, live: Array) -> tuple:
    return _sampler(log_likelihood, live.shape[1]).init(live)


@jax.jit
def _steps(log_likelihood: Partial, key: Array, state: tuple) -> tuple:
    sampler = _sampler(log_likelihood, state.particles.position.shape[1])  # type: ignore[attr-defined]
    state, info = jax.lax.scan(
        lambda state, key: sampler.step(key, state), state, jax.random.split(key, _STEPS_PER_CALL)
    )
    slices = info.update_info
    # Each slice also tests both ends of its first bracket.
    calls = (slices.num_expansions + slices.num_shrink + 2).sum()
    return state, jax.tree.map(lambda values: values[:, 0], info.particles), calls
