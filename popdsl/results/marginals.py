"""A channel's density with some variables held and the others integrated out, as expression graphs.

A variable on which nothing depends drops out exactly. The others are drawn by quasi-Monte Carlo, each from its own
density times those of the held variables that it settles. The asked variable is never drawn: its exact density is
averaged over the draws. If that density has a step that moves with the last of them, a quadrature rule that is
split at every such step takes the place of that draw.

Values have four axes: the points in parameter space, the draws, the nodes of the rule, and the grid.
"""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import count

from popdsl.algebra.build import (
    ONE,
    divide,
    less_equal,
    lift,
    mul,
    partition,
    power,
    substitute,
    subtract,
    symbol,
    unequal,
)
from popdsl.algebra.closure import over
from popdsl.algebra.density import mixed
from popdsl.algebra.distributions import (
    limits,
)
from popdsl.algebra.graph import Node, make
from popdsl.algebra.variables import (
    DERIVED,
    EFFECTIVE_SPINS,
    FOLLOWS_FROM,
    M1,
    M2,
    VARIABLES,
    Q,
    variables_of,
)
from popdsl.compiler.effective_spins import component_spins
from popdsl.compiler.quantiles import quantile
from popdsl.language.model import Channel, Density, Pick, drawing_orders
from popdsl.results.conditionals import corners, density, room, steps_of, uses

MASSES = ("m1", "m2", "q")


@dataclass(frozen=True)
class Term:
    """What one combination of mix arms adds: the mean over the draws of `weight * factor`, summed over the nodes."""

    weight: Node
    factor: Node  # the densities that the draws have not taken in, or else the value of the drawn expression
    draws: int  # how many variables are drawn along the second axis


def share(index: int, is_inner: bool = False) -> Node:
    """The uniform numbers for one variable. Inner ones vary along the last axis too."""
    return symbol(f"{'inner ' * is_inner}share {index}", (0, 1))


# The first variable's tails get more draws than their due, at less weight.
_WARPED = mul(share(0), share(0), subtract(3, mul(2, share(0)))), mul(6, share(0), subtract(1, share(0)))


def marginal(channel: Channel, given: Collection[str], asked: str | None = None) -> list[Term]:
    """The joint density of the given variables and the asked one. `z` must be among them."""
    held = frozenset([*given, *filter(None, [asked])])
    return [_Integral(order, held, asked).term() for order in drawing_orders(channel.factors)]


def sampled(channel: Channel, given: Collection[str], name: str) -> list[Term]:
    """Weighted draws of a variable. Each draw of the masses has many of the spins, along the last axis."""
    modelled = channel.effective_spins
    value = DERIVED[name] if name in EFFECTIVE_SPINS and name not in modelled else VARIABLES[name]
    if modelled:
        shares = (share(index, is_inner=True) for index in count(len(modelled)))
        value = substitute(value, component_spins(modelled, {}, lambda _: next(shares)))
    return [_Integral(order, frozenset(given), None).term(value) for order in drawing_orders(channel.factors)]


class _Integral:
    """Over the variables of one drawing order that are not held."""

    def __init__(self, order: list[Density | Pick], held: frozenset[str], asked: str | None) -> None:
        self.order, self.held, self.asked = order, held, asked
        # Two of m1, m2 and q are the coordinates: those that are held, and then those that are drawn first.
        masses = [step.name for step in order if isinstance(step, Density) and step.name in MASSES]
        coordinates = set(list(dict.fromkeys([*(held & set(MASSES)), *masses]))[:2])
        self.secondary = "q" if "q" in coordinates else "m2"
        self.rules, area = FOLLOWS_FROM[self.secondary], M1 if "q" in coordinates else ONE
        if "m1" not in coordinates:
            self.rules, area = {M1: divide(M2, Q)}, mul(M2, power(Q, -2))
        is_ordered = less_equal(M2, M1) if "m2" in held and "m1" in coordinates else ONE
        self.jacobian = self._in_coordinates(mul(divide(area, M1 if "q" in masses else ONE), is_ordered))
        self.drawn: dict[Node, Node] = {}
        self.draws = 0

    def term(self, expression: Node | None = None) -> Term:
        value = ONE if expression is None else self._in_coordinates(expression)
        free, left = self._needed(variables_of(value))
        weights, inner_shares = [], (share(index, is_inner=True) for index in count())
        for step, own in free:
            x, is_last = step.symbol, step is free[-1][0]
            evidence, left = self._settled(x, own, left)
            parts = [own, *evidence]
            if is_last and self.draws < 2 and (steps := self._moving_steps(step, left)):
                weight = self._by_rule(step, parts, steps)
            elif expression is not None and x.value not in MASSES:
                weight = self._draw(step, parts, next(inner_shares))
            elif is_last and not any(x.value in part.free for part in (value, *left)):
                weight = self._draw(step, parts, share(0))  # only its integral is used
            else:
                u, slope = _WARPED if self.draws == 0 else (share(self.draws), ONE)
                weight = mul(self._draw(step, parts, u), slope)
                self.draws += 1
            weights.append(mul(unequal(weight, 0), weight))  # a draw from an empty range is NaN
        rest = [substitute(part, self.drawn) for part in left]
        if expression is None:
            return Term(mul(*weights), mul(*rest), self.draws)
        return Term(mul(*weights, *rest), substitute(value, self.drawn), self.draws)

    def _needed(self, wanted: frozenset[str]) -> tuple[list[tuple[Density, Node]], list[Node]]:
        """The variables that something depends on, with their densities, and all the other factors."""
        free: list[tuple[Density, Node]] = []
        factors = [self.jacobian]
        for step in reversed(self.order):
            needed = wanted | variables_of(*factors, *(own for _, own in free))
            if isinstance(step, Pick):
                arms = [lift(arm == step.arm) for arm in range(len(step.mix.arms))]
                factors.append(self._in_coordinates(mixed(step.mix.weights, arms)))
                continue
            name = self.secondary if step.name in FOLLOWS_FROM else step.name
            if name in self.held or VARIABLES[name] in self.rules:
                factors.append(self._in_coordinates(density(step)))
            elif name in needed:
                free.append((step, self._in_coordinates(density(step))))
            else:
                factors.append(self._in_coordinates(room(step.distribution, step.symbol)))
        return free[::-1], factors

    def _in_coordinates(self, node: Node) -> Node:
        return substitute(node, self.rules)

    def _settled(self, x: Node, own: Node, factors: list[Node]) -> tuple[list[Node], list[Node]]:
        """The factors that the draw of `x` takes in, and the others. If it can, one draw serves the whole grid."""
        known = self.held | {x.value, *(node.value for node in self.drawn)}
        follows_asked = self.asked in substitute(own, self.drawn).free
        return partition(
            factors,
            lambda part: (
                x.value in part.free
                and variables_of(part) <= known
                and (follows_asked or self.asked not in part.free)
            ),
        )

    def _limits(self, step: Density) -> tuple[Node, Node]:
        low, high = map(self._in_coordinates, limits(step.distribution, step.symbol))
        return low, high

    def _edges(self, step: Density, parts: list[Node]) -> list[Node]:
        ends = self._limits(step)
        return [*ends, *dict.fromkeys(place for part in parts for place in corners(part, step.symbol, *ends))]

    def _moving_steps(self, step: Density, factors: list[Node]) -> list[Node]:
        places = (place for part in factors for place in steps_of(part, step.symbol, *self._limits(step)))
        return list(dict.fromkeys(place for place in places if self.asked in place.free))

    def _by_rule(self, step: Density, parts: list[Node], steps: list[Node]) -> Node:
        """Puts the step's variable on the nodes of a rule, and returns their weights."""
        x = step.symbol
        cells = substitute(make("cells", [*steps, *self._edges(step, parts)], len(steps)), self.drawn)
        self.drawn[x], width = make("part", [cells], 0, (x.low, x.high)), make("part", [cells], 1)
        return mul(width, substitute(mul(*parts), self.drawn))

    def _draw(self, step: Density, parts: list[Node], u: Node) -> Node:
        """Draws the step's variable from the product of `parts`, its own density first, and returns the integral."""
        x = step.symbol
        value, weight = quantile(step.distribution, x, u), room(step.distribution, x)
        if len(parts) > 1 or uses(value, "quantile"):
            table = over("weighed", mul(*parts), x, self._edges(step, parts))
            value, weight = make("inverse", [table, u], bounds=(x.low, x.high)), make("weight", [table])
        self.drawn[x] = substitute(self._in_coordinates(value), self.drawn)
        return substitute(self._in_coordinates(weight), self.drawn)
