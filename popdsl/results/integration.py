"""Runs expression graphs in NumPy, integrals included, for many draws at once.

A prediction runs its graph once, so compiling it would take longer than running it. The rules are those of
`compiler.quadrature`, with a quarter of the nodes and without its tests: the pieces between known edges are
parametrised by s = ln((x - start) / (end - x)), and s = pi sinh(t) is taken in equal steps of t.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from popdsl.algebra.build import symbol
from popdsl.algebra.closure import over, reopened
from popdsl.algebra.graph import Node, topological
from popdsl.algebra.operations import Operations
from popdsl.compiler.edges import edges as edges_of
from popdsl.errors import PopdslError

TABLES = ("weighed", "cells")  # the operations whose value is more than a number
MOST_NODES = 50_000_000
_STEP = 1 / 8
_T = np.arange(-20, 21) * _STEP
_WEIGHTS = _STEP * np.pi * np.cosh(_T)
_CELL_ENDS = _T[abs(_T) < 1.8]
_GAUSS = (1 + np.array([-1, 1]) / np.sqrt(3)) / 2


class Weighed(NamedTuple):
    """A function's share of its integral at each node of each piece, which are the last two axes."""

    edges: NDArray
    masses: NDArray


class Numeric(Operations):
    """Remembers the size of its largest array, so that a caller can choose how many draws to take at once."""

    largest = 1

    def __call__(self, node: Node, *args: NDArray) -> NDArray:
        value = super().__call__(node, *args)
        self.largest = max(self.largest, getattr(value, "size", 1))
        return value

    def values(
        self,
        roots: Sequence[Node],
        symbols: Mapping[str, NDArray],
        ready: Mapping[Node, NDArray] | None = None,
    ) -> list[NDArray]:
        """As `fold`, but it lets go of each array after its last use, so the memory is used again while it is warm."""
        known = dict(ready or {})
        order = [node for node in topological(roots, known) if node not in known]
        last_use = {arg: node for node in order for arg in node.args} | dict.fromkeys(roots)
        with np.errstate(all="ignore"):
            for node in order:
                known[node] = (
                    symbols[node.value]
                    if node.op == "symbol"
                    else self(node, *(known[arg] for arg in node.args))
                )
                for arg in node.args:
                    if last_use[arg] is node:
                        known.pop(arg, None)
        return [known[root] for root in roots]

    def op_add(self, node: Node, *terms: NDArray) -> NDArray:
        return super().op_add(node, *sorted(terms, key=np.size))

    def op_mul(self, node: Node, *factors: NDArray) -> NDArray:
        """The small factors are combined first, and a mask that hides nothing is not applied."""
        ordered = sorted(zip(node.args, factors, strict=True), key=lambda pair: np.size(pair[1]))
        product, mask = np.ones(()), np.ones((), bool)
        for arg, value in ordered:
            if arg.is_condition:
                mask = mask & value
            else:
                product = product * value
        return mask if node.is_condition else product if mask.all() else np.where(mask, product, 0)

    def op_damping(self, node: Node, x: NDArray) -> NDArray:
        return 1 / (1 + np.exp(-np.minimum(abs(x), 40)))  # an exponential that underflows is ten times slower

    def op_spline(self, node: Node, t: NDArray, *coefficients: NDArray) -> NDArray:
        """Only four coefficients act at any place."""
        table = np.stack(np.broadcast_arrays(*coefficients), axis=-1)
        knot = np.clip(np.nan_to_num(t).astype(int), 0, len(coefficients) - 4)
        first = knot + np.arange(0, table.size, len(coefficients)).reshape(table.shape[:-1])
        a, b, c, d = (table.ravel()[first + offset] for offset in range(4))
        u = t - knot
        return (
            (a + 4 * b + c) + u * (3 * (c - a) + u * (3 * (a + c) - 6 * b + u * (d - a + 3 * (b - c))))
        ) / 6

    def op_pieces(self, node: Node, *args: NDArray) -> NDArray:
        """On how many pieces a condition holds."""
        f, own = self._function(node, args)
        edges = _ranked(*own)
        start, end = edges[..., :-1, None], edges[..., 1:, None]
        return (f(_place(start, end, np.zeros(1))[0]) * (start < end)).sum((-2, -1))

    def op_weighed(self, node: Node, *args: NDArray) -> Weighed:
        f, own = self._function(node, args)
        ends = _ranked(*own)
        return Weighed(ends, _masses(f, ends))

    def op_running(self, node: Node, *args: NDArray) -> NDArray:
        """An integral in which only the upper limit varies much: the whole pieces below it, and a part of one."""
        f, (low, high, *inner) = self._function(node, args)
        if np.isinf(high).any():
            return self.op_integral(node, *args)
        ends = _ranked(low, np.nanmax(high, initial=0), *inner)
        is_below = ends <= high[..., None]
        whole = np.where(is_below[..., 1:], _masses(f, ends).sum(-1), 0).sum(-1)
        start = np.where(is_below, ends, ends[..., :1]).max(-1)
        return whole + _masses(f, np.stack([start, np.maximum(start, high)], axis=-1)).sum((-2, -1))

    def op_weight(self, node: Node, weighed: Weighed) -> NDArray:
        return weighed.masses.sum((-2, -1))

    def op_integral(self, node: Node, *args: NDArray) -> NDArray:
        return self.op_weight(node, self.op_weighed(node, *args))

    op_quick_integral = op_integral

    def op_total(self, node: Node, *args: NDArray) -> NDArray:
        planned, inputs = _planned(node)
        return self.values([planned], {}, dict(zip(inputs, args, strict=True)))[0]

    def op_quantile(self, node: Node, share: NDArray, *args: NDArray) -> NDArray:
        return self.op_inverse(node, self.op_weighed(node, *args), share)

    def op_inverse(self, node: Node, weighed: Weighed, share: NDArray) -> NDArray:
        """The value below which `share` of the integral lies, with straight lines between the nodes."""
        edges, masses = weighed
        batch, pieces = masses.shape[:-2], masses.shape[-2]
        # Straight lines blur the function, and this sharpens it by as much.
        heights = np.maximum(masses - np.diff(masses, 2, prepend=0, append=0) / 12, 0).reshape(
            -1, pieces, len(_T)
        )
        left, right = heights[..., :-1].reshape(len(heights), -1), heights[..., 1:].reshape(len(heights), -1)
        running = np.cumsum(left + right, axis=-1)
        # One sorted array serves every table: each adds its own number to its running share.
        number = np.arange(len(running))
        ends = (np.nan_to_num(running / running[:, -1:], nan=1) + number[:, None]).ravel()
        table = number.reshape(batch)
        target = table + np.clip(share, 1e-9, 1 - 1e-9)
        cell = np.searchsorted(ends, target)
        begins = np.append(0, ends)[cell]
        into, a, b = (target - begins) / (ends[cell] - begins), left.ravel()[cell], right.ravel()[cell]
        along = into * (a + b) / (a + np.sqrt(a * a + into * (b * b - a * a)))
        piece, step = np.divmod(cell, len(_T) - 1)
        corners = np.broadcast_to(edges, (*batch, pieces + 1)).ravel()
        return _place(corners[piece + table], corners[piece + table + 1], _T[step] + _STEP * along)[0]

    def op_root(self, node: Node, *args: NDArray) -> NDArray:
        """The place of the sign change with the node's number, or else NaN."""
        f, (low, high) = self._function(node, args)
        start, end = (np.asarray(limit)[..., None, None] for limit in (low, high))
        t = np.linspace(-2, 2, 129)
        grid = np.where(
            np.isinf(start) & np.isinf(end), np.sinh(np.pi * np.sinh(t)), _place(start, end, t)[0]
        )
        exists = np.True_
        for wanted in (node.value[1], 0, 0, 0):
            grid, values = np.broadcast_arrays(grid, f(grid))
            changes = np.diff(values > 0) & ~np.isnan(np.diff(values))
            passed = np.cumsum(changes, axis=-1) > wanted
            exists = exists & passed[..., -1]
            a, b = (np.take_along_axis(grid, passed.argmax(-1)[..., None] + side, -1) for side in (0, 1))
            if not exists.any():
                break
            grid = a + (b - a) * np.linspace(0, 1, 33)
        return np.where(exists, (a + b)[..., 0] / 2, np.nan)[..., 0]

    def op_cells(self, node: Node, *places: NDArray) -> NDArray:
        """Nodes and weights along the last axis but one, for an integrand that has a step at each of the first few
        `places`. Those vary along the last axis, and the same nodes serve all of it. The rest are its other edges."""
        edges = _ranked(*places[node.value :])
        graded = _place(edges[..., :-1, None], edges[..., 1:, None], _CELL_ENDS)[0]
        shape = np.broadcast_shapes(*map(np.shape, places))[:2]
        parts = [*places[: node.value], edges, graded]
        flat = [np.broadcast_to(part, (*shape, *part.shape[2:])).reshape(*shape, -1) for part in parts]
        low, high = (np.broadcast_to(edges[..., 0, side], (*shape, 1)) for side in (0, -1))
        ends = np.clip(np.concatenate(flat, axis=-1), low, high)
        ends[np.isinf(ends)] = np.nan
        ends = _distinct(ends, np.fmax.reduce(ends, axis=-1, keepdims=True))
        widths = np.diff(ends)[..., None]
        nodes = np.stack(np.broadcast_arrays(ends[..., :-1, None] + widths * _GAUSS, widths / 2))
        return nodes.reshape(2, *shape, -1, 1)

    def op_part(self, node: Node, parts: NDArray) -> NDArray:
        return parts[node.value]

    def _function(
        self, node: Node, args: Sequence[NDArray]
    ) -> tuple[Callable[[NDArray], NDArray], list[NDArray]]:
        """The body of `node` as a function of points with two more axes, and the arguments of the node itself."""
        body = node.value[0]
        own = len(args) - (len(body.slots) - 1)
        captured = [np.asarray(value)[..., None, None] for value in args[own:]]

        def f(x: NDArray) -> NDArray:
            _check_size(x, *captured)
            return self.number(
                self.values([body.result], {}, dict(zip(body.slots, [x, *captured], strict=True)))[0]
            )

        return f, list(args[:own])


@lru_cache(64)
def _planned(total: Node) -> tuple[Node, list[Node]]:
    """The integral with its edges, in terms of symbols for the node's arguments."""
    x, low, high = map(symbol, ("#x", "#low", "#high"))
    captured = total.value[0].slots[1:]
    integrand = reopened(total.value[0], [x, *captured])
    return over("integral", integrand, x, [low, high, *edges_of(integrand, x, low, high)]), [
        low,
        high,
        *captured,
    ]


def _check_size(*arrays: NDArray) -> None:
    if np.prod(np.broadcast_shapes(*map(np.shape, arrays))) > MOST_NODES:
        raise PopdslError(
            f"this prediction needs an integral on over {MOST_NODES:,} nodes; try a shorter grid"
        )


def _masses(f: Callable[[NDArray], NDArray], ends: NDArray) -> NDArray:
    start, end = ends[..., :-1, None], ends[..., 1:, None]
    x, slope = _place(start, end, _T)
    return np.where((x > start) & (x < end), f(x) * (slope * _WEIGHTS), 0)


def _ranked(low: NDArray, high: NDArray, *inner: NDArray) -> NDArray:
    """The edges in order along a new last axis. No piece is infinite at both ends."""
    inner = inner or ((np.zeros(()),) if (np.isinf(low) & np.isinf(high)).any() else ())
    high = np.maximum(low, high)
    edges = np.stack(np.broadcast_arrays(low, high, *(np.clip(edge, low, high) for edge in inner)), axis=-1)
    return _distinct(edges, edges[..., 1:2])


def _distinct(places: NDArray, last: NDArray) -> NDArray:
    """Sorted along the last axis, without NaN and repeats. Rows that are left shorter are filled up with `last`."""
    places = np.sort(places, axis=-1)
    places[..., 1:][places[..., 1:] == places[..., :-1]] = np.nan
    places = np.sort(places, axis=-1)[..., : max(2, (~np.isnan(places)).sum(-1).max())]
    return np.where(np.isnan(places), last, places)


def _place(start: NDArray, end: NDArray, t: NDArray) -> tuple[NDArray, NDArray]:
    """x and dx/ds. One end may be infinite."""
    _check_size(start, end, t)
    s = np.pi * np.sinh(t)
    rising, width = expit(s), end - start
    x, slope = start + width * rising, width * (rising * (1 - rising))
    if not np.isfinite(width).all():
        up, down = (1 + abs(start)) * np.exp(s), (1 + abs(end)) * np.exp(-s)
        x = np.where(np.isinf(end), start + up, np.where(np.isinf(start), end - down, x))
        slope = np.where(np.isinf(end), up, np.where(np.isinf(start), down, slope))
    return x, slope
