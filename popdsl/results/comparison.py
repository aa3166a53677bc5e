"""Bayes factors between results that can be compared: Eqs. 27 and 28 of arXiv:2512.03152."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import xarray as xr

from popdsl.errors import PopdslError
from popdsl.hints import listing
from popdsl.language.guards import STATISTICS, parse_guards
from popdsl.results.record import DataRecord, Record


def compare(records: Mapping[str, Record], references: Sequence[str]) -> xr.Dataset:
    """Each record against the one of `references` that it can be compared with. By default, the best."""
    for name in references:
        if records[name].log_evidence is None:
            raise PopdslError(f"{name}: is undetermined, so it has no evidence and cannot be the reference")
    references = references or [max(records, key=lambda name: _merit(records[name]))]
    rows, refusals = [], []
    for name, record in records.items():
        found = {other: differences(record, records[other]) for other in references}
        matches = [other for other in references if not found[other]]
        if len(matches) > 1:
            raise PopdslError(f"{' and '.join(matches)}: have the same data and guards; choose one reference")
        if matches:
            rows.append(_row(record, matches[0], records[matches[0]], name == matches[0]))
        else:
            nearest = min(references, key=lambda other: len(found[other]))
            refusals += [f"{name}: cannot be compared with {nearest}", *(f"  {d}" for d in found[nearest])]
    if refusals:
        raise PopdslError("\n".join(refusals))
    columns = {key: ("name", [row[key] for row in rows]) for key in rows[0]}
    return xr.Dataset(columns, {"name": list(records)})


def _merit(record: Record) -> tuple[bool, float]:
    return record.status == "converged", -math.inf if record.log_evidence is None else record.log_evidence


def _row(record: Record, reference_name: str, reference: Record, is_reference: bool) -> dict[str, Any]:
    def number(of: Record, field: str) -> float:
        return math.nan if getattr(of, field) is None else getattr(of, field)

    def ratio(field: str) -> float:
        return (number(record, field) - number(reference, field)) / math.log(10)

    error = math.hypot(number(record, "log_evidence_error"), number(reference, "log_evidence_error"))
    return {
        "title": record.title,
        "status": record.status,
        "log10_bayes_factor": ratio("log_evidence"),
        "log10_bayes_factor_error": error / math.log(10) * (not is_reference),
        "effective_volume": record.effective_volume,
        "effective_volume_error": record.effective_volume_error,
        "log10_max_likelihood_ratio": ratio("max_log_likelihood"),
        "log10_mean_likelihood_ratio": ratio("log_mean_likelihood"),
        "log_evidence": number(record, "log_evidence"),
        "log_evidence_error": number(record, "log_evidence_error"),
        "free_parameters": len(record.free_parameters),
        "reference": reference_name,
        "data": record.data.name,
        "mock": record.data.mock,
        "guards": _guard_text(reference),
    }


def differences(one: Record, other: Record) -> list[str]:
    """What keeps two evidences from being compared."""
    found = _data_differences(one.data, other.data)
    if _guard_text(one) != _guard_text(other) and not all(map(math.isclose, _limits(one), _limits(other))):
        found.append(f"the guards differ: `{_guard_text(one)}` against `{_guard_text(other)}`")
    if one.scale_free != other.scale_free:
        kinds = ["scale-free" if record.scale_free else "with a rate" for record in (one, other)]
        found.append(f"the kind of likelihood differs: {' against '.join(kinds)}")
    return found


def _data_differences(one: DataRecord, other: DataRecord) -> list[str]:
    if one.fingerprint == other.fingerprint:
        return []
    found = []
    if unshared := sorted(one.lost.keys() ^ other.lost.keys()):
        found.append(
            f"the data differ: {one.name} with {len(one.lost)} events against {other.name} with "
            f"{len(other.lost)}; only one has {listing(unshared, most=4)}"
        )
    if one.coverage != other.coverage:
        found.append(f"the coverage differs: {_coverage_text(one)} against {_coverage_text(other)}")
    return found or [
        "the data differ: the events have the same names, but not the same samples, order or injections "
        f"({one.name}, fingerprint {one.fingerprint}, against {other.name}, {other.fingerprint})"
    ]


def _coverage_text(data: DataRecord) -> str:
    ranges = [f"{low:.10g} <= {name} <= {high:.10g}" for name, (low, high) in sorted(data.coverage.items())]
    return ", ".join(ranges) or "no limits"


def _guard_text(record: Record) -> str:
    return " and ".join(report.guard for report in record.guards)


def _limits(record: Record) -> list[float]:
    """The tightest limit on each statistic. Whether a limit is strict matters on no part of the prior."""
    guards = [guard for report in record.guards for guard in parse_guards(report.guard)]
    limits = []
    for statistic, capped in STATISTICS.items():
        given = [guard.limit(len(record.data.lost)) for guard in guards if guard.statistic == statistic]
        limits.append(min([math.inf, *given]) if capped else max([0, *given]))
    return limits
