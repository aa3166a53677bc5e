"""Distributions as the language composes them: truncated, multiplied, mixed and chosen between."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from popdsl.algebra.build import (
    ONE,
    add,
    alternatives,
    apply,
    either,
    factors,
    less,
    less_equal,
    lift,
    maximum,
    minimum,
    mul,
    opposite,
    subtract,
    truth,
    where,
)
from popdsl.algebra.families import Family
from popdsl.algebra.functions import Demand, not_negative
from popdsl.algebra.graph import Node, topological
from popdsl.algebra.variables import physical_range

# Lets weights that sum to 1 on paper do so in single precision.
WEIGHT_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Mixture:
    """Each arm is normalised before it is weighted."""

    weights: tuple[Node, ...]
    arms: tuple["Distribution", ...]


@dataclass(frozen=True)
class Shaped:
    """`base in [low, high] times factor`, renormalised."""

    base: Family | Mixture
    low: Node = lift(-math.inf)  # noqa: RUF009 (nodes are immutable)
    high: Node = lift(math.inf)  # noqa: RUF009
    factor: Node = ONE


@dataclass(frozen=True)
class Choice:
    condition: Node
    then: "Distribution"
    otherwise: "Distribution"


Distribution = Shaped | Choice


def truncated(distribution: Distribution, low: Node, high: Node) -> Distribution:
    return _each_branch(
        distribution, lambda d: replace(d, low=maximum(d.low, low), high=minimum(d.high, high))
    )


def multiplied(distribution: Distribution, factor: Node) -> Distribution:
    return _each_branch(distribution, lambda d: replace(d, factor=mul(d.factor, factor)))


def _each_branch(distribution: Distribution, change: Callable[[Shaped], Shaped]) -> Distribution:
    if isinstance(distribution, Shaped):
        return change(distribution)
    branches = (_each_branch(branch, change) for branch in (distribution.then, distribution.otherwise))
    return Choice(distribution.condition, *branches)


def rewritten(
    distribution: Distribution,
    change: Callable[[Node], Node],
    change_factor: Callable[[Node], Node] | None = None,
) -> Distribution:
    """The distribution with `change` applied to each of its expressions, or `change_factor` to those after `times`."""
    if isinstance(distribution, Choice):
        branches = (
            rewritten(branch, change, change_factor) for branch in (distribution.then, distribution.otherwise)
        )
        return Choice(truth(change(distribution.condition)), *branches)
    base = distribution.base
    if isinstance(base, Mixture):
        base = Mixture(
            tuple(map(change, base.weights)),
            tuple(rewritten(arm, change, change_factor) for arm in base.arms),
        )
    else:
        base = type(base)(*map(change, base.arguments().values()))
    return Shaped(
        base,
        change(distribution.low),
        change(distribution.high),
        (change_factor or change)(distribution.factor),
    )


def expressions(distribution: Distribution, with_factors: bool = True) -> Iterator[Node]:
    if isinstance(distribution, Choice):
        yield distribution.condition
        parts: tuple[Distribution, ...] = (distribution.then, distribution.otherwise)
    else:
        yield from (distribution.low, distribution.high)
        if with_factors:
            yield distribution.factor
        base = distribution.base
        yield from base.weights if isinstance(base, Mixture) else base.arguments().values()
        parts = base.arms if isinstance(base, Mixture) else ()
    for part in parts:
        yield from expressions(part, with_factors)


def limits(distribution: Distribution, x: Node) -> tuple[Node, Node]:
    """A range outside which the density of `x` is 0."""
    if isinstance(distribution, Choice):
        pairs = zip(limits(distribution.then, x), limits(distribution.otherwise, x), strict=True)
        low, high = (where(distribution.condition, *pair) for pair in pairs)
        return low, high
    if isinstance(distribution.base, Mixture):
        lows, highs = zip(*(limits(arm, x) for arm in distribution.base.arms), strict=True)
        low, high = _hull(lows, "max", maximum, minimum), _hull(highs, "min", minimum, maximum)
    else:
        low, high = distribution.base.support()
    floor, ceiling = physical_range(x)
    return maximum(low, distribution.low, floor), minimum(high, distribution.high, ceiling)


def _hull(
    ends: tuple[Node, ...], op: str, tightest: Callable[..., Node], loosest: Callable[..., Node]
) -> Node:
    """The loosest of `ends`, with the constraints that all of them share kept apart."""
    sets = [set(alternatives(end, op)) for end in ends]
    shared = set.intersection(*sets)
    return tightest(*shared, loosest(*(tightest(*(own - shared)) for own in sets)))


def in_range(distribution: Shaped, x: Node) -> Node:
    """The condition that a physical value `x` lies in the range, or in that of some arm."""
    base = distribution.base
    low, high = (
        (distribution.low, distribution.high) if isinstance(base, Mixture) else limits(distribution, x)
    )
    _, ceiling = physical_range(x)
    above = (less_equal(x, end) for end in alternatives(high, "min") if end is not ceiling)
    inside = mul(less_equal(low, x), *above)
    if isinstance(base, Family):
        return inside
    return mul(inside, either(*(_reach(arm, x, in_range) for arm in base.arms)))


def possible(distribution: Distribution, x: Node) -> Node:
    """The condition that the density of a physical value `x` is not 0, decided without integrating."""

    def reaches(shaped: Shaped, x: Node) -> Node:
        masks = [truth(part) for part in factors(shaped.factor) if part.op != "exp"]
        if isinstance(shaped.base, Mixture):
            masks.append(either(*(possible(arm, x) for arm in shaped.base.arms)))
        return mul(in_range(shaped, x), *masks)

    return _reach(distribution, x, reaches)


def _reach(distribution: Distribution, x: Node, test: Callable[[Shaped, Node], Node]) -> Node:
    if isinstance(distribution, Shaped):
        return test(distribution, x)
    then, otherwise = (_reach(branch, x, test) for branch in (distribution.then, distribution.otherwise))
    if then is otherwise:
        return then
    return either(mul(distribution.condition, then), mul(opposite(distribution.condition), otherwise))


def weight_demands(weights: tuple[Node, ...]) -> list[Demand]:
    """One demand for each weight, and a last one for their sum."""
    demands = [
        Demand(
            "a `mix` weight",
            weight,
            mul(less_equal(-WEIGHT_TOLERANCE, weight), less_equal(weight, 1 + WEIGHT_TOLERANCE)),
            "between 0 and 1",
        )
        for weight in weights
    ]
    total = add(*weights)
    exact = ONE if _is_remainder(weights) else less(apply("abs", subtract(total, 1)), 10 * WEIGHT_TOLERANCE)
    return [
        *demands,
        Demand("the sum of the `mix` weights", total, exact, "1", "let `else:` take the remainder"),
    ]


def remainder(weights: tuple[Node, ...]) -> Node:
    return subtract(1, add(*weights))


def _is_remainder(weights: tuple[Node, ...]) -> bool:
    return weights[-1] is remainder(weights[:-1])


def factor_demand(factor: Node) -> Demand:
    return not_negative("a density", factor)


def _may_be_nan(node: Node) -> bool:
    if node.is_constant:
        return math.isnan(node.value)
    return node.op == "ensure" or (
        node.op in ("log", "pow") and node.args[0].low < 0 and (node.value or 0.5) % 1 != 0
    )


def limit_demand(limit: Node) -> Demand:
    """A NaN limit would otherwise pass for an empty range."""
    parts = [part for end in alternatives(limit, "min") for part in alternatives(end, "max")]
    doubtful = [part for part in parts if any(map(_may_be_nan, topological([part])))]
    broken = either(*(apply("unequal", part, part) for part in doubtful))
    return Demand("a limit", limit, opposite(broken), "a number")


def integrability_demand(distribution: Distribution, x: Node) -> Demand:
    """Covers the named distributions. Integrals without a closed form are tested as they are computed."""

    def finite(shaped: Shaped, x: Node) -> Node:
        if isinstance(shaped.base, Mixture):
            return mul(*(_reach(arm, x, finite) for arm in shaped.base.arms))
        if x.value in shaped.factor.free:
            return ONE
        low, high = limits(shaped, x)
        return either(shaped.base.finite_on(low, high), less_equal(high, low))

    help = "limit the range with `in [low, high]`"
    return Demand(
        "the integral of this density", lift(math.inf), _reach(distribution, x, finite), "finite", help
    )
