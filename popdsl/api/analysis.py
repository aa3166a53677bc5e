"""What can be read from a result."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from popdsl.api import predictions
from popdsl.api.inputs import catalog_of, model_of, open_result
from popdsl.errors import PopdslError, PopdslWarning
from popdsl.files import check_output, written_atomically

if TYPE_CHECKING:
    import xarray as xr

    from popdsl.data.catalog import Catalog
    from popdsl.language.model import Model
    from popdsl.report.page import Wanted
    from popdsl.report.style import Figure
    from popdsl.results.record import Record
    from popdsl.results.result import Result
    from popdsl.results.reweighting import Reweighted


type Fitted = Result | str | Path
type Data = Catalog | str | Path | None

_HELD = {"m1": (10, 20, 30, 45, 60, 80), "q": (0.25, 0.4, 0.55, 0.7, 0.85, 1)}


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
        stem = _name(source)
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


def events(
    result: Fitted, data: Data = None, *, max_samples: int | None = None, draws: int | None = None
) -> xr.Dataset:
    """For each event: its population-informed posterior, its channel, and the fit without it."""
    weighed = _reweighted(_with_draws(result), data, max_samples, draws)
    from popdsl.results.events import events

    return events(weighed)


def ppc(
    result: Fitted, data: Data = None, *, max_samples: int | None = None, draws: int | None = None
) -> xr.Dataset:
    """Posterior predictive checks: the observed against the predicted detected distribution of each variable."""
    from popdsl.results.ppc import DRAWS, ppc

    return ppc(_reweighted(_with_draws(result), data, max_samples, DRAWS if draws is None else draws))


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


def export(
    result: Fitted,
    data: Data = None,
    *,
    popsummary: str | Path | None = None,
    csv: str | Path | None = None,
    latex: str | Path | None = None,
    max_samples: int | None = None,
    overwrite: bool = False,
) -> None:
    """Write the LVK's popsummary format, the draws as CSV, or the parameters as a LaTeX table."""
    if not (popsummary or csv or latex):
        raise PopdslError("say what to write: --popsummary FILE, --csv FILE or --latex FILE")
    check_outputs(result, [popsummary, csv, latex], overwrite)
    fitted = _with_draws(result)
    from popdsl.results import parameter_table

    if csv:
        _write(csv, parameter_table.csv_draws(fitted))
    if latex:
        _write(latex, parameter_table.latex_parameters(fitted, model_of(fitted)))
    if popsummary:
        from popdsl.results.popsummary import write_popsummary

        catalog = _catalog_if_at_hand(fitted, data, max_samples, "reweighted events and injections")
        write_popsummary(Path(popsummary), fitted, model_of(fitted), catalog)


def write_report(
    result: Fitted,
    path: str | Path,
    data: Data = None,
    *,
    max_samples: int | None = None,
    overwrite: bool = False,
) -> None:
    """One self-contained HTML page with the verdict, the model, the parameters, the plots and the checks."""
    check_outputs(result, [path], overwrite)
    fitted = _whole(result)
    model, catalog = model_of(fitted), _catalog_if_at_hand(fitted, data, max_samples, "checks and events")
    from popdsl.report.page import report

    _write(path, report(fitted, model, catalog, _figures(fitted, model, catalog)))


def _figures(result: Result, model: Model, catalog: Catalog | None) -> Iterator[Wanted]:
    """An undetermined fit has only its prior to show."""
    has_draws = result.record.status != "undetermined"
    source, origin = (result, "posterior") if has_draws else (model, "prior")
    if has_draws and model.parameters:
        yield "parameters", "The posterior.", lambda: predictions.plot_corner(result)
    if has_draws and len(model.channels) > 1:
        yield "parameters", "The channels' merger rates at z = 0.", lambda: predictions.plot_rates(result)
    yield (
        "plots",
        f"The population under the {origin}, with 90% bands.",
        lambda: predictions.plot_population(source),
    )
    if mass := _mass_behind_spins(model):
        spin = "chi_eff" if any(channel.effective_spins for channel in model.channels) else "chi1"
        caption = f"How the spin changes with {mass}, under the {origin}."
        yield "plots", caption, lambda: predictions.plot_conditional(source, spin, {mass: _HELD[mass]})
    if catalog:
        yield "plots", "The events, each under its own prior.", lambda: predictions.plot_catalog(catalog)


def _mass_behind_spins(model: Model) -> str | None:
    """With several channels, the spins can follow the masses through the channels' shares alone."""
    from popdsl.language.model import densities

    masses = {"m1", "m2", "q"}
    spins = [
        one for channel in model.channels for one in densities(channel.factors) if one.name not in masses
    ]
    behind = {name for one in spins for name in one.mentions & masses}
    return "q" if behind == {"q"} else "m1" if behind or len(model.channels) > 1 else None


def event_named(name: str, names: Sequence[str]) -> str:
    from popdsl.data.naming import same_event
    from popdsl.data.table import did_you_mean, listing

    matches = [name] if name in names else [known for known in names if same_event(name, known)]
    if len(matches) != 1:
        hint = f" It could be {listing(matches)}." if matches else did_you_mean(name, names)
        raise PopdslError(f"the fit has no event named {name}.{hint}")
    return matches[0]


def check_outputs(result: Fitted, paths: Iterable[str | Path | None], overwrite: bool) -> None:
    taken = {Path(result).resolve(): "is the result itself"} if isinstance(result, str | Path) else {}
    for path in map(Path, filter(None, paths)):
        if fault := taken.get(path.resolve()):
            raise PopdslError(f"{path}: {fault}; choose another name")
        check_output(path, overwrite)
        taken[path.resolve()] = "is named for two outputs"


def _write(path: str | Path, text: str) -> None:
    with written_atomically(Path(path)) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="replace")


def _catalog_if_at_hand(result: Result, data: Data, max_samples: int | None, parts: str) -> Catalog | None:
    """Data that were asked for must be right."""
    try:
        return catalog_of(result, data, max_samples)
    except PopdslError as fault:
        if data is not None:
            raise
        warnings.warn(f"the {parts} are left out. {fault}", PopdslWarning, stacklevel=3)
        return None


def _reweighted(result: Result, data: Data, max_samples: int | None, draws: int | None) -> Reweighted:
    if draws is not None and draws < 1:
        raise PopdslError(f"the number of draws must be at least 1, not {draws}")
    model, catalog = model_of(result), catalog_of(result, data, max_samples)
    from popdsl.results.reweighting import Reweighted

    return Reweighted(result, model, catalog, draws)


def _with_draws(source: Fitted) -> Result:
    result = _whole(source)
    name, reasons = _name(source), "; ".join(result.record.reasons)
    if result.record.status == "undetermined":
        raise PopdslError(f"{name}: is undetermined, so it has no posterior: {reasons}")
    if not result.converged:
        warnings.warn(f"{name}: is NOT CONVERGED: {reasons}", PopdslWarning, stacklevel=3)
    return result


def _whole(source: Fitted) -> Result:
    result = _opened(source)
    held = result.tree.children["sample_stats"].data_vars if "sample_stats" in result.tree else {}
    if result.record.status != "undetermined" and not {"total_log_likelihood", "variance"} <= set(held):
        raise PopdslError(f"{_name(source)}: is damaged: it lacks the likelihood of its draws")
    return result


def _name(source: Fitted) -> str:
    return str(source) if isinstance(source, str | Path) else source.record.title


def _opened(result: Fitted) -> Result:
    return open_result(result) if isinstance(result, str | Path) else result
