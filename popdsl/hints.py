"""Helps an error say what was probably meant."""

import difflib
import re
from collections.abc import Iterable


def folded(name: str) -> str:
    return re.sub(r"\s+", "_", name.strip()).casefold()


def closest(name: str, choices: Iterable[str]) -> str | None:
    by_folded = {folded(choice): choice for choice in sorted(choices)}
    close = difflib.get_close_matches(folded(name[:200]), by_folded, n=1)
    return by_folded[close[0]] if close else None


def did_you_mean(name: str, choices: Iterable[str]) -> str:
    return f" Did you mean {match}?" if (match := closest(name, choices)) else ""


def listing(items: Iterable[object], most: int = 12) -> str:
    items = list(items)
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(str(item)[:200] for item in items[:most]) + rest
