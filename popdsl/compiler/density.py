"""A channel's normalised densities as expression graphs."""

from functools import partial

from popdsl.algebra.build import ONE, mul
from popdsl.algebra.density import confined, mixed, normalised, shape_of
from popdsl.algebra.distributions import Distribution, Shaped, in_range, limits
from popdsl.algebra.graph import Node
from popdsl.algebra.variables import Q_TO_M2, Q
from popdsl.compiler.effective_spins import completion
from popdsl.compiler.normaliser import Extent, Spans, normaliser, with_normalisers
from popdsl.language.model import Channel, Density, Factor


def channel_factors(channel: Channel, extent: Extent | None = None) -> list[Node]:
    """Their product is the evolution times the density in m1, m2 and the spins. It is NaN if a check fails."""
    factors = (factor_density(factor, extent) for factor in channel.factors)
    return [channel.evolution, *factors, completion(channel.effective_spins)]


def factor_density(factor: Factor, extent: Extent | None = None) -> Node:
    if not isinstance(factor, Density):
        arms = [mul(*(factor_density(part, extent) for part in arm)) for arm in factor.arms]
        return mixed(factor.weights, arms)
    x, distribution = factor.symbol, factor.distribution
    jacobian = Q_TO_M2 if x is Q else ONE
    if factor.joint_part is None:
        return mul(density(distribution, x, extent), jacobian)
    # The marginal's shape and the conditional's normaliser cancel, so both are left out.
    assert isinstance(distribution, Shaped)
    shape, ends = unnormalised(distribution, x, extent), limits(distribution, x)
    spans = Spans(extent)
    kept = (
        normaliser(shape, x, *ends, spans)
        if factor.joint_part == "marginal"
        else with_normalisers(shape, spans)
    )
    return mul(confined(kept, in_range(distribution, x), *ends), jacobian)


def density(distribution: Distribution, x: Node, extent: Extent | None = None) -> Node:
    """The density at a physical value `x`."""
    written = normalised(distribution, x, partial(normaliser, spans=Spans(extent)))
    return with_normalisers(written, Spans(extent, (x, *limits(distribution, x))))


def unnormalised(distribution: Shaped, x: Node, extent: Extent | None = None) -> Node:
    """The shape of the density inside its limits."""
    return shape_of(distribution, x, partial(normaliser, spans=Spans(extent)))
