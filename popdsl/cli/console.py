"""The two consoles. Neither reads markup, so text from a stranger's file stays text."""

import re
from collections.abc import Iterable, Sequence

from rich.console import Console

out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """`text` without the characters that a terminal would obey; the length is kept."""
    return _CONTROL.sub(lambda match: " " if match[0] == "\t" else "\ufffd", text)


def note_mock_data(name: str) -> None:
    err.print(printable(f"note: these are mock data ({name})"))


def print_columns(rows: Iterable[Sequence[str]]) -> None:
    """Aligned columns that are never wrapped or cut, so that the output can be searched."""
    cells = [[printable(cell).replace("\n", " ") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        out.print("  ".join(map(str.ljust, row, widths)).rstrip())
