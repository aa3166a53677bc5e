"""A result as files for other programs, for a paper, or as a report."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from popdsl.api import predictions
from popdsl.api.fitted import Data, Fitted, check_outputs, whole, with_draws
from popdsl.api.inputs import catalog_of, model_of
from popdsl.errors import PopdslError, PopdslWarning
from popdsl.files import write_text

if TYPE_CHECKING:
    from popdsl.data.catalog import Catalog
    from popdsl.language.model import Model
    from popdsl.report.page import Wanted
    from popdsl.results.result import Result


_HELD = {"m1": (10, 20, 30, 45, 60, 80), "q": (0.25, 0.4, 0.55, 0.7, 0.85, 1)}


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
    fitted = with_draws(result)
    from popdsl.results import parameter_table

    if csv:
        write_text(csv, parameter_table.csv_draws(fitted))
    if latex:
        write_text(latex, parameter_table.latex_parameters(fitted, model_of(fitted)))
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
    fitted = whole(result)
    model, catalog = model_of(fitted), _catalog_if_at_hand(fitted, data, max_samples, "checks and events")
    from popdsl.report.page import report

    write_text(path, report(fitted, model, catalog, _figures(fitted, model, catalog)))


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


def _catalog_if_at_hand(result: Result, data: Data, max_samples: int | None, parts: str) -> Catalog | None:
    """Data that were asked for must be right."""
    try:
        return catalog_of(result, data, max_samples)
    except PopdslError as fault:
        if data is not None:
            raise
        warnings.warn(f"the {parts} are left out. {fault}", PopdslWarning, stacklevel=3)
        return None
