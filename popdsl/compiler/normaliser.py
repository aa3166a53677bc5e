"""Chooses the cheapest exact way to divide by an integral that has no closed form.

In order: once per call, if the other variables factor out; a table of the running integral, if they only
set one limit; a table against the one variable that it depends on; a polynomial in a second variable
through several such tables; and else at every sample.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.polynomial import chebyshev

from popdsl.algebra import build
from popdsl.algebra.build import (
    add,
    alternatives,
    divide,
    exp,
    less,
    lift,
    log,
    minimum,
    mul,
    negate,
    reciprocal,
    subtract,
)
from popdsl.algebra.closure import over, reopened
from popdsl.algebra.graph import Interval, Node, frontier, make
from popdsl.algebra.variables import FOLLOWS_FROM, M1, M2, VARIABLES, Q, variables_of
from popdsl.compiler.edges import edges, roots, worth_splitting_at
from popdsl.compiler.separation import separate

# The range that an expression of the variables takes over the data.
Extent = Callable[[Node], Interval]

MAX_TABLE_PIECES = 32
_POLYNOMIAL_NODES = 10


def integral(integrand: Node, x: Node, low: Node, high: Node) -> Node:
    return across("integral", integrand, x, low, high)


def across(op: str, integrand: Node, x: Node, low: Node, high: Node, *leading: Node) -> Node:
    """An operation that goes over the range piece by piece."""
    planned = with_normalisers(integrand, Spans(None, (x, low, high)))
    return over(op, planned, x, [*leading, low, high, *edges(integrand, x, low, high)])


@dataclass(frozen=True)
class Spans:
    """The range that a table against an expression of the variables must cover, where that is known."""

    extent: Extent | None
    whole: tuple[Node, Node, Node] | None = (
        None  # a variable that is needed between two limits, not just at the data
    )

    def __call__(self, y: Node) -> tuple[Node, Node] | None:
        if self.whole and self.whole[0].free & y.free:
            return self.whole[1:] if y is self.whole[0] and _is_bounded(*self.whole[1:]) else None
        if not self.extent or not _is_data(y) or not all(map(math.isfinite, ends := self.extent(y))):
            return None
        # Rounded outward, so that similar data share one compiled program.
        (low, high), (low_unit, high_unit) = ends, (2.0 ** (math.frexp(end)[1] - 2) for end in ends)
        start, end = (
            low_unit * math.floor(low / low_unit - 1e-3),
            high_unit * math.ceil(high / high_unit + 1e-3),
        )
        return lift(max(start, y.low)), lift(min(end, y.high))


def _is_bounded(*ends: Node) -> bool:
    return not variables_of(*ends) and not any(end.is_constant and math.isinf(end.value) for end in ends)


def with_normalisers(expression: Node, spans: Spans) -> Node:
    """Plans each `total` that depends on the variables. The others are simply integrated once a call."""
    planned = {}
    for node in frontier([expression], lambda node: node.op == "total" and bool(variables_of(node))):
        low, high, *captured = (with_normalisers(arg, spans) for arg in node.args)
        t = build.symbol(f"integrated in {node.digest.hex()}", (low.low, high.high))
        integrand = reopened(node.value[0], [t, *captured])
        planned[node] = reciprocal(normaliser(integrand, t, low, high, spans))
    return build.substitute(expression, planned) if planned else expression


def normaliser(integrand: Node, x: Node, low: Node, high: Node, spans: Spans) -> Node:
    """1 / the integral."""

    def or_integral(shortcut: Node) -> Node:
        direct = integral(integrand, x, low, high)
        return make("or_integral", [shortcut, *direct.args], direct.value, (0, math.inf))

    for form, t, start, end in _forms(integrand, x, low, high):
        if (pairs := separate(form, t)) is None:
            continue
        if not variables_of(start, end):
            return reciprocal(add(*(mul(outer, integral(inner, t, start, end)) for outer, inner in pairs)))
        if not variables_of(end):  # seen in a mirror, it is the upper limit that moves
            mirrored = build.symbol(f"mirrored {t.value}", (-t.high, -t.low))
            pairs = [(outer, build.substitute(inner, {t: negate(mirrored)})) for outer, inner in pairs]
            t, start, end = mirrored, negate(end), minimum(*map(negate, alternatives(start, "max")))
        if not variables_of(start) and (
            parts := _running([inner for _, inner in pairs], t, start, end, spans)
        ):
            if len(pairs) == 1 and pairs[0][0].low >= 0:
                return divide(parts[0], pairs[0][0])
            # Tables hold logarithms, so a term that turns out negative leaves it to the integral itself.
            terms = (mul(outer, reciprocal(part)) for (outer, _), part in zip(pairs, parts, strict=True))
            return or_integral(reciprocal(add(*terms)))
    direct = integral(integrand, x, low, high)
    for shortcut in (_tabulated, _interpolated):
        if (found := shortcut(direct, integrand, x, spans)) is not None:
            return or_integral(found)
    return reciprocal(direct)


def _forms(integrand: Node, x: Node, low: Node, high: Node) -> Iterator[tuple[Node, Node, Node, Node]]:
    """The integral as written, and for a secondary mass also in the other of m2 and q."""
    yield integrand, x, low, high
    if x in (M2, Q):
        other, scale = (Q, build.power(M1, -1)) if x is M2 else (M2, M1)
        changed = divide(build.substitute(integrand, FOLLOWS_FROM[other.value]), scale)
        start = build.maximum(*(mul(limit, scale) for limit in alternatives(low, "max")))
        yield changed, other, start, minimum(*(mul(limit, scale) for limit in alternatives(high, "min")))


def _is_data(node: Node) -> bool:
    return node.free <= VARIABLES.keys()


def _running(integrands: list[Node], x: Node, low: Node, high: Node, spans: Spans) -> list[Node]:
    """1 / each integral, where only the upper limit moves. Empty if nothing says how far that goes."""
    moving, fixed = build.partition(alternatives(high, "min"), lambda limit: bool(variables_of(limit)))
    limit, cap = minimum(*moving), minimum(*fixed)
    if not (span := spans(limit) or (spans.extent and _is_bounded(low, cap) and (low, cap))):
        return []
    last = minimum(span[1], cap)
    first = minimum(build.maximum(span[0], low), last)
    inner = dict.fromkeys(place for integrand in integrands for place in edges(integrand, x, low, last))
    corners = [first, last, *inner]

    def table(integrand: Node) -> Node:
        before = build.ZERO if first is minimum(low, last) else integral(integrand, x, low, first)
        return over("running_table", integrand, x, [before, *corners])

    return [_lookup(table(integrand), corners, limit) for integrand in integrands]


def _tabulated(total: Node, integrand: Node, x: Node, spans: Spans) -> Node | None:
    names = variables_of(total)
    inputs = frontier(total.args, lambda node: bool(node.free) and _is_data(node))
    if len(names) > 1 and len(inputs) > 1:
        return None
    # Several variables that only come together, as in m1 + m2, count as one.
    value = VARIABLES[min(names)] if len(names) == 1 else inputs[0]
    if not (span := spans(value)):
        return None
    y = build.symbol("tabulated", (value.low, value.high))
    total, integrand = build.substitute(total, {value: y}), build.substitute(integrand, {value: y})
    first, last = span
    # The integral has a kink where its inputs have one, and where two of its own edges cross.
    places = [place for part in total.args for place in edges(part, y, first, last)]
    low, high = total.args[:2]
    limits = [*alternatives(low, "max"), *alternatives(high, "min")]
    for a, b in combinations([*limits, *edges(integrand, x, low, high)], 2):
        places += roots(subtract(a, b), y, first, last, numeric=2 if a in limits and b.op != "root" else 0)
    corners = [first, last, *worth_splitting_at(places, first, last)]
    return (
        _lookup(over("table", total, y, corners), corners, value)
        if len(corners) <= MAX_TABLE_PIECES
        else None
    )


def _interpolated(total: Node, integrand: Node, x: Node, spans: Spans) -> Node | None:
    """With two variables, a polynomial in one that moves no edge, through a few normalisers in the other."""
    names, (low, high) = variables_of(total), total.args[:2]
    for y in (VARIABLES[name] for name in sorted(names, reverse=True) if len(names) == 2):
        if not (span := spans(y)) or span[0].free or span[1].free:
            continue
        first, last = span
        corners = [low, high, *edges(integrand, x, low, high)]
        if y.value in variables_of(*corners) or any(edges(part, y, first, last) for part in total.args):
            continue
        nodes, half = chebyshev.chebpts1(_POLYNOMIAL_NODES), (last.value - first.value) / 2
        places = (lift(first.value + half * (1 + node)) for node in nodes)
        parts = (normaliser(build.substitute(integrand, {y: place}), x, low, high, spans) for place in places)
        logs = [log(part.args[0] if part.op == "or_integral" else part) for part in parts]
        weights = np.linalg.inv(chebyshev.chebvander(nodes, _POLYNOMIAL_NODES - 1))
        coefficients = [build.apply("hold", add(*map(mul, row, logs))) for row in weights]
        t = subtract(divide(subtract(y, first), half), 1)
        bases = [lift(1), t]
        while len(bases) < _POLYNOMIAL_NODES:
            bases.append(subtract(mul(2, t, bases[-1]), bases[-2]))
        # The last two terms, since a symmetric function lacks every second one, measure what is left out.
        is_accurate = less(add(*(build.apply("abs", part) for part in coefficients[-2:])), 2e-3)
        has_mass = build.opposite(less(minimum(*logs), -5000))
        return mul(has_mass, make("accurate", [is_accurate]), exp(add(*map(mul, bases, coefficients))))
    return None


def _lookup(table: Node, corners: list[Node], y: Node) -> Node:
    """exp(table at y). The table holds -ln(integral) on each piece between the sorted corners."""
    ranked = [make("ranked", corners, rank) for rank in range(len(corners))]
    piece, start, end = lift(0), ranked[0], ranked[1]
    for index in range(1, len(ranked) - 1):
        beyond = less(ranked[index], y)
        piece = build.where(beyond, index, piece)
        start, end = build.where(beyond, ranked[index], start), build.where(beyond, ranked[index + 1], end)
    return exp(make("lookup", [table, piece, subtract(y, start), subtract(end, y)]))
