"""Checks a program that may be a library."""

from popdsl.language import syntax
from popdsl.language.checker import _check_unused, check
from popdsl.language.declarations import Declarations
from popdsl.language.diagnostics import ModelError
from popdsl.language.model import Model
from popdsl.language.program import Program


def check_program(program: Program) -> Model | None:
    """None for a library."""
    kinds = {type(entry) for entry in program.statements} - {syntax.Text}
    if not kinds or not kinds <= {syntax.Component, syntax.Fn}:
        return check(program)
    declarations = Declarations(program)
    _check_unused(declarations, program)
    if declarations.errors:
        raise ModelError(declarations.errors)
    return None
