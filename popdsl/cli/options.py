"""What several commands take, and how they turn it into their inputs."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from popdsl.api import inputs
from popdsl.cli.console import err
from popdsl.errors import PopdslError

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
    from popdsl.data.named import NAMED_SETS

    source = inputs.default_data(model) if data is None else data
    named = NAMED_SETS.get(source) if isinstance(source, str) else None
    if named and named.simulated and not named.path.exists():
        err.print(f"Simulating the mock data set {named.name}; it is kept for next time.")
    return inputs.catalog(source, exclude=exclude, max_samples=max_samples)


def check_output(path: Path, overwrite: bool) -> None:
    """Before the work, so that none is wasted."""
    if path.is_dir():
        raise PopdslError(f"{path}: is a folder; give --out the name of a file")
    if path.exists() and not overwrite:
        raise PopdslError(f"{path}: exists already. Choose another name with --out, or add --overwrite.")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise PopdslError(f"{path}: cannot be written, because {folder} is not a writable folder")
