"""Finds where an expression has a step, a kink or a narrow feature, so that integrals can split there.

The quadrature crowds its nodes toward the ends of each piece. It therefore needs the place of a peak or
a transition, but not its width. A surplus edge costs a little time and nothing else.
"""

from collections.abc import Iterator
from itertools import combinations

from popdsl.algebra import build
from popdsl.algebra.build import (
    ZERO,
    add,
    apply,
    divide,
    factors,
    mul,
    negate,
    partition,
    power,
    subtract,
    terms,
)
from popdsl.algebra.closure import Body, over, reopened
from popdsl.algebra.graph import Node, topological

# How many solutions are sought of an equation that can only be solved numerically.
NUMERIC_ROOTS = 4
_WAVE_PIECES = 16


def edges(expression: Node, x: Node, low: Node, high: Node) -> list[Node]:
    """Expressions, free of `x`, for the places between `low` and `high` where `expression` is not smooth."""
    found: list[Node] = []
    for difference, is_sharp in dict.fromkeys(_equations(expression, x)):
        found += roots(difference, x, low, high) if is_sharp else _solve(difference, ZERO, x) or []
    if any(node.op in ("sin", "cos") and node.free & x.free for node in topological([expression])):
        # A wave has features everywhere.
        found += [
            add(low, mul(subtract(high, low), index / _WAVE_PIECES)) for index in range(1, _WAVE_PIECES)
        ]
    return worth_splitting_at(found, low, high)


def worth_splitting_at(places: list[Node], low: Node, high: Node) -> list[Node]:
    ends = {*build.alternatives(low, "max"), *build.alternatives(high, "min")}
    inside = (
        place for place in places if place.high > low.low and place.low < high.high and place not in ends
    )
    return list(dict.fromkeys(inside))


def roots(expression: Node, x: Node, low: Node, high: Node, numeric: int = NUMERIC_ROOTS) -> list[Node]:
    """Where `expression` is 0. A root that does not exist comes out as NaN or out of range."""
    if not expression.free & x.free:
        return []
    solved = _solve(expression, ZERO, x)
    if solved is not None:
        return solved
    return [over("root", expression, x, [low, high], index) for index in range(numeric)]


def _equations(expression: Node, x: Node) -> Iterator[tuple[Node, bool]]:
    """Expressions that vanish at the edges, and whether it is worth solving each one numerically."""
    opaque = {node for node in topological([expression]) if node.op == "ensure" or not node.free & x.free}
    for node in topological([expression], opaque):
        if node in opaque:
            continue
        match node.op:
            case "less" | "less_equal" | "unequal" | "min" | "max":
                yield from ((subtract(a, b), True) for a, b in combinations(node.args, 2))
            case "taper_logit":
                yield node.args[0], True
                yield subtract(node.args[0], power(node.args[1], -1)), True
            case "total":
                # An integral bends where a feature of its integrand crosses a limit.
                (low, high, *captured), body = node.args, node.value[0]
                for end in (*build.alternatives(low, "max"), *build.alternatives(high, "min")):
                    for part in factors(body.result):
                        yield from _equations(reopened(Body(part, body.slots), [end, *captured]), x)
            case "spline":
                yield from (
                    (subtract(_unclipped(node.args[0], x), knot), True)
                    for knot in range(1, len(node.args) - 4)
                )
            case "abs" | "erf" | "rough_erf" | "tanh" | "ramp" if node.args[0].op != "taper_logit":
                yield node.args[0], True
            case "pow" | "log" if node.args[0].low <= 0:
                yield node.args[0], node.op == "pow" and node.value == 2
            case "add":
                yield from _turnover(node, x)
            case "exp" | "mul" if node.op == "exp" or any(part.op == "pow" for part in _steep(node, x)):
                exponent = add(*map(build.log, _steep(node, x)))
                if _may_peak(exponent, x):
                    shifted = build.substitute(exponent, {x: add(mul(x, 1 + 1e-6), 1e-9)})
                    yield apply("hold", subtract(shifted, exponent)), True


def _unclipped(node: Node, x: Node) -> Node:
    """What it is between the kinks of any `min` or `max` with something fixed."""
    moving = [arg for arg in node.args if arg.free & x.free]
    if node.op == "log":
        return build.log(_unclipped(moving[0], x)) if moving else node
    return _unclipped(moving[0], x) if node.op in ("min", "max") and len(moving) == 1 else node


def _turnover(total: Node, x: Node) -> Iterator[tuple[Node, bool]]:
    """Where a steep term overtakes a constant one, as in 1 + exp(x) or 1 + (x / a)^20."""
    moving, still = partition(terms(total), lambda term: bool(term.free & x.free))
    if len(moving) == 1 and still and _steep(moving[0], x):
        yield subtract(moving[0], add(*still)), False


def _steep(product: Node, x: Node) -> list[Node]:
    moving = [part for part in factors(product) if part.free & x.free]
    return [part for part in moving if part.op == "exp" or (part.op == "pow" and abs(part.value) > 2)]


def _may_peak(exponent: Node, x: Node) -> bool:
    """Whether terms that rise and fall without a feature of their own compete, as in x^a exp(-b x)."""
    moving = [term for term in terms(exponent) if term.free & x.free]
    plain = [term for term in moving if not any(_is_centred(part, x) for part in factors(term))]
    trends = {trend for term in plain for part in factors(term) for trend in _trends(part, x)}
    return len(trends) > 1 and len(plain) > 1


def _trends(factor: Node, x: Node) -> list[Node]:
    """The functions of `x` that it is made of, leaving aside steps and kinks, which are edges anyway."""
    moving = [arg for arg in factor.args if arg.free & x.free]
    if factor.op == "where" or (factor.op in ("add", "mul") and len(moving) == 1):
        return [trend for arg in moving for trend in _trends(arg, x)]
    return [_unclipped(factor, x)] if factor.free & x.free and not factor.is_condition else []


def _is_centred(factor: Node, x: Node) -> bool:
    return factor.op in ("ramp", "spline") or (
        factor.op == "pow" and factor.value == 2 and factor.args[0].op == "add"
    )


def _solve(expression: Node, target: Node, x: Node, depth: int = 0) -> list[Node] | None:
    """The values of `x` at which `expression` equals `target`, or None if algebra cannot tell."""
    if expression is x:
        return [target]
    options = _unwrap(expression, target, x) if depth < 12 else None
    if options is None:
        return None
    solutions: list[Node] = []
    for inner, value in options:
        solved = _solve(inner, value, x, depth + 1) if inner.free & x.free else []
        if solved is None or len(solutions) > 16:
            return None
        solutions += solved
    return solutions


def _unwrap(expression: Node, target: Node, x: Node) -> list[tuple[Node, Node]] | None:
    """Simpler equations, one of which must hold."""

    def depends(node: Node) -> bool:
        return bool(node.free & x.free)

    inner = expression.args[0]
    match expression.op:
        case "add":
            moving, still = partition(expression.args, depends)
            split = [partition(factors(term), depends) for term in moving]
            cores = {mul(*core) for core, _ in split}
            slope = add(*(mul(*coefficient) for _, coefficient in split))
            return [(cores.pop(), divide(subtract(target, add(*still)), slope))] if len(cores) == 1 else None
        case "mul":
            smooth = [part for part in expression.args if not part.is_condition and part.op != "ensure"]
            moving, still = partition(smooth, depends)
            if target is ZERO:
                return [(part, ZERO) for part in moving if part.low <= 0]
            return [(part, divide(target, mul(*still))) for part in moving] if len(moving) < 2 else None
        case "pow":
            size = power(apply("abs", target), 1 / expression.value)
            if target is ZERO:
                return [(inner, ZERO)] if expression.value > 0 else []
            if expression.value == -1 or inner.low >= 0:
                return [(inner, power(target, 1 / expression.value))]
            moving, still = partition(factors(inner), depends)
            if still and mul(*moving).low >= 0:
                return [(mul(*moving), divide(size, apply("abs", mul(*still))))]
            return [(inner, size), (inner, negate(size))]
        case "exp":
            return [] if target is ZERO else [(inner, build.log(target))]
        case "log":
            return [(inner, build.exp(target))]
        case "abs":
            return [(inner, target), (inner, negate(target))]
        case "min" | "max":
            return [(part, target) for part in expression.args]
        case "where":
            return [(part, target) for part in expression.args[1:]]
    return [] if expression.is_condition else None
