"""What can be read from a result."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from popdsl.api.inputs import open_result
from popdsl.errors import PopdslError

if TYPE_CHECKING:
    import xarray as xr

    from popdsl.results.record import Record
    from popdsl.results.result import Result

__all__ = ["compare", "format_comparison"]

type Fitted = Result | str | Path


def compare(
    results: Iterable[Fitted] | Mapping[str, Fitted], reference: Fitted | Sequence[Fitted] | None = None
) -> xr.Dataset:
    """Bayes factors and likelihood ratios against `reference`, which by default is the best converged result.

    Rows are named by the keys of a mapping, else by file, else by title. With several references, each result
    is set against the one that has its data and guards.
    """
    from popdsl.results import comparison

    records: dict[str, Record] = {}

    def add(source: Fitted, record: Record) -> str:
        stem = str(source) if isinstance(source, str | Path) else record.title
        names = chain([stem], (f"{stem} ({number})" for number in count(2)))
        return next(name for name in names if records.setdefault(name, record) == record)

    def find(source: Fitted) -> str:
        if isinstance(source, str | Path) and str(source) in records:
            return str(source)
        record = _opened(source).record
        return next((name for name in records if records[name] == record), None) or add(source, record)

    if isinstance(results, Mapping):
        records |= {name: _opened(source).record for name, source in results.items()}
    else:
        for source in [results] if isinstance(results, str | Path) else results:
            add(source, _opened(source).record)
    wanted: Any = (
        [] if reference is None else reference if isinstance(reference, list | tuple) else [reference]
    )
    references = list(dict.fromkeys(map(find, wanted)))
    if not records:
        raise PopdslError("there are no results to compare")
    return comparison.compare(records, references)


def format_comparison(table: xr.Dataset, form: str = "text") -> str:
    """What `compare` returned, as "text", "json", "csv" or "latex"."""
    from popdsl.results.comparison_text import FORMATS

    if form not in FORMATS:
        raise PopdslError(f"there is no format {form!r}; choose from {', '.join(FORMATS)}")
    return FORMATS[form](table)


def _opened(result: Fitted) -> Result:
    return open_result(result) if isinstance(result, str | Path) else result
