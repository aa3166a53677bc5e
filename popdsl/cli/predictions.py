"""`popdsl predict` and `plot`."""

import inspect
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from popdsl.api import predictions
from popdsl.cli.console import err, note_mock_data, out, printable
from popdsl.cli.options import Overwrite
from popdsl.errors import PopdslError
from popdsl.files import check_output, write_text

if TYPE_CHECKING:
    from numpy.typing import NDArray

_MOST_VALUES = 100_000

Given = Annotated[
    list[str] | None,
    typer.Option(
        metavar="X=VALUES",
        help="Holds a variable, as in z=0, m1=10,30 or m1=10:100:10 (from, to, step). Can be repeated.",
    ),
]
At = Annotated[
    str | None,
    typer.Option(
        metavar="WHERE",
        help="posterior, prior, best, truth or a POINTS.csv. Default: a result's posterior, a model's prior.",
    ),
]
Draws = Annotated[
    int | None,
    typer.Option(min=1, help=f"How many draws of the parameters to use. Default: {predictions.DRAWS}."),
]
Level = Annotated[
    float | None, typer.Option(help=f"The share of the draws inside a band. Default: {predictions.LEVEL}.")
]


def predict(
    source: Annotated[Path, typer.Argument(metavar="SOURCE", help="A result, or a .pop file.")],
    variable: Annotated[str, typer.Argument(metavar="VARIABLE", help="Such as m1, q, z, chi1 or chi_eff.")],
    given: Given = None,
    at: At = None,
    grid: Annotated[
        str | None, typer.Option(metavar="VALUES", help="Where to evaluate, as in 5,10,20 or 5:100:0.5.")
    ] = None,
    draws: Draws = None,
    level: Level = None,
    output: Annotated[
        Path | None, typer.Option("--out", metavar="FILE.csv", help="Default: print it.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Print a variable's predicted density and merger rate as CSV, with bands, in total and per channel."""
    from popdsl.results.predictions import table
    from popdsl.results.tables import csv_text

    if output:
        check_output(output, overwrite)
    points = None if grid is None else _values(grid, "--grid")
    options = _chosen(given=_given(given), at=at, grid=points, draws=draws, level=level)
    prediction = predictions.predict(source, variable, **options)
    if prediction.attrs.get("mock"):
        note_mock_data(prediction.attrs["data"])
    if not prediction.attrs.get("converged", True):
        err.print("warning: this fit did not converge")
    text = csv_text(table(prediction))
    if output:
        write_text(output, text)
        out.print(printable(f"Wrote {output}"))
    else:
        print(text, end="")


def plot(
    kind: Annotated[
        Literal["population", "conditional", "channels", "corner", "rates", "catalog"],
        typer.Argument(metavar="KIND", help="population, conditional, channels, corner, rates or catalog."),
    ],
    sources: Annotated[
        list[str], typer.Argument(metavar="SOURCE...", help="Results or .pop files; for a catalog, the data.")
    ],
    show: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAMES", help="Variables (m1,chi_eff), parameters (alpha,HBH.*) or pairs (m1:q)."
        ),
    ] = None,
    given: Given = None,
    at: At = None,
    quantity: Annotated[
        Literal["density", "rate"] | None,
        typer.Option(help="Default: rates for masses and z, else densities."),
    ] = None,
    label: Annotated[
        list[str] | None, typer.Option(help="One for each source, in order. Default: their titles.")
    ] = None,
    draws: Draws = None,
    level: Level = None,
    output: Annotated[
        Path | None, typer.Option("--out", metavar="FILE", help="A .pdf, .png or .svg. Default: KIND.pdf.")
    ] = None,
    dpi: Annotated[int, typer.Option(min=30, max=600, help="The resolution of a PNG.")] = 200,
    overwrite: Overwrite = False,
) -> None:
    """Draw predicted densities and rates, corners of parameters, or a catalog's events."""
    from popdsl.report.style import check_format, save_figure

    output = output or Path(f"{kind}.pdf")
    check_format(output)
    check_output(output, overwrite)
    draw = getattr(predictions, f"plot_{kind}")
    options = _chosen(show=show, given=_given(given), at=at, quantity=quantity, draws=draws, level=level)
    if unused := options.keys() - inspect.signature(draw).parameters:
        raise PopdslError(f"the {kind} plot has no use for --{min(unused)}")
    if kind == "catalog" and (label or len(sources) > 1):
        raise PopdslError("the catalog plot takes one data set, and no --label")
    if label and not len(set(label)) == len(label) == len(sources):
        raise PopdslError(
            f"give --label once for each of the {len(sources)} sources, each time with another text"
        )
    labelled = dict(zip(label, sources, strict=True)) if label else sources
    save_figure(draw(sources[0] if kind == "catalog" else labelled, **options), output, dpi)
    out.print(printable(f"Wrote {output}"))


def _chosen(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _given(texts: list[str] | None) -> "dict[str, NDArray] | None":
    given: dict[str, NDArray] = {}
    for text in texts or ():
        name, equals, values = map(str.strip, text.partition("="))
        if not equals:
            raise PopdslError(f"--given {text}: write a variable and its values, as in --given m1=10,30")
        if name in given:
            raise PopdslError(f"--given names `{name}` twice; list its values together, as in {name}=10,30")
        given[name] = _values(values, f"--given {name}")
    return given or None


def _values(text: str, option: str) -> "NDArray":
    import numpy as np

    try:
        if ":" not in text:
            return np.array([float(number) for number in text.split(",")])
        first, last, step = map(float, text.split(":"))
    except ValueError:
        raise PopdslError(f"{option}: `{text}` is neither a list such as 10,30 nor from:to:step") from None
    if not (0 < step < math.inf and 0 <= (last - first) / step < _MOST_VALUES):
        raise PopdslError(
            f"{option}: `{text}` must rise from its start to its end in under {_MOST_VALUES:,} steps"
        )
    return np.minimum(first + step * np.arange(int((last - first) / step + 1e-9) + 1), last)


COMMANDS = (predict, plot)
