"""Takes what depends on other variables out of an integral."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product

from popdsl.algebra.build import ONE, ZERO, add, exp, mul, opposite, substitute
from popdsl.algebra.graph import Node, fold, topological
from popdsl.algebra.variables import variables_of

MAX_TERMS, MAX_CASES = 16, 3

Separated = list[tuple[Node, Node]]


def separate(expression: Node, x: Node, cases: int = MAX_CASES) -> Separated | None:
    """Pairs (outer, inner) whose products sum to `expression`: outer is free of `x`, inner of other variables."""
    known: dict[Node, Separated] = {}
    for node in topological([expression]):
        if not variables_of(node) - x.free:
            known[node] = [(ONE, node)]
        elif not node.free & x.free:
            known[node] = [(node, ONE)]
        elif node.op == "ensure":
            known[node] = [(ONE, ONE)]  # the density itself still checks it, at every sample

    def conditions(node: Node) -> Iterator[Node]:
        """Those on one side alone, where the two sides meet in more than a sum."""
        meetings = (part for part in topological([node], known) if part not in known and part.op != "add")
        for part in (arg for meeting in meetings for arg in meeting.args if arg in known and arg.free):
            yield from (
                [part] if part.is_condition else (n.args[0] for n in topological([part]) if n.op == "where")
            )

    def combine(node: Node, *parts: Separated | None) -> Separated | None:
        if pairs := _combine(node, parts, x):
            return pairs
        # A condition on one side alone, such as that of an `if`, may be all that stands in the way.
        if not cases or None in parts or (test := next(conditions(node), None)) is None:
            return None
        pairs = []
        for side, value in ((test, ONE), (opposite(test), ZERO)):
            if (case := separate(substitute(node, {test: value}), x, cases - 1)) is None:
                return None
            is_inner = not variables_of(side) - x.free
            pairs += [(a, mul(b, side)) if is_inner else (mul(a, side), b) for a, b in case if b is not ZERO]
        return _collected(pairs)

    return fold([expression], known, combine)[expression]


def _combine(node: Node, parts: tuple[Separated | None, ...], x: Node) -> Separated | None:
    known = [part for part in parts if part is not None]
    if len(known) < len(parts):
        return None
    match node.op:
        case "add":
            return _collected([pair for part in known for pair in part])
        case "mul":
            result: Separated | None = [(ONE, ONE)]
            for part in known:
                result = result and _collected(
                    [(mul(a, c), mul(b, d)) for (a, b), (c, d) in product(result, part)]
                )
            return result
        case "exp":
            return _exponential(node.args[0], x)
    return None


def _exponential(exponent: Node, x: Node) -> Separated | None:
    pairs = separate(exponent, x) or []
    outside, inside = [], []
    for outer, inner in pairs:
        for term in inner.args if inner.op == "add" else (inner,):
            if not term.free & x.free:
                outside.append(mul(outer, term))
            elif not variables_of(outer):
                inside.append(mul(outer, term))
            else:
                return None
    return [(exp(add(*outside)), exp(add(*inside)))] if pairs else None


def _collected(pairs: Separated) -> Separated | None:
    inners = defaultdict(list)
    for outer, inner in pairs:
        inners[outer].append(inner)
    return [(outer, add(*group)) for outer, group in inners.items()] if len(inners) <= MAX_TERMS else None
