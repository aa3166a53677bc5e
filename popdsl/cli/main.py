"""The `popdsl` command."""

import io
import sys
import warnings
from typing import Any

import typer

from popdsl.cli import analysis, data, fitting, models, predictions, sharing
from popdsl.cli.console import err, printable
from popdsl.errors import PopdslError, PopdslWarning

app = typer.Typer(
    help="Fit population models of gravitational-wave sources.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    *models.COMMANDS,
    *fitting.COMMANDS,
    *predictions.COMMANDS,
    *analysis.COMMANDS,
    *sharing.COMMANDS,
):
    app.command()(command)  # type: ignore[type-var]
app.add_typer(data.app, name="data")


def _show_warning(message: Warning | str, category: type[Warning], *place: Any, **_: Any) -> None:
    text = (
        f"warning: {message}"
        if issubclass(category, PopdslWarning)
        else warnings.formatwarning(message, category, *place[:2])
    )
    err.print(printable(text))


def main(arguments: list[str] | None = None) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        try:
            app(arguments, prog_name="popdsl")
        except PopdslError as fault:
            err.print(printable(str(fault)))
            sys.exit(1)
