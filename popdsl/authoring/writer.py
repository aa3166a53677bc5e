"""The statements of an outline as text."""

import textwrap

from popdsl.algebra.variables import INDEXED
from popdsl.authoring.outline import (
    Definition,
    Outline,
    Reading,
    content,
    drawn_with,
    is_local,
    is_loop_variable,
)
from popdsl.language import syntax
from popdsl.language.declarations import Placed
from popdsl.language.scope import Declared, DeclaredFunction, Scope


def block(lines: list[str]) -> str:
    return "{\n" + "".join(textwrap.indent(line, "  ") + "\n" for line in lines) + "}"


class Writer:
    """Statements as text, with loops unrolled and each name as it is in results, less `prefix`."""

    def __init__(self, outline: Outline, prefix: str = "") -> None:
        self.outline, self.prefix = outline, prefix

    def name(self, definition: Definition) -> str:
        return self.outline.label(definition).removeprefix(self.prefix)

    def statement(self, definition: Definition) -> str:
        """With its keyword."""
        keyword = "fn"
        if isinstance(definition, Declared):
            is_rate = any(definition in body.rates for body in self.outline.bodies)
            keyword = "rate" if is_rate else "param" if definition.is_parameter else "let"
        return f"{keyword} {self.with_locals(self.definition(definition), *content(definition))}"

    def definition(self, definition: Definition) -> str:
        parts = [self.expression(*reading) for reading in content(definition)]
        if isinstance(definition, DeclaredFunction):
            arguments = ", ".join(name.text for name in definition.definition.arguments)
            return f"{self.name(definition)}({arguments}) = {parts[0]}"
        names = ", ".join(map(self.name, drawn_with(definition))) + (
            f"[{parts[-1]}]" if definition.size else ""
        )
        return f"{names} {'~' if definition.is_free else '='} {parts[0]}" if definition.expression else names

    def density(self, placed: Placed[syntax.Density]) -> str:
        parts = [(part, placed.scope) for part in (*placed.statement.targets, placed.statement.distribution)]
        *targets, distribution = (self.expression(*part) for part in parts)
        return self.with_locals(f"{', '.join(targets)} ~ {distribution}", *parts)

    def with_locals(self, text: str, *parts: Reading) -> str:
        """What a turn of a loop defines has no name outside it, so it is spelled out where it is used."""
        if not any(scope.outside_loops() is not scope or scope.fallback for _, scope in parts):
            return text
        local = [entry for entry in self.outline.needed(parts) if is_local(entry) and not _literal(entry)]
        return text + "".join(f"\n  where {self.definition(entry)}" for entry in local)

    def weight(self, weight: syntax.Expression | None, scope: Scope) -> str:
        return self.expression(weight, scope) if weight else "else"

    def expression(self, node: syntax.Expression, scope: Scope) -> str:
        def of(*parts: syntax.Expression) -> list[str]:
            return [self.expression(part, scope) for part in parts]

        match node:
            case syntax.Number():
                return repr(node.value).removesuffix(".0")
            case syntax.Name():
                found = self.outline.lookup(node, scope)
                return (
                    node.text
                    if not found
                    else of(value)[0]
                    if (value := _literal(found))
                    else self.name(found)
                )
            case syntax.Index():
                name, index = of(node.name, node.index)
                name = node.name.text if node.name.text in INDEXED else name
                return name + index if name in INDEXED and index.isdigit() else f"{name}[{index}]"
            case syntax.Call():
                return f"{of(node.name)[0]}({', '.join(of(*node.arguments))})"
            case syntax.Group():
                return "({})".format(*of(node.inner))
            case syntax.Unary():
                return node.operator + " " * (node.operator == "not") + of(node.operand)[0]
            case syntax.Chain():
                operators = ["", *(sign if sign == "^" else f" {sign} " for sign in node.operators)]
                return "".join(map(str.__add__, operators, of(*node.operands)))
            case syntax.Conditional():
                return "if {} then {} else {}".format(*of(node.condition, node.then, node.otherwise))
            case syntax.Times():
                return "{} times {}".format(*of(node.distribution, node.factor))
            case syntax.Within():
                return "{} in [{}, {}]".format(*of(node.distribution, node.low, node.high))
        assert isinstance(node, syntax.Mix)
        return "mix " + block([f"{self.weight(a.weight, scope)}: {of(a.distribution)[0]}" for a in node.arms])


def _literal(definition: Definition) -> syntax.Number | None:
    """The value of a loop's variable, if it is a plain number."""
    value = content(definition)[0][0] if is_loop_variable(definition) else None
    return value if isinstance(value, syntax.Number) else None
