"""What each primitive operation computes, written once for NumPy and JAX alike."""

import importlib
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np

from popdsl.algebra.graph import Node, fold, topological

Array = Any

# Stands for an infinite logarithm, so that 0^0 = exp(0 * log 0) is 1 rather than NaN.
LOG_LIMIT = 1e30

_TAKES_CONDITIONS = {"mul": slice(None), "or": slice(None), "not": slice(None), "ensure": slice(None),
                     "where": slice(1)}  # fmt: skip
_SPECIAL = {"erf", "erfc", "erfcx", "ndtri", "gammaln", "betainc", "spence"}


class Operations:
    """Evaluates nodes in one precision. A method `op_name(node, *args)` is the operation `name`."""

    def __init__(self, xp: Any = np, special: str = "scipy.special", dtype: Any = np.float64) -> None:
        self.xp, self.special, self.dtype = xp, special, dtype

    def __call__(self, node: Node, *args: Array) -> Array:
        kept = range(len(args))[_TAKES_CONDITIONS.get(node.op, slice(0))]
        cast = [
            self.number(value) if arg.is_condition and index not in kept else value
            for index, (arg, value) in enumerate(zip(node.args, args, strict=True))
        ]
        method = getattr(self, f"op_{node.op}", None)
        return method(node, *cast) if method else self.library(node.op)(*cast)

    def library(self, name: str) -> Callable[..., Array]:
        return getattr(importlib.import_module(self.special) if name in _SPECIAL else self.xp, name)

    def number(self, value: Array) -> Array:
        return self.xp.asarray(value, dtype=self.dtype)

    def op_constant(self, node: Node) -> Array:
        return self.dtype(node.value)

    def op_add(self, node: Node, *terms: Array) -> Array:
        return reduce(self.xp.add, terms)

    def op_mul(self, node: Node, *factors: Array) -> Array:
        """A false condition makes the product 0, whatever the other factors are."""
        masks = [value for arg, value in zip(node.args, factors, strict=True) if arg.is_condition]
        rest = [value for arg, value in zip(node.args, factors, strict=True) if not arg.is_condition]
        if not masks:
            return reduce(self.xp.multiply, rest)
        mask = reduce(self.xp.logical_and, masks)
        return self.xp.where(mask, reduce(self.xp.multiply, rest), 0) if rest else mask

    def op_pow(self, node: Node, base: Array) -> Array:
        exponent = node.value
        if exponent == 0.5:
            return self.xp.sqrt(base)
        return base ** (int(exponent) if abs(exponent) < 100 and exponent % 1 == 0 else exponent)

    def op_log(self, node: Node, x: Array) -> Array:
        return self.xp.clip(self.library("log")(x), -LOG_LIMIT, LOG_LIMIT)

    def op_min(self, node: Node, *values: Array) -> Array:
        return reduce(self.xp.minimum, values)

    def op_max(self, node: Node, *values: Array) -> Array:
        return reduce(self.xp.maximum, values)

    def op_unequal(self, node: Node, a: Array, b: Array) -> Array:
        return a != b

    def op_or(self, node: Node, *conditions: Array) -> Array:
        return reduce(self.xp.logical_or, conditions)

    def op_not(self, node: Node, condition: Array) -> Array:
        return self.xp.logical_not(condition)

    def op_ensure(self, node: Node, condition: Array) -> Array:
        return self.xp.where(condition, self.dtype(1), self.dtype(np.nan))

    def op_hold(self, node: Node, x: Array) -> Array:
        return x

    op_settled = op_hold

    def op_rough_erf(self, node: Node, x: Array) -> Array:
        """An `erf` whose distance from 1 does not matter."""
        return self.library("erf")(x)

    def op_exprel(self, node: Node, x: Array) -> Array:
        """(exp(x) - 1) / x."""
        small = abs(x) < 1e-3
        safe = self.xp.where(small, 1, x)
        return self.xp.where(small, 1 + x * (1 / 2 + x * (1 / 6 + x / 24)), self.xp.expm1(safe) / safe)

    def op_total(self, node: Node, *args: Array) -> Array:
        """Only the compiler integrates."""
        return self.dtype(np.nan)

    def op_spline(self, node: Node, t: Array, *coefficients: Array) -> Array:
        """Cubic B-splines with knots at the whole numbers. The first is centred on -1."""

        def basis(centre: int) -> Array:
            outer, inner = (self.xp.maximum(reach - abs(t - centre), 0) for reach in (2, 1))
            return (outer * outer * outer - 4 * inner * inner * inner) / 6

        return sum(value * basis(centre) for centre, value in enumerate(coefficients, -1))

    def op_ramp(self, node: Node, x: Array) -> Array:
        """With `damping`, the halves of sigmoid(x) = exp(ramp(x)) * damping(x)."""
        return self.xp.where(x > 0, 0, x)

    def op_damping(self, node: Node, x: Array) -> Array:
        return 1 / (1 + self.library("exp")(self.xp.where(x > 0, -x, x)))

    def op_taper_logit(self, node: Node, distance: Array, inverse_width: Array) -> Array:
        u = self.xp.clip(distance * inverse_width, 1e-6, 1 - 1e-6)
        return (2 * u - 1) / (u * (1 - u))


NUMPY = Operations()


def evaluate(roots: Sequence[Node], symbols: Mapping[str, Array]) -> list[Array]:
    """The float64 values of `roots`, by NumPy."""
    known = {node: NUMPY.number(symbols[node.value]) for node in topological(roots) if node.op == "symbol"}
    with np.errstate(all="ignore"):
        values = fold(roots, known, NUMPY)
    return [values[root] for root in roots]
