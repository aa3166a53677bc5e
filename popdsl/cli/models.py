"""`popdsl check`, `loglike` and `simulate`."""

import gc
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from popdsl.api import inputs, likelihood, sharing
from popdsl.cli.console import err, note_mock_data, out, print_columns, printable
from popdsl.cli.data import Exclude, MaxSamples, describe_catalog
from popdsl.cli.options import Data, ModelFile, Overwrite, open_data
from popdsl.errors import PopdslError, PopdslWarning
from popdsl.files import check_output

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from popdsl.language.model import Model


def check(
    files: Annotated[list[Path], typer.Argument(metavar="MODEL...", help="One or more .pop files.")],
    data: Annotated[
        str | None,
        typer.Option(
            "--data", metavar="D", help="Also warn if the population can leave this data set's coverage."
        ),
    ] = None,
) -> None:
    """Check models, say what each one is, and warn of what is probably a mistake."""
    if data is None:
        gc.disable()  # the command is over in a moment, and collecting would be a fifth of it
    failed = False
    for path in files:
        try:
            _check(path, data)
        except PopdslError as fault:
            err.print(printable(f"{fault}\n"))
            failed = True
    gc.freeze()
    gc.enable()
    raise typer.Exit(int(failed))


def _check(path: Path, data: str | None) -> None:
    from popdsl.authoring.fingerprint import library_fingerprints, model_fingerprint
    from popdsl.authoring.outline import Outline

    program, model = sharing.checked(inputs.model_path(path))
    if model is None:
        fingerprints = library_fingerprints(program)
        out.print(printable(f"{path}: OK\nA library of {', '.join(fingerprints)}\n\nFingerprints"))
        print_columns(("", name, fingerprint) for name, fingerprint in fingerprints.items())
        out.print()
        return
    outline = Outline(program)
    out.print(printable(f"{path}: OK\n{model}\n\nFingerprint\n  {model_fingerprint(outline)}\n"))
    catalog = None if data is None else open_data(model, data, None, None)
    for finding in sharing.findings(outline, model, catalog):
        err.print(printable(f"{finding}\n"))


def loglike(
    file: ModelFile,
    at: Annotated[Path, typer.Option("--at", metavar="POINTS.csv", help="A column for each free parameter.")],
    data: Data = None,
    exclude: Exclude = None,
    max_samples: MaxSamples = None,
) -> None:
    """Print the likelihood and its Monte Carlo statistics at each point, as CSV. Guards are not applied."""
    model = inputs.load(file)
    points = _read_points(at, model)
    catalog = open_data(model, data, exclude, max_samples)
    if catalog.mock:
        note_mock_data(catalog.name)
    estimates = likelihood.loglike(model, catalog, points)
    print(",".join(estimates._fields))
    for row in zip(*estimates, strict=True):
        print(",".join(f"{value:.10g}" for value in row))


def simulate(
    file: ModelFile,
    at: Annotated[Path, typer.Option("--at", metavar="POINT.csv", help="One row: the true parameters.")],
    events: Annotated[int, typer.Option("--events", metavar="N", min=1, help="How many events to detect.")],
    output: Annotated[
        Path | None, typer.Option("--out", help="Default: the model's name with -mock.h5.")
    ] = None,
    samples: Annotated[int, typer.Option(min=1, help="Posterior samples of each event.")] = 4096,
    injections: Annotated[int | None, typer.Option(min=1, help="Found injections. Default: 40 N^2.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same catalog.")] = 0,
    overwrite: Overwrite = False,
) -> None:
    """Make a mock catalog, with selection effects and measurement errors."""
    from popdsl.data.store import save_catalog

    model = inputs.load(file)
    output = output or Path(f"{file.stem}-mock.h5")
    check_output(output, overwrite)
    columns = _read_points(at, model)
    if (rows := max(map(len, columns.values()), default=1)) != 1:
        raise PopdslError(f"{at}: has {rows} points, and a simulation needs exactly one")
    point = {name: values[0] for name, values in columns.items()}
    catalog = likelihood.mock_catalog(model, point, events, samples=samples, injections=injections, seed=seed)
    save_catalog(catalog, output)
    describe_catalog(catalog)
    out.print(printable(f"Wrote mock data to {output}. Fit it with --data {output}"))


def _read_points(path: Path, model: "Model") -> "dict[str, NDArray]":
    from popdsl.data.points import read_points

    columns, others = read_points(path, model.parameters)
    for name in others:
        if name in model.derived:
            warnings.warn(
                f"{path}: `{name}` is fixed by the model, so its column is ignored",
                PopdslWarning,
                stacklevel=1,
            )
    return columns


COMMANDS = (check, loglike, simulate)
