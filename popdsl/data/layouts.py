"""Finding the posterior samples in a file, and what the file records of their prior."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from popdsl.data.containers import column_names, member, read_table, read_text, strings, values
from popdsl.data.conventions import COLUMNS
from popdsl.data.manifest import settled_by
from popdsl.data.naming import name_in
from popdsl.data.table import Table
from popdsl.errors import PopdslError
from popdsl.hints import listing

# The choices of the LVK's population papers, in order of preference.
STANDARD_LABELS = (
    "C00:NRSur7dq4",
    "C00:Mixed",
    "C01:Mixed",
    "PublicationSamples",
    "Overall_posterior",
    "overall_posterior",
)
_EVENT_COLUMNS = ("event", "event_name", "name")
_WEIGHT_COLUMNS = ("weight", "weights", "log_weight", "log_weights", "ln_weight", "ln_weights")


@dataclass(frozen=True, eq=False)
class Posterior:
    name: str
    table: Table
    layout: str = "table"  # or "PESummary", "GWTC-1", "bilby"
    label: str = ""
    labels: Sequence[str] = ()  # all that the file has
    recorded: Mapping[str, Any] = field(default_factory=dict)  # bilby priors by parameter, as text or JSON


def posteriors_in(root: Any, path: Path, labels: Sequence[str] | None) -> list[Posterior]:
    """Every event in a file. Of several analyses of one event, the first of `labels` that the file has."""
    if analyses := _pesummary_analyses(root):
        return [_pesummary(root, analyses, path, labels)]
    if waveforms := [name for name in column_names(root) if name.endswith("_posterior")]:
        label = _chosen(waveforms, labels, path)
        return [
            Posterior(name_in(path), read_table(root[label], f"{path}, {label}", COLUMNS), "GWTC-1", label)
        ]
    if member(root, "posterior") is not None and member(root, "priors") is not None:
        return [_bilby(root, path)]
    if member(root, "version/pesummary") is not None:
        raise PopdslError(
            f"{path}: is a PESummary file with no posterior_samples of a gravitational-wave event. "
            f"It holds: {listing(root)}"
        )
    return [posterior for table in _tables(root, path) for posterior in posteriors_of(*table)]


def posteriors_of(node: Any, name: str, where: str) -> Iterator[Posterior]:
    """The events of one plain table: one, unless a column names them."""
    table = read_table(node, where, COLUMNS + _EVENT_COLUMNS + _WEIGHT_COLUMNS)
    if (column := table.first(*_WEIGHT_COLUMNS)) and len(table):
        weights = table.finite(column)
        table.refuse(weights != weights[0], column, "varies. Resample the rows to equal weights first")
    if not (column := table.first(*_EVENT_COLUMNS)) or not len(table):
        yield Posterior(name, table)
        return
    names = table.words(column)
    table.refuse(names == "", column, "is empty")
    for event in dict.fromkeys(names.tolist()):
        yield Posterior(event, replace(table.take(names == event), where=f"{where}, {event}"))


def _tables(root: Any, path: Path) -> list[tuple[Any, str, str]]:
    """Each plain table in a file, with its event's name and its place."""
    if member(root, "param") is not None:  # xarray: one (param, sample) array per event
        parameters = strings(root["param"], str(path))
        root = {
            name: dict(zip(parameters, values(node, str(path)), strict=True))
            for name, node in root.items()
            if len(node.shape) == 2 and name != "param"
        }
    elif isinstance(root, list):
        root = dict(zip(_names_beside(path, len(root)), root, strict=True))
    nested = isinstance(root, Mapping) and not any(name in root for name in (*COLUMNS, "__dataframe__"))
    if nested and (nodes := {str(name): node for name, node in root.items() if column_names(node)}):
        return [
            (node, name if len(nodes) > 1 or name.startswith("GW") else name_in(path), f"{path}, {name}")
            for name, node in nodes.items()
        ]
    return [(root, name_in(path), str(path))]


def _names_beside(path: Path, count: int) -> list[str]:
    """The names for a list of tables, from the file that gwpopulation_pipe writes beside it."""
    index = path.with_name(f"{path.stem}_posterior_files.txt")
    if not index.is_file():
        return [f"{path.stem}_{number}" for number in range(1, count + 1)]
    names = [line.partition(":")[0].strip() for line in read_text(index).splitlines() if line.strip()]
    if not len(names) == len(set(names)) == count:
        raise PopdslError(f"{index}: must name each of the {count} events of {path.name} once")
    return names


def _pesummary_analyses(root: Any) -> dict[str, Any]:
    if not isinstance(root, Mapping):
        return {}
    older = root.get("posterior_samples")
    if isinstance(older, Mapping) and all(map(column_names, older.values())):
        return dict(older)
    found = {label: member(node, "posterior_samples") for label, node in root.items()}
    return {label: node for label, node in found.items() if node is not None}


def _pesummary(root: Any, analyses: Mapping[str, Any], path: Path, labels: Sequence[str] | None) -> Posterior:
    label = _chosen(list(analyses), labels, path)
    table = read_table(analyses[label], f"{path}, {label}", COLUMNS)
    recorded = {}
    for other in (label, *analyses):  # a mixed analysis records no prior, so its siblings speak for it
        analytic = member(root.get(other), "priors/analytic")
        if member(analytic, "luminosity_distance") is not None:
            texts = {name: node for name, node in analytic.items() if not isinstance(node, Mapping)}
            recorded = {name: "".join(strings(node, str(path))) for name, node in texts.items()}
            break
    return Posterior(name_in(path), table, "PESummary", label, list(analyses), recorded)


def _bilby(root: Any, path: Path) -> Posterior:
    priors = root["priors"]
    if not isinstance(priors, Mapping):
        text = strings(priors, str(path))[0]
        priors = {} if text == "__none__" else json.loads(text)
    table = read_table(root["posterior"], str(path), COLUMNS)
    return Posterior(name_in(path), table, "bilby", recorded=dict(priors))


def _chosen(present: Sequence[str], asked: Sequence[str] | None, path: Path) -> str:
    for label in asked or (present if len(present) == 1 else STANDARD_LABELS):
        if label in present:
            return label
    problem = f"has no analysis {listing(asked)}" if asked else "has several analyses and no standard one"
    raise PopdslError(
        f"{path}: {problem}. Its labels: {listing(present, most=30)}. "
        + settled_by("events", "label", f'"{present[0]}"')
    )
