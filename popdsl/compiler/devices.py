"""Runs a function of one parameter point at many, in the way that suits the devices that JAX sees."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np
from jax import Array
from jax.custom_batching import custom_vmap, sequential_vmap
from jax.sharding import Mesh, NamedSharding, PartitionSpec

# An accelerator takes as many points at once as keep one value for each of their samples within this count.
_MOST_VALUES, _MOST_POINTS = 2**27, 256


def is_accelerated() -> bool:
    return jax.default_backend() != "cpu"


def gathers_vectors() -> bool:
    """Whether one quick instruction looks up many entries of a table."""
    features = np.show_config("dicts")["SIMD Extensions"].get("found", ())
    return is_accelerated() or not {"AVX512F", "X86_V4"}.isdisjoint(features)


def _mesh() -> Mesh:
    return Mesh(np.array(jax.local_devices()), ("points",))


def replicated[T](arrays: T) -> T:
    """With a copy on every device."""
    if jax.local_device_count() == 1:
        return arrays
    return jax.device_put(arrays, NamedSharding(_mesh(), PartitionSpec()))


def only_if_any(function: Callable[..., Any], flags: Array, *arguments: Any) -> Any:
    """`function(flags, *arguments)` if a flag is set, and else the last argument.

    Under `vmap` a plain `cond` would take both branches at every point.
    """

    def one(flags: Array, *arguments: Any) -> Any:
        return jax.lax.cond(flags.any(), lambda: function(flags, *arguments), lambda: arguments[-1])

    def many(size: int, is_batched: list, *arguments: Any) -> tuple[Any, Any]:
        axes = jax.tree.map(lambda batched: 0 if batched else None, tuple(is_batched))
        unchanged = jax.vmap(lambda *each: each[-1], axes, axis_size=size)(*arguments)
        in_turn = jax.vmap(sequential_vmap(one), axes, axis_size=size)
        result = jax.lax.cond(arguments[0].any(), lambda: in_turn(*arguments), lambda: unchanged)
        return result, jax.tree.map(lambda _: True, result)

    guarded = custom_vmap(one)
    guarded.def_vmap(many)
    return guarded(flags, *arguments)


class Batched:
    """Maps `function(shared, row)` over rows, which the devices divide between them.

    A processor takes one row after another, which keeps its cache warm; an accelerator takes many at once.
    """

    def __init__(self, function: Callable[[Any, Any], Any], values_per_row: int, rows_in_turn: int) -> None:
        at_once = int(np.clip(_MOST_VALUES // values_per_row, 1, _MOST_POINTS))
        self._size = jax.local_device_count() * (at_once if is_accelerated() else rows_in_turn)

        def each(shared: Any, rows: Any) -> Any:
            one = partial(function, shared)
            return jax.vmap(one)(rows) if is_accelerated() else jax.lax.map(one, rows)

        if jax.local_device_count() > 1:
            whole, split = PartitionSpec(), PartitionSpec("points")
            each = jax.shard_map(
                each, mesh=_mesh(), in_specs=(whole, split), out_specs=split, check_vma=False
            )
        self._each = jax.jit(each)

    def __call__(self, shared: Any, rows: Any) -> Any:
        """`shared` should be `replicated`. All batches have one size, so there is one compilation."""
        count = len(jax.tree.leaves(rows)[0])
        batches = (np.arange(start, start + self._size) % count for start in range(0, count, self._size))
        results = [
            jax.device_get(self._each(shared, jax.tree.map(lambda values, at=at: values[at], rows)))
            for at in batches
        ]
        return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *results)
