"""The checked, flattened model: no components, loops or names are left, only expression graphs."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, InstanceOf, SkipValidation

from popdsl.algebra.build import ONE
from popdsl.algebra.cosmology import Universe
from popdsl.algebra.distributions import Distribution, expressions
from popdsl.algebra.functions import Demand
from popdsl.algebra.graph import Node
from popdsl.algebra.variables import EFFECTIVE_SPINS, variables_of
from popdsl.errors import PopdslError
from popdsl.language.diagnostics import Span, error
from popdsl.language.guards import Guard
from popdsl.language.limits import MAX_ARM_COMBINATIONS


class Flat(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", arbitrary_types_allowed=True, defer_build=True)


class Check(Flat):
    """A demand that must hold wherever `when` does."""

    demand: InstanceOf[Demand]
    span: InstanceOf[Span]
    when: Node = ONE
    used_at: InstanceOf[Span] | None = None


class Density(Flat):
    """The density of a variable, or the prior of a parameter."""

    symbol: Node
    distribution: SkipValidation[Distribution]
    checks: tuple[Check, ...] = ()
    span: InstanceOf[Span]
    used_at: InstanceOf[Span] | None = None
    joint_part: Literal["marginal", "conditional"] | None = None  # the two halves of `x, y ~ Density(f)`

    @property
    def name(self) -> str:
        return self.symbol.value

    @property
    def mentions(self) -> frozenset[str]:
        """The other symbols that it depends on."""
        return frozenset().union(*(node.free for node in expressions(self.distribution))) - {self.name}


class JointMix(Flat):
    """One draw picks an arm, which gives the densities of several variables."""

    weights: tuple[Node, ...]
    arms: tuple[tuple["Density | JointMix", ...], ...]
    checks: tuple[Check, ...]
    span: InstanceOf[Span]


Factor = Density | JointMix


class Pick(Flat):
    mix: JointMix
    arm: int


class Channel(Flat):
    name: str | None
    rate: Node | None
    evolution: Node  # 1 at z = 0
    factors: tuple[
        Factor, ...
    ]  # they cover m1, m2 or q, and either the four spin variables or effective spins
    checks: tuple[Check, ...]  # of the rate and the evolution
    span: InstanceOf[Span]

    @property
    def effective_spins(self) -> tuple[str, ...]:
        """Those that it has densities for."""
        names = {density.name for density in densities(self.factors)}
        return tuple(name for name in EFFECTIVE_SPINS if name in names)


class Model(Flat):
    title: str
    citations: tuple[str, ...]
    data: str | None
    folder: Path  # what `data` is relative to
    priors: tuple[Density, ...]  # of the free parameters, each after those that it depends on
    parameters: tuple[str, ...]  # their names, in the order of the text
    derived: dict[str, Node]  # fixed and tied parameters, and each `let` of parameters alone
    requirements: tuple[tuple[Node, InstanceOf[Span]], ...]
    channels: tuple[Channel, ...]
    cosmology: InstanceOf[Universe]
    cosmology_checks: tuple[Check, ...]
    cosmology_span: InstanceOf[Span] | None
    guards: tuple[InstanceOf[Guard], ...]
    text: str  # self-contained
    description: str

    @property
    def is_scale_free(self) -> bool:
        return self.channels[0].rate is None

    def pick[T](self, values: Mapping[str, T]) -> dict[str, T]:
        """The free parameters among `values`. A vector may be given whole, along its last axis."""
        found = dict(self._elements(values)) | {
            name: values[name] for name in self.parameters if name in values
        }
        if missing := [name for name in self.parameters if name not in found]:
            raise PopdslError(f"{self.title}: no value is given for {', '.join(missing)}")
        return {name: found[name] for name in self.parameters}

    def _elements(self, values: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
        lengths = Counter(name.partition("[")[0] for name in [*self.parameters, *self.derived] if "[" in name)
        for name, length in lengths.items():
            if name in values:
                whole = values[name] if hasattr(values[name], "ndim") else np.asarray(values[name])
                if whole.shape[-1:] != (length,):
                    raise PopdslError(
                        f"{self.title}: `{name}` has {length} elements, but the shape given is {whole.shape}"
                    )
                yield from ((f"{name}[{index + 1}]", whole[..., index]) for index in range(length))

    def __str__(self) -> str:
        return self.description

    __repr__ = __str__

    def _repr_html_(self) -> str:
        from popdsl.authoring.display import model_html

        return model_html(self)


def densities(factors: tuple[Factor, ...]) -> Iterator[Density]:
    for factor in factors:
        if isinstance(factor, Density):
            yield factor
        else:
            for arm in factor.arms:
                yield from densities(arm)


def drawing_orders(factors: tuple[Factor, ...]) -> list[list[Density | Pick]]:
    """For each combination of mix arms, its steps in an order that needs no variable before it is drawn."""
    orders: list[list[Density | Pick]] = []
    pending: list[tuple[list[Density | Pick], list[Factor]]] = [([], list(factors))]
    while pending:
        steps, left = pending.pop()
        if not left:
            orders.append(steps)
            continue
        known = {"z"} | {step.name for step in steps if isinstance(step, Density)}
        if "m1" in known and known & {"m2", "q"}:
            known |= {"m2", "q"}
        ready = [factor for factor in left if _needs(factor) <= known]
        if not ready:
            raise _cycle(left, known)
        step = min(ready, key=lambda factor: isinstance(factor, JointMix))
        rest = [factor for factor in left if factor is not step]
        if isinstance(step, Density):
            pending.append(([*steps, step], rest))
        else:
            pending += [([*steps, Pick(mix=step, arm=i)], [*rest, *arm]) for i, arm in enumerate(step.arms)]
        if len(orders) + len(pending) > MAX_ARM_COMBINATIONS:
            raise error(step.span, f"a channel may have at most {MAX_ARM_COMBINATIONS} combinations of arms")
    return orders


def _needs(factor: Factor) -> frozenset[str]:
    if isinstance(factor, JointMix):
        return variables_of(*factor.weights)
    needs = variables_of(*expressions(factor.distribution)) - {factor.name}
    return needs | {"m1"} if factor.name == "m2" else needs


def _cycle(left: list[Factor], known: set[str]) -> Exception:
    owners = {density.name: factor for factor in left for density in densities((factor,))}
    path = [left[0]]
    links = []
    while sum(factor is path[-1] for factor in path) == 1:
        wanted = min(_needs(path[-1]) - known)
        links.append(wanted)
        path.append(owners.get(wanted) or owners.get("m2") or owners.get("q") or owners["m1"])
    start = next(i for i, factor in enumerate(path) if factor is path[-1])
    names = [links[-1], *links[start:]]
    help = "write one density first, and the others given it"
    if "m2" in names and "m1" in names:
        help = "m2 is at most m1, so it always depends on m1; give m1 a density that does not mention m2"
    return error(
        path[-1].span, f"these densities depend on each other in a cycle: {' -> '.join(names)}", help
    )
