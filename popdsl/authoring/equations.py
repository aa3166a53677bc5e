"""The densities and definitions of a model as numbered equations."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeGuard

from popdsl.algebra.variables import INDEXED, SPINS, VARIABLES
from popdsl.authoring.line_breaks import BREAK, deeper, lines, plain, unbroken, width
from popdsl.authoring.maths import Formula, Level, Maths, applied, listed, product
from popdsl.authoring.outline import (
    Definition,
    Reading,
    content,
    is_local,
    is_loop_variable,
    readings,
)
from popdsl.authoring.tree import descendants
from popdsl.language import syntax
from popdsl.language.declarations import Body, Placed
from popdsl.language.scope import Declared, DeclaredFunction, Scope
from popdsl.language.symbols import latex_symbol

_LINE_WIDTH = 82  # in digits, beside the equation's number
_MASSES = {latex_symbol(name) for name in ("m2", "q")}


@dataclass(frozen=True)
class Equation:
    left: str
    right: str  # from the relation on
    loops: str = ""


class Equations:
    """Each definition is shown once, below the first equation that needs it."""

    def __init__(self, maths: Maths) -> None:
        self.outline, self.maths = maths.outline, maths
        self._defined: set[Definition] = set()

    def of(self, body: Body) -> list[Equation]:
        equations: list[Equation] = []
        for placed, loops in self.turns(body.densities):
            targets = self.maths.texts(placed.statement.targets, placed.scope)
            reading = placed.statement.distribution, placed.scope
            density = self.maths.distribution(*reading, targets)
            relation = "= " if density.is_normalised else r"\propto "
            equations += [Equation(self._left(targets, [reading]), relation + density.text, loops)]
            equations += self.definitions([reading])
        for mix, loops in self.turns(body.mixes):
            whole = Body(mixes=[mix])
            left = self._left(list(dict.fromkeys(self._targets(whole, mix[0].scope))), list(readings(whole)))
            equations += [
                Equation(left, "= " + self._mixture(*mix).text, loops),
                *self.definitions(readings(whole)),
            ]
        for clause in body.evolutions:
            reading = clause.statement.expression, clause.scope
            equations += [
                Equation(r"\psi(z)", "= " + self.maths.value(*reading).text),
                *self.definitions([reading]),
            ]
        return equations

    def variables(self, body: Body) -> list[str]:
        number = self.outline.declarations.translator.number
        own = [number(target, p.scope).value for p in body.densities for target in p.statement.targets]
        return own + [name for _, arms in body.mixes for arm in arms for name in self.variables(arm)]

    def turns[T: Placed | tuple[Placed, list[Body]]](
        self, entries: list[T], outside: Scope | None = None
    ) -> list[tuple[T, str]]:
        """Each statement once, with the values that the loops around it take, up to the scope `outside`."""
        outer = set(outside.chain()) if outside else set()
        turns: dict[tuple[int, Scope], tuple[T, dict[str, list[str]]]] = {}
        for entry in entries:
            placed = entry[0] if isinstance(entry, tuple) else entry
            _, loops = turns.setdefault((id(placed.statement), placed.scope.outside_loops()), (entry, {}))
            for scope in placed.scope.chain():
                if scope.is_loop and scope not in outer:
                    variable = next(iter(scope.names.values()))
                    assert isinstance(variable, Declared)
                    value = self.maths.value(*content(variable)[0]).text
                    loops.setdefault(self.maths.symbol(variable), []).append(value)
        return [
            (
                entry,
                r";\ ".join(
                    f"{name} = {listed(list(dict.fromkeys(loops[name])))}" for name in reversed(loops)
                ),
            )
            for entry, loops in turns.values()
        ]

    def _targets(self, body: Body, outside: Scope) -> list[str]:
        if any(scope.is_loop for scope in outside.chain()):
            own = [text for p in body.densities for text in self.maths.texts(p.statement.targets, p.scope)]
            return own + [
                text for _, arms in body.mixes for arm in arms for text in self._targets(arm, outside)
            ]
        return list(map(latex_symbol, self.variables(body)))

    def _left(self, targets: list[str], parts: list[Reading]) -> str:
        """p(targets | the other variables that they depend on)"""
        inner = [part for entry in self.outline.needed(parts) for part in content(entry)]
        given = [
            self.maths.value(node, scope).text
            for expression, scope in [*parts, *inner]
            for node in descendants(expression)
            if _is_variable(node, scope)
        ]
        if _MASSES & set(targets):  # either follows from the other, given m1
            given = [latex_symbol("m1") if name in _MASSES else name for name in given if name not in targets]
            given += [latex_symbol("m1")] * (latex_symbol("m2") in targets)
        return applied("p", targets, [name for name in dict.fromkeys(given) if name not in targets]).text

    def _mixture(self, placed: Placed[syntax.JointMix], bodies: list[Body]) -> Formula:
        weights = [arm.weight for arm in placed.statement.arms]
        every = self.variables(Body(mixes=[(placed, bodies)]))
        return self.maths.mixture(
            weights, placed.scope, [self._arm(body, placed.scope, every) for body in bodies]
        )

    def _arm(self, body: Body, outside: Scope, every: list[str]) -> Formula:
        factors = []
        for placed, loops in self.turns(body.densities, outside):
            targets = self.maths.texts(placed.statement.targets, placed.scope)
            factors.append(
                (self.maths.normalised(placed.statement.distribution, placed.scope, targets), loops)
            )
        factors += [(self._mixture(*mix), loops) for mix, loops in self.turns(body.mixes, outside)]
        # A spin that only the other arms give is flat in this one.
        self.maths.notation.add("Uniform")
        missing = [name for name in SPINS if name in every and name not in self.variables(body)]
        flat = [
            applied(
                r"\mathcal{U}",
                [latex_symbol(name)],
                [f"{VARIABLES[name].low:g}", f"{VARIABLES[name].high:g}"],
            )
            for name in missing
        ]
        repeated = [
            Formula(rf"\prod_{{{unbroken(loops)}}} {factor.at(Level.PRODUCT)}", Level.PRODUCT)
            for factor, loops in factors
            if loops
        ]
        return product(
            *([factor for factor, loops in factors if not loops] + flat + repeated or [Formula("1")])
        )

    def definitions(self, parts: Iterable[Reading]) -> list[Equation]:
        """The names and functions that `parts` need, unless they are shown already."""
        equations = []
        for definition in self.outline.needed(parts):
            if (
                getattr(definition, "is_parameter", False)
                or is_loop_variable(definition)
                or definition in self._defined
            ):
                continue
            left = self.maths.symbol(definition)
            if isinstance(definition, DeclaredFunction):
                left = applied(
                    left, [latex_symbol(name.text) for name in definition.definition.arguments]
                ).text
            equations.append(Equation(left, "= " + self.maths.value(*content(definition)[0]).text))
            self._defined.update([definition] * (not is_local(definition)))
        return list(dict.fromkeys(equations))


def _is_variable(node: syntax.Syntax, scope: Scope) -> TypeGuard[syntax.Expression]:
    if isinstance(node, syntax.Index):
        return node.name.text in INDEXED
    return isinstance(node, syntax.Name) and node.text in VARIABLES and not scope.find(node.text)


def with_loops(loops: str) -> str:
    return rf",{BREAK} \quad {unbroken(loops)}" * bool(loops)


def aligned(equations: list[Equation]) -> str:
    """A left side too long to line up with the others starts at the column instead."""
    rows = []
    column = max((size for entry in equations if (size := width(entry.left)) < _LINE_WIDTH / 3), default=0)
    for entry in equations:
        left, right = entry.left, deeper(entry.right) + with_loops(entry.loops)
        if width(left) > column:
            left, right = "", f"{deeper(left)}{BREAK} {right}"
        first, *others = lines(right, _LINE_WIDTH - column)
        rows.append(
            " \\notag \\\\\n".join([f"  {plain(left)} &{first}", *(rf"    &\quad {line}" for line in others)])
        )
    return "\n".join([r"\begin{align}", " \\\\\n".join(rows), r"\end{align}"]) * bool(rows)
