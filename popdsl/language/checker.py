"""Turns a program into a model, or into the list of everything that is wrong with it."""

import graphlib
from collections.abc import Sequence
from pathlib import Path

from popdsl.algebra.build import symbol, truth
from popdsl.algebra.graph import Node
from popdsl.algebra.variables import variables_of
from popdsl.language import syntax
from popdsl.language.channels import ChannelReader
from popdsl.language.declarations import Declarations
from popdsl.language.describe import describe
from popdsl.language.diagnostics import ModelError, Source, Span, error
from popdsl.language.expansion import TooLarge
from popdsl.language.guards import Guard, parse_guards, read_guards
from popdsl.language.limits import MAX_PARAMETERS
from popdsl.language.model import Density, Model
from popdsl.language.priors import read_priors
from popdsl.language.probe import Probe
from popdsl.language.program import Definition, Program, assemble, read_source
from popdsl.language.scope import Declared, DeclaredFunction
from popdsl.language.universe import read_universe

DEFAULT_GUARD = "variance < 1"
# The coordinates and columns that stand beside the parameters in results and tables.
RESERVED = (
    "chain",
    "draw",
    "log_likelihood",
    "variance",
    "n_expected",
    "min_n_eff_event",
    "n_eff_injections",
)


def load_model(path: Path, settings: Sequence[str] = ()) -> Model:
    return check(assemble(read_source(path), path.parent, settings))


def model_from_text(text: str, name: str = "<model>", settings: Sequence[str] = ()) -> Model:
    return check(assemble(Source(name, text), Path(), settings))


def check_program(program: Program) -> Model | None:
    """None for a library."""
    definitions = [entry for entry in program.statements if isinstance(entry, Definition)]
    if not definitions or not all(
        isinstance(entry, Definition | syntax.Text) for entry in program.statements
    ):
        return check(program)
    declarations = Declarations(program)
    _check_unused(declarations, program)
    if declarations.errors:
        raise ModelError(declarations.errors)
    return None


def check(program: Program) -> Model:
    declarations = Declarations(program)
    headers = _headers(declarations)
    priors, derived, has_priors = _parameters(declarations, declarations.declared)
    requirements = _requirements(declarations)
    channels = ChannelReader(declarations).channels(Span(program.source, 0, 1))
    guards = _guards(declarations)
    ordered: list[Density] = []
    with declarations.reporting():
        ordered = _in_drawing_order(priors)
    universe, universe_checks = read_universe(declarations)
    if has_priors and len(ordered) == len(priors):
        conditions = [condition for condition, _ in requirements]
        declarations.errors += Probe().faults(ordered, conditions, channels, universe_checks)
    names = [prior.name for prior in priors]
    description = describe(
        headers["title"] or program.source.name, declarations, names, derived, channels, guards
    )
    _check_unused(declarations, program)
    if declarations.errors:
        raise ModelError(declarations.errors)
    return Model(
        title=headers["title"] or Path(program.source.name).stem,
        citations=tuple(entry.text for entry in declarations.headers if entry.keyword == "cite"),
        data=headers["data"],
        folder=program.folder,
        priors=tuple(ordered),
        parameters=tuple(names),
        derived=derived,
        requirements=tuple(requirements),
        channels=tuple(channels),
        cosmology=universe,
        cosmology_checks=universe_checks,
        cosmology_span=next((placed.statement.span for placed in declarations.cosmologies), None),
        guards=tuple(guards),
        text=program.self_contained_text(),
        description=description,
    )


def _headers(declarations: Declarations) -> dict[str, str | None]:
    headers: dict[str, str | None] = {"title": None, "data": None}
    for entry in declarations.headers:
        with declarations.reporting():
            if headers.get(entry.keyword) is not None:
                raise error(entry.span, f"a model has only one `{entry.keyword}`", "remove one")
            if entry.keyword in headers:
                headers[entry.keyword] = entry.text
    return headers


def _parameters(
    declarations: Declarations, declared: list[Declared]
) -> tuple[list[Density], dict[str, Node], bool]:
    """The priors, the fixed and derived values, and whether every free parameter has its prior."""
    priors: list[Density] = []
    derived: dict[str, Node] = {}
    settled: set[Declared] = set()
    for entry in declared:
        with declarations.reporting(), declarations.translator.collecting():
            meaning = declarations.translator.resolve(entry)
            if entry.full_name is None or not entry.expression:
                continue
            if isinstance(meaning, tuple) and entry.size:
                elements = {f"{entry.full_name}[{index}]": value for index, value in enumerate(meaning, 1)}
            elif isinstance(meaning, Node) and not variables_of(meaning):
                elements = {entry.full_name: meaning}
            else:
                continue
            if entry.full_name in RESERVED:
                raise error(
                    entry.name.span, f"results use the name `{entry.full_name}`", "choose another name"
                )
            own = read_priors(declarations, entry, tuple(elements.values())) if entry.is_free else []
            if len(priors := priors + own) > MAX_PARAMETERS:
                message = f"a model may have at most {MAX_PARAMETERS:,} free parameters"
                raise TooLarge(error(entry.name.span, message).diagnostics)
            derived |= {name: value for name, value in elements.items() if name not in {p.name for p in own}}
            settled.add(entry)
    return (
        priors,
        derived,
        all(entry in settled for entry in declared if entry.is_free or not entry.expression),
    )


def _in_drawing_order(priors: list[Density]) -> list[Density]:
    by_name = {prior.name: prior for prior in priors}
    sorter = graphlib.TopologicalSorter({prior.name: sorted(prior.mentions) for prior in priors})
    try:
        return [by_name[name] for name in sorter.static_order() if name in by_name]
    except graphlib.CycleError as cycle:
        names = cycle.args[1][::-1]
        message = f"these priors depend on each other in a cycle: {' -> '.join(names)}"
        raise error(by_name[names[0]].span, message, "state the constraint with `require` instead") from None


def _requirements(declarations: Declarations) -> list[tuple[Node, Span]]:
    requirements = []
    for placed in declarations.requirements:
        with declarations.reporting(), declarations.translator.collecting():
            span = placed.statement.expression.span
            condition = declarations.translator.number(placed.statement.expression, placed.scope)
            if variables := variables_of(condition):
                help = "to exclude values of a variable, write `times (condition)` in its density"
                raise error(span, f"`require` tests parameters, not the variable `{min(variables)}`", help)
            if not condition.is_condition and not condition.is_constant:
                raise error(span, "`require` needs a condition", "compare two values, as in `a < b`")
            if condition.is_constant and condition.value == 0:
                raise error(span, "this requirement can never hold")
            requirements.append((truth(condition), span))
    return requirements


def _guards(declarations: Declarations) -> list[Guard]:
    guards = []
    for clause in declarations.guards:
        with declarations.reporting():
            guards += read_guards(clause.expression)
    return guards or parse_guards(DEFAULT_GUARD)


def _check_unused(declarations: Declarations, program: Program) -> None:
    """A mistake in a definition is reported even if nothing uses it yet."""
    reader, translator = ChannelReader(declarations), declarations.translator
    start = len(declarations.declared)
    for body in declarations.splice_unused(program):
        reader.factors(body)
        for placed in body.evolutions:
            with declarations.reporting():
                reader.evolution(placed, body.evolutions[0])
    _parameters(declarations, declarations.declared[start:])
    for function in declarations.functions:
        if function not in translator.called and function.name.span.source is program.source:
            _check_names(declarations, function)


def _check_names(declarations: Declarations, function: DeclaredFunction) -> None:
    arguments = [symbol(f"({name.text})") for name in function.definition.arguments]
    try:
        declarations.translator.call(function, list(arguments), None)
    except ModelError as fault:
        # What kind of thing each argument is shows only in a call.
        unsure = ("expected a distribution", "expected a vector", "an index", "one branch")
        declarations.errors += [entry for entry in fault.diagnostics if not entry.message.startswith(unsure)]
