"""From a file of sensitivity injections to the found ones, with the density that they were drawn from."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from popdsl.data.campaigns import campaign_of
from popdsl.data.catalog import Injections, Samples
from popdsl.data.containers import column_names, member, opened, read_table, strings, values
from popdsl.data.conventions import COLUMNS, DENSITY_COLUMNS, Binaries
from popdsl.data.manifest import InjectionSettings, settled_by
from popdsl.data.naming import RUNS, parts_of
from popdsl.data.table import Table
from popdsl.errors import PopdslError
from popdsl.hints import listing

YEAR = 31_557_600.0  # seconds
DEFAULT_FAR = 1.0  # per year
DEFAULT_SNR = 10.0

_JOINT = "lnpdraw_mass1_source_mass2_source_redshift_"
_CARTESIAN = _JOINT + "_".join(f"spin{hole}{axis}" for hole in "12" for axis in "xyz")
_POLAR = _JOINT + "_".join(
    f"spin{hole}_{part}" for hole in "12" for part in ("magnitude", "polar_angle", "azimuthal_angle")
)
_FACTORS = (
    "lnpdraw_mass1_source",
    "lnpdraw_mass2_source_GIVEN_mass1_source",
    "lnpdraw_z",
    *(f"lnpdraw_spin{hole}_{part}" for hole in "12" for part in ("magnitude", "polar_angle")),
)
_SNRS = ("semianalytic_observed_phase_maximized_snr_net", "optimal_snr_net")
_WEIGHTS = ("weights", "mixture_weight")
_TOTALS = ("total_generated", "analysis_time")
_TIMES = ("time_geocenter", "gps_time")
_RELEASE_COLUMNS = (
    *(f"mass{hole}_source" for hole in "12"),
    *(f"spin{hole}{part}" for hole in "12" for part in ("x", "y", "z", "_magnitude", "_polar_angle")),
    *("redshift", "z", "name", "sampling_pdf", _CARTESIAN, _POLAR, *_FACTORS, *_SNRS, *_WEIGHTS, *_TIMES),
)
_SEARCH_RESULT = re.compile(r"(.*_)?(i?far|snr|found|detected)(_.*)?", re.IGNORECASE)


def read_injections(path: Path, settings: InjectionSettings, allow_pickle: bool = False) -> Injections:
    with opened(path, allow_pickle) as root:
        return replace(injections_from(root, settings, str(path)), source=path.name)


def injections_from(root: Any, settings: InjectionSettings, where: str) -> Injections:
    nodes = (member(root, "injections"), member(root, "events"))
    node = next((node for node in nodes if node is not None), root)
    runs: Sequence[str] = ()
    if {"sampling_pdf", _CARTESIAN, _POLAR, _FACTORS[0]}.isdisjoint(column_names(node)):
        table = read_table(node, where, (*COLUMNS, *_TOTALS) if isinstance(node, str) else COLUMNS)
        samples, found_by = _from_plain_table(table, settings), ""
        if isinstance(node, str):  # text repeats its totals in every row
            node = {name: table.numbers(name) for name in _TOTALS if table.first(name)}
    else:
        samples, found_by, runs = _from_release(root, node, settings, where)
    total, years = _totals([node, root], settings, where)
    if total < len(samples):
        raise PopdslError(f"{where}: total_generated is {total:g}, fewer than the {len(samples):,} found")
    runs = runs or _runs_without_times(total, settings.runs, where)
    return Injections(samples, total, years, found_by=found_by, runs=tuple(runs))


def _runs_without_times(total: float, declared: Sequence[str] | None, where: str) -> Sequence[str]:
    released = campaign_of(total).runs
    if declared and released and tuple(declared) != released:
        raise PopdslError(
            f"{where}: comes from a release for {listing(released)}, and has no times by which to keep only "
            f"{listing(declared)}. Use the LVK's own file, or drop the rows yourself and list all the runs."
        )
    return declared or released


def _totals(nodes: Sequence[Any], settings: InjectionSettings, where: str) -> tuple[float, float]:
    """The number of draws, and the years that they span."""
    total = settings.total_generated or _scalar(nodes, "total_generated", where)
    years = settings.analysis_time_years
    for name, unit in (("analysis_time_s", YEAR), ("total_analysis_time", YEAR), ("analysis_time", 1)):
        years = years or (_scalar(nodes, name, where) or 0) / unit
    if not total or not years:
        missing = {"total_generated": total, "analysis_time_years": years}
        lines = " and ".join(f"`{key} = ...`" for key, value in missing.items() if not value)
        what = " or ".join(["total_generated"] * (not total) + ["the analysis time"] * (not years))
        raise PopdslError(
            f"{where}: does not record {what}, which its rows cannot tell. If it still holds every found "
            f"injection, add {lines} under [injections] in catalog.toml."
        )
    if years > 1000:
        raise PopdslError(
            f"{where}: an analysis time of {years:g} years must be in seconds. "
            + settled_by("injections", "analysis_time_years", f"{years / YEAR:.6g}")
        )
    return total, years


def _scalar(nodes: Sequence[Any], name: str, where: str) -> float | None:
    for holder in (holder for node in nodes for holder in (getattr(node, "attrs", {}), node)):
        if name in column_names(holder):
            distinct = np.unique(values(holder[name], where))
            if len(distinct) != 1 or distinct.dtype.kind not in "fiu" or not 0 < distinct[0] < np.inf:
                raise PopdslError(
                    f"{where}: {name} must be one number above zero, not {listing(distinct, 3)}"
                )
            return float(distinct[0])
    return None


def _from_plain_table(table: Table, settings: InjectionSettings) -> Samples:
    """A table in the manner of gwpopulation or icarogw: found rows only, with a prior column."""
    where = table.where
    if not table.first(*DENSITY_COLUMNS):
        raise table.lacks("for the density of the draws", " Expected prior, sampling_pdf or lnpdraw_*.")
    if not len(table):
        raise PopdslError(f"{where}: has no injections")
    if settings.far or settings.snr:
        raise PopdslError(f"{where}: holds found injections only, so `far` and `snr` cannot be applied to it")
    results = [name for name in table.others if _SEARCH_RESULT.fullmatch(name)]
    if results and not settings.all_found:
        raise PopdslError(
            f"{where}: has the column {results[0]}, so it may hold missed injections. Keep only the found "
            f"rows. {settled_by('injections', 'all_found', 'true')}"
        )
    return Binaries(table, settings, "injections").with_own_density()


def _from_release(
    root: Any, node: Any, settings: InjectionSettings, where: str
) -> tuple[Samples, str, list[str]]:
    """One of the LVK's layouts, whose rows are not all found."""
    searches = _search_columns(root, column_names(node), where)
    table = read_table(node, where, (*_RELEASE_COLUMNS, *searches))
    rows_by_run = _rows_by_run(table)
    far, snr = settings.far or DEFAULT_FAR, settings.snr or DEFAULT_SNR
    if settings.all_found:
        found, found_by = np.ones(len(table), dtype=bool), ""
    else:
        found, found_by = _found(table, searches, rows_by_run, far, snr)
    if settings.runs:
        rows_by_run = _only(rows_by_run, settings.runs, where)
        found &= np.any(list(rows_by_run.values()), axis=0) if rows_by_run else True
    if weights := table.first(*_WEIGHTS):
        found &= table.numbers(weights) != 0
    for run, rows in (rows_by_run or {"the file": found}).items():
        if not (found & rows).any():
            raise PopdslError(f"{where}: no injection of {run} is found by {found_by}")
    table = table.take(found)
    binaries = Binaries(table, settings, "injections")
    log_density = _log_draw_density(binaries) - (np.log(table.positive(weights)) if weights else 0)
    runs = [part for run in rows_by_run for part in parts_of(run)]
    return binaries.with_density(log_density, "m1, m2, z"), found_by, runs


def _search_columns(root: Any, names: Sequence[str], where: str) -> list[str]:
    """One column of false-alarm rates, or of their inverses, for each search."""
    if "searches" not in getattr(root, "attrs", {}) or "sampling_pdf" in names:
        inverses = [name for name in names if name.startswith("ifar_")]
        return inverses or [name for name in names if name.startswith("far_") or name.endswith("_far")]
    columns = []
    for search in strings(root.attrs["searches"], where):
        if not (present := [name for name in (f"{search}_far", f"far_{search}") if name in names]):
            raise PopdslError(f"{where}: lists the search {search}, but has no column {search}_far")
        columns.append(present[0])
    return columns


def _rows_by_run(table: Table) -> dict[str, NDArray]:
    if "sampling_pdf" in table.columns and "name" in table.columns:
        names = table.words("name")
        rows = {run: names == run.lower() for run in ("O1", "O2", "O3")}
        table.refuse(~np.any(list(rows.values()), axis=0), "name", "must be o1, o2 or o3")
    elif column := table.first(*_TIMES):
        time = table.finite(column)
        rows = {run: (start < time) & (time <= end) for run, (start, end) in RUNS.items()}
    else:
        rows = {"O3": np.ones(len(table), dtype=bool)} if "sampling_pdf" in table.columns else {}
    return {run: inside for run, inside in rows.items() if inside.any()}


def _found(
    table: Table, searches: Sequence[str], rows_by_run: dict[str, NDArray], far: float, snr: float
) -> tuple[NDArray, str]:
    found, rules = np.zeros(len(table), dtype=bool), [f"FAR < {far:g}/yr"] * bool(searches)
    for name in searches:  # NaN, a search with no result, compares false
        found |= table.numbers(name) > 1 / far if name.startswith("ifar_") else table.numbers(name) < far
    # No search was run on the injections of O1 and O2, so an SNR stands in, and for those rows alone.
    early: Any = rows_by_run.get("O1", False) | rows_by_run.get("O2", False)
    if column := table.first(*_TIMES):
        early = table.numbers(column) < 1.2e9
    elif not rows_by_run and _SNRS[0] in table.columns:
        early = True
    if np.any(early):
        found |= early & (table.numbers(table.first(*_SNRS) or _SNRS[0]) > snr)
        rules.append(f"SNR > {snr:g} in O1 and O2")
    if not rules:
        raise table.lacks("of false-alarm rates", " " + settled_by("injections", "all_found", "true"))
    return found, ", or ".join(rules)


def _only(rows_by_run: dict[str, NDArray], runs: Sequence[str], where: str) -> dict[str, NDArray]:
    kept = {run: rows for run, rows in rows_by_run.items() if set(parts_of(run)) <= set(runs)}
    if rows_by_run and (absent := set(runs).difference(*map(parts_of, kept))):
        raise PopdslError(
            f"{where}: has no rows for {listing(sorted(absent))} alone. Its runs: {listing(rows_by_run)}"
        )
    return kept


def _log_draw_density(binaries: Binaries) -> NDArray:
    """In source-frame masses, redshift, spin magnitudes and cosines of tilts, for uniform azimuths."""
    table = binaries.table
    azimuths = 2 * np.log(2 * np.pi)
    if column := table.first("sampling_pdf", _CARTESIAN):
        given = table.finite(column) if column == _CARTESIAN else np.log(table.positive(column))
        magnitudes = binaries.spins["chi1"] * binaries.spins["chi2"]
        table.refuse(magnitudes == 0, "spin1_magnitude/spin2_magnitude", "must be above zero")
        return given + azimuths + 2 * np.log(magnitudes)
    sines = np.sin(table.positive("spin1_polar_angle")) * np.sin(table.positive("spin2_polar_angle"))
    given = table.finite(_POLAR) + azimuths if _POLAR in table.columns else sum(map(table.finite, _FACTORS))
    return given - np.log(np.abs(sines))
