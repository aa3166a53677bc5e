"""Finds the posterior by tempered sequential Monte Carlo, then samples it, all without gradients.

A rare regime would be left with too few particles to learn its shape from. So until that is learnt, its part of
the likelihood is multiplied by a favour, as in umbrella sampling.
"""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from blackjax.smc import ess, resampling, solver
from jax import Array
from numpy.typing import NDArray
from scipy.special import softmax

from popdsl.inference.bridge import pooled_weights
from popdsl.inference.clusters import Clusters
from popdsl.inference.moves import WHOLE, LocalMoves, Move, jump, metropolis
from popdsl.inference.places import Places
from popdsl.inference.problem import FOCUS, NoRoom, Problem, Report, Visits, joined, log_prior, new_key
from popdsl.inference.proposal import Proposal

PARTICLES = 768
_MAX_STAGES, _MAX_ROUNDS = 200, 20
_MIN_STEPS = 5  # a mode that is still too small to be seen needs these, however soon the rest have mixed
_MEMORY = 120  # moves whose points the proposal learns from
# The approximation is fitted afresh as the particles close in, at each of these inverse temperatures.
_REFOCUS = (0.08, 0.45)
# A regime with this share of the mass gets about half as many particles as one with all the rest.
_RARE = 0.04
_TRAININGS = 3
_CALIBRATION = 96  # exact calls that measure the approximation's error in each regime


class _Tempering(NamedTuple):
    """Turns the approximate likelihood into the one that the particles follow for now."""

    beta: float
    split: Callable[[Places], Places] = lambda places: places
    log_favours: NDArray = np.zeros(1)

    def __call__(self, places: Places) -> Places:
        return self.split(places).tempered(self.beta, self.log_favours)


class Swarm:
    """Particles that, once `settle` has run, are independent Markov chains on the approximate posterior."""

    gradient_calls = 0

    def __init__(self, problem: Problem, random: np.random.Generator, report: Report) -> None:
        self._problem, self._random, self._report = problem, random, report
        self._target, self._step = _Tempering(0.0), 0.7
        self._tried: deque[Places] = deque(maxlen=_MEMORY)
        self._jumps: list[tuple[Places, NDArray]] = []  # of this proposal, with its log density

    @property
    def x(self) -> NDArray:
        return self._at.x

    def relax(self, x: NDArray) -> None:
        """Lets draws from a nearby posterior drift toward this one."""
        self._count, self._target = len(x), _Tempering(1.0)
        self._approximation = self._problem.approximation(x[:FOCUS], self._random)
        if not (revived := self._revived(Places(x, self._approximation(x)))):
            raise NoRoom("the approximate likelihood was 0 at every draw")
        self._at = revived
        for _ in range(2):
            self._wander(memory=0.3)

    def find(self, effort: float) -> None:
        self._count = int(PARTICLES * effort)
        self._start()
        refocus = list(_REFOCUS)
        for _ in range(_MAX_STAGES):
            beta = self._cool()
            self._report(f"tempering, at {beta:.2g} of the likelihood")
            if refocus and beta >= refocus[0]:
                refocus = [later for later in refocus if later > beta]
                self._refocus()
            self._visited = self._wander(memory=0.5 if beta == 1 else 0.6)
            if beta == 1:
                return
        raise NoRoom(f"tempering did not reach the posterior in {_MAX_STAGES} stages")

    def settle(self) -> Proposal:
        """Learns a proposal, and how many moves make a fresh draw. After this nothing adapts."""
        self._report("learning the shape of the posterior")
        self._proposal = Proposal(self.x, self._random)
        for _ in range(_TRAININGS):
            draws, tried = (self._target(joined(each)).evaluated() for each in (self._visited, self._tried))
            self._proposal.train(draws, tried, self._random)
            self._jumps = []
            self._visited += [self._round() for _ in range(3)]
            self._rebalance()
            self._visited.append(self._round())
        if len(self._target.log_favours) > 1:
            self._retarget(self._target._replace(log_favours=self._corrections()))
        start, self._rounds = self._at, 1
        while _memory(start, self._round()) > 0.22 and self._rounds < _MAX_ROUNDS:
            self._rounds += 1
        self._rebalance()
        return self._proposal

    def advance(self) -> Visits:
        for _ in range(self._rounds):
            self._round()
        return Visits(*self._target(self._at).evaluated(), np.arange(self._count))

    def fresh_ratios(self) -> NDArray:
        jumps, self._jumps = joined(self._jumps), []
        return self._log_ratios(*jumps)

    def _log_ratios(self, places: Places, log_reference: NDArray) -> NDArray:
        return self._target(places).log_likelihood + log_prior(places.x) - log_reference

    def _start(self) -> None:
        """Tempering cannot start from -inf, so draws from the prior that have it are replaced."""
        shape = self._count, self._problem.dimension
        self._approximation = self._problem.approximation(
            self._random.standard_normal(shape)[:FOCUS], self._random
        )
        alive, count = [], 0
        for attempt in range(400):
            drawn = Places(x := self._random.standard_normal(shape), self._approximation(x))
            alive.append(drawn.take(np.isfinite(drawn.log_likelihood)))
            count += len(alive[-1].x)
            if count >= self._count or (attempt > 40 and not count):
                break
        if not count:
            raise NoRoom(
                f"the likelihood was 0 at each of {(attempt + 1) * self._count:,} draws from the prior"
            )
        self._at = joined(alive).take(np.arange(self._count) % count)

    def _refocus(self) -> None:
        approximation = self._problem.approximation(
            self._random.choice(self.x, FOCUS, replace=False), self._random
        )
        new = Places(self.x, approximation(self.x))
        if revived := self._revived(new):
            changes = new.log_likelihood - self._at.log_likelihood
            offset = np.median(changes[np.isfinite(changes)])
            self._tried = deque((Places(x, old + offset) for x, old in self._tried), maxlen=_MEMORY)
            self._at, self._approximation = revived, approximation

    def _revived(self, places: Places) -> Places | None:
        """Those with no likelihood are replaced by others, if there are any."""
        if not (alive := np.isfinite(places.log_likelihood)).any():
            return None
        others = self._random.choice(np.flatnonzero(alive), self._count)
        return places.take(np.where(alive, np.arange(self._count), others))

    def _cool(self) -> float:
        values, room = self._at.log_likelihood, 1 - self._target.beta
        rise = float(_rise(values - values.max(), room))
        beta = 1.0 if rise >= 0.8 * room else self._target.beta + rise  # a sliver is not worth a stage
        clusters, old = Clusters(self._at), self._target(self._at).log_likelihood
        masses = softmax(clusters.split(self._at).tempered(beta).parts - old[:, None]).sum(0)
        self._retarget(_Tempering(beta, clusters.split, -np.log(masses + _RARE)))
        return beta

    def _corrections(self) -> NDArray:
        """Favours that give each regime its exact mass. A subsample can be out by a factor of three between them."""
        some = self._at.take(self._random.choice(self._count, _CALIBRATION))
        errors = self._problem.exact(some.x, self._random).log_likelihood - some.log_likelihood
        if not np.isfinite(errors).any():
            return np.zeros(1)
        # Each regime counts two more draws of the mean error, so that a few cannot shut it out.
        counts = self._target(some).chances + 2 / _CALIBRATION
        return np.log(_CALIBRATION * softmax(errors) @ counts / counts.sum(0))

    def _retarget(self, target: _Tempering) -> None:
        old, self._target = self._target(self._at).log_likelihood, target
        kept = _survivors(new_key(self._random), self._target(self._at).log_likelihood - old)
        self._at = self._at.take(np.asarray(kept))

    def _rebalance(self) -> None:
        """Draws the particles again, from themselves and all the places that they have tried to jump to.

        Tempering can leave a mode with too few particles, and jumps alone take long to mend that.
        """
        pool = joined([self._at, *(tried for tried, _ in self._jumps)])
        ratios = self._log_ratios(self._at, self._proposal.log_density(self.x))
        running = np.cumsum(pooled_weights(ratios, self.fresh_ratios()))
        shares = (self._random.permutation(self._count) + self._random.random()) / self._count
        self._at = pool.take(np.searchsorted(running, shares))

    def _wander(self, memory: float) -> list[Places]:
        """Steps until the correlation with where the particles started is below `memory`. Returns where they were."""
        start, visited = self._target(self._at), []
        self._moves = LocalMoves(start, self._problem.blocks)
        for _ in range(20 + self.x.shape[1]):
            self._step = min(1.0, self._step * np.exp(1.5 * (self._local_move() - 0.3)))
            visited.append(self._at)
            left = _correlations(start.within_regimes(), self._target(self._at).within_regimes())
            if len(visited) >= _MIN_STEPS and left.mean() < memory:
                break
        return visited

    def _round(self) -> Places:
        for _ in range(2):
            self._accept(move := jump(self._proposal, self.x, self._random))
            self._jumps.append((self._tried[-1], move.log_reference_after))
        self._local_move()
        return self._at

    def _local_move(self) -> float:
        """Returns the share of the steps about the fits that was accepted."""
        move, regimes = self._moves.propose(self._target(self._at), self._step, self._random)
        return self._accept(move, regimes)[regimes != WHOLE].mean()

    def _accept(self, move: Move, regimes: NDArray | int = WHOLE) -> NDArray:
        """One Metropolis step for every particle, on its regime's part alone. Returns which were accepted."""
        self._report("")
        self._tried.append(tried := Places(move.x, self._approximation(move.x)))

        def log_density(places: Places) -> NDArray:
            target = self._target(places)
            own = target.parts[np.arange(self._count), regimes]
            return log_prior(places.x) + np.where(regimes == WHOLE, target.log_likelihood, own)

        old = log_density(self._at) - move.log_reference_before
        new = log_density(tried) - move.log_reference_after
        accepted = np.asarray(metropolis(new_key(self._random), old, new))
        self._at = jax.tree.map(partial(np.where, accepted[:, None]), tried, self._at)
        return accepted


def _memory(before: Places, after: Places) -> float:
    """The greatest correlation, of a coordinate or of the chance of a regime that is not next to empty."""
    of_regimes = _correlations(before.chances, after.chances, least_variance=1e-3)
    return max(_correlations(before.x, after.x).max(), of_regimes.max())


def _correlations(a: NDArray, b: NDArray, least_variance: float = 1e-300) -> NDArray:
    return ((a - a.mean(0)) * (b - b.mean(0))).mean(0) / (a.std(0) * b.std(0) + least_variance)


@jax.jit
def _rise(log_likelihood: Array, most: Array) -> Array:
    """The rise in inverse temperature that leaves half of the particles effective."""
    return ess.ess_solver(lambda values: values, log_likelihood, 0.5, most, solver.dichotomy)


@jax.jit
def _survivors(key: Array, log_weights: Array) -> Array:
    """Each half of the particles is drawn from itself, as `LocalMoves` needs."""
    weights = jax.nn.softmax(log_weights.reshape(2, -1))
    kept = jax.vmap(partial(resampling.systematic, num_samples=weights.shape[1]))(
        jax.random.split(key), weights
    )
    return (kept + jnp.arange(2)[:, None] * weights.shape[1]).ravel()
