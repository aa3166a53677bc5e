"""Constructors that keep expressions in a canonical form.

Sums and products are flat and sorted, like terms are collected, and the exponentials of a product are
merged into one. A condition is 0 or 1; as a factor it masks the rest of its product.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from popdsl.algebra.bounds import bounds_of
from popdsl.algebra.graph import EVERYWHERE, Interval, Node, fold, make
from popdsl.algebra.operations import NUMPY

Value = Node | float


def lift(value: Value) -> Node:
    if isinstance(value, Node):
        return value
    number = float(value) + 0.0
    return make("constant", value=number, bounds=EVERYWHERE if math.isnan(number) else (number, number))


ZERO, ONE, INFINITY = lift(0), lift(1), lift(math.inf)


def symbol(name: str, bounds: Interval = EVERYWHERE) -> Node:
    return make("symbol", value=name, bounds=bounds)


def apply(op: str, *values: Value, value: Any = None) -> Node:
    """A primitive operation, computed now if all its arguments are constants."""
    args = [lift(arg) for arg in values]
    node = make(op, args, value, bounds_of(op, args, value))
    if not all(arg.is_constant for arg in args):
        return node
    with np.errstate(all="ignore"):
        return lift(NUMPY(node, *(np.float64(arg.value) for arg in args)))


def terms(node: Node) -> tuple[Node, ...]:
    return node.args if node.op == "add" else (node,)


def factors(node: Node) -> tuple[Node, ...]:
    return node.args if node.op == "mul" else (node,)


def partition(nodes: Iterable[Node], test: Callable[[Node], bool]) -> tuple[list[Node], list[Node]]:
    """The nodes that pass `test`, and the others."""
    nodes = list(nodes)
    return [node for node in nodes if test(node)], [node for node in nodes if not test(node)]


def _commutative(op: str, args: Iterable[Node], empty: Node) -> Node:
    ordered = sorted(args, key=lambda node: (not node.is_constant, node.digest))
    if len(ordered) < 2:
        return ordered[0] if ordered else empty
    return make(op, ordered, bounds=bounds_of(op, ordered))


def _coefficient(node: Node) -> tuple[float, Node]:
    first, *rest = factors(node)
    return (first.value, _commutative("mul", rest, ONE)) if first.is_constant else (1.0, node)


def add(*values: Value) -> Node:
    weights: dict[Node, float] = defaultdict(float)
    pending = [(1.0, lift(value)) for value in values]
    while pending:
        scale, node = pending.pop()
        coefficient, core = _coefficient(node)
        if core.op == "add" and math.isfinite(coefficient):
            pending.extend((scale * coefficient, term) for term in core.args)
        else:
            weights[core] += scale * coefficient
    offset = weights.pop(ONE, 0.0)
    if math.isinf(offset):
        return lift(offset)
    kept = {core: weight for core, weight in weights.items() if weight != 0}
    if list(kept.values()) == [-offset] and (logit := _logit(next(iter(kept)))) is not None:
        return mul(offset, sigmoid(negate(logit)))  # 1 - sigmoid(x) would round to 0 far too early
    parts = [core if weight == 1 else mul(weight, core) for core, weight in kept.items()]
    return _commutative("add", [*parts, lift(offset)] if offset else parts, ZERO)


def mul(*values: Value) -> Node:
    coefficient, exponents, masks = 1.0, [], set()
    powers: dict[Node, float] = defaultdict(float)
    for factor in (factor for value in values for factor in factors(lift(value))):
        if factor is ZERO:
            return ZERO
        if factor.is_constant:
            coefficient *= factor.value
        elif factor.is_condition or factor.op == "ensure":
            masks.add(factor)
        elif factor.op == "exp":
            exponents.append(factor)
        elif factor.op == "pow" and not factor.args[0].is_condition:
            powers[factor.args[0]] += factor.value
        else:
            powers[factor] += 1
    raised = [base if n == 1 else apply("pow", base, value=n) for base, n in powers.items() if n != 0]
    if len(exponents) > 1:
        exponents = [exp(add(*(factor.args[0] for factor in exponents)))]
    parts = [*masks, *raised, *exponents]
    if any(part.is_constant or part.op == "mul" for part in parts):
        return mul(coefficient, *parts)
    if coefficient == 0:
        return ZERO
    return _commutative("mul", parts if coefficient == 1 else [lift(coefficient), *parts], ONE)


def negate(x: Value) -> Node:
    return mul(-1, x)


def subtract(a: Value, b: Value) -> Node:
    return add(a, negate(b))


def divide(a: Value, b: Value) -> Node:
    return mul(a, power(b, -1))


def power(base_value: Value, exponent_value: Value) -> Node:
    base, exponent = lift(base_value), lift(exponent_value)
    if not exponent.is_constant:
        return exp(mul(exponent, log(base)))
    n = exponent.value
    if n in (0, 1):
        return base if n else ONE
    if base.op == "exp":
        return exp(mul(n, base.args[0]))
    # The factors of a steep power would overflow one by one.
    if base.op == "mul" and abs(n) <= 4 and (n % 1 == 0 or all(factor.low >= 0 for factor in base.args)):
        return mul(*(power(factor, n) for factor in base.args))
    if base.op == "pow" and (base.args[0].low >= 0 or n % 1 == base.value % 1 == 0):
        return power(base.args[0], n * base.value)
    return base if base.is_condition and n > 0 else apply("pow", base, value=n)


def reciprocal(total: Node) -> Node:
    """1 / total, or 0 if there is nothing to normalise."""
    return mul(unequal(total, 0), exp(negate(log(total))))


def exp(value: Value) -> Node:
    x = lift(value)
    if x.is_constant and 25 < abs(x.value) < math.inf:
        # An extreme constant stays an exponential, so that it can cancel another before either overflows.
        return make("exp", [x], bounds=(0, math.inf))
    return apply("exp", x)


def log(value: Value) -> Node:
    """Splits products, so that the logarithms of data and of parameters can be taken apart."""
    x = lift(value)
    if x.op == "exp":
        return x.args[0]
    if x.op == "pow" and x.args[0].low >= 0:
        return mul(x.value, log(x.args[0]))
    if x.op == "mul" and not any(factor.is_condition for factor in x.args):
        positive, others = partition(x.args, lambda factor: factor.low >= 0)
        if positive:
            return add(*map(log, positive), log(mul(*others)))
    return apply("log", x)


def sigmoid(value: Value) -> Node:
    """In two factors, so that its tail joins the one exponential of a product and cannot underflow alone."""
    x = lift(value)
    magnitude = negate(x) if _coefficient(x)[0] < 0 else x
    return mul(exp(apply("ramp", x)), apply("damping", magnitude))


def _logit(node: Node) -> Node | None:
    """The x of sigmoid(x)."""
    ramps = [part.args[0] for part in factors(node) if part.op == "exp" and part.args[0].op == "ramp"]
    return ramps[0].args[0] if ramps and sigmoid(ramps[0].args[0]) is node else None


def minimum(*values: Value) -> Node:
    return _extreme("min", values, lambda a, b: a.high <= b.low, INFINITY)


def maximum(*values: Value) -> Node:
    return _extreme("max", values, lambda a, b: a.low >= b.high, lift(-math.inf))


def _extreme(op: str, values: Sequence[Value], beats: Callable[[Node, Node], bool], empty: Node) -> Node:
    kept: list[Node] = []
    for node in (part for value in values for part in alternatives(lift(value), op)):
        if not any(other is node or beats(other, node) for other in kept):
            kept = [other for other in kept if not beats(node, other)] + [node]
    return _commutative(op, kept, empty)


def alternatives(node: Node, op: str) -> tuple[Node, ...]:
    """The arguments of a `min` or `max`; any other node is its own only alternative."""
    return node.args if node.op == op else (node,)


def clip(x: Value, low: Value, high: Value) -> Node:
    return minimum(maximum(x, low), high)


def less(a: Value, b: Value) -> Node:
    return _compare("less", lift(a), lift(b))


def less_equal(a: Value, b: Value) -> Node:
    return _compare("less_equal", lift(a), lift(b))


def _compare(op: str, a: Node, b: Node) -> Node:
    strict = op == "less"
    if a is b and not a.is_constant:
        return ZERO if strict else ONE
    if a.op == "max" or b.op == "min":
        return mul(*(_compare(op, x, y) for x in alternatives(a, "max") for y in alternatives(b, "min")))
    if a.high < b.low or (a.high == b.low and not strict):
        return ONE
    if a.low > b.high or (a.low == b.high and strict):
        return ZERO
    return apply(op, a, b)


def unequal(a: Value, b: Value) -> Node:
    """True for NaN, so that masking with it hides no fault."""
    return apply("unequal", a, b)


def truth(value: Value) -> Node:
    """Any number as a condition: true unless it is 0."""
    x = lift(value)
    return x if x.is_condition else unequal(x, 0)


def either(*values: Value) -> Node:
    conditions = {truth(value) for value in values} - {ZERO}
    return ONE if ONE in conditions else _commutative("or", conditions, ZERO)


def opposite(condition: Value) -> Node:
    return apply("not", truth(condition))


def where(condition: Value, a: Value, b: Value) -> Node:
    test, yes, no = truth(condition), lift(a), lift(b)
    if test.is_constant or yes is no:
        return no if test is ZERO else yes
    if ZERO in (yes, no):
        return mul(test, yes) if no is ZERO else mul(opposite(test), no)
    return apply("where", test, yes, no)


def settled(x: Node) -> Node:
    """A link of a recurrence. Unless each is finished before the next, the chain is multiplied out."""
    return x if x.is_constant else make("settled", [x], bounds=(x.low, x.high))


def ensure(condition: Value) -> Node:
    """1 where the condition holds, and NaN elsewhere."""
    return apply("ensure", truth(condition))


_BUILDERS: dict[str, Callable[..., Node]] = {
    "add": add, "mul": mul, "log": log, "exp": exp, "min": minimum, "max": maximum, "less": less,
    "less_equal": less_equal, "or": either, "not": opposite, "where": where, "ensure": ensure,
    "settled": settled,
}  # fmt: skip


def substitute(root: Node, replacements: Mapping[Node, Node]) -> Node:
    """`root` with some subexpressions replaced, and simplified again."""

    def rebuild(node: Node, *args: Node) -> Node:
        if args == node.args:
            return node
        if node.op == "pow":
            return power(args[0], node.value)
        if node.value is not None or node.op == "hold":
            return make(node.op, args, node.value, (node.low, node.high))
        return _BUILDERS[node.op](*args) if node.op in _BUILDERS else apply(node.op, *args)

    return fold([root], replacements, rebuild)[root]
