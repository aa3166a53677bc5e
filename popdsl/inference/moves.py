"""Metropolis moves for a whole group of particles at once."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from blackjax.mcmc.random_walk import RWState, build_rmh
from jax import Array
from numpy.typing import NDArray

from popdsl.inference.problem import log_prior
from popdsl.inference.proposal import Proposal

_DEGREES = 10


class Move(NamedTuple):
    """New places, proposed in a way that leaves a reference density unchanged."""

    x: NDArray
    log_reference_before: NDArray
    log_reference_after: NDArray


def jump(proposal: Proposal, x: NDArray, random: np.random.Generator) -> Move:
    new, log_density = proposal.draw(len(x), random)
    return Move(new, proposal.log_density(x), log_density)


def redraw(blocks: NDArray, x: NDArray, random: np.random.Generator) -> Move:
    """Each particle draws one of the blocks afresh from the prior."""
    new = np.where(random.choice(blocks, len(x)), random.standard_normal(x.shape), x)
    return Move(new, log_prior(x), log_prior(new))


class StudentFit:
    """Takes Crank-Nicolson steps about a Student-t fit (Karamanis et al., arXiv:2207.05652)."""

    def __init__(self, x: NDArray) -> None:
        self._mean, scale = x.mean(0), x.std(0) + 1e-12
        standard = (x - self._mean) / scale
        correlation = standard.T @ standard / len(x)
        # Most pairs are unrelated, so correlations that noise could explain are dropped.
        correlation *= abs(correlation) > 2.5 / np.sqrt(len(x))
        values, vectors = np.linalg.eigh(correlation)
        floor = max(np.linalg.eigvalsh(standard.T @ standard / len(x))[0], 1e-9)
        # The symmetric root keeps each whitened coordinate close to one parameter.
        self._root = scale[:, None] * (vectors * np.sqrt(np.maximum(values, floor))) @ vectors.T
        self._inverse_root = np.linalg.inv(self._root)

    def step(self, x: NDArray, size: float, random: np.random.Generator) -> Move:
        """Of many sizes around `size`, in many or few coordinates, so that particles in a narrow mode move too."""
        degrees = _DEGREES + x.shape[1]
        old = (x - self._mean) @ self._inverse_root.T
        spread = np.sqrt((_DEGREES + np.square(old).sum(1)) / random.chisquare(degrees, len(x)))
        share, chance = 0.5 ** random.integers(3, size=(len(x), 1)), random.random(x.shape)
        moving = chance <= np.maximum(share, chance.min(1, keepdims=True))
        step = np.minimum(size * np.exp(random.normal(0, 0.6, share.shape)) / np.sqrt(share), 1) * moving
        new = np.sqrt(1 - step**2) * old + step * spread[:, None] * random.standard_normal(x.shape)
        references = (-degrees / 2 * np.log1p(np.square(white).sum(1) / _DEGREES) for white in (old, new))
        return Move(self._mean + new @ self._root.T, *references)


@jax.jit
def metropolis(key: Array, old: Array, new: Array) -> Array:
    """Which moves are accepted, given the log densities relative to the reference."""

    def one(key: Array, old: Array, new: Array) -> Array:
        _, info = build_rmh()(key, RWState(jnp.zeros(()), old), lambda _: new, lambda _, position: position)
        return info.is_accepted

    return jax.vmap(one)(jax.random.split(key, len(old)), old, new)
