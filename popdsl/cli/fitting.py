"""`popdsl fit` and `summary`."""

import json
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from popdsl.api import fitting, inputs
from popdsl.cli.console import err, out, printable
from popdsl.cli.data import Exclude, MaxSamples
from popdsl.cli.options import Data, ModelFile, Overwrite, check_output, open_data
from popdsl.errors import PopdslError

if TYPE_CHECKING:
    from popdsl.results.result import Result

NOT_CONVERGED = 3  # the exit status; 1 is for bad input and 2 for bad usage
_LOG_INTERVAL = 10  # seconds


def fit(
    file: ModelFile,
    data: Data = None,
    output: Annotated[
        Path | None, typer.Option("--out", metavar="R.nc", help="Default: the model's name with .nc.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(min=0, help="Default: a fresh one, which the result records.")
    ] = None,
    guard: Annotated[
        list[str] | None,
        typer.Option(help='Replaces the model\'s guards, as in "variance < 4". Can be repeated.'),
    ] = None,
    sampler: Annotated[
        Literal["smc", "nuts", "nested"],
        typer.Option(help="nuts is for many parameters; nested is a slow check."),
    ] = "smc",
    ess: Annotated[
        int | None,
        typer.Option(min=100, help="Effective samples wanted. Default: 2000 to 8000, by catalog size."),
    ] = None,
    budget: Annotated[
        int | None,
        typer.Option(min=1, help="Give up after weighing this many draws. Default: 30 times --ess."),
    ] = None,
    exclude: Exclude = None,
    max_samples: MaxSamples = None,
    overwrite: Overwrite = False,
) -> None:
    """Sample the posterior, measure the evidence, and write both to a result file."""
    model = inputs.load(file)
    output = output or Path(f"{file.stem}.nc")
    check_output(output, overwrite)
    catalog = open_data(model, data, exclude, max_samples)
    with _progress() as progress:
        result = fitting.fit(
            model,
            catalog,
            guards=guard,
            sampler=sampler,
            seed=seed,
            ess=ess,
            budget=budget,
            progress=progress,
        )
    _save(result, output, overwrite)
    out.print(printable(f"Wrote {output}\n\n{result}"))
    raise typer.Exit(0 if result.converged else NOT_CONVERGED)


def summary(
    file: Annotated[Path, typer.Argument(metavar="R.nc", help="A result of `popdsl fit`.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show a result's parameters, evidence, diagnostics and verdict."""
    result = inputs.open_result(file)
    if as_json:
        print(json.dumps(result.summary(), indent=1))
    else:
        out.print(printable(str(result)))


def _save(result: "Result", path: Path, overwrite: bool) -> None:
    """If the file has been taken or the disk has filled during the fit, the samples go somewhere else."""
    try:
        result.save(path, overwrite)
    except PopdslError as fault:
        spare = Path(tempfile.mkdtemp(prefix="popdsl-")) / path.name
        result.save(spare)
        raise PopdslError(f"{fault}\nThe result is in {spare} instead.") from None


@contextmanager
def _progress() -> Iterator[Callable[[str, float], None]]:
    """A bar on a terminal, and now and then a line in a log."""
    from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = (
        SpinnerColumn(),
        TimeElapsedColumn(),
        BarColumn(20),
        TextColumn("{task.description}", markup=False),
    )
    with Progress(
        *columns, console=err, disable=not err.is_terminal, transient=True, refresh_per_second=4
    ) as bar:
        task, start, last = bar.add_task("starting", total=None), time.monotonic(), -_LOG_INTERVAL

        def report(activity: str, share: float) -> None:
            nonlocal last
            text = activity + f" ({share:.0%} of the samples in hand)" * (0 < share < 1)
            bar.update(task, description=text, total=1.001 if share else None, completed=share)
            if not err.is_terminal and (now := int(time.monotonic() - start)) >= last + _LOG_INTERVAL:
                err.print(f"{now:4} s  {text}")
                last = now

        yield report


COMMANDS = (fit, summary)
