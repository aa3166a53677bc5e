"""Expressions as functions of one symbol, for the operations that evaluate them at points of their own."""

import math
from dataclasses import dataclass

from popdsl.algebra.build import substitute, symbol, truth
from popdsl.algebra.graph import Node, fold, frontier, make, topological

# The only nodes whose value is not a number. They cannot be captured, so a body holds its own copy.
TABLES = ("table", "running_table", "on_redshifts", "series_terms")


@dataclass(frozen=True)
class Body:
    """An expression in nothing but its slots: the argument first, then what it captured."""

    result: Node
    slots: tuple[Node, ...]


def close(expression: Node, x: Node) -> tuple[Body, list[Node]]:
    """`expression` as a function of `x`, and the parts of it that do not depend on `x`."""
    independent = frontier(
        [expression], lambda node: node is x or not (node.free & x.free or node.op in TABLES)
    )
    captured = [node for node in independent if node is not x and not node.is_constant]
    slots = tuple(symbol(f"#{index}") for index in range(1 + len(captured)))
    known = {
        old: truth(slot) if old.is_condition else slot
        for old, slot in zip([x, *captured], slots, strict=True)
    }

    def rebuild(node: Node, *args: Node) -> Node:
        return make(node.op, args, node.value, (node.low, node.high)) if args else node

    return Body(fold([expression], known, rebuild)[expression], slots), captured


def over(op: str, expression: Node, x: Node, leading: list[Node], option: int = 0) -> Node:
    """An operation on `expression` as a function of `x`, with `leading` arguments of its own."""
    body, captured = close(expression, x)
    return make(op, [*leading, *captured], (body, option))


def total(integrand: Node, x: Node, low: Node, high: Node) -> Node:
    """The integral of something that is not negative. How to compute it is left to the compiler."""
    body, captured = close(integrand, x)
    return make("total", [low, high, *captured], (body, 0), (0, math.inf))


def reopened(body: Body, values: list[Node]) -> Node:
    return substitute(body.result, dict(zip(body.slots, values, strict=True)))


def has_total(*nodes: Node) -> bool:
    return any(node.op == "total" for node in topological(nodes))
