"""Rewrites densities for the ways in which variables follow from each other, or are drawn together."""

from collections.abc import Callable
from dataclasses import replace

from popdsl.algebra.build import substitute
from popdsl.algebra.closure import total
from popdsl.algebra.distributions import (
    Distribution,
    Shaped,
    expressions,
    limits,
    rewritten,
)
from popdsl.algebra.families import Flat
from popdsl.algebra.graph import Node
from popdsl.algebra.variables import (
    DERIVED,
    EFFECTIVE_SPINS,
    FOLLOWS_FROM,
    M1,
    SPINS,
    VARIABLES,
    variables_of,
)
from popdsl.language.diagnostics import error
from popdsl.language.model import Density, Factor, JointMix


def following(density: Density, relations: dict[Node, Node]) -> Density:
    """With the mass variable that follows from the others written out, it is plain what mentions itself."""
    distribution: Distribution = rewritten(density.distribution, lambda node: substitute(node, relations))
    if any(density.name in node.free for node in expressions(distribution, with_factors=False)):
        through = "".join(f" (`{other.value}` follows from it)" for other in relations)
        message = f"`{density.name}` may mention itself only inside `Density` or after `times`{through}"
        raise error(density.span, message, "write the shape as `Density(...)`")
    return density.model_copy(update={"distribution": distribution})


def joint_halves(x: Node, written: Density) -> list[Density]:
    """`x, y ~ Density(f) in [low, high]`, as the density of x and that of y given x."""
    conditional = following(written, FOLLOWS_FROM.get(x.value, {}))
    shaped, y = conditional.distribution, conditional.symbol
    if not isinstance(shaped, Shaped) or type(shaped.base) is not Flat:
        help = (
            "write `Density(f)`, where f may use `pdf` and `if`; for a mixture put the statement in a `mix`"
        )
        raise error(written.span, "a joint density must be a `Density(...)`", help)
    if x.value in variables_of(shaped.low, shaped.high):
        help = "multiply the shape by a condition instead"
        raise error(written.span, f"the range of a joint density cannot depend on `{x.value}`", help)
    marginal = replace(shaped, factor=total(shaped.factor, y, *limits(shaped, y)))
    return [
        conditional.model_copy(
            update={"symbol": x, "distribution": marginal, "checks": (), "joint_part": "marginal"}
        ),
        conditional.model_copy(update={"joint_part": "conditional"}),
    ]


def changed(factor: Factor, change: Callable[[Factor], Factor]) -> Factor:
    if isinstance(factor, JointMix):
        arms = tuple(tuple(changed(part, change) for part in arm) for arm in factor.arms)
        factor = factor.model_copy(update={"arms": arms})
    return change(factor)


def given_q(factor: Factor) -> Factor:
    """Where q is what has a density, the m2 in the density of m1 is q * m1."""
    return (
        following(factor, FOLLOWS_FROM["q"])
        if isinstance(factor, Density) and factor.symbol is M1
        else factor
    )


def _mentioned(factor: Factor) -> frozenset[str]:
    nodes = factor.weights if isinstance(factor, JointMix) else expressions(factor.distribution)
    return variables_of(
        *nodes, *(node for check in factor.checks for node in (check.when, check.demand.value))
    )


def in_component_spins(factor: Factor) -> Factor:
    """Where they have no density, effective spins follow from the other variables."""
    if not (names := _mentioned(factor) & set(EFFECTIVE_SPINS)):
        return factor
    if isinstance(factor, Density) and factor.joint_part:
        raise error(factor.span, f"a joint density may mention `{min(names)}` only if that has a density")

    def spelt(node: Node) -> Node:
        return substitute(node, {VARIABLES[name]: DERIVED[name] for name in names})

    checks = tuple(
        check.model_copy(
            update={
                "when": spelt(check.when),
                "demand": replace(
                    check.demand, value=spelt(check.demand.value), holds=spelt(check.demand.holds)
                ),
            }
        )
        for check in factor.checks
    )
    if isinstance(factor, JointMix):
        return factor.model_copy(update={"weights": tuple(map(spelt, factor.weights)), "checks": checks})
    factor = factor.model_copy(
        update={"distribution": rewritten(factor.distribution, spelt), "checks": checks}
    )
    return following(factor, FOLLOWS_FROM.get(factor.name, {}))


def check_effective_spins(factors: list[Factor], effective: list[Density]) -> None:
    first, given = effective[0], {density.name for density in effective}

    def check(factor: Factor) -> Factor:
        names = _mentioned(factor) | ({factor.name} if isinstance(factor, Density) else set())
        place = (factor.used_at if isinstance(factor, Density) else None) or factor.span
        note = (f"`{first.name}` is modelled", first.used_at or first.span)
        if components := names & set(SPINS):
            message = f"`{min(components)}` cannot share a channel with `{first.name}`"
            raise error(place, message, "model either the effective spins or the component spins", note)
        if lacking := names & set(EFFECTIVE_SPINS) - given:
            raise error(
                place, f"`{min(lacking)}` is mentioned, but has no density", f"add `{min(lacking)} ~ ...`"
            )
        return factor

    for factor in factors:
        changed(factor, check)
