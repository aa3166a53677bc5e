"""The report: everything about one fit, on a page that needs no other file."""

import base64
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from typing import Any, NamedTuple

from markupsafe import Markup
from pygments import highlight
from pygments.formatters import HtmlFormatter

from popdsl.data.catalog import Catalog
from popdsl.errors import PopdslError
from popdsl.language.lexer import PopLexer
from popdsl.language.model import Model
from popdsl.report import event_plots
from popdsl.report.guard_plot import plot_guards
from popdsl.report.style import Figure, png
from popdsl.results import analysis_text
from popdsl.results.events import events
from popdsl.results.html import rendered
from popdsl.results.parameter_table import priors
from popdsl.results.ppc import ppc
from popdsl.results.result import Result
from popdsl.results.reweighting import Reweighted

_DPI, _PIXELS_PER_INCH = 180, 130  # of the image, and of its place on the page
_NO_CATALOG = (
    "The catalog was not at hand, so its plot, the predictive checks and the table of events are left out. "
    "Give it with --data to have them."
)

type Wanted = tuple[str, str, Callable[[], Any]]  # a section, a caption and what draws the figure


class Picture(NamedTuple):
    section: str
    caption: str
    png: str
    width: int


class _Page:
    def __init__(self) -> None:
        self.figures: list[Picture] = []
        self.warnings: list[tuple[str, str]] = []

    def draw(self, section: str, caption: str, make: Callable[[], Figure]) -> None:
        """A figure that cannot be made costs only itself."""
        try:
            figure = make()
        except PopdslError as fault:
            self.warnings.append(("doubtful", f'The figure "{caption}" is left out: {fault}'))
            return
        image = base64.b64encode(png(figure, _DPI)).decode()
        self.figures.append(Picture(section, caption, image, round(figure.get_figwidth() * _PIXELS_PER_INCH)))


def report(result: Result, model: Model, catalog: Catalog | None, figures: Iterable[Wanted]) -> str:
    """Those of the guards, the checks and the events are added to `figures`."""
    page, has_draws = _Page(), result.record.status != "undetermined"
    if not catalog:
        page.warnings.append(("doubtful", _NO_CATALOG))
    # Matplotlib keeps one core busy, so the pass over the catalog goes on beside it.
    with ThreadPoolExecutor(1) as pool:
        weighing = pool.submit(Reweighted, result, model, catalog, None) if catalog and has_draws else None
        for wanted in figures:
            page.draw(*wanted)
        if result.record.variance_sources:
            caption = (
                "The guards' statistics on the posterior. " * has_draws
                + "The sources of the variance of ln L."
            )
            page.draw("guards", caption, lambda: plot_guards(result))
        findings = _checks_and_events(page, weighing.result()) if weighing else {"checks": []}
    formatter = HtmlFormatter(cssclass="pop", nobackground=True)
    return rendered(
        "report/templates/page.html",
        result,
        description=_description(model, has_draws),
        citations=model.citations,
        model_text=Markup(highlight(result.model_text, PopLexer(), formatter)),  # Pygments has escaped it
        highlight_style=Markup(formatter.get_style_defs(".pop")),
        priors=priors(model),
        version=version("popdsl"),
        figures=page.figures,
        warnings=page.warnings,
        **findings,
    )


def _description(model: Model, has_draws: bool) -> str:
    """Without the model's own data and guards, which the fit may have replaced, or priors that the table gives."""
    _, *sections = model.description.split("\n\n")
    elsewhere = ("Guards", *["Free parameters"] * has_draws)
    return "\n\n".join(section for section in sections if not section.startswith(elsewhere))


def _checks_and_events(page: _Page, weighed: Reweighted) -> dict[str, Any]:
    checks, table = ppc(weighed), events(weighed)
    notes = analysis_text.check_notes(checks)
    page.warnings.insert(0, ("bad" if analysis_text.failed_checks(checks) else "good", notes[-1]))
    page.draw(
        "checks",
        "The observed events, population-informed, against catalogs that the fit would detect.",
        lambda: event_plots.plot_ppc(checks),
    )
    page.draw(
        "events",
        "Each event on its own and population-informed, in order of primary mass.",
        lambda: event_plots.plot_events(table),
    )
    if table.sizes["parameter"]:
        caption = (
            "The events that move a parameter most. Red means that it is higher with the event than without."
        )
        page.draw("events", caption, lambda: event_plots.plot_influence(table))
    return {
        "checks": notes,
        "event_notes": analysis_text.event_notes(table),
        "event_rows": analysis_text.event_rows(table),
    }
