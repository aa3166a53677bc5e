"""Walks over syntax trees."""

from collections.abc import Iterator

from popdsl.language import syntax


def descendants(*roots: syntax.Syntax) -> Iterator[syntax.Syntax]:
    """The roots and every node below them, in the order of the text."""
    stack = list(reversed(roots))
    while stack:
        node = stack.pop()
        yield node
        for value in reversed(vars(node).values()):
            parts = value if isinstance(value, tuple) else (value,)
            stack += [part for part in reversed(parts) if isinstance(part, syntax.Syntax)]


def names_in(*roots: syntax.Syntax) -> Iterator[syntax.Name]:
    return (node for node in descendants(*roots) if isinstance(node, syntax.Name))


def without_places(node: object) -> object:
    """What two trees have in common if they differ only in layout."""
    if isinstance(node, syntax.Syntax):
        return type(node), [without_places(value) for key, value in vars(node).items() if key != "span"]
    return list(map(without_places, node)) if isinstance(node, tuple) else node


def ungrouped(expression: syntax.Expression) -> syntax.Expression:
    while isinstance(expression, syntax.Group):
        expression = expression.inner
    return expression


def conjuncts(condition: syntax.Expression) -> list[syntax.Expression]:
    """The conditions that `and` joins."""
    inner = ungrouped(condition)
    if isinstance(inner, syntax.Chain) and inner.operators[0] == "and":
        return [part for operand in inner.operands for part in conjuncts(operand)]
    return [inner]


def comment_above(node: syntax.Syntax) -> list[str]:
    """The comment lines that stand directly above a statement."""
    *above, own_line = node.span.source.text[: node.span.start].split("\n")
    lines: list[str] = []
    while above and not own_line.strip() and above[-1].lstrip().startswith("#"):
        lines.append(above.pop().strip())
    return lines[::-1]


def explanation(node: syntax.Syntax) -> str:
    """The words of the comment above a statement, or else of the one after it."""
    rest_of_line = node.span.source.text[node.span.end :].partition("\n")[0].strip()
    lines = comment_above(node) or [rest_of_line] * rest_of_line.startswith("#")
    return " ".join(line.lstrip("# ") for line in lines)
