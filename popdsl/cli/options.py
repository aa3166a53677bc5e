"""What several commands take, and how they turn it into their inputs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from popdsl.api import inputs
from popdsl.cli.console import err

if TYPE_CHECKING:
    from popdsl.data.catalog import Catalog
    from popdsl.language.model import Model

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A .pop file.")]
Data = Annotated[
    str | None,
    typer.Option(
        "--data",
        metavar="D",
        help="A named data set, a catalog.toml or a built catalog. Default: the model's own.",
    ),
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", "--force", help="Replace the output file if it exists.")
]


def open_data(
    model: "Model", data: str | None, exclude: list[str] | None, max_samples: int | None
) -> "Catalog":
    from popdsl.api import choices

    return choices.open_data(
        inputs.default_data(model) if data is None else data, exclude, max_samples, err.print
    )
