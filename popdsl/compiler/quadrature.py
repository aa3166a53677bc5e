"""Integrals, quantiles, roots and tables of a function that is smooth between known edges.

Each piece is parametrised by s = ln((x - start) / (end - x)). Equal steps in s resolve a feature or a
singularity of any size at either end, and the nodes move with the edges. Arguments may have any batch
shape; a function gets its points with two more axes, for the pieces and the nodes.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

Function = Callable[[Array], Array]

_GAUSS_NODES, _GAUSS_WEIGHTS = np.polynomial.legendre.leggauss(6)
TABLE_REACH = 15  # in s: as close to an end as single precision can tell
_OUTSKIRTS = np.array([16, 18, 21, 25, 30, 36])
_NOTHING = -1e4  # stands for -ln(0): there the density is 0, not infinite


class Rule:
    """How finely to integrate and tabulate."""

    def __init__(
        self, step: float, table_step: float, refinement: int, tolerance: float, reach: float = 4
    ) -> None:
        # The tanh-sinh rule: s = pi sinh(t), in equal steps of t.
        t = np.arange(-reach, min(reach, 3.5) + step / 2, step)
        self.nodes = np.pi * np.sinh(t)
        # Its weights; those of its difference from the rule with every second node; those of its two ends.
        selections = [np.ones_like(t), (-1) ** np.arange(len(t)), np.isin(t, t[[0, -1]])]
        self.weights = (np.pi * np.cosh(t) * step * np.array(selections)).T
        self.tolerance = tolerance
        # A table is computed at these s, then refined by cubic interpolation until straight lines will do.
        self.table_nodes = np.arange(-TABLE_REACH - table_step, TABLE_REACH + 1.5 * table_step, table_step)
        self.refinement = refinement


FINE = Rule(step=1 / 24, table_step=1 / 8, refinement=16, tolerance=1e-3)
COARSE = Rule(step=1 / 6, table_step=3 / 4, refinement=6, tolerance=np.inf)
# For the compiler's own integrands, which are known to be tame.
QUICK = Rule(step=1 / 5, table_step=1, refinement=1, tolerance=np.inf, reach=2.6)
_NETWORK_SIZE = 10


def ranked(low: Array, high: Array, *inner: Array) -> Array:
    """The edges in order along a new last axis. Any that is NaN or out of range moves to an end."""
    low, high, *inner = jnp.broadcast_arrays(low, jnp.where(high < low, low, high), *inner)  # type: ignore[assignment]
    anchor = jnp.where(jnp.isfinite(low), low, jnp.where(jnp.isfinite(high), high, 0))

    def placed(x: Array) -> Array:
        x = jnp.where(x < low, low, jnp.where(x > high, high, x))
        return jnp.where(jnp.isfinite(x), x, anchor)

    if len(inner) > _NETWORK_SIZE:
        edges = jnp.concatenate([low[None], jnp.sort(placed(jnp.stack(inner)), axis=0), high[None]])
        return jax.lax.optimization_barrier(jnp.moveaxis(edges, 0, -1))
    middle = list(map(placed, inner))
    # An insertion network: for so few values it is quicker than a sort, and it fuses.
    for end in range(1, len(middle)):
        for i in range(end, 0, -1):
            swap = middle[i] < middle[i - 1]
            middle[i - 1 : i + 1] = (
                jnp.where(swap, middle[i], middle[i - 1]),
                jnp.where(swap, middle[i - 1], middle[i]),
            )
    return jax.lax.optimization_barrier(jnp.stack([low, *middle, high], axis=-1))


def _place(start: Array, end: Array, s: Array | NDArray) -> tuple[Array, Array]:
    """x and dx/ds. One end may be infinite."""
    open_below, open_above = jnp.isinf(start), jnp.isinf(end)
    a, b = jnp.where(open_below, 0, start), jnp.where(open_above, 0, end)
    growth = np.exp(s) if isinstance(s, np.ndarray) else jnp.exp(s)
    rising, falling = growth / (1 + growth), 1 / (1 + growth)
    x, slope = jnp.where(s < 0, a + (b - a) * rising, b - (b - a) * falling), (b - a) * rising * falling
    up, down = (1 + abs(a)) * growth, (1 + abs(b)) * (1 / growth)
    x = jnp.where(open_above, a + up, jnp.where(open_below, b - down, x))
    return jax.lax.optimization_barrier((x, jnp.where(open_above, up, jnp.where(open_below, down, slope))))


def _integrand(f: Function, start: Array, end: Array, s: Array | NDArray) -> Array:
    """f dx/ds, without the nodes that have rounded onto an end or overflowed far from the middle."""
    x, slope = _place(start, end, s)
    value = f(x)
    usable = (x > start) & (x < end) & (jnp.isfinite(value) | (jnp.abs(s) < 30))
    return jax.lax.optimization_barrier(jnp.where(usable, value, 0) * slope)


def _ends(edges: Array) -> tuple[Array, Array]:
    return edges[..., :-1, None], edges[..., 1:, None]


def integrate(f: Function, edges: Array, rule: Rule) -> Array:
    """NaN if the integral diverges or the rule has not resolved it."""
    start, end = _ends(edges)
    values = _integrand(f, start, end, rule.nodes)
    total, disagreement, ends = jnp.unstack(values.sum(-2) @ rule.weights, axis=-1)
    # Beside an end that is not 0 the nodes run out of digits, so little may lie there.
    closeness = 1e13 / (1 + np.exp(abs(rule.nodes)))
    is_blurred = closeness * (end - start) < abs(jnp.where(rule.nodes < 0, start, end))
    blurred = jnp.where(is_blurred, values, 0).sum(-2) @ rule.weights[:, 0]
    doubt = jnp.maximum(abs(disagreement) / 5, abs(ends) + abs(blurred))
    # An outer integral asks for ranges that have all but closed, where no accuracy is possible or needed.
    is_sliver = edges[..., -1] - edges[..., 0] < 1e-7 * abs(edges[..., 0])
    return jnp.where(is_sliver | (doubt < rule.tolerance * (abs(total) + 1e-280)), total, jnp.nan)


def _cells(f: Function, start: Array, end: Array, grid: Array | NDArray) -> Array:
    """The integral over each step of `grid`, by Gauss's rule."""
    half = (grid[..., 1:, None] - grid[..., :-1, None]) / 2
    s = grid[..., :-1, None] + half * (1 + _GAUSS_NODES)
    values = _integrand(f, start, end, s.reshape(*s.shape[:-2], -1))
    nodes = jnp.unstack(values.reshape(*values.shape[:-1], -1, len(_GAUSS_NODES)), axis=-1)
    return half[..., 0] * sum(map(jnp.multiply, _GAUSS_WEIGHTS, nodes))


def invert(f: Function, edges: Array, u: Array) -> Array:
    """The x below which the share `u` of the integral lies; NaN if the integral is 0."""
    grid = jnp.asarray(FINE.nodes[::3])
    cells = _cells(f, *_ends(edges), FINE.nodes[::3])
    index, share = _find(cells.reshape(*cells.shape[:-2], -1), u)
    piece, cell = divmod(index, len(grid) - 1)
    start, end = (_pick(edges, piece + side)[..., None, None] for side in (0, 1))
    low, width = grid[cell], jnp.diff(grid)[cell]
    for _ in range(2):
        width = width / 8
        finer = (low[..., None] + width[..., None] * jnp.arange(9))[..., None, :]
        cell, share = _find(_cells(f, start, end, finer)[..., 0, :], share)
        low = low + cell * width
    return _place(start[..., 0, 0], end[..., 0, 0], low + share * width)[0]


def _find(cells: Array, share: Array) -> tuple[Array, Array]:
    """The cell in which the running sum reaches `share` of the total, and how far into that cell."""
    running = jnp.cumsum(cells, axis=-1)
    target = share * running[..., -1]
    index = jnp.minimum((running < target[..., None]).sum(-1), cells.shape[-1] - 1)
    size = _pick(cells, index)
    return index, jnp.clip((target - _pick(running, index) + size) / size, 1e-12, 1)


def _pick(values: Array, index: Array) -> Array:
    if values.ndim == 1:
        return values[index]
    return jnp.take_along_axis(
        jnp.broadcast_to(values, (*index.shape, values.shape[-1])), index[..., None], -1
    )[..., 0]


def root(f: Function, low: Array, high: Array, number: int) -> Array:
    """The place of the sign change with that number, counted from 0, or else NaN."""
    start, end = low[..., None, None], high[..., None, None]
    both_open = jnp.isinf(start) & jnp.isinf(end)
    s = jnp.asarray(np.pi * np.sinh(np.linspace(-2, 2, 257)))
    grid = jax.lax.stop_gradient(jnp.where(both_open, jnp.sinh(s), _place(start, end, s)[0]))
    exists = jnp.asarray(True)
    for wanted in (number, 0, 0, 0):
        values = f(grid)[..., 0, :]
        changes = ((values[..., :-1] > 0) != (values[..., 1:] > 0)) & ~jnp.isnan(
            values[..., :-1] * values[..., 1:]
        )
        count = jnp.cumsum(changes, axis=-1)
        exists &= count[..., -1] > wanted
        index = jnp.argmax(count > wanted, axis=-1)
        a, b = (_pick(grid[..., 0, :], index + side) for side in (0, 1))
        grid = jnp.linspace(a, b, 17, axis=-1)[..., None, :]
    # The last step is a secant, whose derivative is that of the root itself.
    at_a, at_b = (_pick(values, index + side) for side in (0, 1))
    usable = exists & jnp.isfinite(at_a - at_b)
    fraction = jnp.where(usable, at_a, 0) / jnp.where(usable, at_a - at_b, 1)
    return jnp.where(exists, a + (b - a) * fraction, jnp.nan)


def tabulate(f: Function, edges: Array, rule: Rule) -> Array:
    """NaN where the nodes are too far apart to follow `f`."""
    integrals = f(_place(*_ends(edges), rule.table_nodes)[0])
    logs = jax.lax.stop_gradient(jnp.log(jnp.where(integrals < 1e-290, jnp.nan, integrals)))
    # The error of a cubic is 3/128 of the fourth difference. Where the integral plunges, more is allowed.
    errors = 3 / 128 * abs(jnp.diff(logs, 4)) / (1 + abs(logs[:, 3:-1] - logs[:, 1:-3]))
    is_rough = jnp.pad(errors > rule.tolerance, ((0, 0), (1, 1)))
    is_rough = jnp.repeat(is_rough[:, 1:] | is_rough[:, :-1], rule.refinement, axis=1)
    return jnp.where(is_rough, jnp.nan, _refined(integrals, rule))


def tabulate_running(f: Function, before: Array, edges: Array, rule: Rule) -> Array:
    """Of `before` plus the integral of `f` from the first edge."""
    cells = _cells(f, *_ends(edges), np.concatenate([-_OUTSKIRTS[::-1], rule.table_nodes, _OUTSKIRTS]))
    running = before + jnp.cumsum(cells.ravel()).reshape(cells.shape)
    return _refined(running[:, len(_OUTSKIRTS) - 1 : -len(_OUTSKIRTS)], rule)


def _refined(integrals: Array, rule: Rule) -> Array:
    """-ln(integral) and its rise in each fine step, with shape (2, pieces, steps)."""
    empty = abs(integrals) < 1e-290
    logs = -jnp.log(jnp.where(empty, 1, integrals))
    t = np.linspace(0, 1, rule.refinement + 1)
    cubic = [
        -t * (t - 1) * (t - 2) / 6,
        (t + 1) * (t - 1) * (t - 2) / 2,
        -(t + 1) * t * (t - 2) / 2,
        (t + 1) * t * (t - 1) / 6,
    ]
    windows = np.arange(len(rule.table_nodes) - 3)[:, None] + np.arange(4)
    fine = jnp.where(empty[:, windows].any(-1, keepdims=True), _NOTHING, logs[:, windows] @ np.array(cubic))
    return jnp.stack([fine[..., :-1], jnp.diff(fine)]).reshape(2, len(integrals), -1)
