"""Reverse-mode differentiation of a graph, in which a branch that is not taken leaves no NaN behind."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from popdsl.algebra.closure import TABLES
from popdsl.algebra.graph import Node, topological
from popdsl.algebra.operations import Operations


def pull_back(
    seeds: Sequence[tuple[Node, Array]],
    values: Mapping[Node, Array],
    leaves: Sequence[Node],
    operations: Operations,
    fixed: Sequence[Node] = (),
) -> list[Array]:
    """The gradient with respect to `leaves`. A node whose cotangent is 0 passes on 0, even if its slope is NaN."""
    inputs, is_single = {*leaves, *fixed}, operations.dtype is np.float32
    order = [node for node in topological([root for root, _ in seeds], inputs) if node not in inputs]
    active = set(leaves)
    fragile: set[Node] = set()
    for node in order:
        if not node.is_condition and node.op != "ensure" and any(arg in active for arg in node.args):
            active.add(node)
        if _is_fragile(node) or not fragile.isdisjoint(node.args):
            fragile.add(node)
    cotangents: dict[Node, Array] = {}
    # Where all that touches the leaves has one shape, their cotangents can be summed last, and together.
    shapes = {
        jnp.shape(values[node]) for node in order if node in active and not inputs.isdisjoint(node.args)
    }
    is_uniform = len(shapes | {seed.shape for _, seed in seeds}) == 1

    def accumulate(node: Node, cotangent: Array) -> None:
        cotangents[node] = cotangents[node] + cotangent if node in cotangents else cotangent

    for root, seed in seeds:
        accumulate(root, seed)
    for node in reversed(order):
        if node in cotangents and node in active:
            wanted = [index for index, arg in enumerate(node.args) if arg in active]
            args, cotangent = [values[arg] for arg in node.args], cotangents[node]
            if len(wanted) > 1 and (is_single or not cotangent.ndim):
                cotangent = jax.lax.optimization_barrier(cotangent)  # or XLA computes it again for each use
            is_sturdy = is_single and node.op in ("mul", "where") and node not in fragile
            for index, part in zip(
                wanted, _slopes(node, args, wanted, cotangent, operations, is_sturdy), strict=True
            ):
                arg = node.args[index]
                accumulate(
                    arg, part if arg in inputs and is_uniform else _summed([part], jnp.shape(values[arg]))[0]
                )
    slopes = [cotangents.get(leaf, jnp.zeros_like(values[leaf])) for leaf in leaves]
    groups = defaultdict(list)
    for index, (leaf, slope) in enumerate(zip(leaves, slopes, strict=True)):
        groups[slope.shape, jnp.shape(values[leaf]), index if is_single else None].append(index)
    for (_, shape, _), members in groups.items():
        for index, total in zip(members, _summed([slopes[index] for index in members], shape), strict=True):
            slopes[index] = total
    return slopes


def _summed(arrays: list[Array], shape: tuple[int, ...]) -> list[Array]:
    """Undoes a broadcast from `shape`. Several sums make one loop, which is slower but quick to compile."""
    extra = arrays[0].ndim - len(shape)
    axes = [axis for axis, size in enumerate(arrays[0].shape) if axis < extra or size != shape[axis - extra]]
    if len(arrays) == 1 or not axes:
        return [array.sum(axes).reshape(shape) for array in arrays]
    zeros = [np.zeros((), array.dtype) for array in arrays]
    return [
        total.reshape(shape)
        for total in jax.lax.reduce(arrays, zeros, lambda a, b: list(map(jnp.add, a, b)), axes)
    ]


def _slopes(
    node: Node,
    args: list[Array],
    wanted: list[int],
    cotangent: Array,
    operations: Operations,
    is_sturdy: bool,
) -> list[Array]:
    """The cotangents of the `wanted` arguments, not yet summed over the axes that they were broadcast along."""
    if node.op in ("add", "hold"):
        return [cotangent] * len(wanted)
    if node.op in ("min", "max"):
        result, shares = operations(node, *args), []
        for index in wanted:
            shares.append(jnp.where(args[index] == result, cotangent, 0))
            cotangent = jnp.where(args[index] == result, 0, cotangent)
        return shares

    def stretched(index: int) -> Array:
        is_whole = node.op in TABLES or node.args[index].op in TABLES
        return jnp.asarray(args[index]) if is_whole else jnp.broadcast_to(args[index], cotangent.shape)

    _, transposed = jax.vjp(partial(_with_replaced, operations, node, args, wanted), *map(stretched, wanted))
    silent = jnp.all(cotangent == 0) if node.op in TABLES else cotangent == 0
    if node.op == "pow" and 0 < node.value < 1:
        silent |= args[0] == 0  # as in sqrt(max(x, 0)), whose slope below 0 is 0 and not 0 * inf
    parts = zip(wanted, transposed(cotangent), strict=True)
    return [
        part if is_sturdy or node.args[index].op in TABLES else jnp.where(silent, 0, part)
        for index, part in parts
    ]


def _with_replaced(
    operations: Operations, node: Node, args: list[Array], wanted: list[int], *new: Array
) -> Array:
    replacements = dict(zip(wanted, new, strict=True))
    return operations(node, *(replacements.get(index, arg) for index, arg in enumerate(args)))


def _is_fragile(node: Node) -> bool:
    """Whether it is likely to be NaN or infinite somewhere. In single precision a miss only costs time."""
    return node.op in ("log", "pow") and node.args[0].low < 0 and (node.op == "log" or node.value % 1 != 0)
