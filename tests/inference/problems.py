"""Problems whose evidence is known."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.stats import norm
from jax.tree_util import Partial

import popdsl.compiler.settings  # noqa: F401 (switches double precision on)


class Details(NamedTuple):
    log_likelihood: np.ndarray
    shares: np.ndarray


class Known:
    """Its approximation is wrong on purpose, so that the exact finish has something to correct."""

    def __init__(self, dimension, log_likelihood, log_evidence, soft=None, blocks=()):
        self.dimension, self.log_evidence, self.blocks = dimension, log_evidence, np.array(blocks)
        self._exact = Partial(log_likelihood)
        self._soft = Partial(lambda x: (soft or log_likelihood)(x) + 0.4 * jnp.sin(2 * x[0]) + 0.7)
        self._exact_rows, self._soft_rows = jax.jit(jax.vmap(self._exact)), jax.jit(jax.vmap(self._soft))

    def exact(self, x, random):
        return Details(np.asarray(self._exact_rows(x)), (x[:, :1] > 0).astype(float))

    def approximation(self, x, random):
        return lambda rows: np.reshape(self._soft_rows(rows), (len(rows), -1))

    def smooth(self, x, random):
        return self._soft

    def traceable(self):
        return self._exact


def gaussian(dimension, width=0.3):
    centre = np.linspace(-1, 1, dimension)
    log_evidence = float(norm.logpdf(centre, 0, np.hypot(1, width)).sum())
    return Known(dimension, lambda x: norm.logpdf(x, centre, width).sum(), log_evidence)


def two_modes(dimension=6):
    """Far apart, of unequal widths, with a quarter of the mass in the one at positive x."""
    modes = [(np.log(0.25), 1.2, 0.15), (np.log(0.75), -1.2, 0.3)]

    def log_likelihood(x):
        parts = [
            share + (norm.logpdf(x, centre, width) - norm.logpdf(centre, 0, np.hypot(1, width))).sum()
            for share, centre, width in modes
        ]
        return jnp.logaddexp(*parts)

    return Known(dimension, log_likelihood, 0.0)


def quarter():
    """L = 1 on a quarter of the prior, and cut elsewhere."""
    return Known(
        3,
        lambda x: jnp.where((x[:2] > 0).all(), 0.0, -jnp.inf),
        np.log(0.25),
        lambda x: -50 * (jnp.minimum(x[:2], 0) ** 2).sum(),
    )


def either_block(share, error, size=7):
    """One of two blocks is pinned down, and the other is left to its prior, like two channels of which one is off.

    The second has `share` of the mass, and the approximation is out by `error` there.
    """

    def parts(x):
        each = (norm.logpdf(x, -1.0, 0.15) - norm.logpdf(-1.0, 0, np.hypot(1, 0.15))).reshape(2, size)
        return each.sum(1) + np.log([1 - share, share])

    return Known(
        2 * size,
        lambda x: jnp.logaddexp(*parts(x)),
        0.0,
        soft=lambda x: parts(x) + np.array([0, error]),
        blocks=np.repeat(np.eye(2, dtype=bool), size, axis=1),
    )
