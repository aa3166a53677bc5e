"""Tables as text, as CSV, as LaTeX and as plain values."""

import csv
import io
import json
import math
from collections.abc import Iterable, Sequence
from typing import Any

import xarray as xr


def csv_text(rows: Iterable[Iterable[Any]]) -> str:
    """A missing number is an empty cell, and no text can start a spreadsheet's formula."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        value = " ".join(value.split())
        return "'" * value.startswith(("=", "+", "-", "@")) + value
    return _plain(value)


def _plain(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def records(table: xr.Dataset) -> list[dict[str, Any]]:
    """A dict for each entry of a table of one dimension, with None for a missing number."""
    rows = table.to_dataframe().reset_index().to_dict("records")
    return [{str(name): _plain(value) for name, value in row.items()} for row in rows]


def as_csv(table: xr.Dataset) -> str:
    rows = records(table)
    return csv_text([rows[0], *(row.values() for row in rows)])


def as_json(table: xr.Dataset, key: str) -> str:
    """The table's attributes, and its rows under `key`."""
    return (
        json.dumps(
            {**{name: _plain(value) for name, value in table.attrs.items()}, key: records(table)}, indent=1
        )
        + "\n"
    )


def latex_table(header: Sequence[str], rows: Iterable[Sequence[str]], caption: str) -> str:
    """The cells and the caption are LaTeX already. It needs no package."""
    # The braces keep a row that starts with [ or * from being read as an argument of the line break before it.
    head, *body = (" & ".join([f"{{{first}}}", *rest]) + r" \\" for first, *rest in (header, *rows))
    tabular = [rf"\begin{{tabular}}{{l{'c' * (len(header) - 1)}}}", r"\hline", head, r"\hline", *body]
    lines = [r"\begin{table*}", r"\centering", *tabular, r"\hline", r"\end{tabular}"]
    return "\n".join([*lines, rf"\caption{{{caption}}}", r"\end{table*}", ""])


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Lines of text, with names in the first column, numbers in the next ones, and remarks in the last."""
    rows = [[" ".join(cell.split()) for cell in row] for row in rows]
    first, *middle, _ = (max(map(len, column)) for column in zip(*rows, strict=True))
    return [
        "   ".join([name.ljust(first), *map(str.rjust, numbers, middle), remark]).rstrip()
        for name, *numbers, remark in rows
    ]
