"""A model as a methods section: its equations, its notation and the table of its priors."""

from popdsl.algebra.variables import SPINS
from popdsl.authoring.equations import Equations, aligned, with_loops
from popdsl.authoring.fingerprint import model_fingerprint
from popdsl.authoring.line_breaks import inline
from popdsl.authoring.maths import Formula, Maths, applied, listed, product
from popdsl.authoring.notation import GUARD_SYMBOLS, NOTATION
from popdsl.authoring.outline import (
    Outline,
    content,
    drawn_with,
    speaks_for_its_group,
)
from popdsl.language import syntax
from popdsl.language.declarations import Body, Placed
from popdsl.language.scope import Declared, Scope
from popdsl.language.symbols import latex_symbol, latex_text

_PACKAGES = "amsmath,booktabs,longtable"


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


class _Methods:
    def __init__(self, outline: Outline) -> None:
        self.outline, self.maths = outline, Maths(outline)
        self.equations = Equations(self.maths)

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
        equations = self.equations.of(body)
        text = "\n".join(
            [rf"\paragraph{{{latex_text(heading)}.}}", *remarks, *filter(None, [aligned(equations)])]
        )
        return text * bool(equations or body.rates)

    def _remarks(self, body: Body) -> list[str]:
        remarks = [
            rf"The rate at $z = 0$ is $\mathcal{{R}} = {self.maths.symbol(rate)}$." for rate in body.rates
        ]
        if not body.evolutions:
            remarks.append(r"The rate does not evolve: $\psi(z) = 1$.")
        given = set(self.equations.variables(body))
        flat = [f"${latex_symbol(name)}$" for name in SPINS if name not in given]
        if given - {"m1", "m2", "q", *SPINS}:
            remarks.append(
                "Given the variables that have a density, spins are flat in magnitude and isotropic."
            )
        elif flat:
            remarks.append(f"The density is flat in {', '.join(flat)}.")
        return remarks or ["The densities are"]

    def _priors(self) -> str:
        outline = self.outline
        sentences = [r"\paragraph{Priors.} The table lists the priors, and the parameters that are fixed."]
        conditions = [
            inline(self.maths.condition(placed.statement.expression, placed.scope) + with_loops(loops))
            for placed, loops in self.equations.turns(outline.declarations.requirements)
        ]
        if conditions:
            sentences.append(f"The prior is restricted to {' and '.join(conditions)}, and renormalised.")
        parts = [part for parameter in outline.parameters for part in content(parameter)]
        if equations := self.equations.definitions([*outline.requirements, *outline.cosmologies, *parts]):
            sentences += ["Here", aligned(equations)]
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
        ((_, loops),) = self.equations.turns([placed])
        names = ", ".join(rf"\texttt{{{latex_text(self.outline.label(member))}}}" for member in members)
        return rf"{inline(listed(symbols))} & {names} & {inline(prior + with_loops(loops))} \\"


def _joined(*bodies: Body) -> Body:
    return Body(
        densities=[placed for body in bodies for placed in body.densities],
        mixes=[mix for body in bodies for mix in body.mixes],
        evolutions=[placed for body in bodies for placed in body.evolutions],
        rates=[rate for body in bodies for rate in body.rates],
    )
