"""What can be read from a result."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from popdsl.api import analysis, exports, fitted, inputs
from popdsl.cli.console import err, out, printable
from popdsl.cli.data import MaxSamples
from popdsl.cli.options import Overwrite
from popdsl.files import written_atomically

if TYPE_CHECKING:
    import xarray as xr

    from popdsl.report.style import Figure

ResultFile = Annotated[Path, typer.Argument(metavar="R.nc", help="A result of `popdsl fit`.")]
FittedData = Annotated[
    str | None,
    typer.Option(
        "--data", metavar="D", help="The data of the fit. Default: where this machine last saw them."
    ),
]
Draws = Annotated[int | None, typer.Option(min=1, help="How many of the posterior's draws to use.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
AsCsv = Annotated[bool, typer.Option("--csv", help="Print CSV.")]
Plot = Annotated[Path | None, typer.Option(metavar="FIGURE", help="Also draw it, as PDF, PNG or SVG.")]
Everything = Annotated[
    Path | None, typer.Option("--out", metavar="FILE.nc", help="Also save every array, as NetCDF.")
]


def compare(
    files: Annotated[list[Path], typer.Argument(metavar="R.nc...", help="Results of `popdsl fit`.")],
    reference: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="REF.nc",
            help="Default: the best converged result. Repeat it to give one for each data set or set of guards.",
        ),
    ] = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
    as_latex: Annotated[bool, typer.Option("--latex", help="Print a LaTeX table.")] = False,
) -> None:
    """Tabulate Bayes factors and likelihood ratios against a reference model."""
    form = _form(json=as_json, csv=as_csv, latex=as_latex)
    out.print(printable(analysis.format_comparison(analysis.compare(files, reference), form)), end="")


def events(
    file: ResultFile,
    data: FittedData = None,
    event: Annotated[str | None, typer.Option(metavar="NAME", help="Print and draw only this event.")] = None,
    plot: Plot = None,
    plot_influence: Annotated[
        Path | None, typer.Option(metavar="FIGURE", help="Also draw which event pulls which parameter.")
    ] = None,
    output: Everything = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
    draws: Draws = None,
    max_samples: MaxSamples = None,
    overwrite: Overwrite = False,
) -> None:
    """Show each event's population-informed posterior, its channel, and what the fit would be without it."""
    form = _form(json=as_json, csv=as_csv)
    _check_outputs(file, [plot, plot_influence], output, overwrite)
    from popdsl.results import analysis_text as text

    name = event and analysis.event_named(event, list(inputs.open_result(file).record.data.lost))
    table = analysis.events(file, data, max_samples=max_samples, draws=draws)
    shown = table.sel(event=[name]) if name else table
    _print(form, text.describe_events(shown), text.flat_events(shown), "events")
    _save(table, output)
    _draw(lambda: analysis.plot_events(table, name), plot)
    _draw(lambda: analysis.plot_influence(table), plot_influence)


def ppc(
    file: ResultFile,
    data: FittedData = None,
    plot: Plot = None,
    output: Everything = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
    draws: Draws = None,
    max_samples: MaxSamples = None,
    overwrite: Overwrite = False,
) -> None:
    """Posterior predictive checks: set the observed events against those that the fit would detect."""
    form = _form(json=as_json, csv=as_csv)
    _check_outputs(file, [plot], output, overwrite)
    from popdsl.results import analysis_text as text

    table = analysis.ppc(file, data, max_samples=max_samples, draws=draws)
    _print(form, text.describe_checks(table), text.flat_checks(table), "checks")
    _save(table, output)
    _draw(lambda: analysis.plot_ppc(table), plot)


def export(
    file: ResultFile,
    popsummary: Annotated[Path | None, typer.Option(metavar="FILE", help="The LVK's HDF5 format.")] = None,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="The posterior's draws.")] = None,
    latex: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table of priors and intervals.")
    ] = None,
    data: FittedData = None,
    max_samples: MaxSamples = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a result for other programs, or for a paper."""
    exports.export(
        file, data, popsummary=popsummary, csv=csv, latex=latex, max_samples=max_samples, overwrite=overwrite
    )
    for path in filter(None, (popsummary, csv, latex)):
        out.print(printable(f"Wrote {path}"))


def report(
    file: ResultFile,
    output: Annotated[
        Path | None, typer.Option("--out", metavar="FILE.html", help="Default: the result's name with .html.")
    ] = None,
    data: FittedData = None,
    max_samples: MaxSamples = None,
    overwrite: Overwrite = False,
) -> None:
    """Write one self-contained page with the verdict, the model, the parameters, the plots and the checks."""
    output = output or Path(f"{file.stem}.html")
    exports.write_report(file, output, data, max_samples=max_samples, overwrite=overwrite)
    out.print(printable(f"Wrote {output}"))


def _print(form: str, text: str, flat: "xr.Dataset", key: str) -> None:
    from popdsl.results.tables import as_csv, as_json

    out.print(printable({"text": text, "csv": as_csv(flat), "json": as_json(flat, key)}[form]), end="")


def _check_outputs(file: Path, figures: list[Path | None], arrays: Path | None, overwrite: bool) -> None:
    fitted.check_outputs(file, [*figures, arrays], overwrite)
    for path in filter(None, figures):
        from popdsl.report.style import check_format

        check_format(path)


def _save(table: "xr.Dataset", path: Path | None) -> None:
    if path:
        with written_atomically(path) as scratch:
            scratch.write_bytes(table.to_netcdf(engine="h5netcdf"))
        err.print(printable(f"Wrote {path}"))


def _draw(figure: "Callable[[], Figure]", path: Path | None) -> None:
    if path:
        from popdsl.report.style import save_figure

        save_figure(figure(), path)
        err.print(printable(f"Wrote {path}"))


def _form(**flags: bool) -> str:
    chosen = [name for name, given in flags.items() if given]
    if len(chosen) > 1:
        raise typer.BadParameter(f"give only one of --{' and --'.join(chosen)}")
    return chosen[0] if chosen else "text"


COMMANDS = (compare, events, ppc, export, report)
