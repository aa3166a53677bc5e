"""Reads the prior of each free parameter, also where several share one statement."""

from popdsl.algebra.distributions import Distribution, expressions
from popdsl.algebra.functions import positive
from popdsl.algebra.graph import Node
from popdsl.algebra.joint_priors import dirichlet, random_walk
from popdsl.algebra.variables import variables_of
from popdsl.language import syntax
from popdsl.language.channels import as_checks, read_density
from popdsl.language.declarations import Declarations
from popdsl.language.diagnostics import error
from popdsl.language.model import Density
from popdsl.language.names import joint_prior
from popdsl.language.scope import Declared
from popdsl.language.translator import Translator

MAX_ORDER = 4


def read_priors(declarations: Declarations, entry: Declared, own: tuple[Node, ...]) -> list[Density]:
    """For those of the entry's `own` elements that are free."""
    expression, translator = entry.expression, declarations.translator
    assert expression
    if call := joint_prior(expression):
        values = own if entry.size else translator.group(entry)
        with translator.collecting() as pending:
            conditionals = _conditionals(translator, call, entry, values)
        pairs = list(zip(values, conditionals, strict=False))
        priors = [
            Density(
                symbol=x,
                distribution=d,
                checks=as_checks(pending),
                span=call.span,
                used_at=entry.scope.used_at,
            )
            for x, d in (pairs if entry.size else pairs[entry.position :][:1])
        ]
    else:
        priors = [read_density(declarations, x, expression, entry.scope, expression.span) for x in own]
    for prior in priors:
        if variables := variables_of(*expressions(prior.distribution)):
            raise error(prior.span, f"a prior cannot depend on the variable `{min(variables)}`")
    return priors


def _conditionals(
    translator: Translator, call: syntax.Call, entry: Declared, values: tuple[Node, ...]
) -> list[Distribution]:
    name, scope = call.name.text, entry.scope
    if len(values) < 2:
        help = f"write `param a, b, c ~ {name}(...)` or `param c[n] ~ {name}(...)`"
        raise error(call.span, f"`{name}` is a prior for several parameters together", help)
    if name == "Dirichlet":
        if len(call.arguments) != len(values):
            message = (
                f"`Dirichlet` takes one argument for each parameter: {len(values)}, not {len(call.arguments)}"
            )
            raise error(call.span, message)
        concentrations = translator.numbers(call.arguments, scope)
        translator.demand(
            [positive("an argument of `Dirichlet`", a) for a in concentrations], call.span, scope
        )
        return [*dirichlet(concentrations, values)]
    order, step, width = translator.arguments(call, ("order", "step", "width"), scope)
    most = min(MAX_ORDER, len(values) - 1)
    if not order.is_constant or order.value not in range(1, most + 1):
        raise error(
            call.arguments[0].span, f"the order of this `RandomWalk` must be a whole number from 1 to {most}"
        )
    demands = [positive("the step of `RandomWalk`", step), positive("the width of `RandomWalk`", width)]
    translator.demand(demands, call.span, scope)
    return [*random_walk(int(order.value), step, width, values)]
