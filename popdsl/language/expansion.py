"""What is kept track of while a model expands: its size, its cycles, its demands and its errors."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from popdsl.algebra.build import ONE
from popdsl.algebra.functions import Demand
from popdsl.algebra.graph import Node
from popdsl.language.diagnostics import ModelError, Span, error
from popdsl.language.limits import MAX_EXPANSION, MAX_NESTING
from popdsl.language.scope import Declared, DeclaredFunction, Scope


class TooLarge(ModelError):
    """Ends the checking at once, where other errors are collected."""


@dataclass(frozen=True)
class Pending:
    """A demand met on the way, with the condition under which its branch is taken."""

    demand: Demand
    span: Span
    used_at: Span | None
    when: Node = ONE
    pointwise: bool = False  # it concerns only the values of the variable that are in range


class Expansion:
    def __init__(self) -> None:
        self.pending: list[Pending] = []
        self._active: list[Declared | DeclaredFunction] = []
        self._steps = self._depth = 0

    @contextmanager
    def step(self, span: Span) -> Iterator[None]:
        """Counts one unit of expansion, one level deeper."""
        self._steps += 1
        if self._steps > MAX_EXPANSION:
            raise TooLarge(
                error(span, f"the model expands to more than {MAX_EXPANSION:,} operations").diagnostics
            )
        if self._depth > MAX_NESTING:
            raise TooLarge(
                error(span, f"this expands to more than {MAX_NESTING} levels of nesting").diagnostics
            )
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1

    @contextmanager
    def collecting(self) -> Iterator[list[Pending]]:
        """Keeps apart the demands that are met inside the block."""
        outer, self.pending = self.pending, []
        try:
            yield self.pending
        finally:
            self.pending = outer

    def demand(self, demands: list[Demand], span: Span, scope: Scope) -> None:
        self.pending += [
            Pending(demand, span, scope.used_at) for demand in demands if demand.holds is not ONE
        ]

    @contextmanager
    def _entering(self, binding: Declared | DeclaredFunction) -> Iterator[None]:
        if binding in self._active:
            names = [entry.name.text for entry in self._active[self._active.index(binding) :]]
            cycle = " -> ".join([*names, names[0]])
            raise error(binding.name.span, f"`{names[0]}` is defined in a cycle, by recursion: {cycle}")
        self._active.append(binding)
        try:
            yield
        finally:
            self._active.pop()


def all_of(parts: list[Callable]) -> list:
    """The result of each part, or else the errors of all of them."""
    results, faults = [], []
    for part in parts:
        try:
            results.append(part())
        except TooLarge:
            raise
        except ModelError as fault:
            faults.append(fault)
    if faults:
        raise ModelError(entry for fault in faults for entry in fault.diagnostics)
    return results
