"""Named columns from any kind of file, which know their place there and so can report their own faults."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from popdsl.errors import PopdslError
from popdsl.hints import did_you_mean, folded, listing


@dataclass(frozen=True, eq=False)
class Table:
    where: str  # the file, and the place in it
    columns: Mapping[str, NDArray]  # those that the reader asked for, under the reader's spelling
    others: Sequence[str]  # the names of the rest
    rows: NDArray  # each row's number in the file
    row_word: str = "row"

    def __len__(self) -> int:
        return len(self.rows)

    def first(self, *names: str) -> str | None:
        """The first of `names` that is a column."""
        return next((name for name in names if name in self.columns), None)

    def take(self, rows: NDArray) -> "Table":
        columns = {name: column[rows] for name, column in self.columns.items()}
        return replace(self, columns=columns, rows=self.rows[rows])

    def numbers(self, name: str) -> NDArray:
        """A copy of a column as float64, which may hold NaN and infinities."""
        if name not in self.columns:
            raise self.lacks(name)
        column = self.columns[name]
        if column.dtype.kind in "fiu":
            return column.astype(np.float64)
        values = [_number(cell) for cell in column.tolist()]
        bad = np.array([value is None for value in values], dtype=bool)
        advice = ". Use decimal points throughout, and no thousands marks" * (
            "," in str(column[bad][:1].tolist())
        )
        self.refuse(bad, name, f"is not a number{advice}")
        return np.array(values, dtype=np.float64)

    def finite(self, name: str) -> NDArray:
        values = self.numbers(name)
        self.refuse(~np.isfinite(values), name, "is not a finite number")
        return values

    def positive(self, name: str) -> NDArray:
        values = self.finite(name)
        self.refuse(values <= 0, name, "must be above zero")
        return values

    def words(self, name: str) -> NDArray:
        return np.strings.strip(self.columns[name].astype(str))

    def refuse(self, bad: NDArray, name: str, problem: str) -> None:
        """Raise an error that names the rows where `bad` holds, if there are any."""
        if not bad.any():
            return
        rows = self.rows[bad]
        place = f"{self.row_word}{'s' * (len(rows) > 1)} {listing(rows, most=5)}"
        value = ""
        if name in self.columns:
            value = f" (found {repr(self.columns[name][bad][:1].tolist()[0])[:40]})"
        raise PopdslError(f"{self.where}: {place}: column {name} {problem}{value}")

    def lacks(self, what: str, advice: str = "") -> PopdslError:
        present = listing([*self.columns, *self.others], most=30) or "none"
        advice = advice or did_you_mean(what, self.others)
        return PopdslError(f"{self.where}: has no column {what}.{advice} Its columns: {present}")


def _number(cell: object) -> float | None:
    if isinstance(cell, str) and "_" in cell:  # only Python reads 1_0 as ten
        return None
    try:
        return float(cell)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        return None


def match_columns(header: Sequence[str], wanted: Collection[str], where: str) -> dict[str, int]:
    """The position of each wanted column. Letter case and spaces may differ where that leaves one reading."""
    positions: dict[str, int] = {}
    spare = [(index, folded(cell)) for index, cell in enumerate(header) if cell not in wanted]
    for name in wanted:
        found = [index for index, cell in enumerate(header) if cell == name]
        if not found:
            found = [index for index, cell in spare if cell == folded(name)]
        if len(found) > 1:
            numbers = listing(index + 1 for index in found)
            raise PopdslError(f"{where}: {name} is the name of more than one column: numbers {numbers}")
        if found:
            if found[0] in positions.values():
                raise PopdslError(f"{where}: column {header[found[0]]} is ambiguous: match the letter case")
            positions[name] = found[0]
    return positions
