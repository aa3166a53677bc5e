"""What can be made from the text of a model."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from popdsl.api import sharing
from popdsl.cli.console import err, out, printable
from popdsl.cli.options import Overwrite
from popdsl.errors import PopdslError

_SUBJECT = "A .pop file, or a result (.nc)."
Subject = Annotated[Path, typer.Argument(metavar="MODEL", help=_SUBJECT)]
_COLOURS = {"-": "red", "+": "green"}


def new(
    file: Annotated[Path | None, typer.Argument(metavar="[MODEL]", help="Default: standard output.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a commented model to start from."""
    text = sharing.new(file, overwrite)
    _emit(
        text if file is None else f"Wrote {file}. Edit it, then run `popdsl check` and `popdsl fit` on it.\n"
    )


def library(
    name: Annotated[str | None, typer.Argument(help="A component, a function or a file to print.")] = None,
) -> None:
    """List the components and models that ship with popdsl, or print one."""
    _emit(sharing.library(name))


def fmt(
    files: Annotated[list[Path], typer.Argument(metavar="MODEL...", help=".pop files, or folders of them.")],
    check: Annotated[
        bool, typer.Option("--check", help="Change nothing, and exit 1 if a file would change.")
    ] = False,
) -> None:
    """Format models in place."""
    failed = False
    for path in (
        path for given in files for path in (sorted(given.rglob("*.pop")) if given.is_dir() else [given])
    ):
        try:
            if sharing.fmt(path, check):
                out.print(printable(f"{path}: {'would be ' * check}reformatted"))
                failed |= check
        except PopdslError as fault:
            err.print(printable(str(fault)))
            failed = True
    raise typer.Exit(int(failed))


def bundle(file: Subject) -> None:
    """Print a model as one self-contained file."""
    _emit(sharing.bundle(file))


def fingerprint(files: Annotated[list[Path], typer.Argument(metavar="MODEL...", help=_SUBJECT)]) -> None:
    """Print a hash of each model's priors, likelihood and guards."""
    for path in files:
        out.print(printable(f"{sharing.fingerprint(path)}  {path}"))


def diff(
    first: Annotated[Path, typer.Argument(metavar="A", help=_SUBJECT)],
    second: Annotated[Path, typer.Argument(metavar="B", help=_SUBJECT)],
    exit_code: Annotated[bool, typer.Option("--exit-code", help="Exit 1 if they differ.")] = False,
) -> None:
    """Show the priors, densities and guards that differ between two models or results."""
    difference = sharing.diff(first, second)
    for line in printable(str(difference)).split("\n"):
        out.print(line, style=_COLOURS.get(line[:1]))
    raise typer.Exit(int(exit_code and bool(difference)))


def latex(
    file: Subject,
    body: Annotated[bool, typer.Option("--body", help="Only the section, to paste into a paper.")] = False,
) -> None:
    """Print a model's equations and its table of priors as LaTeX."""
    _emit(sharing.latex(file, body))


def lsp(
    stdio: Annotated[
        bool, typer.Option("--stdio", hidden=True, help="Some editors always pass this.")
    ] = True,
) -> None:
    """Run the language server for an editor, on standard input and output."""
    try:
        from popdsl.authoring.server import server
    except ModuleNotFoundError as missing:
        raise PopdslError(
            f"the language server needs `{missing.name}`: install popdsl with its `lsp` extra"
        ) from None
    server.start_io()


def _emit(text: str) -> None:
    """A file gets exactly the text, in UTF-8. A terminal gets nothing that it would obey."""
    if sys.stdout.isatty():
        out.print(printable(text), end="")
    else:
        sys.stdout.flush()
        sys.stdout.buffer.write(text.encode(errors="backslashreplace"))


COMMANDS: tuple[Callable, ...] = (new, library, fmt, bundle, fingerprint, diff, latex, lsp)
