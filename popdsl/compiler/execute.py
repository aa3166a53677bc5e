"""Runs expression graphs in JAX."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

import popdsl.compiler.settings  # noqa: F401
from popdsl.algebra.build import symbol
from popdsl.algebra.closure import TABLES, Body, reopened
from popdsl.algebra.graph import Node, fold, topological
from popdsl.algebra.operations import LOG_LIMIT, Operations, evaluate
from popdsl.compiler import distances, fastmath, quadrature, splines
from popdsl.compiler.devices import gathers_vectors
from popdsl.compiler.gradient import pull_back
from popdsl.compiler.normaliser import integral

_CHUNK = 512


class Double(Operations):
    """Every operation, in float64."""

    def __init__(self, dtype: Any = np.float64, rule: quadrature.Rule = quadrature.FINE) -> None:
        super().__init__(jnp, "jax.scipy.special", dtype)
        self.rule = rule

    def _unpack(self, node: Node, args: Sequence[Array]) -> tuple[quadrature.Function, list[Array]]:
        """The body of `node` as a function of points with two extra axes, and the arguments of the node itself."""
        body: Body = node.value[0]
        doubles = [DOUBLE.number(arg).reshape(() if node.op in TABLES else jnp.shape(arg)) for arg in args]
        own = len(args) - (len(body.slots) - 1)
        captured = [value[..., None, None] for value in doubles[own:]]

        def f(x: Array) -> Array:
            (result,) = run(
                [body.result], dict(zip(body.slots, [x, *captured], strict=True)), Double(rule=self.rule)
            )
            return jnp.broadcast_to(DOUBLE.number(result), jnp.broadcast_shapes(jnp.shape(result), x.shape))

        return f, doubles[:own]

    def op_betainc(self, node: Node, a: Array, b: Array, x: Array) -> Array:
        return self.number(_betainc(*jnp.broadcast_arrays(*map(DOUBLE.number, (a, b, x)))))

    def op_settled(self, node: Node, x: Array) -> Array:
        return jax.lax.optimization_barrier(x)

    def op_ranked(self, node: Node, *edges: Array) -> Array:
        return quadrature.ranked(*edges)[..., node.value]

    def op_integral(self, node: Node, *args: Array) -> Array:
        rule = quadrature.QUICK if node.op == "quick_integral" else self.rule

        def integrate(*args: Array) -> Array:
            f, edges = self._unpack(node, args)
            return quadrature.integrate(f, _split_line(*edges), rule)

        return self.number(_in_chunks(integrate, args))

    op_quick_integral = op_integral

    def op_total(self, node: Node, *args: Array) -> Array:
        body: Body = node.value[0]
        x, *inputs = symbol("#x"), symbol("#low"), symbol("#high"), *body.slots[1:]
        planned = integral(reopened(body, [x, *inputs[2:]]), x, *inputs[:2])
        return self.number(run([planned], dict(zip(inputs, args, strict=True)), Double(rule=self.rule))[0])

    def op_on_redshifts(self, node: Node, *args: Array) -> Array:
        return self._unpack(node, args)[0](jnp.asarray(distances.GRID)[None])[0]

    def op_series_terms(self, node: Node, hubble_distance: Array, stretch: Array) -> Array:
        return distances.series_terms(hubble_distance, stretch, node.value)

    def op_series(self, node: Node, terms: Array, t: Array) -> Array:
        return distances.series(terms[node.value], t)

    def op_spline(self, node: Node, t: Array, *coefficients: Array) -> Array:
        if any(jnp.size(value) > 1 for value in coefficients):
            return super().op_spline(node, t, *coefficients)
        shape = jnp.broadcast_shapes(*map(jnp.shape, (t, *coefficients)))
        table = jnp.concatenate([jnp.ravel(value) for value in coefficients])
        return splines.piecewise(table, t, by_choice=self.dtype is np.float32).reshape(shape)

    def op_precise(self, node: Node, *args: Array) -> Array:
        body: Body = node.value[0]
        return self.number(run([body.result], dict(zip(body.slots, args, strict=True)))[0])

    def op_accurate(self, node: Node, condition: Array) -> Array:
        """1, or NaN where a shortcut is not accurate enough for the rule."""
        return self.op_ensure(node, (condition != 0) | (self.rule is quadrature.COARSE))

    def op_or_integral(self, node: Node, shortcut: Array, *args: Array) -> Array:
        """A normaliser by a shortcut, and where that gave NaN by its own integral. In single precision the NaN
        stays, and has the block done again in double."""
        if self.dtype is np.float32:
            return shortcut

        def slowly() -> Array:
            total = self.op_integral(node, *args)
            return jnp.where(jnp.isnan(shortcut), (total != 0) / jnp.where(total == 0, 1, total), shortcut)

        return jax.lax.cond(jnp.isnan(shortcut).any(), slowly, lambda: shortcut)

    def op_quantile(self, node: Node, *args: Array) -> Array:
        f, (u, *edges) = self._unpack(node, args)
        return quadrature.invert(f, _split_line(*edges), u)

    def op_root(self, node: Node, *args: Array) -> Array:
        def root(*args: Array) -> Array:
            f, (low, high) = self._unpack(node, args)
            return quadrature.root(f, low, high, node.value[1])

        return self.number(_in_chunks(root, args))

    def op_table(self, node: Node, *args: Array) -> Array:
        f, edges = self._unpack(node, args)
        return quadrature.tabulate(f, quadrature.ranked(*edges), self.rule)

    def op_running_table(self, node: Node, *args: Array) -> Array:
        f, (before, *edges) = self._unpack(node, args)
        return quadrature.tabulate_running(f, before, quadrature.ranked(*edges), self.rule)

    def op_lookup(
        self, node: Node, table: Array, piece: Array, after_start: Array, before_end: Array
    ) -> Array:
        steps, reach = table.shape[-1], quadrature.TABLE_REACH
        least = math.exp(-reach) * abs(after_start + before_end) + 1e-30
        below, above = (jnp.where(side > least, side, least) for side in (after_start, before_end))
        position = (self.library("log")(below / above) + reach) * (steps / (2 * reach))
        step = jax.lax.stop_gradient(jnp.clip(jnp.floor(position), 0, steps - 1))
        index = (piece * steps + step).astype(jnp.int32)
        if self.dtype is np.float32 and not gathers_vectors():
            # Or LLVM does all the work that leads up to the index one sample at a time, as it does the lookup.
            index = jax.lax.optimization_barrier(index)
        value, rise = (
            row.ravel().at[index].get(mode="promise_in_bounds", wrap_negative_indices=False) for row in table
        )
        return value + rise * (position - step)


class Single(Double):
    """For the work that is done at every sample."""

    def __init__(self) -> None:
        super().__init__(np.float32)

    def library(self, name: str) -> Callable[..., Array]:
        return _FAST.get(name) or super().library(name)

    def op_exp(self, node: Node, x: Array) -> Array:
        return fastmath.exp_of_small(x) if node.args[0].high < 88 else fastmath.exp(x)

    def op_rough_erf(self, node: Node, x: Array) -> Array:
        return fastmath.erf(x, is_positive=node.args[0].low >= 0)

    def op_log(self, node: Node, x: Array) -> Array:
        extreme = jnp.where(x == 0, -LOG_LIMIT, jnp.where(x > 0, LOG_LIMIT, np.float32(np.nan)))
        return jnp.where((x > 0) & (x < jnp.inf), fastmath.log_of_ordinary(x), extreme)


# The other operations use these only where the arguments are known to be in range.
_FAST: dict[str, Callable[..., Array]] = {
    "exp": fastmath.exp_of_small,
    "log": fastmath.log_of_ordinary,
    "erfcx": fastmath.erfcx,
    "gammaln": fastmath.gammaln,
}
DOUBLE, SINGLE = Double(), Single()


def _in_chunks(function: Callable[..., Array], args: Sequence[Array]) -> Array:
    """An integral at every sample would not fit in memory at once."""
    shape = jnp.broadcast_shapes(*map(jnp.shape, args))
    if math.prod(shape) <= 8 * _CHUNK:
        return function(*args)
    flat = [jnp.broadcast_to(arg, shape).ravel() for arg in args]
    return jax.lax.map(lambda one: function(*one), flat, batch_size=_CHUNK).reshape(shape)


def _split_line(low: Array, high: Array, *inner: Array) -> Array:
    """With at least one inner edge, no piece is infinite at both ends."""
    return quadrature.ranked(low, high, *(inner or [jnp.zeros(())]))


@jax.custom_jvp
def _betainc(a: Array, b: Array, x: Array) -> Array:
    return jax.scipy.special.betainc(a, b, x)


# JAX has no derivative with respect to the shapes.
_betainc.defjvps(
    lambda tangent, _, a, b, x: (
        tangent * (_betainc(a * 1.00001, b, x) - _betainc(a * 0.99999, b, x)) / (2e-5 * a)
    ),
    lambda tangent, _, a, b, x: (
        tangent * (_betainc(a, b * 1.00001, x) - _betainc(a, b * 0.99999, x)) / (2e-5 * b)
    ),
    lambda tangent, _, a, b, x: tangent * jax.scipy.stats.beta.pdf(x, a, b),
)


def run(roots: Sequence[Node], inputs: Mapping[Node, Array], operations: Double = DOUBLE) -> list[Array]:
    """The values of `roots`, as a function of the floating-point `inputs` that JAX can differentiate in reverse."""
    leaves = list(inputs)

    def values(arrays: Sequence[Array]) -> dict[Node, Array]:
        return fold(roots, dict(zip(leaves, arrays, strict=True)), operations)

    @jax.custom_vjp
    def function(*arrays: Array) -> list[Array]:
        results = values(arrays)
        return [operations.number(results[root]) for root in roots]

    def backward(arrays: Sequence[Array], cotangents: list[Array]) -> tuple[Array, ...]:
        return tuple(pull_back(list(zip(roots, cotangents, strict=True)), values(arrays), leaves, operations))

    function.defvjp(lambda *arrays: (function(*arrays), arrays), backward)
    return function(*map(operations.number, inputs.values()))


def run_at(roots: Sequence[Node], symbols: Mapping[str, Any], operations: Double = DOUBLE) -> list[Array]:
    """`run`, with the inputs given by name."""
    inputs = {node: symbols[node.value] for node in topological(roots) if node.op == "symbol"}
    return run(roots, inputs, operations)


def evaluate_columns(node: Node, columns: Mapping[str, NDArray]) -> NDArray:
    """An expression of the data alone. NumPy does it, unless it holds an integral."""
    if not any(isinstance(part.value, tuple) or part.op == "ranked" for part in topological([node])):
        return evaluate([node], columns)[0]
    shape = columns[min(node.free)].shape
    flat = {name: columns[name].ravel() for name in node.free}
    values = np.asarray(jax.lax.map(lambda point: run_at([node], point)[0], flat, batch_size=1024)).reshape(
        shape
    )
    return values != 0 if node.is_condition else values
