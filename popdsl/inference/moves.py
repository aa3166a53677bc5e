"""Metropolis moves for a whole group of particles at once."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from blackjax.mcmc.random_walk import RWState, build_rmh
from jax import Array
from numpy.typing import NDArray

from popdsl.inference.places import Places
from popdsl.inference.problem import log_prior
from popdsl.inference.proposal import Proposal

WHOLE = -1  # in place of a regime, for a move that is judged on the whole likelihood
_DEGREES = 10
_REDRAWN = 0.3  # the share of the particles that draw a block from the prior, in place of a step
_BORROWED = 8  # a regime's fit counts the spread within all regimes as this many of its own particles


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

    def __init__(self, x: NDArray, weights: NDArray) -> None:
        weights = weights / weights.sum()
        self._mean = weights @ x
        scale = np.sqrt(weights @ np.square(x - self._mean)) + 1e-12
        standard = (x - self._mean) / scale
        correlation = weights * standard.T @ standard
        floor = max(np.linalg.eigvalsh(correlation)[0], 1e-9)
        # Most pairs are unrelated, so correlations that noise could explain are dropped.
        correlation *= abs(correlation) > 2.5 * np.linalg.norm(weights)
        values, vectors = np.linalg.eigh(correlation)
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
        step = np.minimum(size * random.weibull(1.5, share.shape) / np.sqrt(share), 1) * moving
        new = np.sqrt(1 - step**2) * old + step * spread[:, None] * random.standard_normal(x.shape)
        references = (-degrees / 2 * np.log1p(np.square(white).sum(1) / _DEGREES) for white in (old, new))
        return Move(self._mean + new @ self._root.T, *references)


class LocalMoves:
    """The particles form two halves, and each steps about a fit to those of its regime in the other half.

    A fit to the particles that it then moves would favour their own places, and that drains the broad modes.
    """

    def __init__(self, places: Places, blocks: NDArray) -> None:
        halves = map(places.take, reversed(np.split(np.arange(len(places.x)), 2)))
        self._blocks = blocks
        self._fits = [
            StudentFit(centre + half.within_regimes(), chances + _BORROWED / len(half.x))
            for half in halves
            for centre, chances in zip(half.centres(), half.chances.T, strict=True)
        ]

    def propose(self, places: Places, size: float, random: np.random.Generator) -> tuple[Move, NDArray]:
        """Also gives the regime that each particle drew by its chances, and must be judged on."""
        count, kinds = places.parts.shape
        regimes = np.argmax(places.parts + random.gumbel(size=(count, kinds)), 1)
        fits = regimes + kinds * (np.arange(count) >= count // 2)
        move = Move(np.empty_like(places.x), np.empty(count), np.empty(count))

        def put(rows: NDArray, some: Move) -> None:
            for whole, part in zip(move, some, strict=True):
                whole[rows] = part

        for index, fit in enumerate(self._fits):
            rows = fits == index
            put(rows, fit.step(places.x[rows], size, random))
        if len(self._blocks):
            # A fit to the many particles with a channel on would keep the few with it off from filling its prior.
            rows = random.random(len(places.x)) < _REDRAWN
            put(rows, redraw(self._blocks, places.x[rows], random))
            regimes[rows] = WHOLE
        return move, regimes


@jax.jit
def metropolis(key: Array, old: Array, new: Array) -> Array:
    """Which moves are accepted, given the log densities relative to the reference."""

    def one(key: Array, old: Array, new: Array) -> Array:
        _, info = build_rmh()(key, RWState(jnp.zeros(()), old), lambda _: new, lambda _, position: position)
        return info.is_accepted

    return jax.vmap(one)(jax.random.split(key, len(old)), old, new)
