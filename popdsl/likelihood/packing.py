"""Lays ragged segments out in rows of one length, and the rows in blocks that fit a processor's cache."""

from collections.abc import Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from popdsl.algebra.graph import Node
from popdsl.compiler.execute import evaluate_columns
from popdsl.likelihood.points import CHUNK, LOG_WEIGHT, Points, Totals

BLOCK, ACCELERATOR_BLOCK = 8192, 2**21


class Packed(NamedTuple):
    """Each array has a row for each entry of `segment`. Padding repeats a point, with weight 0."""

    columns: tuple[Array, ...]
    exact_columns: tuple[Array | None, ...]  # in double precision, only where single lacks the range
    inclusion: Array | None
    segment: Array
    totals: Totals


def layout(sizes: NDArray, length: int, multiple: int) -> tuple[NDArray, NDArray, NDArray]:
    """For each slot its point and whether that is real, and for each row its segment."""
    rows = -(-sizes // length)
    rows[-1] += -rows.sum() % multiple
    segment = np.repeat(np.arange(len(sizes), dtype=np.int32), rows)
    offset = (np.arange(len(segment)) - (np.cumsum(rows) - rows)[segment])[:, None] * length + np.arange(
        length
    )
    real = offset < sizes[segment, None]
    return (np.cumsum(sizes) - sizes)[segment, None] + np.where(real, offset, 0), real, segment


def row_length(sizes: NDArray) -> int:
    """The power of two that best trades padding against the cost of starting a row."""
    return min((2**n for n in range(5, 11)), key=lambda length: (-(-sizes // length)).sum() * (length + 8))


def pack(points: Points, nodes: tuple[Node, ...], length: int, multiple: int) -> Packed:
    index, real, segment = layout(points.sizes, length, multiple)

    def chunks(node: Node) -> Iterator[tuple[slice, NDArray]]:
        for start in range(0, len(index), CHUNK // length):
            rows = slice(start, start + CHUNK // length)
            source = points.columns.take(index[rows], node.free)
            if LOG_WEIGHT.value in source:
                source[LOG_WEIGHT.value][~real[rows]] = -1e30
            yield rows, evaluate_columns(node, source)

    columns, exact_columns = [], []
    for node in nodes:
        narrow, is_lossy = np.empty(index.shape, bool if node.is_condition else np.float32), False
        for rows, values in chunks(node):
            with np.errstate(over="ignore"):
                narrow[rows] = values
            size = np.abs(narrow[rows], dtype=np.float32)
            is_lossy |= bool(
                (((size < 1e-37) & (values != 0)) | (np.isinf(size) & np.isfinite(values))).any()
            )
        columns.append(jnp.asarray(narrow))
        exact_columns.append(jnp.concatenate([values for _, values in chunks(node)]) if is_lossy else None)
    inclusion = None if points.inclusion is None else jnp.asarray(points.inclusion[index], np.float32)
    return Packed(
        tuple(columns), tuple(exact_columns), inclusion, jnp.asarray(segment), jax.device_put(points.totals)
    )
