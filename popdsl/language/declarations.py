"""Splices components and unrolls loops, declaring every name before any expression is read."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from popdsl.algebra.variables import INDEXED
from popdsl.language import syntax
from popdsl.language.diagnostics import Diagnostic, ModelError, error, suggestion
from popdsl.language.expansion import TooLarge
from popdsl.language.limits import MAX_WORD
from popdsl.language.names import BUILT_IN
from popdsl.language.program import Program
from popdsl.language.scope import Declared, DeclaredFunction, Scope
from popdsl.language.translator import Translator


@dataclass
class Placed[T]:
    """A statement, and the scope that it is read in."""

    statement: T
    scope: Scope


@dataclass
class Body:
    """What the top level, a channel or an arm of a `mix` says."""

    is_arm: bool = False
    is_unused: bool = False
    densities: list[Placed[syntax.Density]] = field(default_factory=list)
    mixes: list[tuple[Placed[syntax.JointMix], list["Body"]]] = field(default_factory=list)
    evolutions: list[Placed[syntax.Clause]] = field(default_factory=list)
    rates: list[Declared] = field(default_factory=list)
    components: list[str] = field(default_factory=list)
    variables: list[str] = field(default_factory=list)  # filled in as the densities are read


@dataclass
class Override:
    written: syntax.Override
    scope: Scope
    group: list[Declared | None]  # what each of its names turned out to be
    position: int
    is_taken: bool = False

    @property
    def name(self) -> syntax.Name:
        return self.written.names[self.position]


@dataclass(frozen=True)
class Context:
    scope: Scope
    body: Body
    overrides: tuple[tuple[str, Override], ...] = ()  # by their names here; the outermost `use` comes first
    splicing: tuple[str, ...] = ()
    is_top: bool = False


class Declarations:
    def __init__(self, program: Program) -> None:
        self.errors = list(program.errors)
        self.is_whole = not program.errors  # false once something is missing, which causes further errors
        self._lacks_names = program.lacks_import
        self.translator = Translator(lambda name: self._lacks_names or name in program.dropped_names)
        self.root, self.top = Scope(), Body()
        self.channels: list[tuple[syntax.Channel, Body]] = []
        self.declared: list[Declared] = []
        self.functions: list[DeclaredFunction] = []
        self.requirements: list[Placed[syntax.Clause]] = []
        self.headers: list[syntax.Text] = []
        self.guards: list[syntax.Clause] = []
        self.cosmologies: list[Placed[syntax.Clause]] = []
        self.components: dict[str, syntax.Component] = {}
        self._spliced: set[str] = set()
        self._late: list[tuple[Scope, Declared]] = []
        self._nested: list[tuple[Scope, syntax.Name]] = []

        statements = [*program.imported, *program.statements]
        for component in statements:
            if isinstance(component, syntax.Component):
                with self.reporting():
                    self._define(component)
        settings = self._overrides([s.override for s in statements if isinstance(s, syntax.Set)], self.root)
        self._declare_all(statements, Context(self.root, self.top, tuple(settings.items()), is_top=True))
        self._finish()
        self._check_taken(settings, self.root, "the model")

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Notes an error in the block and carries on, so that all of them come in one run."""
        try:
            yield
        except TooLarge:
            raise
        except ModelError as fault:
            self.errors += fault.diagnostics
            self.is_whole = False

    def splice_unused(self, program: Program) -> Iterator[Body]:
        """Splice, each on its own, the components of the main file that nothing uses."""
        for name, component in self.components.items():
            if name not in self._spliced and component.span.source is program.source:
                scope = Scope(self.root, prefix=f"({name}).")
                context = Context(scope, Body(is_unused=True), splicing=(name,))
                self._declare_all(component.body, context)
                self._finish()
                yield context.body

    def _define(self, component: syntax.Component) -> None:
        first = self.components.setdefault(component.name.text, component)
        if first is not component:
            message = f"the component `{component.name.text}` is defined twice"
            raise error(component.name.span, message, "rename one", ("first defined", first.name.span))

    def _declare_all(self, statements: tuple[syntax.Statement, ...] | list, context: Context) -> None:
        for statement in statements:
            with self.reporting(), self.translator.step(statement.span):
                self._declare(statement, context)

    def _declare(self, statement: syntax.Statement, context: Context) -> None:
        scope, body = context.scope, context.body
        inner = replace(context, is_top=False)
        match statement:
            case (
                syntax.Text()
                | syntax.Component()
                | syntax.Channel()
                | syntax.Set()
                | syntax.Clause(keyword="guard")
            ) if not context.is_top:
                keyword = getattr(statement, "keyword", type(statement).__name__.lower())
                raise error(statement.span, f"`{keyword}` belongs at the top level of the file")
            case syntax.Param(is_rate=True) | syntax.Clause(keyword="evolution") if body.is_arm:
                help = "make each arm a `channel` instead"
                raise error(statement.span, "an arm of a `mix` cannot have its own rate or evolution", help)
            case syntax.Text():
                self.headers.append(statement)
            case syntax.Clause(keyword="guard"):
                self.guards.append(statement)
            case syntax.Clause(keyword="cosmology"):
                if body is not self.top and not body.is_unused:
                    raise error(statement.span, "all channels share one `cosmology`", "move it above them")
                self.cosmologies += [Placed(statement, scope)] * (body is self.top)
            case syntax.Clause(keyword=keyword):
                (self.requirements if keyword == "require" else body.evolutions).append(
                    Placed(statement, scope)
                )
            case syntax.Channel():
                self._channel(statement, context)
            case syntax.Param():
                group: list[Declared | None] = [None] * len(statement.names)
                for position, name in enumerate(statement.names):
                    with self.reporting(), self.translator.step(name.span):
                        self._parameter(statement, group, position, context)
            case syntax.Let(name=name):
                full_name = None if scope.is_loop else scope.aliases(name.text)[-1][1]
                self._bind(Declared(name, full_name, statement.expression, scope), scope)
            case syntax.Fn():
                self._function(statement, scope)
            case syntax.Use():
                self._use(statement, inner)
            case syntax.Density():
                body.densities.append(Placed(statement, scope))
            case syntax.JointMix():
                arms = [
                    Body(is_arm=True, components=body.components, variables=body.variables)
                    for _ in statement.arms
                ]
                body.mixes.append((Placed(statement, scope), arms))
                for arm, arm_body in zip(statement.arms, arms, strict=True):
                    self._declare_all(arm.body, replace(inner, body=arm_body))
            case syntax.Loop():
                for value in statement.values:
                    turn = Scope(scope, is_loop=True, used_at=scope.used_at)
                    self._bind(Declared(statement.name, None, value, scope), turn)
                    self._declare_all(statement.body, replace(inner, scope=turn))

    def _channel(self, channel: syntax.Channel, context: Context) -> None:
        _check_plain(channel.name)
        for other, _ in self.channels:
            if other.name.text == channel.name.text:
                message = f"the channel `{channel.name.text}` is defined twice"
                raise error(channel.name.span, message, "rename one", ("first defined", other.name.span))
        self.channels.append((channel, Body()))
        scope = Scope(self.root, prefix=f"{channel.name.text}.", is_channel=True)
        self._declare_all(channel.body, Context(scope, self.channels[-1][1], _within(context, scope.prefix)))

    def _parameter(
        self, parameter: syntax.Param, group: list[Declared | None], position: int, context: Context
    ) -> None:
        name, home = parameter.names[position], context.scope.outside_loops()
        setting, scope = parameter.setting, context.scope
        size = (parameter.size, scope) if parameter.size else None
        if size and (len(parameter.names) > 1 or name.text in INDEXED):
            message = (
                f"`{name.text}[...]` is a variable" if name.text in INDEXED else "a length goes with one name"
            )
            raise error(name.span, message, "write `param c[n] ~ ...` for each vector")
        overrides = [override for text, override in context.overrides if text == name.text]
        for override in overrides:
            override.is_taken = True
        if overrides:
            setting, scope = overrides[0].written.setting, overrides[0].scope
            if written_size := overrides[0].written.size:
                if not size:
                    raise error(written_size.span, f"`{name.text}` is one number, and takes no length")
                size = written_size, scope
        declared = Declared(
            name,
            home.aliases(name.text)[-1][1],
            setting.expression if setting else None,
            scope,
            is_parameter=True,
            is_free=bool(setting and setting.is_prior),
            size=size,
            group=overrides[0].group if overrides else group,
            position=overrides[0].position if overrides else position,
        )
        group[position] = declared
        for override in overrides:
            override.group[override.position] = declared
        if overrides and not declared.is_free and _mentions(declared.expression, name.text):
            # In `use C { x = x }` the right side is another x, which keeps the name outside C.
            home.names[name.text] = declared
            self._late.append((home, declared))
        else:
            self._bind(declared, home)
        if parameter.is_rate:
            context.body.rates.append(declared)
        if setting is None and (context.scope.used_at or not context.splicing):
            help = f"write `{name.text} ~ prior` or `{name.text} = value`"
            help += " in the braces of `use`" if context.splicing else ""
            note = ("declared", name.span)
            self.errors.append(
                Diagnostic(scope.used_at or name.span, f"`{name.text}` has no prior and no value", help, note)
            )

    def _function(self, definition: syntax.Fn, scope: Scope) -> None:
        self._bind(DeclaredFunction(definition.name, definition, scope), scope)
        seen: set[str] = set()
        for argument in definition.arguments:
            if argument.text in seen:
                raise error(argument.span, f"the argument `{argument.text}` is listed twice")
            seen.add(argument.text)

    def _use(self, use: syntax.Use, context: Context) -> None:
        name = use.name.text
        if name not in self.components:
            quiet, self._lacks_names = self.translator.quiet_about(name), True
            help = suggestion(name, self.components, "define it, or `import` the file that does")
            raise ModelError(
                [] if quiet else [Diagnostic(use.name.span, f"unknown component `{name}`", help)]
            )
        if name in context.splicing:
            cycle = " -> ".join([*context.splicing[context.splicing.index(name) :], name])
            raise error(use.span, f"these components use each other in a cycle: {cycle}")
        if use.alias:
            _check_plain(use.alias)
        prefix = f"{use.alias.text}." if use.alias else ""
        scope = Scope(context.scope.outside_loops(), prefix=prefix, used_at=context.scope.used_at or use.span)
        # An override is read where it is written; failing that, it sees the component's own names.
        reading = Scope(context.scope, fallback=scope, used_at=context.scope.used_at)
        own = self._overrides(use.overrides, reading)
        self._spliced.add(name)
        if not context.splicing:
            context.body.components.append(name)
        overrides, splicing = (*_within(context, prefix), *own.items()), (*context.splicing, name)
        self._declare_all(self.components[name].body, Context(scope, context.body, overrides, splicing))
        self._check_taken(own, scope, f"`{name}`")

    def _overrides(self, entries: Sequence[syntax.Override], reading: Scope) -> dict[str, Override]:
        overrides: dict[str, Override] = {}
        for written in entries:
            group: list[Declared | None] = [None] * len(written.names)
            for position, name in enumerate(written.names):
                if name.text in overrides:
                    self.errors.append(Diagnostic(name.span, f"`{name.text}` is set twice"))
                overrides.setdefault(name.text, Override(written, reading, group, position))
        return overrides

    def _check_taken(self, overrides: dict[str, Override], scope: Scope, owner: str) -> None:
        parameters = [text for text, entry in scope.names.items() if getattr(entry, "is_parameter", False)]
        for text, override in overrides.items():
            if not override.is_taken and not self.translator.quiet_about(text):
                help = suggestion(text, parameters, f"its parameters are: {', '.join(parameters) or 'none'}")
                self.errors.append(Diagnostic(override.name.span, f"{owner} has no parameter `{text}`", help))

    def _bind(self, binding: Declared | DeclaredFunction, scope: Scope) -> None:
        name = binding.name
        _check_plain(name)
        if name.text in BUILT_IN:
            raise error(name.span, f"`{name.text}` is already a {BUILT_IN[name.text]}", "choose another name")
        places = [(scope, name.text)] if scope.is_loop else scope.aliases(name.text)
        if len(places[-1][1]) > MAX_WORD:
            raise error(name.span, f"with its prefixes, a name may have at most {MAX_WORD} characters")
        for place, text in places:
            if first := place.names.get(text):
                scope.names.setdefault(name.text, binding)
                assert isinstance(first, Declared | DeclaredFunction)
                raise _clash(f"`{text}` is declared twice", name, scope, first)
        for place, text in places:
            place.names[text] = binding
        if scope.is_loop or any(place.is_channel for place, _ in places):
            self._nested.append((scope, name))
        if isinstance(binding, Declared):
            self.declared.append(binding)
        else:
            self.functions.append(binding)

    def _finish(self) -> None:
        """What can be decided only once every name is declared."""
        for scope, name in self._nested:
            if scope.is_loop and scope.parent:
                # A component's loops are its own business, so only its own names count.
                levels = [level for level in scope.parent.chain() if level.is_loop or not scope.used_at]
                levels.append(scope.outside_loops())
                outer = next((level.names[name.text] for level in levels if name.text in level.names), None)
            else:
                outer = self.root.names.get(scope.aliases(name.text)[-2][1])
            if isinstance(outer, Declared | DeclaredFunction):
                self.errors += _clash(
                    f"`{name.text}` would shadow another `{name.text}`", name, scope, outer
                ).diagnostics
        for home, declared in self._late:
            places = home.aliases(declared.name.text)
            if declared.full_name not in places[-1][0].names:
                self.declared.append(declared)
            for place, text in places:
                if place.find(text) is None:
                    place.names[text] = declared
        self._nested, self._late = [], []


def _within(context: Context, prefix: str) -> tuple[tuple[str, Override], ...]:
    """The overrides that reach into a channel or a component, by the names that they have there."""
    return tuple((text.removeprefix(prefix), o) for text, o in context.overrides if text.startswith(prefix))


def _check_plain(name: syntax.Name) -> None:
    if "." in name.text:
        raise error(
            name.span, "a name cannot be declared with a dot", "dots come from `channel` and `use ... as`"
        )


def _mentions(expression: syntax.Expression | None, name: str) -> bool:
    return expression is not None and name in re.findall(r"[\w.]+", expression.span.text)


def _clash(message: str, name: syntax.Name, scope: Scope, first: Declared | DeclaredFunction) -> ModelError:
    help = "rename one, or prefix a component's names with `use ... as name`"
    here = scope.used_at or name.span
    return error(here, message, help, ("the other is declared", first.name.span))
