"""Evaluates the graphs of `marginals` for every point of an ensemble."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from numpy.typing import NDArray

from popdsl.algebra.graph import Node, frontier
from popdsl.results.integration import TABLES, Numeric
from popdsl.results.marginals import Term, share
from popdsl.results.smoothing import smooth_density

Columns = Mapping[str, NDArray]  # the parameters and the given variables, with a value for each case

_ARRAY_SIZE = 250_000  # cases are taken together up to this size, which hides NumPy's overhead
_CASE_SIZE = 100_000  # a case has fewer draws if its arrays would be larger than this, at the least effort
_THREADS = min(8, os.cpu_count() or 1)
_MOST_DRAWN, _FEWEST_DRAWS = 7, 16
# Multiples of these fill a cube evenly (Kronecker sequences), in the first few dimensions best.
_STRIDES = np.array([(1 + math.sqrt(5)) / 2, *np.sqrt([2, 3, 7, 11, 13])])
_INNER_STRIDES = np.array([*1.1673039782614187 ** -np.arange(1, 5), *np.sqrt([2, 3, 7])])  # x^5 = x + 1


def densities(
    channels: Sequence[list[Term]], columns: Columns, grid: Mapping[str, NDArray], effort: int
) -> NDArray:
    """The sum of each channel's terms, by case, channel and point of the grid."""
    count = effort * 64 * min(3, max(term.draws for terms in channels for term in terms)) or 1
    size = max(map(len, grid.values()), default=1)

    def total(weight: NDArray, factor: NDArray) -> NDArray:
        if np.isnan(sums := _contracted(weight, factor)).any():
            # Where there are no binaries, the model need not make sense.
            sums = _contracted(np.where(factor == 0, 0, weight), np.where(weight == 0, 0, factor))
        return sums

    return _each_channel(channels, columns, grid, (count, 1), effort, size, total)


def smoothed(
    channels: Sequence[list[Term]], columns: Columns, x: Node, grid: NDArray, effort: int
) -> NDArray:
    """The same, for an expression that is drawn."""

    def total(weight: NDArray, values: NDArray) -> NDArray:
        weight, values = (part.reshape(len(part), -1) for part in np.broadcast_arrays(weight, values))
        return smooth_density(values, weight / weight.shape[1], grid, x)

    return _each_channel(channels, columns, {}, (64 * effort, 64 * effort), effort, len(grid), total)


def extremes(terms: list[Term], columns: Columns) -> NDArray:
    """Values of a drawn expression from far out in both its tails."""
    corners = np.array(np.meshgrid(*[[1e-3, 0.5, 1 - 1e-3], [1e-5, 0.5, 1 - 1e-5]])).reshape(2, 1, -1, 1, 1)
    shares = {
        share(i, inner).value: corners[min(i, 1)] for i in range(_MOST_DRAWN) for inner in (False, True)
    }
    roots = [node for term in terms for node in (term.weight, term.factor)]
    found: list[NDArray] = []

    def search(numeric: Numeric, rows: slice) -> None:
        values = numeric.values(roots, _rows(columns, rows) | shares)
        found.extend(
            value[weight > 0] for weight, value in map(np.broadcast_arrays, values[::2], values[1::2])
        )

    search(first := Numeric(), slice(1))
    _in_parts(search, case_count(columns), first.largest)
    return np.concatenate(found)


def case_count(columns: Columns) -> int:
    return max(map(len, columns.values()), default=1)


def _rows(columns: Columns, rows: slice) -> dict[str, NDArray]:
    return {name: values[rows].reshape(-1, 1, 1, 1) for name, values in columns.items()}


def _contracted(weight: NDArray, factor: NDArray) -> NDArray:
    draws = max(weight.shape[1], factor.shape[1])
    return np.einsum("cdng,cdng->cg", weight, factor) / draws


def _each_channel(
    channels: Sequence[list[Term]],
    columns: Columns,
    grid: Mapping[str, NDArray],
    wanted: tuple[int, int],
    effort: int,
    size: int,
    total: Callable[[NDArray, NDArray], NDArray],
) -> NDArray:
    """All channels are one graph, so what they share is done once."""
    cases = case_count(columns)
    roots = [node for terms in channels for term in terms for node in (term.weight, term.factor)]
    used = frozenset().union(*(root.free for root in roots))
    # Each case shifts the lattice by its own amount, so that what error is left averages out of the bands.
    shifts = np.random.default_rng(0).random((cases, 2 * _MOST_DRAWN))
    # What is one number in each case is done first, for many cases at once.
    scalars = frontier(roots, lambda node: node.free <= columns.keys() and node.op not in TABLES)
    known = np.zeros((len(scalars), cases, 1, 1, 1))
    output = np.zeros((cases, len(channels), size))

    def prepare(numeric: Numeric, rows: slice) -> None:
        for column, values in zip(known, numeric.values(scalars, _rows(columns, rows)), strict=True):
            column[rows] = values

    def fill(counts: NDArray, numeric: Numeric, rows: slice) -> None:
        symbols = {name: values.reshape(1, 1, 1, -1) for name, values in grid.items()}
        for index, (name, steps) in enumerate(_lattice(*counts).items()):
            if name in used:
                shifted = steps + shifts[rows, index].reshape(-1, 1, 1, 1)
                symbols[name] = shifted - np.floor(shifted)
        ready = {
            node: x != 0 if node.is_condition else x for node, x in zip(scalars, known[:, rows], strict=True)
        }
        values = (np.asarray(value, float) for value in numeric.values(roots, symbols, ready))
        with np.errstate(all="ignore"):
            for channel, terms in enumerate(channels):
                output[rows, channel] = sum(total(next(values), next(values)) for _ in terms)

    prepare(first := Numeric(), slice(1))
    _in_parts(prepare, cases, first.largest)
    # The first case shows how many draws there is time for.
    counts = np.minimum(wanted, _FEWEST_DRAWS)
    while True:
        fill(counts, first := Numeric(), slice(1))
        room = int((_CASE_SIZE * effort**1.5 / first.largest) ** (1 / 2 if wanted[1] > 1 else 1))
        if room < 2 or (counts == wanted).all():
            break
        counts = np.minimum(wanted, counts * room)
    _in_parts(partial(fill, counts), cases, first.largest)
    return output


def _lattice(outer_count: int, inner_count: int) -> dict[str, NDArray]:
    """For each share, numbers whose fractional parts fill the unit cube evenly."""
    outer = np.arange(outer_count).reshape(1, -1, 1, 1)
    inner = outer * inner_count + np.arange(inner_count)
    return {
        **{share(i).value: outer * stride for i, stride in enumerate([1 / outer_count, *_STRIDES])},
        **{share(i, is_inner=True).value: inner * stride for i, stride in enumerate(_INNER_STRIDES)},
    }


def _in_parts(work: Callable[[Numeric, slice], None], cases: int, case_size: int) -> None:
    """Does all cases but the first."""
    at_once = max(1, _ARRAY_SIZE // case_size)
    with ThreadPoolExecutor(_THREADS) as pool:
        list(pool.map(lambda start: work(Numeric(), slice(start, start + at_once)), range(1, cases, at_once)))
