"""Text tables, as programs write them and as people save them."""

import csv
import re
from collections.abc import Collection, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from popdsl.data.table import Table, match_columns
from popdsl.errors import PopdslError
from popdsl.hints import folded

SEPARATORS = (",", ";", "\t", "|", " ")
HEADER_WITHIN = 200  # lines
MAX_COLUMNS = 10_000

_BLANK_OR_RULE = re.compile(r"\s*([-=:`]{3,}\s*)?")
_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")
# Thousands marks are certain only before a different decimal mark, as in 1,234.5.
_GROUPED = re.compile(r"[-+]?\d{1,3}([,.'\s])\d{3}(?:\1\d{3})*(?!\1)[.,]\d+")
# A comma that cannot be grouping thousands.
_DECIMAL_COMMA = re.compile(r"[-+]?(?![1-9]\d{0,2},\d{3}$)\d*,\d+([eE][-+]?\d+)?")


def parse_table(text: str, where: str, wanted: Collection[str]) -> Table:
    """The `wanted` columns that `text` has. Title lines, comments and empty rows are passed over."""
    if "\0" in text:
        raise PopdslError(f"{where}: is not UTF-8 text. Save a table as CSV UTF-8.")
    lines = re.split(r"\r\n?|\n", text)
    try:
        start, separator, header = _find_header(lines, where, wanted)
        positions = match_columns(header, wanted, f"{where}: line {start + 1}")
        numbers, rows = [], []
        for number, cells in _records(lines, start + 1, separator) if positions or not wanted else ():
            if _is_data(cells, header, 0 in positions.values(), f"{where}: line {number}"):
                numbers.append(number)
                rows.append([cells[index].strip() for index in positions.values()])
    except csv.Error as error:
        raise PopdslError(
            f"{where}: is not a table: {error}. Look for an unmatched quotation mark."
        ) from error
    cells_by_column = np.array(rows, dtype=object).reshape(len(rows), len(positions)).T
    columns = dict(zip(positions, _with_plain_marks(cells_by_column), strict=True))
    others = [name for index, name in enumerate(header) if name and index not in positions.values()]
    return Table(where, columns, others, np.array(numbers, dtype=int), row_word="line")


def _records(lines: Sequence[str], start: int, separator: str, strict: bool = True) -> Iterator:
    """Each record from `start` on, with the number of its last line."""
    rest = (" ".join(line.split()) if separator == " " else line.rstrip(" ") for line in lines[start:])
    # A quotation mark in a comment must not swallow the lines after it.
    rest = (line.replace('"', "") if line.startswith("#") else line for line in rest)
    reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=strict)
    return ((start + reader.line_num, cells) for cells in reader)


def _find_header(lines: Sequence[str], where: str, wanted: Collection[str]) -> tuple[int, str, list[str]]:
    """The line and the separator that give the most wanted names."""
    known = {folded(name) for name in wanted}
    candidates = []
    for index, line in enumerate(lines[:HEADER_WITHIN]):
        for separator in SEPARATORS:
            _, cells = next(_records([line.lstrip("# ")], 0, separator, strict=False))
            if len(cells) > MAX_COLUMNS:
                raise PopdslError(f"{where}: line {index + 1}: has more than {MAX_COLUMNS:,} columns")
            names = [cell.strip() for cell in cells]
            while names and not names[-1]:
                names.pop()
            hits = len(known.intersection(map(folded, names)))
            # A title that mentions a name has other words too, and a header outranks a comment.
            rank = (hits, not line.startswith("#"), hits / sum(map(bool, names)) if hits else len(names))
            if names:
                candidates.append((rank, index, separator, names))
    if not candidates:
        raise PopdslError(f"{where}: is empty")
    return max(candidates, key=lambda candidate: candidate[0])[1:]


def _is_data(cells: list[str], header: Sequence[str], first_is_read: bool, where: str) -> bool:
    if all(_BLANK_OR_RULE.fullmatch(cell) for cell in cells):
        return False
    fits = len(cells) >= len(header) and not any(cell.strip() for cell in cells[len(header) :])
    if cells[0].lstrip().startswith("#") and not _SPREADSHEET_ERROR.fullmatch(cells[0]):
        if fits and not first_is_read and cells[0] != "#":
            raise PopdslError(f"{where}: could be a comment or a row. Remove the line, or its #.")
        return False
    if not fits:
        raise PopdslError(f"{where}: has {len(cells)} values, but the header names {len(header)} columns")
    return True


def _with_plain_marks(cells: NDArray) -> NDArray:
    """`cells` without thousands marks, and with decimal points if they clearly use decimal commas."""
    cells = np.frompyfunc(_ungrouped, 1, 1)(cells)
    commas = any("," in cell and _DECIMAL_COMMA.fullmatch(cell) for cell in cells.flat)
    if commas and not any("." in cell for cell in cells.flat):
        return np.frompyfunc(str.replace, 3, 1)(cells, ",", ".")
    return cells


def _ungrouped(cell: str) -> str:
    cell = cell.replace("\N{MINUS SIGN}", "-")
    return cell.replace(match[1], "") if (match := _GROUPED.fullmatch(cell)) else cell
