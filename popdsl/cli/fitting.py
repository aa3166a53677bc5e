"""`popdsl fit` and `summary`."""

import json
import logging
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from popdsl.api import analysis, fitting, inputs
from popdsl.cli.console import err, out, printable
from popdsl.cli.data import Exclude, MaxSamples
from popdsl.cli.options import Data, Overwrite
from popdsl.cli.progress import reporting, stopping_at_once

if TYPE_CHECKING:
    from popdsl.api.batch import Batch
    from popdsl.results.result import Result

NOT_CONVERGED = 3  # the exit status; 1 is for bad input and 2 for bad usage


def fit(
    files: Annotated[
        list[Path], typer.Argument(metavar="MODEL...", help="A .pop file, or a result to refit. Or several.")
    ],
    data: Data = None,
    output: Annotated[
        str | None,
        typer.Option(
            "--out",
            metavar="R.nc|FOLDER/",
            help="Default: the model's name with .nc. In a folder, fits that are finished are skipped.",
        ),
    ] = None,
    seed: Annotated[
        int | None, typer.Option(min=0, help="Default: a fresh one, which the result records.")
    ] = None,
    guard: Annotated[
        list[str] | None,
        typer.Option(help='Replaces the model\'s guards, as in "variance < 4". Can be repeated.'),
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            help='Changes a parameter, as in "alpha ~ Uniform(1, 4)" or "alpha = 2". Can be repeated.',
        ),
    ] = None,
    sampler: Annotated[
        Literal["smc", "nuts", "nested"] | None,
        typer.Option(help="Default: smc. nuts is for many parameters; nested is a slow check."),
    ] = None,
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
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS|FILE", help="Run the fits on this Dask scheduler, and not here."),
    ] = None,
) -> None:
    """Sample the posterior, measure the evidence, and write both to a result file.

    If it is stopped or killed, the same command resumes.
    """
    choices: dict[str, Any] = dict(
        exclude=exclude,
        max_samples=max_samples,
        guards=guard,
        set=settings,
        sampler=sampler,
        seed=seed,
        ess=ess,
        budget=budget,
        overwrite=overwrite,
    )
    is_folder = output is not None and (output.endswith(("/", os.sep)) or os.path.isdir(output))  # noqa: PTH112
    is_batch = len(files) > 1 or "*" in files[0].name or is_folder or scheduler is not None
    # It would log tracebacks when the scheduler goes, which the batch tells in a line.
    logging.getLogger("distributed.client").disabled = True
    with stopping_at_once("Stopped. The same command resumes."), reporting() as (progress, log):
        from popdsl.api.choices import output_name

        choices |= {"progress": progress, "log": log}
        if is_batch:
            batch = fitting.fit_many(files, data, out=output or ".", scheduler=scheduler, **choices)
        else:
            output = output or output_name(files[0])
            result = fitting.fit(files[0], data, out=output, **choices)
    if is_batch:
        _show(batch)
        raise typer.Exit(1 if batch.failures else _status(batch.results.values()))
    out.print(printable(f"Wrote {output}\n\n{result}"))
    raise typer.Exit(_status([result]))


def _status(results: Iterable["Result"]) -> int:
    return 0 if all(result.converged for result in results) else NOT_CONVERGED


def _show(batch: "Batch") -> None:
    tables = [analysis.format_comparison(analysis.compare(group)) for group in batch.comparable()]
    out.print(printable("\n".join(tables)), end="")
    for fault in dict.fromkeys(batch.failures.values()):
        names = ", ".join(name for name in batch.failures if batch.failures[name] == fault)
        err.print(printable(f"\nFAILED: {names}\n{fault}"))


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


COMMANDS = (fit, summary)
