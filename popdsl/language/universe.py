"""Reads the `cosmology` statement."""

from dataclasses import replace

from popdsl.algebra.build import mul
from popdsl.algebra.cosmology import COSMOLOGIES, Universe
from popdsl.algebra.variables import variables_of
from popdsl.language import syntax
from popdsl.language.channels import as_checks
from popdsl.language.declarations import Declarations
from popdsl.language.diagnostics import error
from popdsl.language.model import Check
from popdsl.language.scope import Scope
from popdsl.language.translator import Translator


def read_universe(declarations: Declarations) -> tuple[Universe, tuple[Check, ...]]:
    universe, translator = Universe(), declarations.translator
    with translator.collecting() as pending:
        for placed in declarations.cosmologies:
            with declarations.reporting():
                span, first = placed.statement.span, declarations.cosmologies[0]
                if placed is not first:
                    note = ("the other is", first.scope.used_at or first.statement.span)
                    raise error(
                        placed.scope.used_at or span, "a model has only one `cosmology`", "remove one", note
                    )
                universe = _universe(translator, placed.statement.expression, placed.scope)
                translator.demand(universe.demands(), span, placed.scope)
    return universe, as_checks(pending)


def _universe(translator: Translator, expression: syntax.Expression, scope: Scope) -> Universe:
    match expression:
        case syntax.Times(distribution=inner, factor=written):
            universe, factor = _universe(translator, inner, scope), translator.number(written, scope)
            if others := variables_of(factor) - {"z"}:
                raise error(
                    written.span, f"a factor on the distance depends on `z` alone, not on `{min(others)}`"
                )
            return replace(universe, stretch=mul(universe.stretch, factor))
        case syntax.Call(name=name) if name.text in COSMOLOGIES:
            arguments = translator.arguments(expression, COSMOLOGIES[name.text], scope)
            if variables := variables_of(*arguments):
                raise error(expression.span, f"a cosmology cannot depend on the variable `{min(variables)}`")
            return Universe(*arguments)
    forms = " or ".join(f"`{name}({', '.join(arguments)})`" for name, arguments in COSMOLOGIES.items())
    raise error(expression.span, "this is not a cosmology", f"write {forms}")
