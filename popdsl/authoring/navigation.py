"""What an editor asks about a text: its faults, what each name means, and what could be typed next."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path

from popdsl.algebra.cosmology import COSMOLOGIES
from popdsl.algebra.families import FAMILIES
from popdsl.algebra.functions import FUNCTIONS
from popdsl.algebra.variables import VARIABLES
from popdsl.authoring.library import std_files
from popdsl.authoring.lint import unused_parameters
from popdsl.authoring.outline import (
    Definition,
    Definitions,
    Outline,
    Reading,
    content,
    is_loop_variable,
    readings,
)
from popdsl.authoring.tree import descendants, explanation, names_in
from popdsl.authoring.writer import Writer
from popdsl.files import MODELS
from popdsl.language import syntax
from popdsl.language.checker import check_program
from popdsl.language.declarations import Body
from popdsl.language.diagnostics import Diagnostic, ModelError, Source, Span
from popdsl.language.guards import STATISTICS
from popdsl.language.lexer import KEYWORDS
from popdsl.language.limits import MAX_FILE_BYTES
from popdsl.language.names import BUILT_IN
from popdsl.language.program import assemble
from popdsl.language.scope import Declared, DeclaredFunction, Scope

Target = Definition | syntax.Component | syntax.Name  # the last is an argument of a function
_MOST_SHOWN = 8
_ARGUMENTS = {
    **{name: function.arguments for name, function in FUNCTIONS.items()},
    **{name: tuple(field.name for field in fields(family)) for name, family in FAMILIES.items()},
    **COSMOLOGIES,
    "Density": ("shape",),
    "Dirichlet": ("a", "b", "..."),
    "RandomWalk": ("order", "step", "width"),
    "bspline": ("x", "coefficients", "low", "high"),
    "pdf": ("distribution", "x"),
}


@dataclass(frozen=True)
class Suggestion:
    text: str
    kind: str  # as in BUILT_IN, or "keyword", "component", "function", "parameter" or "file"
    detail: str = ""


class Analysis:
    """Of one text, which may be broken. If next to nothing can be read, it has no `outline`."""

    def __init__(self, source: Source, folder: Path) -> None:
        self.source, self.folder = source, folder
        self.diagnostics: list[Diagnostic] = []
        self.outline: Outline | None = None
        self._readings: list[Reading] = []
        if len(source.text.encode(errors="replace")) > MAX_FILE_BYTES:
            message = f"a model file may hold at most {MAX_FILE_BYTES:,} bytes"
            self.diagnostics.append(Diagnostic(Span(source, 0, 1), message))
            return
        try:
            self.outline = Outline(assemble(source, folder))
            if check_program(self.outline.program):
                self.diagnostics += unused_parameters(self.outline)
        except ModelError as fault:
            self.diagnostics += fault.diagnostics
        if self.outline:
            with suppress(ModelError):
                self._readings += _all_readings(self.outline)

    def name_at(self, offset: int) -> syntax.Name | None:
        statements = self.outline.program.statements if self.outline else ()
        return next((name for name in names_in(*statements) if self._holds(name.span, offset)), None)

    def place_of(self, offset: int) -> Span | Path | None:
        """Where the name at `offset` is declared, or the file that is imported there."""
        for statement in self.outline.program.statements if self.outline else ():
            is_import = isinstance(statement, syntax.Text) and statement.keyword == "import"
            if is_import and isinstance(statement, syntax.Text) and self._holds(statement.span, offset):
                return self.path_of(statement.text, self.folder) if statement.text.isprintable() else None
        name = self.name_at(offset)
        target = next(self._targets(name), None) if name else None
        return (target if isinstance(target, syntax.Name) else target.name).span if target else None

    @staticmethod
    def path_of(name: str, folder: Path) -> Path:
        return (MODELS if name.startswith("std/") else folder) / name

    def hover(self, name: syntax.Name) -> str:
        """In the language's own syntax, with any words as comments."""
        texts = list(dict.fromkeys(map(self._described, dict.fromkeys(self._targets(name)))))
        return "\n".join(texts[:_MOST_SHOWN]) or (_built_in(name.text) if name.text in BUILT_IN else "")

    def suggestions(self, before: str) -> list[Suggestion]:
        """For the cursor at the end of `before`, which may be newer than the text that was analysed."""
        recent = before[-2000:]
        line = recent.rpartition("\n")[2]
        if re.search(r'\bimport\s*"[^"]*$', line):
            beside = sorted(path.name for path in self.folder.glob("*.pop") if str(path) != self.source.name)
            return [Suggestion(name, "file") for name in (*std_files(), *beside)]
        bare = re.sub(r'"(\\.|[^"\\])*"', "", line)
        if "#" in bare or '"' in bare:
            return []
        components = self.outline.declarations.components if self.outline else {}
        if re.search(r"\buse\s+\w*$", line):
            return [Suggestion(name, "component", explanation(entry)) for name, entry in components.items()]
        if re.search(r"\bguard\b[^;]*$", line):
            return [Suggestion(name, "variable") for name in (*STATISTICS, "n_events")]
        inside = re.search(r"\buse\s+(\w+)[\w \t]*\{(?:[^{}]*[;,\n])?\s*[\w.]*$", recent)
        if inside and inside[1] in components:
            return [
                Suggestion(name, "parameter", text) for name, text in self._parameters(components[inside[1]])
            ]
        return [
            *self._visible(len(before)),
            *(Suggestion(name, kind, _built_in(name)) for name, kind in BUILT_IN.items()),
            *(Suggestion(word, "keyword") for word in KEYWORDS),
        ]

    def _holds(self, span: Span | None, offset: int) -> bool:
        return span is not None and span.source is self.source and span.start <= offset <= span.end

    def _targets(self, name: syntax.Name) -> Iterator[Target]:
        """A name inside a component or a loop means one thing for each use or turn."""
        assert self.outline
        declarations, offset = self.outline.declarations, name.span.start
        definitions: list[Definition] = [*declarations.declared, *declarations.functions]
        yield from (entry for entry in definitions if entry.name is name)
        for node in descendants(*self.outline.program.statements):
            if isinstance(node, syntax.Use | syntax.Component) and node.name is name:
                yield from filter(None, [declarations.components.get(name.text)])
            elif isinstance(node, syntax.Override) and any(own is name for own in node.names):
                given = [
                    entry for entry in declarations.declared if entry.expression is node.setting.expression
                ]
                yield from (entry for entry in given if entry.name.text == name.text.rpartition(".")[2])
            elif isinstance(node, syntax.Fn) and self._holds(node.span, offset) and node.name is not name:
                yield from (argument for argument in node.arguments if argument.text == name.text)
        for expression, scope in self._readings:
            if self._holds(expression.span, offset):
                yield from filter(None, [self.outline.lookup(name, scope)])

    def _described(self, target: Target) -> str:
        assert self.outline
        if isinstance(target, syntax.Name):
            return f"{target.text}  # an argument of this function"
        if isinstance(target, syntax.Component):
            rows = [f"  {text}" for _, text in self._parameters(target)]
            return "\n".join([*_comment(target), f"component {target.name.text} {{", *rows, "}"])
        writer = Writer(self.outline)
        text = writer.definition(target) if is_loop_variable(target) else writer.statement(target)
        statement = target.definition if isinstance(target, DeclaredFunction) else self._statement_of(target)
        # An unused component's names have its own name in brackets before them.
        return "\n".join([*_comment(statement), re.sub(r"\(\w+\)\.", "", text)])

    def _statement_of(self, declared: Declared) -> syntax.Syntax:
        assert self.outline
        program = self.outline.program
        for node in descendants(*program.statements, *program.imported):
            if isinstance(node, syntax.Param | syntax.Let) and any(
                n is declared.name for n in names_in(node)
            ):
                return node
        return declared.name

    def _parameters(self, component: syntax.Component) -> list[tuple[str, str]]:
        assert self.outline
        with suppress(ModelError):
            outline = Definitions(self.outline.program).outline(component)
            return [(outline.label(entry), Writer(outline).statement(entry)) for entry in outline.parameters]
        return []

    def _visible(self, offset: int) -> Iterator[Suggestion]:
        if not self.outline:
            return
        blocks = (syntax.Component, syntax.Channel, syntax.Loop, syntax.Fn)
        around = [n for n in descendants(*self.outline.program.statements) if isinstance(n, blocks)]
        scope = next(
            (
                scope
                for block in reversed(around)
                if self._holds(block.span, offset)
                for expression, scope in self._readings
                for span in (expression.span, scope.used_at)
                if span and span.source is self.source and self._holds(block.span, span.start)
            ),
            self.outline.declarations.root,
        )
        for name, binding in {n: b for level in scope.chain() for n, b in level.names.items()}.items():
            if not name.startswith("("):
                yield Suggestion(name, "function" if isinstance(binding, DeclaredFunction) else "parameter")


def _all_readings(outline: Outline) -> Iterator[Reading]:
    declarations = outline.declarations
    for body in (*outline.bodies, *declarations.splice_unused(outline.program)):
        yield from readings(body)
        yield from _target_readings(body)
    for placed in (*declarations.requirements, *declarations.cosmologies):
        yield placed.statement.expression, placed.scope
    definitions: list[Definition] = [*declarations.declared, *declarations.functions]
    for definition in definitions:
        yield from content(definition)


def _target_readings(body: Body) -> Iterator[tuple[syntax.Expression, Scope]]:
    yield from ((target, placed.scope) for placed in body.densities for target in placed.statement.targets)
    yield from (reading for _, arms in body.mixes for arm in arms for reading in _target_readings(arm))


def _comment(node: syntax.Syntax) -> list[str]:
    return [f"# {' '.join(words.split())}" for words in [explanation(node)] if words]


def _built_in(name: str) -> str:
    if name in VARIABLES:
        return f"{name}  # a variable, from {VARIABLES[name].low:g} to {VARIABLES[name].high:g}"
    arguments = _ARGUMENTS.get(name, ())
    return name + f"({', '.join(arguments)})" * bool(arguments) + f"  # a {BUILT_IN[name]}"
