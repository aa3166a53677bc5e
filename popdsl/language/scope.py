"""What each name means where."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from popdsl.algebra.distributions import Distribution
from popdsl.algebra.graph import Node
from popdsl.language import syntax
from popdsl.language.diagnostics import Span

Vector = tuple[Node, ...]
Meaning = Node | Distribution | Vector


@dataclass(eq=False)
class Known:
    """A name whose meaning is already worked out, such as the argument of a function."""

    meaning: Meaning


@dataclass(eq=False)
class Declared:
    """A `param`, `rate`, `let` or loop variable. It is worked out on first use, so order is free."""

    name: syntax.Name
    full_name: str | None  # as in results; None if it is local to a loop
    expression: syntax.Expression | None  # a value or a prior; None if `use` failed to supply one
    scope: "Scope"  # where `expression` is read
    is_parameter: bool = False
    is_free: bool = False
    size: "tuple[syntax.Expression, Scope] | None" = None  # of a vector, and where it is read
    # The names that stand before the same `~`, and its own place among them.
    group: "list[Declared | None]" = field(default_factory=list)
    position: int = 0


@dataclass(eq=False)
class DeclaredFunction:
    name: syntax.Name
    definition: syntax.Fn
    scope: "Scope"


Binding = Known | Declared | DeclaredFunction


@dataclass(eq=False)
class Scope:
    parent: "Scope | None" = None
    names: dict[str, Binding] = field(default_factory=dict)
    prefix: str = ""  # what the enclosing scope puts before the names declared here
    is_loop: bool = False
    is_channel: bool = False
    fallback: "Scope | None" = None  # for the names that no enclosing scope has
    used_at: Span | None = None  # the outermost `use` or call that led here

    def chain(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent

    def find(self, name: str) -> Binding | None:
        levels = [*self.chain(), *filter(None, [self.fallback])]
        return next((scope.names[name] for scope in levels if name in scope.names), None)

    def outside_loops(self) -> "Scope":
        return next(scope for scope in self.chain() if not scope.is_loop)

    def aliases(self, name: str) -> list[tuple["Scope", str]]:
        """Each scope that a declaration here is spliced into, with the name that it has there."""
        found = []
        for scope in self.chain():
            if not scope.is_loop:
                found.append((scope, name))
                name = scope.prefix + name
        return found
