"""A comparison for the terminal, for programs and for a paper."""

from collections.abc import Callable
from functools import partial
from typing import Any

import xarray as xr

from popdsl.language.symbols import latex_text
from popdsl.results.tables import aligned, as_csv, as_json, latex_table, records

type Row = dict[str, Any]


def as_text(table: xr.Dataset) -> str:
    sections = []
    for reference, rows in _by_reference(table):
        cells = [["result", "log10 B", "V_eff", "log10 max L ratio", "log10 mean L ratio", ""]]
        for row in rows:
            marks = ["reference"] * (row is reference) + [row["status"].upper()] * (
                row["status"] != "converged"
            )
            cells.append([row["name"], *_numbers(row, row is reference, "+-", "-"), ", ".join(marks)])
        lines = [
            f"Reference: {reference['name']}, {reference['title']}",
            f"Data: {reference['data']}" + ". MOCK DATA: simulated, not observed." * reference["mock"],
            f"Guards: {reference['guards']}",
            "",
            *aligned(cells),
            "",
            "B is the Bayes factor. It includes V_eff, the share of the prior that passes the guards.",
        ]
        if reference["status"] != "converged":
            lines.append(f"The reference is {reference['status'].upper()}, so rely on no row.")
        sections.append("\n".join(lines) + "\n")
    return "\n".join(sections)


def as_latex(table: xr.Dataset) -> str:
    """With one reference, the paper's Table 2. With several, its Table 4: a column of Bayes factors for each."""
    groups = _by_reference(table)
    factor = r"$\log_{10} \mathcal{B}$"
    if len(groups) == 1:
        ratios = (rf"$\mathcal{{R}}^\mathcal{{L}}_\mathrm{{{kind}}}$" for kind in ("max", "av"))
        header = [factor, r"$V_\mathrm{eff}$", *ratios]
    else:
        header = [f"{factor} ({number + 1})" for number in range(len(groups))]
    width = len(header) // len(groups)
    cells: dict[str, list[str]] = {}
    for number, (reference, rows) in enumerate(groups):
        titles = [row["title"] for row in rows]
        for row in rows:
            label = row["title"] + f" ({row['name']})" * (titles.count(row["title"]) > 1)
            value, *others = _numbers(row, row is reference, r"\pm", r"\cdots")
            value += r"^\dagger" * (row["status"] == "not converged")
            line = cells.setdefault(label, [""] * len(header))
            line[number * width : (number + 1) * width] = [f"${cell}$" for cell in (value, *others)][:width]
    body = [[latex_text(label), *line] for label, line in cells.items()]
    return latex_table(["Model", *header], body, _caption(groups))


def _caption(groups: list[tuple[Row, list[Row]]]) -> str:
    statuses = {row["status"] for _, rows in groups for row in rows}
    sentences = [
        r"Bayes factors, which include the share $V_\mathrm{eff}$ of the prior that passes the guards."
    ]
    for number, (reference, _) in enumerate(groups):
        title, data, guards = (latex_text(reference[key]) for key in ("title", "data", "guards"))
        sentences.append(
            f"({number + 1}) " * (len(groups) > 1)
            + rf"Against \emph{{{title}}}, on {'the mock data ' * reference['mock']}{data}, with \texttt{{{guards}}}."
        )
    if len(groups) == 1:
        sentences.append(
            r"The last two columns are $\log_{10}$ of the ratios of the maximum and of the mean likelihoods."
        )
    sentences += [r"$^\dagger$Not converged."] * ("not converged" in statuses)
    sentences += ["Dots mark a fit that the guards leave undetermined."] * ("undetermined" in statuses)
    return " ".join(sentences)


def _by_reference(table: xr.Dataset) -> list[tuple[Row, list[Row]]]:
    rows = records(table)
    references = [row for row in rows if row["name"] == row["reference"]]
    return [(one, [row for row in rows if row["reference"] == one["name"]]) for one in references]


def _numbers(row: Row, is_reference: bool, plus_minus: str, missing: str) -> list[str]:
    volume = f"{row['effective_volume']:.3f}"
    if row["log10_bayes_factor"] is None:
        return [missing, volume, missing, missing]
    if is_reference:
        return ["0", volume, "0", "0"]
    return [
        f"{row['log10_bayes_factor']:+.2f} {plus_minus} {max(row['log10_bayes_factor_error'], 0.01):.2f}",
        volume,
        f"{row['log10_max_likelihood_ratio']:+.1f}",
        f"{row['log10_mean_likelihood_ratio']:+.1f}",
    ]


FORMATS: dict[str, Callable[[xr.Dataset], str]] = {
    "text": as_text,
    "json": partial(as_json, key="models"),
    "csv": as_csv,
    "latex": as_latex,
}
