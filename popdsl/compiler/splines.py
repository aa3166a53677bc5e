"""A cubic B-spline as one polynomial for each piece, which is far less work than a sum over the basis."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

# From four neighbouring coefficients to the polynomial, highest power first.
_POLYNOMIAL = np.array([[-1, 3, -3, 1], [3, -6, 3, 0], [-3, 0, 3, 0], [1, 4, 1, 0]]) / 6
_MOST_CHOICES = 40


def piecewise(coefficients: Array, t: Array, by_choice: bool) -> Array:
    """`by_choice` tries every piece in turn. A processor does that for 16 samples at once, but looks them up singly."""
    pieces = len(coefficients) - 3
    rows = [sum(float(w) * coefficients[i : i + pieces] for i, w in enumerate(row)) for row in _POLYNOMIAL]
    table = jax.lax.optimization_barrier(jnp.stack(rows))
    piece = jax.lax.stop_gradient(jnp.clip(jnp.floor(t), 0, pieces - 1))
    if by_choice and pieces <= _MOST_CHOICES:
        terms = [table[power, 0] for power in range(4)]
        for index in range(1, pieces):
            terms = [jnp.where(piece == index, table[power, index], terms[power]) for power in range(4)]
    else:
        terms = [row.at[piece.astype(jnp.int32)].get(mode="clip") for row in table]
    u = t - piece
    return ((terms[0] * u + terms[1]) * u + terms[2]) * u + terms[3]
