"""Opens a result for the commands that read one, and keeps them from writing over it."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from popdsl.api.inputs import open_result
from popdsl.errors import PopdslError, PopdslWarning
from popdsl.files import check_output

if TYPE_CHECKING:
    from popdsl.data.catalog import Catalog
    from popdsl.results.record import Record
    from popdsl.results.result import Result


type Fitted = Result | str | Path
type Data = Catalog | str | Path | None


def with_draws(source: Fitted) -> Result:
    result = whole(source)
    name, reasons = name_of(source), "; ".join(result.record.reasons)
    if result.record.status == "undetermined":
        raise PopdslError(f"{name}: is undetermined, so it has no posterior: {reasons}")
    if not result.converged:
        warnings.warn(f"{name}: is NOT CONVERGED: {reasons}", PopdslWarning, stacklevel=3)
    return result


def whole(source: Fitted) -> Result:
    result = open_result(source) if isinstance(source, str | Path) else source
    held = result.tree.children["sample_stats"].data_vars if "sample_stats" in result.tree else {}
    if result.record.status != "undetermined" and not {"total_log_likelihood", "variance"} <= set(held):
        raise PopdslError(f"{name_of(source)}: is damaged: it lacks the likelihood of its draws")
    return result


def name_of(source: Fitted) -> str:
    return str(source) if isinstance(source, str | Path) else source.record.title


def record_of(source: Fitted) -> Record:
    from popdsl.results.result import open_record

    return open_record(source) if isinstance(source, str | Path) else source.record


def check_outputs(result: Fitted, paths: Iterable[str | Path | None], overwrite: bool) -> None:
    taken = {Path(result).resolve(): "is the result itself"} if isinstance(result, str | Path) else {}
    for path in map(Path, filter(None, paths)):
        if fault := taken.get(path.resolve()):
            raise PopdslError(f"{path}: {fault}; choose another name")
        check_output(path, overwrite)
        taken[path.resolve()] = "is named for two outputs"
