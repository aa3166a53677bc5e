"""A model with its components spliced and its names resolved, but its expressions as they were written.

The checked `Model` holds simplified graphs, which change whenever the simplifier improves. This does not.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache

from popdsl.algebra.build import symbol
from popdsl.authoring.tree import conjuncts, names_in, ungrouped
from popdsl.language import syntax
from popdsl.language.checker import DEFAULT_GUARD
from popdsl.language.declarations import Body, Declarations
from popdsl.language.diagnostics import Source
from popdsl.language.model import Model
from popdsl.language.names import joint_prior
from popdsl.language.parser import parse_condition
from popdsl.language.program import Program, assemble
from popdsl.language.scope import Declared, DeclaredFunction, Known, Scope

Definition = Declared | DeclaredFunction
Reading = tuple[syntax.Expression, Scope]  # an expression, and where its names are looked up


class Outline:
    def __init__(self, program: Program) -> None:
        self.program = program
        declarations = self.declarations = Declarations(program)
        self.top = declarations.top
        self.channels = {channel.name.text: body for channel, body in declarations.channels}
        self.parameters = [entry for entry in declarations.declared if entry.is_parameter]
        self.requirements = [
            (condition, placed.scope)
            for placed in declarations.requirements
            for condition in conjuncts(placed.statement.expression)
        ]
        self.cosmologies = [(p.statement.expression, p.scope) for p in declarations.cosmologies]
        guards = [clause.expression for clause in declarations.guards]
        self.guards = [condition for guard in guards or [_default_guard()] for condition in conjuncts(guard)]

    @property
    def bodies(self) -> list[Body]:
        return [self.top, *self.channels.values()]

    def headers(self, keyword: str) -> list[str]:
        return [entry.text for entry in self.declarations.headers if entry.keyword == keyword]

    def label(self, definition: Definition) -> str:
        """Its name in results. The inner x of `use C { x = 2 * x }` has none, and is called x'."""
        if is_local(definition):
            return definition.name.text
        if isinstance(definition, DeclaredFunction):
            return definition.scope.aliases(definition.name.text)[-1][1]
        return f"{definition.full_name}" + "'" * self._is_hidden(definition)

    def _is_hidden(self, declared: Declared) -> bool:
        return (
            declared.full_name is not None and self.declarations.root.find(declared.full_name) is not declared
        )

    def lookup(self, name: syntax.Name, scope: Scope) -> Definition | None:
        """None for a built-in or the argument of a function. The inner x of `use C { x = x }` is the outer."""
        found = scope.find(name.text)
        if isinstance(found, Declared) and self._is_hidden(found) and found.expression:
            value = ungrouped(found.expression)
            outer = found.scope.find(value.text) if isinstance(value, syntax.Name) else None
            found = outer if isinstance(outer, Declared) else found
        return found if isinstance(found, Definition) else None

    def mentioned(self, readings: Iterable[Reading]) -> Iterator[Definition]:
        for expression, scope in readings:
            yield from filter(None, (self.lookup(name, scope) for name in names_in(expression)))

    def needed(self, readings: Iterable[Reading]) -> list[Definition]:
        """All that the expressions mention, directly or not, nearest first. It does not look into priors."""
        found: dict[Definition, None] = {}
        queue = list(self.mentioned(readings))
        for definition in queue:
            if definition not in found:
                found[definition] = None
                queue += () if is_free(definition) else self.mentioned(content(definition))
        return list(found)


@cache
def _default_guard() -> syntax.Expression:
    return parse_condition(Source("<default>", DEFAULT_GUARD))


def program_of(model: Model) -> Program:
    return assemble(Source(model.title, model.text), model.folder)


def definitions_of(program: Program) -> list[syntax.Component | syntax.Fn]:
    return [entry for entry in program.statements if isinstance(entry, syntax.Component | syntax.Fn)]


class Definitions:
    """The components and functions that a program has or imports."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._by_name: dict[str, list[syntax.Component | syntax.Fn]] = {}
        for definition in (*program.imported, *definitions_of(program)):
            self._by_name.setdefault(definition.name.text, []).append(definition)

    def reached(self, *statements: syntax.Statement) -> set[str]:
        """The names of those that the statements mention, directly or not."""
        found: set[str] = set()
        queue = list(statements)
        for statement in queue:
            new = ({name.text for name in names_in(statement)} & self._by_name.keys()) - found
            found |= new
            queue += [definition for name in new for definition in self._by_name[name]]
        return found

    def outline(self, definition: syntax.Component | syntax.Fn) -> Outline:
        """Of one of them with what it needs, and with one `use` if it is a component."""
        needed = [entry for name in sorted(self.reached(definition)) for entry in self._by_name[name]]
        use = syntax.Use(span=definition.name.span, name=definition.name, alias=None, overrides=())
        uses = (use,) * isinstance(definition, syntax.Component)
        return Outline(replace(self._program, statements=uses, imported=needed))


def is_free(definition: Definition) -> bool:
    return isinstance(definition, Declared) and definition.is_free


def is_local(definition: Definition) -> bool:
    """Whether it belongs to one turn of a loop."""
    return definition.full_name is None if isinstance(definition, Declared) else definition.scope.is_loop


def is_loop_variable(definition: Definition | None) -> bool:
    return (
        isinstance(definition, Declared)
        and is_local(definition)
        and definition.scope.names.get(definition.name.text) is not definition
    )


def drawn_with(parameter: Declared) -> Sequence[Declared]:
    """The parameters that share one joint prior with it, in their order; otherwise itself alone."""
    is_joint = parameter.is_free and joint_prior(parameter.expression)
    return [entry for entry in parameter.group if entry] if is_joint else [parameter]


def speaks_for_its_group(parameter: Declared) -> bool:
    """A joint prior is shown once. Its other members may have been set apart by a `use`."""
    return parameter is next(entry for entry in drawn_with(parameter) if entry.group is parameter.group)


def content(definition: Definition) -> list[Reading]:
    """Its value, prior or body, and then its length if it is a vector."""
    if isinstance(definition, DeclaredFunction):
        arguments = [name.text for name in definition.definition.arguments]
        inside = Scope(definition.scope, {name: Known(symbol(name)) for name in arguments})
        return [(definition.definition.expression, inside)]
    value = [(definition.expression, definition.scope)] if definition.expression else []
    return [*value, *filter(None, [definition.size])]


def readings(body: Body) -> Iterator[Reading]:
    """The distributions, weights and evolution of `body`."""
    for placed in body.densities:
        yield placed.statement.distribution, placed.scope
    for mix, arms in body.mixes:
        yield from ((arm.weight, mix.scope) for arm in mix.statement.arms if arm.weight)
        for arm in arms:
            yield from readings(arm)
    yield from ((placed.statement.expression, placed.scope) for placed in body.evolutions)
