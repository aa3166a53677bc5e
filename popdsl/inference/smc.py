"""Finds the posterior by tempered sequential Monte Carlo, then samples it, all without gradients.

The particles form two halves, and each steps about a fit to the other. A fit to the particles
that it then moves would favour their own places, and that drains the broad modes where a channel is off.
"""

from collections import deque
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from blackjax.smc import ess, resampling, solver
from jax import Array
from numpy.typing import NDArray

from popdsl.inference.bridge import pooled_weights
from popdsl.inference.moves import Move, StudentFit, jump, metropolis, redraw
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

PARTICLES = 768
_MAX_STAGES = 200
_REDRAWN = 0.3  # the share of the particles that draw a block from the prior, in place of a step
_MEMORY = 120  # moves whose points the proposal learns from
# The approximation is fitted afresh as the particles close in, at each of these inverse temperatures.
_REFOCUS = (0.08, 0.45)


class Swarm:
    """Particles that, once `settle` has run, are independent Markov chains on the approximate posterior."""

    gradient_calls = 0

    def __init__(self, problem: Problem, random: np.random.Generator, report: Report) -> None:
        self._problem, self._random, self._report = problem, random, report
        self._beta, self._step = 0.0, 0.7
        self._tried: deque[Evaluated] = deque(maxlen=_MEMORY)
        self._jumps: list[tuple[Evaluated, NDArray]] = []  # of this proposal, with ln(posterior / proposal)

    def relax(self, x: NDArray) -> None:
        """Lets draws from a nearby posterior drift toward this one."""
        self.x, self._count, self._beta = x, len(x), 1.0
        self.approximation = self._problem.approximation(x[:FOCUS], self._random)
        self._log_likelihood = self.approximation(x)
        for _ in range(2):
            self._wander(memory=0.3)

    def find(self, effort: float) -> None:
        self._count = int(PARTICLES * effort)
        self._start()
        refocus = list(_REFOCUS)
        for _ in range(_MAX_STAGES):
            self._cool()
            self._report(f"tempering, at {self._beta:.2g} of the likelihood")
            if refocus and self._beta >= refocus[0]:
                refocus = [beta for beta in refocus if beta > self._beta]
                self._refocus()
            self._wander(memory=0.5)
            if self._beta == 1:
                return
        raise NoRoom(f"tempering did not reach the posterior in {_MAX_STAGES} stages")

    def settle(self) -> Proposal:
        """Learns proposals, and how many moves make a fresh draw. After this nothing adapts."""
        self._report("learning the shape of the posterior")
        visited, self._proposal = self._wander(memory=0.35), Proposal(self.x, self._random)
        for _ in range(2):
            self._proposal.train(joined(visited), joined(self._tried), self._random)
            self._jumps = []
            visited += [self._round() for _ in range(4)]
            self._rebalance()
            visited.append(self._round())
        start, self._rounds = self.x, 0
        while self._rounds < 20 and (not self._rounds or _correlations(start, self.x).max() > 0.22):
            self._round()
            self._rounds += 1
        self._rebalance()
        return self._proposal

    def fresh_ratios(self) -> NDArray:
        jumps, self._jumps = self._jumps, []
        return np.concatenate([ratios for _, ratios in jumps])

    def _rebalance(self) -> None:
        """Draws the particles again, from themselves and all the places that they have tried to jump to.

        Tempering can leave a mode with too few particles, and jumps alone take long to mend that.
        """
        pool = joined([Evaluated(self.x, self._log_likelihood), *(tried for tried, _ in self._jumps)])
        ratios = self._log_likelihood + log_prior(self.x) - self._proposal.log_density(self.x)
        running = np.cumsum(pooled_weights(ratios, self.fresh_ratios()))
        kept = np.searchsorted(
            running, (self._random.permutation(self._count) + self._random.random()) / self._count
        )
        self.x, self._log_likelihood = pool.x[kept], pool.log_likelihood[kept]

    def advance(self) -> Visits:
        for _ in range(self._rounds):
            self._round()
        return Visits(self.x, self._log_likelihood, np.arange(self._count))

    def _start(self) -> None:
        """Tempering cannot start from -inf, so draws from the prior that have it are replaced."""
        shape = self._count, self._problem.dimension
        self.approximation = self._problem.approximation(
            self._random.standard_normal(shape)[:FOCUS], self._random
        )
        x, values = np.zeros((0, shape[1])), np.zeros(0)
        for attempt in range(400):
            drawn = self._random.standard_normal(shape)
            new = self.approximation(drawn)
            x, values = joined([(x, values), (drawn[np.isfinite(new)], new[np.isfinite(new)])])
            if len(x) >= self._count or (attempt > 40 and not len(x)):
                break
        if not len(x):
            raise NoRoom(
                f"the likelihood was 0 at each of {(attempt + 1) * self._count:,} draws from the prior"
            )
        self.x, self._log_likelihood = np.resize(x, shape), np.resize(values, self._count)

    def _refocus(self) -> None:
        approximation = self._problem.approximation(
            self._random.choice(self.x, FOCUS, replace=False), self._random
        )
        values = approximation(self.x)
        if (alive := np.isfinite(values)).any():
            offset = np.median((values - self._log_likelihood)[alive])
            self._tried = deque((Evaluated(x, old + offset) for x, old in self._tried), maxlen=_MEMORY)
            kept = np.where(
                alive, np.arange(self._count), self._random.choice(np.flatnonzero(alive), self._count)
            )
            self.x, self._log_likelihood, self.approximation = self.x[kept], values[kept], approximation

    def _cool(self) -> None:
        values, room = self._log_likelihood - self._log_likelihood.max(), 1 - self._beta
        increase, kept = map(np.asarray, _reweigh(new_key(self._random), values, room))
        self._beta = 1.0 if increase >= room else self._beta + float(increase)
        self.x, self._log_likelihood = self.x[kept], self._log_likelihood[kept]

    def _wander(self, memory: float) -> list[Evaluated]:
        """Steps until the correlation with where the particles started is below `memory`. Returns where they were."""
        self._fits = [StudentFit(half) for half in reversed(np.split(self.x, 2))]
        start, visited = self.x, []
        for _ in range(20 + self.x.shape[1]):
            self._step = min(1.0, self._step * np.exp(1.5 * (self._local_move() - 0.3)))
            visited.append(Evaluated(self.x, self._log_likelihood))
            if len(visited) > 2 and _correlations(start, self.x).mean() < memory:
                break
        return visited

    def _round(self) -> Evaluated:
        for _ in range(2):
            self._accept(move := jump(self._proposal, self.x, self._random))
            tried = self._tried[-1]
            self._jumps.append((tried, tried.log_likelihood + log_prior(tried.x) - move.log_reference_after))
        self._local_move()
        return Evaluated(self.x, self._log_likelihood)

    def _local_move(self) -> float:
        """Returns the share of the steps about the fits that was accepted."""
        pairs = zip(self._fits, np.split(self.x, 2), strict=True)
        move = joined([fit.step(half, self._step, self._random) for fit, half in pairs])
        if not len(blocks := self._problem.blocks):
            return self._accept(move).mean()
        # A fit to the many particles with a channel on would keep the few with it off from filling its prior.
        redraws = self._random.random(self._count) < _REDRAWN
        for part, other in zip(move, redraw(blocks, self.x[redraws], self._random), strict=True):
            part[redraws] = other
        return self._accept(move)[~redraws].mean()

    def _accept(self, move: Move) -> NDArray:
        """One Metropolis step for every particle. Returns which were accepted."""
        self._report("")
        values = self.approximation(move.x)
        self._tried.append(Evaluated(move.x, values))
        old = log_prior(self.x) + self._beta * self._log_likelihood - move.log_reference_before
        new = log_prior(move.x) + self._beta * values - move.log_reference_after
        accepted = np.asarray(metropolis(new_key(self._random), old, new))
        self.x = np.where(accepted[:, None], move.x, self.x)
        self._log_likelihood = np.where(accepted, values, self._log_likelihood)
        return accepted


def _correlations(a: NDArray, b: NDArray) -> NDArray:
    return ((a - a.mean(0)) * (b - b.mean(0))).mean(0) / (a.std(0) * b.std(0) + 1e-300)


@jax.jit
def _reweigh(key: Array, log_likelihood: Array, most: Array) -> tuple[Array, Array]:
    """The rise in inverse temperature that leaves half of the particles effective, and those that survive it."""
    increase = ess.ess_solver(lambda values: values, log_likelihood, 0.5, most, solver.dichotomy)
    weights = jax.nn.softmax(increase * log_likelihood.reshape(2, -1))
    kept = jax.vmap(partial(resampling.systematic, num_samples=weights.shape[1]))(
        jax.random.split(key), weights
    )
    return increase, (kept + jnp.arange(2)[:, None] * weights.shape[1]).ravel()
