"""One variable's density given others, where it is not smooth, and how much of it there is."""

from collections.abc import Iterator
from itertools import product

from popdsl.algebra.build import (
    ONE,
    add,
    less,
    mul,
    negate,
    reciprocal,
    substitute,
    subtract,
    symbol,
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
from popdsl.algebra.graph import Node, frontier, topological
from popdsl.algebra.variables import (
    variables_of,
)
from popdsl.compiler.edges import edges, roots
from popdsl.compiler.separation import separate
from popdsl.language.model import Density

_COMPARISONS, _INTEGRALS = ("less", "less_equal"), ("integral", "running", "total", "pieces")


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
        *(
            mul(outer, over(op, inner, x, [low, high, *corners(inner, x, low, high)]))
            for outer, inner in parts
        )
    )


def steps_of(expression: Node, x: Node, low: Node, high: Node) -> Iterator[Node]:
    """The values of `x` at which `expression` may jump."""
    checks = {node for node in topological([expression]) if node.op == "ensure"}
    for node in topological([expression], checks):
        if node.op in _COMPARISONS:
            yield from filter(_is_cheap, roots(subtract(*node.args), x, low, high, numeric=2))


def corners(expression: Node, x: Node, low: Node, high: Node) -> Iterator[Node]:
    """As `edges`, but where an inner integral becomes 0 is found from its limits, and not by a search."""
    yield from filter(_is_cheap, edges(expression, x, low, high))
    for node in topological([expression]):
        if node.op in _INTEGRALS:
            corners = node.args[: len(node.args) + 1 - len(node.value[0].slots)]
            for end, corner in product(corners[:2], corners):
                yield from roots(subtract(end, corner), x, low, high, numeric=0)


def _is_cheap(place: Node) -> bool:
    return place.op != "root" or not uses(place.value[0].result, *_INTEGRALS)


def uses(expression: Node, *operations: str) -> bool:
    return any(node.op in operations for node in topological([expression]))


def room(distribution: Distribution, x: Node) -> Node:
    """The integral of a density: 1, less what falls on an empty range."""
    if isinstance(distribution, Choice):
        return where(distribution.condition, room(distribution.then, x), room(distribution.otherwise, x))
    base, (low, high) = distribution.base, limits(distribution, x)
    if isinstance(base, Mixture) and distribution == Shaped(base):
        rooms = [room(arm, x) for arm in base.arms]
        return rooms[0] if len(set(rooms)) == 1 else add(*map(mul, base.weights, rooms))
    reached = possible(distribution, x)
    # A smooth factor is 0 at single points, if anywhere.
    tests = (node for node in topological([reached]) if node.op == "unequal")
    reached = substitute(
        reached, {test: ONE for test in tests if not uses(test, *_COMPARISONS, "min", "max")}
    )
    if isinstance(base, Mixture) or reached is not in_range(distribution, x):
        return less(0, over("pieces", reached, x, [low, high, *edges(reached, x, low, high)]))
    return less(low, high)
