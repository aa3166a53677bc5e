"""The density of a distribution as an expression graph. The caller says how to do integrals with no closed form."""

from collections.abc import Callable, Iterable

from popdsl.algebra.build import (
    ONE,
    add,
    divide,
    either,
    ensure,
    factors,
    less,
    maximum,
    mul,
    opposite,
    power,
    reciprocal,
    substitute,
    symbol,
    where,
)
from popdsl.algebra.closure import total
from popdsl.algebra.distributions import (
    Choice,
    Distribution,
    Mixture,
    Shaped,
    factor_demand,
    in_range,
    limit_demand,
    limits,
    weight_demands,
)
from popdsl.algebra.families import Beta, Family, LogNormal, Normal
from popdsl.algebra.functions import Demand
from popdsl.algebra.graph import Node
from popdsl.algebra.variables import variables_of

# From an integrand, its variable and its limits to 1 / the integral.
Normalise = Callable[[Node, Node, Node, Node], Node]

# The variable of a distribution inside `pdf`. It has no physical range.
ARGUMENT = symbol("the argument of pdf")


def normalised(distribution: Distribution, x: Node, normalise: Normalise) -> Node:
    """The density at a physical value `x`."""
    if isinstance(distribution, Choice):
        branches = (
            normalised(branch, x, normalise) for branch in (distribution.then, distribution.otherwise)
        )
        return where(distribution.condition, *branches)
    base, (low, high) = distribution.base, limits(distribution, x)
    shape, inside = shape_of(distribution, x, normalise), in_range(distribution, x)
    if isinstance(base, Family) and distribution.factor is ONE and (mass := base.mass(low, high)) is not None:
        inside = mul(inside, less(low, high))
        shape = mul(divide(shape, mul(mass, _scale(distribution, x))), ensure(base.finite_on(low, high)))
    elif not _is_bare(distribution):
        shape = mul(shape, normalise(shape, x, low, high))
    return confined(shape, inside, low, high)


def confined(shape: Node, inside: Node, low: Node, high: Node) -> Node:
    """A limit that is NaN fails every comparison, and must not pass for an empty range."""
    sound = mul(*(limit_demand(limit).holds for limit in (low, high)))
    return mul(either(inside, opposite(sound)), ensure(sound), shape)


def pdf(distribution: Distribution, value: Node) -> Node:
    """Of a distribution in `ARGUMENT`."""
    density = normalised(distribution, ARGUMENT, lambda *integral: reciprocal(total(*integral)))
    return substitute(density, {ARGUMENT: value})


def shape_of(distribution: Shaped, x: Node, normalise: Normalise) -> Node:
    """The density inside its limits, up to a constant."""
    base, factor = distribution.base, distribution.factor
    allowed = factor_demand(factor).holds
    if isinstance(base, Mixture):
        shape = mixed(base.weights, [normalised(arm, x, normalise) for arm in base.arms])
        return mul(shape, factor, ensure(either(allowed, opposite(in_range(distribution, x)))))
    return mul(base.shape(x), factor, ensure(allowed), _ensured(base.demands()), _scale(distribution, x))


def _scale(distribution: Shaped, x: Node) -> Node:
    """Keeps a narrow or distant shape from underflowing before it is integrated."""
    if isinstance(distribution.base, Normal | LogNormal | Beta):
        mass = distribution.base.mass(*limits(distribution, x))
        return mul(
            *(power(part, -1) for part in factors(mass) if part.op == "exp" and not variables_of(part))
        )
    return ONE


def _is_bare(distribution: Shaped) -> bool:
    """Whether it is a mixture that nothing acts on, and so is normalised already."""
    return isinstance(distribution.base, Mixture) and distribution == Shaped(distribution.base)


def mixed(weights: tuple[Node, ...], arms: list[Node]) -> Node:
    weighted = (mul(maximum(weight, 0), arm) for weight, arm in zip(weights, arms, strict=True))
    return mul(add(*weighted), _ensured(weight_demands(weights)))


def _ensured(demands: Iterable[Demand]) -> Node:
    return ensure(mul(*(demand.holds for demand in demands)))
