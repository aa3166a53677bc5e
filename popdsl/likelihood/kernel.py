"""The fused pass over all points: their weights, and each segment's sums of weights and of their products.

It runs in single precision. A segment whose sums leave that range is done again in double precision.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import combinations_with_replacement
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_batching import sequential_vmap
from numpy.typing import NDArray

from popdsl.algebra.build import exp, mul
from popdsl.algebra.closure import TABLES
from popdsl.algebra.graph import Node, fold, make, topological
from popdsl.compiler.devices import is_accelerated, only_if_any
from popdsl.compiler.execute import DOUBLE, SINGLE, Double, run_at
from popdsl.compiler.gradient import pull_back
from popdsl.compiler.quadrature import COARSE
from popdsl.compiler.staging import stage
from popdsl.likelihood.packing import ACCELERATOR_BLOCK, BLOCK, Packed, layout, pack, row_length
from popdsl.likelihood.points import DATA, LOG_WEIGHT, Points

# Below this sum of squares, or with a factor beyond this size, single precision may have lost weight.
_SMALLEST_SQUARES, _LARGEST_SCALAR = 1e-24, 1e12
_COSTLY = ("exp", "log", "rough_erf", "erfcx", "damping", "taper_logit", "lookup", "series", "spline")
_LANES, _MOST_AT_ONCE = 2, 2**21


class Sums(NamedTuple):
    """By segment, in units of exp(log_scale)."""

    log_scale: Array  # (segments,)
    weights: Array  # (segments, outputs)
    products: Array  # (segments, pairs of outputs), in the order of `pairs`


class Scalars(NamedTuple):
    """What depends on the parameters alone."""

    numbers: Array
    tables: list[Array]

    def narrowed(self) -> "Scalars":
        """Finished before the pass over the points starts, so that none of their work moves into it."""
        return lax.optimization_barrier(jax.tree.map(SINGLE.number, self))


def pairs(count: int) -> list[tuple[int, int]]:
    return list(combinations_with_replacement(range(count), 2))


class Kernel:
    def __init__(self, outputs: Sequence[Node], points: Points) -> None:
        # A weight that has simplified to 0 still needs a value at every point.
        outputs = [
            node if node.free & LOG_WEIGHT.free else mul(make("hold", [node]), exp(LOG_WEIGHT))
            for node in outputs
        ]
        self.staged = stage(outputs, DATA)
        self.n_segments = len(points.sizes)
        self._length = row_length(points.sizes)
        block = ACCELERATOR_BLOCK if is_accelerated() else BLOCK
        self._block_rows = max(1, min(block, len(points) // (2 * _LANES)) // self._length)
        self.data = self.pack(points)
        _, self._real, _ = layout(points.sizes, self._length, self._block_rows * _LANES)
        self.shape = self._real.shape
        self._leaves = [*self.staged.scalars, *self.staged.columns]
        inner = [node for node in topological(self.staged.outputs, self._leaves) if node not in self._leaves]
        # XLA fuses all that leads to one result into one loop, and repeats whatever several results share.
        self._kept_for_gradient = {
            node
            for node in inner
            if node.args and not node.is_condition and (node.op in _COSTLY or _divides(node))
        }
        self._kept_for_outputs = {node for node in inner if node.op == "hold" and len(outputs) > 1}

        self._rows = jax.custom_vjp(lambda scalars, data: self._forward(scalars, data)[0])
        self._rows.defvjp(
            self._forward, lambda saved, cotangent: (sequential_vmap(self._gradient)(*saved, cotangent), None)
        )

    def sums(self, parameters: Mapping[str, Array], data: Packed) -> Sums:
        """Exact, and differentiable in reverse mode."""
        rows = self._rows(self._scalars(parameters), data._replace(totals=None))  # type: ignore[arg-type]
        return self._by_segment(rows, data)

    def quick_sums(self, parameters: Mapping[str, Array], data: Packed) -> Sums:
        """In single precision alone and with coarse tables, for guiding a search."""
        scalars = self._scalars(parameters, Double(rule=COARSE))
        return self._by_segment(self._single_rows(scalars, data), data)

    def weights(self, parameters: Mapping[str, Array], data: Packed, double: bool = False) -> list[Array]:
        """Of each point. In single precision those of an outlying event may underflow."""
        return (self._double_weights if double else self._single_weights)(self._scalars(parameters), data)

    def pack(self, points: Points) -> Packed:
        return pack(points, self.staged.columns, self._length, self._block_rows * _LANES)

    def unpack(self, values: Array) -> NDArray:
        """From the layout of `data` to one value for each point."""
        return np.asarray(values)[self._real]

    def _evaluate(
        self, scalars: Scalars, columns: Sequence[Array], operations: Double, kept: set[Node]
    ) -> dict[Node, Array]:
        numbers, tables = iter(scalars.numbers), iter(scalars.tables)
        each = [next(tables if node.op in TABLES else numbers) for node in self.staged.scalars]
        inputs = zip(self._leaves, [*each, *columns], strict=True)
        known = {
            node: value != 0 if node.is_condition else operations.number(value) for node, value in inputs
        }

        def step(node: Node, *args: Array) -> Array:
            return (
                lax.optimization_barrier(operations(node, *args)) if node in kept else operations(node, *args)
            )

        return fold(self.staged.outputs, known, step)

    def _single_weights(self, scalars: Scalars, data: Packed) -> list[Array]:
        values = self._evaluate(scalars.narrowed(), data.columns, SINGLE, self._kept_for_outputs)
        return [lax.optimization_barrier(values[output]) for output in self.staged.outputs]

    def _double_weights(self, scalars: Scalars, data: Packed) -> list[Array]:
        values = self._evaluate(scalars, _widest(data), DOUBLE, set())
        return lax.optimization_barrier([values[output] for output in self.staged.outputs])

    def _single_rows(self, scalars: Scalars, data: Packed) -> Sums:
        return _row_sums(self._single_weights(scalars, data), jnp.zeros(len(data.segment)), data.inclusion)

    def _rows_in_parts(self, scalars: Scalars, data: Packed) -> Sums:
        """The system would clear larger intermediate arrays afresh at every call."""
        total = len(data.segment)
        count = -(-total * self._length // _MOST_AT_ONCE)
        if count == 1 or is_accelerated():
            return self._single_rows(scalars, data)
        size = -(-total // count)

        def fill(index: Array, rows: Sums) -> Sums:
            # JAX moves a slice back that would pass the end, so the last part overlaps the one before.
            part = jax.tree.map(lambda array: lax.dynamic_slice_in_dim(array, index * size, size), data)
            put = partial(lax.dynamic_update_slice_in_dim, start_index=index * size, axis=0)
            return jax.tree.map(put, rows, self._single_rows(scalars, part))

        empty = jax.tree.map(jnp.zeros_like, jax.eval_shape(self._single_rows, scalars, data))
        return lax.fori_loop(0, count, fill, empty)

    def _double_rows(self, scalars: Scalars, block: Packed) -> Sums:
        weights = self._double_weights(scalars, block)
        peak = jnp.max(jnp.abs(sum(weights)), axis=-1)
        scale = jnp.where(peak > 0, peak, 1)
        log_scale = jnp.where(peak == 0, -1e4, jnp.log(scale))
        return _row_sums([weight / scale[:, None] for weight in weights], log_scale, block.inclusion)

    def _forward(self, scalars: Scalars, data: Packed) -> tuple[Sums, tuple]:
        safe_rows = self._safe_rows if is_accelerated() else sequential_vmap(self._safe_rows)
        rows, was_redone = safe_rows(scalars, data)
        return rows, (scalars, data, rows.log_scale, was_redone)

    def _safe_rows(self, scalars: Scalars, data: Packed) -> tuple[Sums, Array]:
        data = lax.optimization_barrier(data)  # where the data are constants, XLA must not fold them
        rows = self._rows_in_parts(scalars, data)
        squares = jax.ops.segment_sum(rows.products.sum(-1), data.segment, self.n_segments)
        sizes = abs(scalars.numbers)
        unsafe = ~((squares > _SMALLEST_SQUARES) & (squares < 1e37))[data.segment]
        unsafe |= jnp.any((sizes > _LARGEST_SCALAR) & (sizes < jnp.inf))
        return only_if_any(self._redone, unsafe, scalars, data, rows), unsafe.any()

    def _redone(self, unsafe: Array, scalars: Scalars, data: Packed, rows: Sums) -> Sums:
        def redo(block: Packed, old: Sums, flags: Array) -> Sums:
            return lax.cond(flags.any(), lambda: self._double_rows(scalars, block), lambda: old)

        redone = lax.map(lambda parts: redo(*parts), self._in_blocks((data, rows, unsafe)))
        return jax.tree.map(lambda new, old: new.reshape(old.shape), redone, rows)

    def _in_blocks[T](self, arrays: T) -> T:
        return jax.tree.map(lambda array: array.reshape(-1, self._block_rows, *array.shape[1:]), arrays)

    def _gradient(
        self, scalars: Scalars, data: Packed, log_scale: Array, was_redone: Array, cotangent: Sums
    ) -> Scalars:
        """Block by block, so that the intermediate values stay in the cache."""
        blocks = self._in_blocks((lax.optimization_barrier(data), log_scale, cotangent))
        count, block_gradient = len(blocks[1]), jax.jit(self._block_gradient, static_argnums=0)

        def total(operations: Double, inputs: Scalars, start: int, stop: int) -> Scalars:
            def add_block(index: Array, sums: Scalars) -> Scalars:
                block = jax.tree.map(
                    lambda array: lax.dynamic_index_in_dim(array, index, keepdims=False), blocks
                )
                return jax.tree.map(jnp.add, sums, block_gradient(operations, inputs, *block))

            return lax.fori_loop(start, stop, add_block, jax.tree.map(jnp.zeros_like, scalars))

        # Loops that share nothing run on separate cores.
        narrow, share = scalars.narrowed(), count // _LANES
        lanes = [total(SINGLE, narrow, lane * share, (lane + 1) * share) for lane in range(_LANES)]
        quick = jax.tree.map(lambda *parts: sum(parts), *lanes)
        usable = ~was_redone & jnp.isfinite(sum(part.sum() for part in jax.tree.leaves(quick)))
        return lax.cond(usable, lambda: quick, lambda: total(DOUBLE, scalars, 0, count))

    def _block_gradient(
        self, operations: Double, scalars: Scalars, block: Packed, log_scale: Array, cotangent: Sums
    ) -> Scalars:
        single = operations is SINGLE
        columns = lax.optimization_barrier(block.columns) if single else _widest(block)
        values = self._evaluate(scalars, columns, operations, self._kept_for_gradient if single else set())
        (output,) = self.staged.outputs
        unit = jnp.exp(jnp.where(log_scale > -1e4, -log_scale, 0))[:, None]
        linear, quadratic, unit = map(operations.number, (cotangent.weights, cotangent.products, unit))
        quadratic = quadratic if block.inclusion is None else quadratic * block.inclusion
        seed = (linear + 2 * quadratic * (values[output] * unit)) * unit
        leaves = [node for node in self.staged.scalars if not node.is_condition]
        slopes = dict(
            zip(leaves, pull_back([(output, seed)], values, leaves, operations, self._leaves), strict=True)
        )
        return jax.tree.map(
            DOUBLE.number,
            self._gathered(
                [slopes[node] if node in slopes else operations.number(0) for node in self.staged.scalars]
            ),
        )

    def _scalars(self, parameters: Mapping[str, Array], operations: Double = DOUBLE) -> Scalars:
        return self._gathered(run_at(self.staged.scalars, parameters, operations))

    def _gathered(self, values: list[Array]) -> Scalars:
        return Scalars(
            jnp.array([value for value in values if not value.ndim]),
            [value for value in values if value.ndim],
        )

    def _by_segment(self, rows: Sums, data: Packed) -> Sums:
        add = partial(jax.ops.segment_sum, segment_ids=data.segment, num_segments=self.n_segments)
        row_scale = lax.stop_gradient(rows.log_scale)
        log_scale = jnp.maximum(jax.ops.segment_max(row_scale, data.segment, self.n_segments), -1e4)
        factor = jnp.exp(row_scale - log_scale[data.segment])[:, None]
        return Sums(log_scale, add(rows.weights * factor), add(rows.products * factor**2))


def _row_sums(weights: Sequence[Array], log_scale: Array, inclusion: Array | None) -> Sums:
    products = [weights[i] * weights[j] for i, j in pairs(len(weights))]
    if inclusion is not None:
        # Left to itself, XLA hands these to a library that is slow on short rows.
        products = lax.optimization_barrier([product * inclusion for product in products])
    totals = (jnp.stack([part.sum(-1) for part in parts], axis=-1) for parts in (weights, products))
    return Sums(log_scale, *map(DOUBLE.number, totals))


def _widest(block: Packed) -> list[Array]:
    return [
        narrow if wide is None else wide
        for narrow, wide in zip(block.columns, block.exact_columns, strict=True)
    ]


def _divides(node: Node) -> bool:
    return node.op == "pow" and node.value < 0
