"""A channel's density with some variables held and the others integrated out, as expression graphs.

A variable on which nothing depends drops out exactly. The others are drawn by quasi-Monte Carlo, each from its own
density times those of the held variables that it settles. The asked variable is never drawn: its exact density is
averaged over the draws. If that density has a step that moves with the last of them, a quadrature rule that is
split at every such step takes the place of that draw.

Values have four axes: the points in parameter space, the draws, the nodes of the rule, and the grid.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import count, product

from popdsl.algebra.build import (
    ONE,
    add,
    divide,
    less,
    less_equal,
    maximum,
    mul,
    negate,
    power,
    reciprocal,
    substitute,
    subtract,
    symbol,
    unequal,
    where,
)
from popdsl.algebra.closure import over, reopened
from popdsl.algebra.density import normalised
from popdsl.algebra.distributions import (
    Choice,
    Distribution,
    Mixture,
    Shaped,
    in_range,
    limits,
    possible,
    rewritten,
)
from popdsl.algebra.graph import Node, frontier, make, topological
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
from popdsl.compiler.draws import quantile
from popdsl.compiler.edges import edges, roots
from popdsl.compiler.effective_spins import component_spins
from popdsl.compiler.separation import separate
from popdsl.language.model import Channel, Density, Pick, drawing_orders

MASSES = ("m1", "m2", "q")
_COMPARISONS, _INTEGRALS = ("less", "less_equal"), ("integral", "running", "total", "pieces")


@dataclass(frozen=True)
class Term:
    """What one combination of mix arms adds: the mean over the draws of `weight * factor`, summed over the nodes."""

    weight: Node
    factor: Node  # the densities that the draws have not taken in, or else the value of the drawn expression
    draws: int  # how many variables are drawn along the second axis


def share(index: int, is_inner: bool = False) -> Node:
    """The uniform numbers for one variable. Inner ones vary along the last axis too."""
    return symbol(f"{'inner ' * is_inner}share {index}", (0, 1))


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


def density(step: Density) -> Node:
    """As the compiler's, but without tables, which pay only over many more points."""
    distribution = rewritten(step.distribution, _planned)
    return normalised(distribution, step.symbol, lambda *parts: reciprocal(_integral(*parts)))


def _planned(expression: Node) -> Node:
    """Spells out the integrals of a joint density."""
    planned = {}
    for node in frontier([expression], lambda node: node.op == "total" and bool(variables_of(node))):
        low, high, *captured = map(_planned, node.args)
        x = symbol(f"integrated in {node.digest.hex()}", (low.low, high.high))
        planned[node] = _integral(reopened(node.value[0], [x, *captured]), x, low, high)
    return substitute(expression, planned)


def _integral(integrand: Node, x: Node, low: Node, high: Node) -> Node:
    """If the other variables factor out and move only one limit, the pieces short of it are shared."""
    if variables_of(low) and not variables_of(high):
        mirrored = symbol(f"mirrored {x.value}", (-x.high, -x.low))
        return _integral(substitute(integrand, {x: negate(mirrored)}), mirrored, negate(high), negate(low))
    pairs = separate(integrand, x) if variables_of(high) and not variables_of(low) else None
    op = "running" if pairs else "integral"
    parts = pairs or [(ONE, integrand)]
    return add(
        *(mul(outer, over(op, inner, x, [low, high, *_edges(inner, x, low, high)])) for outer, inner in parts)
    )


def steps_of(expression: Node, x: Node, low: Node, high: Node) -> Iterator[Node]:
    """The values of `x` at which `expression` may jump."""
    checks = {node for node in topological([expression]) if node.op == "ensure"}
    for node in topological([expression], checks):
        if node.op in _COMPARISONS:
            yield from filter(_is_cheap, roots(subtract(*node.args), x, low, high, numeric=2))


def _edges(expression: Node, x: Node, low: Node, high: Node) -> Iterator[Node]:
    """As `edges`, but where an inner integral becomes 0 is found from its limits, and not by a search."""
    yield from filter(_is_cheap, edges(expression, x, low, high))
    for node in topological([expression]):
        if node.op in _INTEGRALS:
            corners = node.args[: len(node.args) + 1 - len(node.value[0].slots)]
            for end, corner in product(corners[:2], corners):
                yield from roots(subtract(end, corner), x, low, high, numeric=0)


def _is_cheap(place: Node) -> bool:
    return place.op != "root" or not _holds(place.value[0].result, *_INTEGRALS)


def _holds(expression: Node, *operations: str) -> bool:
    return any(node.op in operations for node in topological([expression]))


def _room(distribution: Distribution, x: Node) -> Node:
    """The integral of a density: 1, less what falls on an empty range."""
    if isinstance(distribution, Choice):
        return where(distribution.condition, _room(distribution.then, x), _room(distribution.otherwise, x))
    base, (low, high) = distribution.base, limits(distribution, x)
    if isinstance(base, Mixture) and distribution == Shaped(base):
        rooms = [_room(arm, x) for arm in base.arms]
        return rooms[0] if len(set(rooms)) == 1 else add(*map(mul, base.weights, rooms))
    reached = possible(distribution, x)
    # A smooth factor is 0 at single points, if anywhere.
    tests = (node for node in topological([reached]) if node.op == "unequal")
    reached = substitute(
        reached, {test: ONE for test in tests if not _holds(test, *_COMPARISONS, "min", "max")}
    )
    if isinstance(base, Mixture) or reached is not in_range(distribution, x):
        return less(0, over("pieces", reached, x, [low, high, *edges(reached, x, low, high)]))
    return less(low, high)


class _Integral:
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

    def term(self, expression: Node | None = None) -> Term:
        value = ONE if expression is None else self._in_coordinates(expression)
        free, left = self._needed(variables_of(value))
        weights, draws, inner = [], 0, 0
        for step, own in free:
            x = step.symbol
            known = self.held | {x.value, *(node.value for node in self.drawn)}
            low, high = map(self._in_coordinates, limits(step.distribution, x))
            follows_asked = (
                self.asked in mul(own, *(self.drawn.get(VARIABLES[n], ONE) for n in variables_of(own))).free
            )
            settled = [part for part in left if x.value in part.free and variables_of(part) <= known]
            evidence = [part for part in settled if follows_asked or self.asked not in part.free]
            left = [part for part in left if part not in evidence]
            corners = [
                low,
                high,
                *dict.fromkeys(e for part in (own, *evidence) for e in _edges(part, x, low, high)),
            ]
            moving = self._moving_steps(left, x, low, high) if step is free[-1][0] and draws < 2 else []
            if moving:
                cells = substitute(make("cells", [*moving, *corners], len(moving)), self.drawn)
                self.drawn[x], width = (make("part", [cells], index, (x.low, x.high)) for index in (0, 1))
                weight = mul(width, substitute(mul(own, *evidence), self.drawn))
            elif expression is not None and x.value not in MASSES:
                weight, inner = (
                    self._draw(step, own, evidence, corners, share(inner, is_inner=True)),
                    inner + 1,
                )
            else:
                u = share(draws)
                # The first variable's tails get more draws than their due, at less weight.
                warped, slope = (
                    (mul(u, u, subtract(3, mul(2, u))), mul(6, u, subtract(1, u))) if not draws else (u, ONE)
                )
                weight = self._draw(step, own, evidence, corners, warped)
                if step is not free[-1][0] or any(x.value in part.free for part in (value, *left)):
                    weight, draws = mul(weight, slope), draws + 1

            weights.append(mul(unequal(weight, 0), weight))
        rest = [substitute(part, self.drawn) for part in left]
        if expression is None:
            return Term(mul(*weights), mul(*rest), draws)
        return Term(mul(*weights, *rest), substitute(value, self.drawn), draws)

    def _needed(self, wanted: frozenset[str]) -> tuple[list[tuple[Density, Node]], list[Node]]:
        """The variables that something depends on, with their densities, and all the other factors."""
        free, factors = [], [self.jacobian]
        for step in reversed(self.order):
            needed = wanted | variables_of(*factors, *(own for _, own in free))
            if isinstance(step, Pick):
                factors.append(self._in_coordinates(maximum(step.mix.weights[step.arm], 0)))
                continue
            name = self.secondary if step.name in FOLLOWS_FROM else step.name
            if name in self.held or VARIABLES[name] in self.rules:
                factors.append(self._in_coordinates(density(step)))
            elif name in needed:
                free.append((step, self._in_coordinates(density(step))))
            else:
                factors.append(self._in_coordinates(_room(step.distribution, step.symbol)))
        return free[::-1], factors

    def _in_coordinates(self, node: Node) -> Node:
        return substitute(node, self.rules)

    def _moving_steps(self, factors: list[Node], x: Node, low: Node, high: Node) -> list[Node]:
        places = (place for part in factors for place in steps_of(part, x, low, high))
        return list(dict.fromkeys(place for place in places if self.asked in place.free))

    def _draw(self, step: Density, own: Node, evidence: list[Node], corners: list[Node], u: Node) -> Node:
        """Draws the step's variable, and returns the weight."""
        x = step.symbol
        value, weight = quantile(step.distribution, x, u), _room(step.distribution, x)
        if evidence or _holds(value, "quantile"):
            table = over("weighed", mul(own, *evidence), x, corners)
            value, weight = make("inverse", [table, u], bounds=(x.low, x.high)), make("weight", [table])
        self.drawn[x] = substitute(self._in_coordinates(value), self.drawn)
        return substitute(self._in_coordinates(weight), self.drawn)
