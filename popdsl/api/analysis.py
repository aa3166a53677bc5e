"""Comparisons of results, and what one says of its events."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from popdsl.api.fitted import Data, Fitted, name_of, record_of, with_draws
from popdsl.api.inputs import catalog_of, model_of
from popdsl.errors import PopdslError
from popdsl.hints import did_you_mean, listing

if TYPE_CHECKING:
    import xarray as xr

    from popdsl.report.style import Figure
    from popdsl.results.record import Record
    from popdsl.results.result import Result
    from popdsl.results.reweighting import Reweighted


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
        stem = name_of(source)
        names = chain([stem], (f"{stem} ({number})" for number in count(2)))
        return next(name for name in names if records.setdefault(name, record) == record)

    def find(source: Fitted) -> str:
        if isinstance(source, str | Path) and str(source) in records:
            return str(source)
        record = record_of(source)
        return next((name for name in records if records[name] == record), None) or add(source, record)

    if isinstance(results, Mapping):
        records |= {name: record_of(source) for name, source in results.items()}
    else:
        for source in [results] if isinstance(results, str | Path) else results:
            add(source, record_of(source))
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


def events(
    result: Fitted, data: Data = None, *, max_samples: int | None = None, draws: int | None = None
) -> xr.Dataset:
    """For each event: its population-informed posterior, its channel, and the fit without it."""
    weighed = _reweighted(with_draws(result), data, max_samples, draws)
    from popdsl.results.events import events

    return events(weighed)


def ppc(
    result: Fitted, data: Data = None, *, max_samples: int | None = None, draws: int | None = None
) -> xr.Dataset:
    """Posterior predictive checks: the observed against the predicted detected distribution of each variable."""
    from popdsl.results.ppc import DRAWS, ppc

    return ppc(_reweighted(with_draws(result), data, max_samples, DRAWS if draws is None else draws))


def plot_events(table: xr.Dataset, event: str | None = None) -> Figure:
    """What `events` returned: the intervals of every event, or the posterior of the one named."""
    from popdsl.report import event_plots

    if event is None:
        return event_plots.plot_events(table)
    return event_plots.plot_event(table, event_named(event, list(table["event"].values)))


def plot_influence(table: xr.Dataset) -> Figure:
    """What `events` returned: which event pulls which parameter."""
    from popdsl.report import event_plots

    return event_plots.plot_influence(table)


def plot_ppc(table: xr.Dataset) -> Figure:
    """What `ppc` returned."""
    from popdsl.report import event_plots

    return event_plots.plot_ppc(table)


def event_named(name: str, names: Sequence[str]) -> str:
    from popdsl.data.naming import same_event

    matches = [name] if name in names else [known for known in names if same_event(name, known)]
    if len(matches) != 1:
        hint = f" It could be {listing(matches)}." if matches else did_you_mean(name, names)
        raise PopdslError(f"the fit has no event named {name}.{hint}")
    return matches[0]


def _reweighted(result: Result, data: Data, max_samples: int | None, draws: int | None) -> Reweighted:
    if draws is not None and draws < 1:
        raise PopdslError(f"the number of draws must be at least 1, not {draws}")
    model, catalog = model_of(result), catalog_of(result, data, max_samples)
    from popdsl.results.reweighting import Reweighted

    return Reweighted(result, model, catalog, draws)
