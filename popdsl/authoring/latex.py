"""A model as a methods section: its equations, its notation and the table of its priors."""

import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeGuard

from popdsl.algebra.variables import INDEXED, SPINS, VARIABLES
from popdsl.authoring.fingerprint import model_fingerprint
from popdsl.authoring.line_breaks import BREAK, deeper, inline, lines, plain, unbroken, width
from popdsl.authoring.maths import Formula, Level, Maths, applied, listed, product
from popdsl.authoring.notation import GUARD_SYMBOLS, NOTATION
from popdsl.authoring.outline import (
    Definition,
    Outline,
    Reading,
    content,
    drawn_with,
    is_local,
    is_loop_variable,
    readings,
    speaks_for_its_group,
)
from popdsl.authoring.tree import descendants
from popdsl.language import syntax
from popdsl.language.declarations import Body, Placed
from popdsl.language.scope import Declared, DeclaredFunction, Scope
from popdsl.language.symbols import latex_symbol, latex_text

_PACKAGES = "amsmath,booktabs,longtable"
_LINE_WIDTH = 82  # in digits, beside the equation's number
_MASSES = {latex_symbol(name) for name in ("m2", "q")}


def methods(outline: Outline, title: str, body_only: bool = False) -> str:
    section = _Methods(outline).section(title)
    if body_only:
        return f"% Needs \\usepackage{{{_PACKAGES}}}\n{section}"
    preamble = [
        r"\documentclass{article}",
        r"\usepackage[margin=2cm]{geometry}",
        rf"\usepackage{{{_PACKAGES}}}",
    ]
    return "\n".join(
        [*preamble, r"\allowdisplaybreaks", r"\begin{document}", "", section, r"\end{document}", ""]
    )


@dataclass(frozen=True)
class _Equation:
    left: str
    right: str  # from the relation on
    loops: str = ""


class _Methods:
    def __init__(self, outline: Outline) -> None:
        self.outline, self.maths = outline, Maths(outline)
        self._defined: set[Definition] = set()

    def section(self, title: str) -> str:
        outline = self.outline
        parts = [rf"\section*{{{latex_text(title)}}}", self._introduction()]
        if len(outline.channels) > 1:
            parts.append(self._body("Shared by all channels", outline.top, ["These hold in every channel."]))
            for name, body in outline.channels.items():
                parts.append(self._body(f"Channel {name}", body, self._remarks(_joined(outline.top, body))))
        else:
            whole = _joined(outline.top, *outline.channels.values())
            parts.append(self._body("Population", whole, self._remarks(whole)))
        priors, table = self._priors(), self._table()
        notation = [text for name, text in NOTATION.items() if name in self.maths.notation]
        parts += [
            r"\paragraph{Notation.} " + "\n".join([NOTATION[""], *notation]),
            priors,
            self._guards(),
            table,
        ]
        return "\n\n".join(filter(None, parts)) + "\n"

    def _introduction(self) -> str:
        outline = self.outline
        c = "_{c}" * (len(outline.channels) > 1)
        has_rate = any(body.rates for body in outline.bodies)
        rate = rf"= {r'\sum_{c} ' * bool(c)}\mathcal{{R}}{c}\," if has_rate else r"\propto"
        sentences = [
            r"The merger rate density of binaries with source-frame masses and spins $\vec{x}$ at redshift $z$ is",
            r"\begin{equation}",
            rf"  \frac{{\mathrm{{d}}\mathcal{{R}}}}{{\mathrm{{d}}\vec{{x}}}} {rate} "
            rf"\frac{{\psi{c}(z)}}{{\psi{c}(0)}}\, p{c}(\vec{{x}} \mid z),",
            r"\end{equation}",
            "where "
            + "$c$ runs over the channels, and " * bool(c)
            + f"$p{c}$ is the product of the densities below.",
            r"Masses are in $M_\odot$"
            + r", and rates in $\mathrm{Gpc}^{-3}\,\mathrm{yr}^{-1}$" * has_rate
            + ".",
            "The overall rate is marginalised over, so the likelihood is scale-free." * (not has_rate),
            *(self._cosmology(*reading) for reading in outline.cosmologies),
        ]
        if citations := outline.headers("cite"):
            sentences.append(f"Source: {'; '.join(map(latex_text, citations))}.")
        return "\n".join(filter(None, sentences))

    def _cosmology(self, expression: syntax.Expression, scope: Scope) -> str:
        factors: list[Formula] = []
        while isinstance(expression, syntax.Times):
            factors.insert(0, self.maths.value(expression.factor, scope))
            expression = expression.distribution
        sentence = f"The cosmology is {inline(self.maths.value(expression, scope).text)}"
        if factors:
            sentence += f", with the luminosity distance multiplied by {inline(product(*factors).text)}"
        return sentence + "."

    def _body(self, heading: str, body: Body, remarks: list[str]) -> str:
        equations: list[_Equation] = []
        for placed, loops in self._turns(body.densities, lambda placed: placed):
            targets = self.maths.texts(placed.statement.targets, placed.scope)
            reading = placed.statement.distribution, placed.scope
            density = self.maths.distribution(*reading, targets)
            relation = "= " if density.is_normalised else r"\propto "
            equations += [_Equation(self._left(targets, [reading]), relation + density.text, loops)]
            equations += self._definitions([reading])
        for mix, loops in self._turns(body.mixes, lambda mix: mix[0]):
            whole = Body(mixes=[mix])
            left = self._left(list(dict.fromkeys(self._targets(whole, mix[0].scope))), list(readings(whole)))
            equations += [
                _Equation(left, "= " + self._mixture(*mix).text, loops),
                *self._definitions(readings(whole)),
            ]
        for clause in body.evolutions:
            reading = clause.statement.expression, clause.scope
            equations += [
                _Equation(r"\psi(z)", "= " + self.maths.value(*reading).text),
                *self._definitions([reading]),
            ]
        text = "\n".join(
            [rf"\paragraph{{{latex_text(heading)}.}}", *remarks, *filter(None, [_aligned(equations)])]
        )
        return text * bool(equations or body.rates)

    def _remarks(self, body: Body) -> list[str]:
        remarks = [
            rf"The rate at $z = 0$ is $\mathcal{{R}} = {self.maths.symbol(rate)}$." for rate in body.rates
        ]
        if not body.evolutions:
            remarks.append(r"The rate does not evolve: $\psi(z) = 1$.")
        given = set(self._variables(body))
        flat = [f"${latex_symbol(name)}$" for name in SPINS if name not in given]
        if given - {"m1", "m2", "q", *SPINS}:
            remarks.append(
                "Given the variables that have a density, spins are flat in magnitude and isotropic."
            )
        elif flat:
            remarks.append(f"The density is flat in {', '.join(flat)}.")
        return remarks or ["The densities are"]

    def _variables(self, body: Body) -> list[str]:
        number = self.outline.declarations.translator.number
        own = [number(target, p.scope).value for p in body.densities for target in p.statement.targets]
        return own + [name for _, arms in body.mixes for arm in arms for name in self._variables(arm)]

    def _turns[T](
        self, entries: list[T], placed_of: Callable[[T], Placed], outside: Scope | None = None
    ) -> list[tuple[T, str]]:
        """Each statement once, with the values that the loops around it take, up to the scope `outside`."""
        outer = set(outside.chain()) if outside else set()
        turns: dict[tuple[int, Scope], tuple[T, dict[str, list[str]]]] = {}
        for entry in entries:
            placed = placed_of(entry)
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
        return list(map(latex_symbol, self._variables(body)))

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
        every = self._variables(Body(mixes=[(placed, bodies)]))
        return self.maths.mixture(
            weights, placed.scope, [self._arm(body, placed.scope, every) for body in bodies]
        )

    def _arm(self, body: Body, outside: Scope, every: list[str]) -> Formula:
        factors = []
        for placed, loops in self._turns(body.densities, lambda placed: placed, outside):
            targets = self.maths.texts(placed.statement.targets, placed.scope)
            factors.append(
                (self.maths.normalised(placed.statement.distribution, placed.scope, targets), loops)
            )
        factors += [
            (self._mixture(*mix), loops)
            for mix, loops in self._turns(body.mixes, lambda mix: mix[0], outside)
        ]
        # A spin that only the other arms give is flat in this one.
        self.maths.notation.add("Uniform")
        missing = [name for name in SPINS if name in every and name not in self._variables(body)]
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

    def _definitions(self, parts: Iterable[Reading]) -> list[_Equation]:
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
            equations.append(_Equation(left, "= " + self.maths.value(*content(definition)[0]).text))
            self._defined.update([definition] * (not is_local(definition)))
        return list(dict.fromkeys(equations))

    def _priors(self) -> str:
        outline = self.outline
        sentences = [r"\paragraph{Priors.} The table lists the priors, and the parameters that are fixed."]
        conditions = [
            inline(self.maths.condition(placed.statement.expression, placed.scope) + _where(loops))
            for placed, loops in self._turns(outline.declarations.requirements, lambda placed: placed)
        ]
        if conditions:
            sentences.append(f"The prior is restricted to {' and '.join(conditions)}, and renormalised.")
        parts = [part for parameter in outline.parameters for part in content(parameter)]
        if equations := self._definitions([*outline.requirements, *outline.cosmologies, *parts]):
            sentences += ["Here", _aligned(equations)]
        return "\n".join(sentences) * bool(outline.parameters or equations)

    def _guards(self) -> str:
        maths = Maths(self.outline, GUARD_SYMBOLS)
        conditions = " and ".join(inline(maths.condition(guard, Scope())) for guard in self.outline.guards)
        return (
            rf"\paragraph{{Monte Carlo error.}} The likelihood is set to zero unless {conditions}."
            f"\nThe model's \\texttt{{popdsl}} fingerprint is \\texttt{{{model_fingerprint(self.outline)}}}."
        )

    def _table(self) -> str:
        groups: dict[str, list[str]] = {}
        for parameter in self.outline.parameters:
            if speaks_for_its_group(parameter):
                owner = self.outline.label(parameter).partition(".")[0]
                groups.setdefault(owner * (owner in self.outline.channels), []).append(self._row(parameter))
        rows = [row for group in groups.values() for row in [r"\midrule", *group]]
        head = [
            r"\caption{Priors and fixed values.} \\",
            r"\toprule",
            r"Parameter & Name & Prior or value \\",
        ]
        columns = "".join(rf"p{{{share}\linewidth}}" for share in (0.18, 0.3, 0.42))
        table = [rf"\begin{{longtable}}{{{columns}}}", *head, *rows, r"\bottomrule", r"\end{longtable}"]
        return "\n".join([r"{\renewcommand{\arraystretch}{1.3}", *table, "}"]) * bool(rows)

    def _row(self, parameter: Declared) -> str:
        maths, ((expression, scope), *size) = self.maths, content(parameter)
        members = drawn_with(parameter)
        symbols = [maths.symbol(member) for member in members]
        if not parameter.is_free:
            prior = "= " + maths.value(expression, scope).text
        elif maths.is_named(expression, scope):
            prior = maths.distribution(expression, scope, []).text
        else:
            density = maths.distribution(expression, scope, symbols)
            prior = (
                applied("p", symbols).text + (" = " if density.is_normalised else r" \propto ") + density.text
            )
        if size:
            last = maths.script(*size[0])
            symbols = [
                text
                for member in members
                for text in (maths.symbol(member, "1"), r"\dots", maths.symbol(member, last))
            ]
        placed = Placed(expression, scope)
        ((_, loops),) = self._turns([placed], lambda placed: placed)
        names = ", ".join(rf"\texttt{{{latex_text(self.outline.label(member))}}}" for member in members)
        return rf"{inline(listed(symbols))} & {names} & {inline(prior + _where(loops))} \\"


def _joined(*bodies: Body) -> Body:
    parts = ("densities", "mixes", "evolutions", "rates")
    whole = Body()
    for body, part in itertools.product(bodies, parts):
        getattr(whole, part).extend(getattr(body, part))
    return whole


def _is_variable(node: syntax.Syntax, scope: Scope) -> TypeGuard[syntax.Expression]:
    if isinstance(node, syntax.Index):
        return node.name.text in INDEXED
    return isinstance(node, syntax.Name) and node.text in VARIABLES and not scope.find(node.text)


def _where(loops: str) -> str:
    return rf",{BREAK} \quad {unbroken(loops)}" * bool(loops)


def _aligned(equations: list[_Equation]) -> str:
    """A left side too long to line up with the others starts at the column instead."""
    rows = []
    column = max((size for entry in equations if (size := width(entry.left)) < _LINE_WIDTH / 3), default=0)
    for entry in equations:
        left, right = entry.left, deeper(entry.right) + _where(entry.loops)
        if width(left) > column:
            left, right = "", f"{deeper(left)}{BREAK} {right}"
        first, *others = lines(right, _LINE_WIDTH - column)
        rows.append(
            " \\notag \\\\\n".join([f"  {plain(left)} &{first}", *(rf"    &\quad {line}" for line in others)])
        )
    return "\n".join([r"\begin{align}", " \\\\\n".join(rows), r"\end{align}"]) * bool(rows)
