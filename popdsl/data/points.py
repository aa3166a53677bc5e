"""Tables of points in a model's parameter space."""

from collections.abc import Sequence
from pathlib import Path

from numpy.typing import NDArray

from popdsl.data.containers import read_text
from popdsl.data.text import parse_table
from popdsl.errors import PopdslError
from popdsl.hints import did_you_mean, listing


def read_points(path: str | Path, required: Sequence[str]) -> tuple[dict[str, NDArray], list[str]]:
    """The `required` columns as float64, and the names of the other columns, which may hold anything."""
    table = parse_table(read_text(Path(path)), str(path), required)
    if missing := [name for name in required if name not in table.columns]:
        raise table.lacks(listing(missing, most=40), did_you_mean(missing[0], table.others))
    if not len(table):
        raise PopdslError(f"{path}: has a header but no points")
    return {name: table.finite(name) for name in required}, list(table.others)
