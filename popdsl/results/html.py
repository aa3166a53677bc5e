"""A result as HTML, for a notebook and as the start of the report."""

from typing import Any

import jinja2

from popdsl.results import text
from popdsl.results.result import Result

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("popdsl", ""),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def result_html(result: Result) -> str:
    return rendered("results/templates/notebook.html", result)


def rendered(template: str, result: Result, **more: Any) -> str:
    record = result.record
    _, *source = text.heading_lines(record)
    return _TEMPLATES.get_template(template).render(
        record=record,
        verdict=" ".join(text.verdict_lines(record)),
        source=[*source, *(f"Set: {setting}" for setting in result.settings)],
        evidence=text.evidence_lines(record),
        guards=text.guard_lines(record),
        parameters=result.summary()["parameters"],
        truth=record.data.truth if set(record.data.truth) == set(record.free_parameters) else {},
        **more,
    )
