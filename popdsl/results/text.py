"""A result in plain words."""

import math
import re

from popdsl.likelihood.guard_report import PRESSING, GuardReport
from popdsl.results.record import Record

# Heinzel and Vitale (arXiv:2509.07221) advise losing less than this to Monte Carlo error.
ADVISED_BITS = 0.2


def settings_in(model_text: str) -> list[str]:
    if not re.search(r"\bset\b", model_text):  # which spares most summaries the parser
        return []
    from popdsl.language import syntax
    from popdsl.language.diagnostics import Source
    from popdsl.language.parser import parse_file

    statements = parse_file(Source("<the result's model>", model_text)).statements
    return [entry.override.span.code for entry in statements if isinstance(entry, syntax.Set)]


def describe(record: Record, settings: list[str], quantiles: dict[str, dict[str, float]]) -> str:
    sections = [
        [*heading_lines(record), *(f"Set: {setting}" for setting in settings)],
        _parameters(record, quantiles),
        evidence_lines(record),
        guard_lines(record),
        verdict_lines(record),
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def heading_lines(record: Record) -> list[str]:
    data = record.data
    lines = [
        record.title,
        f"Data: {data.name}, {len(data.lost)} events" + ". MOCK DATA: simulated, not observed." * data.mock,
    ]
    if data.coverage_origin == "inferred":
        ranges = ", ".join(
            f"{low:.4g} <= {name} <= {high:.4g}" for name, (low, high) in data.coverage.items()
        )
        lines.append(f"Coverage, inferred from the found injections: {ranges}")
    if losses := sorted(((share, name) for name, share in data.lost.items() if share), reverse=True):
        lines.append(
            "Samples outside the coverage: "
            + ", ".join(f"{name} {100 * share:.2g}%" for share, name in losses)
        )
    return lines


def _parameters(record: Record, quantiles: dict[str, dict[str, float]]) -> list[str]:
    truth = record.data.truth if set(record.data.truth) == set(record.free_parameters) else {}
    rows = [["parameter", "median", "5%", "95%", *["truth"] * bool(truth)]]
    for name, values in quantiles.items():
        numbers = [values["q50"], values["q05"], values["q95"], *([truth[name]] if name in truth else [])]
        rows.append([name, *(f"{number:.4g}" for number in numbers)])
    width = max(len(row[0]) for row in rows)
    return (
        [row[0].ljust(width) + "".join(f"{cell:>11}" for cell in row[1:]) for row in rows]
        if quantiles
        else []
    )


def evidence_lines(record: Record) -> list[str]:
    lines = []
    if record.log_evidence is not None:
        runs = " and ".join(f"{value:.3f}" for value in record.run_log_evidences or ())
        lines += [
            f"ln Z = {record.log_evidence:.3f} +- {record.log_evidence_error:.3f} (two independent runs: {runs})"
            + ", scale-free" * record.scale_free,
            f"ln max L = {record.max_log_likelihood:.2f}, ln mean L = {record.log_mean_likelihood:.2f}",
            f"Effective samples: {record.ess_min:,.0f} or more. "
            f"Pareto k = {record.pareto_k:.2f}. R-hat <= {record.r_hat_max:.3f}.",
        ]
    calls = f"{record.likelihood_calls:,} exact and {record.approximate_calls:,} approximate likelihood calls"
    return [*lines, f"Sampler {record.sampler}, seed {record.seed}: {calls} in {record.seconds:.0f} s."]


def guard_lines(record: Record) -> list[str]:
    lines = [
        f"V_eff = {record.effective_volume:.3f} +- {record.effective_volume_error:.3f} of the prior passes the guards."
    ]
    lines += [line for report in record.guards for line in _guard(report)]
    if record.variance_sources:
        sources = ", ".join(f"{name} {value:.2g}" for name, value in record.variance_sources.items())
        lines.append(f"The variance of ln L comes from: {sources}.")
    if record.bits_lost_to_scatter is not None and record.bits_lost_to_bias is not None:
        bits = record.bits_lost_to_scatter + record.bits_lost_to_bias
        advice = f", above the advised {ADVISED_BITS}" * (bits > ADVISED_BITS)
        lines.append(f"Monte Carlo error costs {bits:.2f} bits of information{advice}.")
    return lines


def _guard(report: GuardReport) -> list[str]:
    lines = [f"Guard `{report.guard}`:"]
    if report.pressing is not None:
        lines[0] += (
            f" median {report.median:.3g}; "
            f"{report.pressing:.0%} of the posterior is within {PRESSING - 1:.0%} of the limit."
        )
    if report.samples_needed is not None and report.unguarded_cut:
        lines.append(
            f"  Without guards the median would be {report.unguarded_median:.3g}, "
            f"so it cuts {report.unguarded_cut:.0%} away."
        )
        if 1 < report.samples_needed < math.inf:
            lines.append(
                f"  About {report.samples_needed:.2g} times as many samples and injections would lift it."
            )
    return lines


def verdict_lines(record: Record) -> list[str]:
    reasons = "; ".join(record.reasons)
    return [
        {
            "converged": "Converged: two independent runs agree.",
            "not converged": f"NOT CONVERGED: {reasons}. Do not rely on these numbers; try a larger --budget.",
            "undetermined": f"UNDETERMINED: {reasons}. There is no posterior to report.",
        }[record.status]
    ]
