"""What tells curves apart: line styles, the legend above a figure, and the note below it."""

from collections.abc import Iterable, Mapping
from typing import Any

from matplotlib.lines import Line2D

from popdsl.report.style import COLOURS, Figure, colour, data_note, plain
from popdsl.results.ensemble import Ensemble

DASHES = ("-", (0, (4, 1.5)), (0, (4, 1.2, 1, 1.2)), (0, (1, 1.2)))
_ORIGINS = {
    "posterior": "",
    "prior": "Prior",
    "best": "At the draw with the highest likelihood",
    "truth": "At the values that the mock data was simulated from",
    "given": "At given parameters",
}

Style = dict[str, Any]


def line_style(index: int) -> Style:
    """When the colours run out, the dashes change."""
    return {"color": colour(index), "linestyle": DASHES[index // len(COLOURS) % len(DASHES)]}


def add_legend(figure: Figure, entries: Mapping[str, Style], **options: Any) -> None:
    """By default above the panels, in as many columns as fit."""
    labels = [plain(label, int(figure.get_figwidth() * 14)) for label in entries]
    longest = sorted((0.6 + len(label) / 16 for label in labels), reverse=True)  # in inches
    columns = max(1, sum(sum(longest[: count + 1]) < figure.get_figwidth() for count in range(len(longest))))
    handles = [Line2D([], [], **style) for style in entries.values()]
    figure.legend(handles, labels, **{"loc": "outside upper center", "ncols": columns, **options})


def provenance(ensembles: Iterable[Ensemble]) -> list[str]:
    """For `add_note`. Mock data and fits that did not converge come first, so they are never cut off."""
    listed = list(ensembles)
    data = sorted((each.data for each in listed if each.data), key=lambda record: not record.mock)
    notes = [data_note(record.name[:60], record.mock) for record in data]
    stalled = dict.fromkeys(each.model.title for each in listed if not each.converged)
    origins = {each.origin for each in listed}
    return [
        *notes[:1],
        f"NOT CONVERGED: {', '.join(stalled)[:60]}" * bool(stalled),
        *notes[1:],
        _ORIGINS[origins.pop()] if len(origins) == 1 else "",
    ]
