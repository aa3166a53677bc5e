"""What a sampler needs from a problem. The prior is a unit normal in every dimension."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np
from jax.tree_util import Partial
from numpy.typing import NDArray

LogLikelihood = Callable[[NDArray], NDArray]
# Takes a few words on what is being done, or "" for a sign of life. It may raise, to stop the work.
Report = Callable[[str], None]

FOCUS = 32  # how many points an approximation is fitted around


class Problem(Protocol):
    dimension: int
    blocks: NDArray  # each row marks coordinates that can cease to matter together, as when a channel is off

    def exact(self, x: NDArray, random: np.random.Generator) -> Any:
        """A named tuple of arrays with an entry for each row of `x`.

        Its `log_likelihood` may be the logarithm of a noisy, unbiased estimate. Its `shares` has a column
        for each quantity, besides `x`, that must be well sampled and that independent runs must agree on.
        """

    def approximation(self, x: NDArray, random: np.random.Generator) -> LogLikelihood:
        """A cheap L that is at its best around the rows of `x`, and 0 only where the exact one is.

        It gives ln of the parts that add up to it, with a column for each regime that the posterior may be in.
        """

    def smooth(self, x: NDArray, random: np.random.Generator) -> Partial:
        """Like `approximation`, but a JAX function of one point, without steps."""

    def traceable(self) -> Partial:
        """The exact ln L as a JAX function of one point."""


class NoRoom(Exception):
    """No part of the prior was found that could be sampled."""


class Evaluated(NamedTuple):
    x: NDArray
    log_likelihood: NDArray


class Visits(NamedTuple):
    """Draws from the approximate posterior. Those of different groups are independent."""

    x: NDArray
    log_likelihood: NDArray
    group: NDArray


class Weighted(NamedTuple):
    """What one run has found."""

    x: NDArray
    details: Any  # from `Problem.exact`
    weights: NDArray  # they sum to 1
    group: NDArray
    log_evidence: float
    log_evidence_error: float
    pareto_k: float


def joined[T](parts: Iterable[T]) -> T:
    return jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts)


def log_prior(x: NDArray) -> NDArray:
    return -0.5 * (np.square(x).sum(-1) + x.shape[-1] * np.log(2 * np.pi))


def new_key(random: np.random.Generator) -> NDArray:
    return random.integers(2**32, size=2, dtype=np.uint32)
