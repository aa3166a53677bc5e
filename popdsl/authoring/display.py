"""A model as HTML, for notebooks."""

from html import escape

from pygments import highlight
from pygments.formatters import HtmlFormatter

from popdsl.authoring.fingerprint import model_fingerprint
from popdsl.authoring.outline import Outline, program_of
from popdsl.language.lexer import PopLexer
from popdsl.language.model import Model

_LEFT = 'style="text-align: left; vertical-align: top; padding-right: 1em"'


def model_html(model: Model) -> str:
    """What `popdsl check` says, in tables, above the highlighted text."""
    outline = Outline(program_of(model))
    # A title cannot hold a line break, so the description's paragraphs are its sections.
    _, *sections = model.description.split("\n\n")
    parts = [
        f"<p><strong>{escape(model.title)}</strong>",
        *(f"<br>{escape(citation)}" for citation in model.citations),
        f"<br>Fingerprint <code>{model_fingerprint(outline)}</code></p>",
        "<table>",
        *map(_rows, sections),
        "</table>",
        "<details><summary>Model text</summary>",
        highlight(
            model.text,
            PopLexer(),
            HtmlFormatter(noclasses=True, prestyles="color: black; background: #f8f8f8"),
        ),
        "</details>",
    ]
    # The classes keep MathJax from reading a title's dollar signs as maths.
    return "\n".join(['<div class="tex2jax_ignore mathjax_ignore">', *parts, "</div>"]).replace(
        "$", "<span>$</span>"
    )


def _rows(section: str) -> str:
    heading, *entries = section.split("\n")
    rows = [f'<tr><th colspan="2" {_LEFT}>{escape(heading)}</th></tr>']
    for entry in entries:
        cells = [cell.strip() for cell in entry.strip().split("  ", 1)]
        span = 3 - len(cells)
        rows.append(
            "".join(
                [
                    "<tr>",
                    *(f'<td colspan="{span}" {_LEFT}><code>{escape(c)}</code></td>' for c in cells),
                    "</tr>",
                ]
            )
        )
    return "\n".join(rows)
