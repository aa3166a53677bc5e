"""Finds the sums that single precision would ruin, such as 1 + erf(x) or 1 - exp(-x), and marks them for double."""

from collections.abc import Callable, Sequence

from popdsl.algebra.build import factors, symbol, truth
from popdsl.algebra.closure import Body
from popdsl.algebra.graph import Node, fold, frontier, make

_SATURATING = ("erf", "tanh", "exp")
Test = Callable[[Node], bool]


def with_precise_sums(outputs: Sequence[Node], is_staged: Test, is_scalar: Test) -> list[Node]:
    """What `is_staged` is computed in double precision anyway."""

    def rebuild(node: Node, *args: Node) -> Node:
        if node.op == "add" and _may_cancel(args, is_staged, is_scalar):
            return _precise(args, (node.low, node.high))
        return make(node.op, args, node.value, (node.low, node.high))

    results = fold(outputs, {node: node for node in frontier(outputs, is_staged)}, rebuild)
    return [results[output] for output in outputs]


def _may_cancel(terms: Sequence[Node], is_staged: Test, is_scalar: Test) -> bool:
    functions = {part.op for term in terms for part in factors(term) if not is_staged(part)}
    subtracts = any(part.is_constant and part.value < 0 for term in terms for part in factors(term))
    return bool(functions & {"erf", "tanh"}) or (
        "exp" in functions and subtracts and any(map(is_scalar, terms))
    )


def _precise(terms: Sequence[Node], bounds: tuple[float, float]) -> Node:
    slots: dict[Node, Node] = {}

    def inside(part: Node) -> Node:
        if part.is_constant:
            return part
        argument = part.args[0] if part.op in _SATURATING else part
        slot = slots.setdefault(argument, symbol(f"#{len(slots)}"))
        return make(part.op, [slot]) if part.op in _SATURATING else truth(slot) if part.is_condition else slot

    total = make("add", [make("mul", list(map(inside, factors(term)))) for term in terms])
    return make("precise", list(slots), (Body(total, tuple(slots.values())), 0), bounds)
