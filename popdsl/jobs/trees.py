"""Trees of arrays as bytes, without pickle, and their hashes."""

import hashlib
import json
import sys
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray


def to_bytes(tree: Any) -> bytes:
    """One line of JSON for the structure, then the arrays."""
    arrays: list[bytes] = []

    def outline(node: Any) -> list:
        if isinstance(node, jax.Array | np.ndarray | np.generic):
            arrays.append(np.asarray(node).tobytes())
            return ["jax" if isinstance(node, jax.Array) else "numpy", node.dtype.str, node.shape]
        if isinstance(node, dict):
            return ["dict", [[name, outline(value)] for name, value in node.items()]]
        if hasattr(node, "_fields"):
            return ["named", type(node).__module__, type(node).__name__, list(map(outline, node))]
        if isinstance(node, tuple | list):
            return [type(node).__name__, list(map(outline, node))]
        return ["plain", node]

    return b"".join([json.dumps(outline(tree)).encode(), b"\n", *arrays])


def from_bytes(data: bytes) -> Any:
    position = data.index(b"\n") + 1

    def built(outline: list) -> Any:
        nonlocal position
        match outline:
            case ["jax" | "numpy" as kind, dtype, shape]:
                array = np.frombuffer(data, dtype, int(np.prod(shape)), position).reshape(shape).copy()
                position += array.nbytes
                return jnp.asarray(array) if kind == "jax" else array[()]
            case ["dict", items]:
                return {name: built(value) for name, value in items}
            case ["named", module, name, parts]:
                # This imports nothing, runs none of the class's code, and fails for all but a kind of tuple.
                return tuple.__new__(vars(sys.modules[module])[name], map(built, parts))
            case ["tuple" | "list" as kind, parts]:
                return (tuple if kind == "tuple" else list)(map(built, parts))
        return outline[1]

    return built(json.loads(data[:position]))


def rough_hash(tree: Any) -> bytes:
    """It is blind to the last bits of a float, in which two kinds of processor differ."""
    digest = hashlib.sha256()
    for leaf in map(np.asarray, jax.tree.leaves(tree)):
        digest.update(f"{leaf.dtype.str}{leaf.shape}".encode())
        digest.update((_rounded(leaf) if leaf.dtype.kind == "f" else leaf).tobytes())
    return digest.digest()


def _rounded(values: NDArray) -> NDArray:
    """A larger array needs fewer bits of each value to tell it apart, and has more that may round the other way."""
    dropped = 52 - max(16, 32 - values.size.bit_length())
    return (values.astype(np.float64).ravel().view(np.uint64) + (1 << dropped - 1)) >> dropped
