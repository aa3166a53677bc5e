"""What can be read from a result."""

from pathlib import Path
from typing import Annotated

import typer

from popdsl.api import analysis
from popdsl.cli.console import out, printable


def compare(
    files: Annotated[list[Path], typer.Argument(metavar="R.nc...", help="Results of `popdsl fit`.")],
    reference: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="REF.nc",
            help="Default: the best converged result. Repeat it to give one for each data set or set of guards.",
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    as_latex: Annotated[bool, typer.Option("--latex", help="Print a LaTeX table.")] = False,
) -> None:
    """Tabulate Bayes factors and likelihood ratios against a reference model."""
    form = _form(json=as_json, csv=as_csv, latex=as_latex)
    out.print(printable(analysis.format_comparison(analysis.compare(files, reference), form)), end="")


def _form(**flags: bool) -> str:
    chosen = [name for name, given in flags.items() if given]
    if len(chosen) > 1:
        raise typer.BadParameter(f"give only one of --{' and --'.join(chosen)}")
    return chosen[0] if chosen else "text"


COMMANDS = (compare,)
