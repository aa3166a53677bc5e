"""The inverse of a distribution, as an expression graph."""

from popdsl.algebra.build import (
    ONE,
    clip,
    ensure,
    less,
    mul,
    where,
)
from popdsl.algebra.distributions import Choice, Distribution, Shaped, limits
from popdsl.algebra.families import Family
from popdsl.algebra.graph import Node
from popdsl.algebra.joint_priors import ScaledBeta
from popdsl.compiler.density import unnormalised
from popdsl.compiler.normaliser import across


def quantile(distribution: Distribution, x: Node, u: Node) -> Node:
    """The value of `x` below which the share `u` lies. NaN if the range is empty or a check fails."""
    if isinstance(distribution, Choice):
        branches = (quantile(branch, x, u) for branch in (distribution.then, distribution.otherwise))
        return where(distribution.condition, *branches)
    base, (low, high) = distribution.base, limits(distribution, x)
    if isinstance(base, ScaledBeta):
        return mul(base.scale, quantile(Shaped(base.unit), x, u))
    if isinstance(base, Family) and distribution.factor is ONE:
        closed = base.quantile(u, low, high)
        if closed is not None:
            valid = mul(
                less(low, high), base.finite_on(low, high), *(demand.holds for demand in base.demands())
            )
            return mul(clip(closed, low, high), ensure(valid))
    return across("quantile", unnormalised(distribution, x), x, low, high, u)
