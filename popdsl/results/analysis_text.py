"""The tables of events and of predictive checks, flat and in words."""

import numpy as np
import xarray as xr

from popdsl.hints import listing
from popdsl.results.ppc import FAILS_BELOW
from popdsl.results.result import QUANTILES
from popdsl.results.tables import aligned, records

_IN_BRIEF = {"m1": ".1f", "q": ".2f", "chi_eff": "+.2f", "z": ".2f"}


def flat_events(table: xr.Dataset) -> xr.Dataset:
    """One value for each event in each column."""
    quantiles = np.quantile(table["informed"].values.astype(float), list(QUANTILES.values()), axis=1)
    columns = {
        f"{name}_{key}": quantiles[row, :, column]
        for column, name in enumerate(table["variable"].values)
        for row, key in enumerate(QUANTILES)
    }
    columns |= _split(table["channel_probability"], "p")
    scalars = ("n_eff", "score", "log_evidence_without", "pareto_k", "unseen", "needs_refit")
    columns |= {name: table[name].values for name in scalars} | _split(table["pull"], "pull")
    flat = {name: ("event", values) for name, values in columns.items()}
    return xr.Dataset(flat, {"event": table["event"]}, table.attrs)


def _split(values: xr.DataArray, prefix: str) -> dict[str, np.ndarray]:
    names = values[values.dims[1]].values
    return {f"{prefix}_{name}": column for name, column in zip(names, values.values.T, strict=True)}


def event_rows(table: xr.Dataset) -> list[list[str]]:
    """A header, and each event in brief."""
    channels = list(table["channel"].values) if table.sizes["channel"] > 1 else []
    rows = [
        [
            "event",
            *_IN_BRIEF,
            "n_eff",
            *(f"P({name})" for name in channels),
            "score",
            "k",
            "pulls most",
            "by",
            "",
        ]
    ]
    for row in records(flat_events(table)):
        pulls = {str(name): row[f"pull_{name}"] or 0 for name in table["parameter"].values}
        pulled = max(pulls, key=lambda name: abs(pulls[name]), default=None)
        rows.append(
            [
                row["event"],
                *(format(row[f"{name}_q50"], form) for name, form in _IN_BRIEF.items()),
                f"{row['n_eff'] or 0:.0f}",
                *(f"{row[f'p_{name}']:.2f}" for name in channels),
                *("-" if row[key] is None else f"{row[key]:.2f}" for key in ("score", "pareto_k")),
                *((pulled, f"{pulls[pulled]:+.2f}") if pulled else ("-", "-")),
                "REFIT" * row["needs_refit"],
            ]
        )
    return rows


def event_notes(table: xr.Dataset) -> list[str]:
    flagged = table["event"].values[table["needs_refit"].values]
    return [
        "Values are medians of the population-informed posteriors, which rest on n_eff effective samples.",
        "The score is the held-out ln predictive density, and k is the Pareto k of leaving the event out.",
        "A pull is how far the event moves a parameter's mean, in posterior standard deviations.",
        f"The scores of all events sum to {table.attrs['total_score']:.2f}.",
        f"REFIT: leaving out {listing(flagged)} cannot be judged by reweighting; use `popdsl fit R.nc --exclude NAME`."
        if len(flagged)
        else "No event shown needs a refit.",
    ]


def describe_events(table: xr.Dataset) -> str:
    return _described(table, event_rows(table), *event_notes(table))


def flat_checks(table: xr.Dataset) -> xr.Dataset:
    return table[["p_value", "fails"]]


def failed_checks(table: xr.Dataset) -> list[str]:
    count_fails = bool(table.attrs.get("count_p_value", 1) < FAILS_BELOW)
    return [*table["variable"].values[table["fails"].values], *["the number of events"] * count_fails]


def check_notes(table: xr.Dataset) -> list[str]:
    """The verdict comes last."""
    labels, failed = table.attrs, failed_checks(table)
    lines = [
        "p is the chance that a catalog from the model would depart from it as far as the observed one does."
    ]
    if "count_p_value" in labels:
        lines.append(
            f"{labels['n_events']} events are observed and {labels['n_expected']:.1f} expected "
            f"({p_text(labels['count_p_value'])})."
        )
    return [
        *lines,
        f"POOR FIT: the predictive checks fail (p < {FAILS_BELOW}) for {', '.join(failed)}."
        if failed
        else f"Every predictive check passes (p >= {FAILS_BELOW}).",
    ]


def describe_checks(table: xr.Dataset) -> str:
    rows = [
        [row["variable"], p_text(row["p_value"]), "FAILS" * row["fails"]]
        for row in records(flat_checks(table))
    ]
    return _described(table, rows, *check_notes(table))


def p_text(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:#.2g}"


def _described(table: xr.Dataset, rows: list[list[str]], *notes: str) -> str:
    labels = table.attrs
    source = f"Data: {labels['data']}" + ". MOCK DATA: simulated, not observed." * labels["mock"]
    return "\n".join([labels["title"], source, "", *aligned(rows), "", *notes, ""])
