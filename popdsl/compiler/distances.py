"""How a sample's redshift and weight differ between a model's universe and the default one.

Both differences are smooth in the default redshift, so each is a Chebyshev series whose terms are found once a call.
"""

import math

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.polynomial import chebyshev

from popdsl.data.cosmology import DEFAULT_COSMOLOGY

MAX_REDSHIFT = 200.0
# The series is in ln(z + OFFSET), which keeps its distance from the singularities of any universe.
OFFSET = 0.07
_STEP, _TOLERANCE = 0.04, 2e-3
GRID = np.exp(np.arange(math.log(1e-7), math.log(MAX_REDSHIFT), _STEP))


def series_terms(hubble_distance: Array, stretch: Array, last: float) -> Array:
    """Given on `GRID`. Two rows, for default redshifts from 0 to `last`: the ratio of ln(1 + z), and the change in
    the logarithm of the mergers per unit of detector-frame masses and distance. The second is NaN on a fault."""
    length = math.log1p(last / OFFSET)
    nodes = chebyshev.chebpts1(round(10 + 4 * length))
    z = OFFSET * np.expm1(length * (nodes + 1) / 2)
    default = DEFAULT_COSMOLOGY
    default_weight = np.log(default.volume_element(z) / (1 + z) ** 3 / default.luminosity_distance_slope(z))

    rise = GRID * hubble_distance
    # The trapezium rule in ln z, with the Euler-Maclaurin term; below the grid, distance is linear in z.
    running = _STEP * (jnp.cumsum(rise) - (rise + rise[0]) / 2) + rise[0] * (1 + _STEP**2 / 12)
    comoving = running - _STEP / 12 * _differences(rise)
    log_distance = jnp.log((1 + GRID) * comoving * stretch)
    rough = _differences(log_distance)
    slope = (rough[1:-1] - jnp.diff(rough, 2) / 6) / _STEP
    volume = 4e-9 * np.pi * comoving**2 * hubble_distance
    weight = (jnp.log(volume * GRID / (1 + GRID) ** 3) - log_distance)[1:-1] - jnp.log(
        jnp.maximum(slope, 1e-300)
    )

    targets = np.log(default.luminosity_distance(z))
    after = jnp.argmax(log_distance[1:-1] > targets[:, None], axis=1)
    window = jnp.clip(after, 2, len(slope) - 2)[:, None] + np.arange(-2, 2)
    lagrange = _cubic_weights(log_distance[1:-1][window] - targets[:, None])
    log_z, new_weight = ((lagrange * values[window]).sum(1) for values in (jnp.log(GRID[1:-1]), weight))
    values = jnp.stack([jnp.log1p(jnp.exp(log_z)) / np.log1p(z), new_weight - default_weight])
    terms = values @ np.linalg.inv(chebyshev.chebvander(nodes, len(nodes) - 1)).T

    rises = ((slope > 0) | (np.arange(len(slope)) > window.max())).all()
    is_sound = rises & (after >= 2).all() & (abs(terms[:, -2:]).sum() < _TOLERANCE)
    # A mass that is NaN would pass for one out of range, so the masses stay put and the weight takes the fault.
    return jnp.where(is_sound, terms, np.stack([np.eye(len(nodes))[0], np.full(len(nodes), np.nan)]))


def _differences(values: Array) -> Array:
    return jnp.asarray(jnp.gradient(values))


def _cubic_weights(x: Array) -> Array:
    """For the value at 0 of the cubic through the four points of each row."""
    columns = [math.prod(x[:, j] / (x[:, j] - x[:, i]) for j in range(4) if j != i) for i in range(4)]
    return jnp.stack(columns, axis=1)


def series(terms: Array, t: Array) -> Array:
    """By Clenshaw's recurrence, which single precision can bear."""
    twice, later, latest = 2 * t, terms[-1], jnp.zeros_like(terms[-1])
    for index in range(len(terms) - 2, 0, -1):
        later, latest = twice * later + (terms[index] - latest), later
    return t * later + (terms[0] - latest)
