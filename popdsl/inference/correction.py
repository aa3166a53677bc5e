"""From chains on an approximate posterior to the exact posterior and its evidence.

Each draw is weighted by the exact likelihood over the approximate one. The evidence is the mean of those
weights times the approximate evidence, which comes from a bridge between the draws and a proposal.
"""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from popdsl.inference.bridge import bridge
from popdsl.inference.pareto import smoothed
from popdsl.inference.problem import (
    NoRoom,
    Problem,
    Report,
    Visits,
    Weighted,
    joined,
    log_prior,
)
from popdsl.inference.proposal import Proposal


class Chains(Protocol):
    gradient_calls: int

    def find(self, effort: float) -> None:
        """Reach the posterior. An effort of 1 is the default."""

    def settle(self) -> Proposal:
        """Learn what is needed for drawing, and a density close to the posterior."""

    def advance(self) -> Visits: ...

    def fresh_ratios(self) -> NDArray:
        """ln(approximate posterior / proposal) at draws of the proposal, since this was last asked."""


class Corrected:
    def __init__(self, problem: Problem, chains: Chains, random: np.random.Generator, report: Report) -> None:
        self._problem, self._chains, self._random, self._report = problem, chains, random, report
        self._proposal = chains.settle()
        self._batches: list[tuple] = []

    def extend(self) -> None:
        visits = self._chains.advance()
        self._report("weighing draws with the exact likelihood")
        details = self._problem.exact(visits.x, self._random)
        at_visits = visits.log_likelihood + log_prior(visits.x) - self._proposal.log_density(visits.x)
        self._batches.append((visits, details, at_visits, self._chains.fresh_ratios()))

    def result(self) -> Weighted:
        visits, details, at_visits, at_fresh = joined(self._batches)
        log_weights = details.log_likelihood - visits.log_likelihood
        if np.isfinite(log_weights).sum() < 0.01 * len(log_weights):
            count = np.isfinite(log_weights).sum()
            raise NoRoom(
                f"only {count} of the {len(log_weights):,} best points that were found pass the guards"
            )
        weights = np.exp(log_weights - logsumexp(log_weights))
        log_approximate, from_visits, from_fresh = bridge(at_visits, at_fresh)
        variance = np.square(np.bincount(visits.group, weights - from_visits)).sum() + from_fresh.var() * len(
            from_fresh
        )
        log_evidence = log_approximate + logsumexp(log_weights) - np.log(len(weights))
        _, pareto_k = smoothed(log_weights[np.isfinite(log_weights)])
        return Weighted(visits.x, details, weights, visits.group, log_evidence, np.sqrt(variance), pareto_k)
