"""A model and the definitions that it imports, as one text."""

import re
from collections.abc import Sequence
from pathlib import Path

from popdsl.authoring.formatter import formatted
from popdsl.authoring.outline import Definitions, program_of
from popdsl.authoring.tree import comment_above
from popdsl.language import syntax
from popdsl.language.diagnostics import Source
from popdsl.language.guards import parse_guards
from popdsl.language.model import Model
from popdsl.language.program import Program

_REST = re.compile(r"([ \t]*;?[ \t]*)\n?")


def bundled(program: Program) -> str:
    """Imported definitions come with their comments. Those that nothing mentions are left out."""
    imports = [s for s in program.statements if isinstance(s, syntax.Text) and s.keyword == "import"]
    parts = [_without(program.source.text, imports)]
    origin, needed = None, Definitions(program).reached(*program.statements)
    for definition in (entry for entry in program.imported if entry.name.text in needed):
        if definition.span.source is not origin:
            origin = definition.span.source
            parts.append(f"# From {_public_name(origin)}")
        parts.append("\n".join([*comment_above(definition), definition.span.text]))
    return formatted(Source(program.source.name, "\n\n".join(parts)))


def with_guards(model: Model, texts: list[str]) -> Program:
    """The program of a model that was fitted under these guards."""
    program, guards = program_of(model), [guard for text in texts for guard in parse_guards(text)]
    if not guards or guards == list(model.guards):
        return program
    stated = [s for s in program.statements if isinstance(s, syntax.Clause) and s.keyword == "guard"]
    text = "\n".join([_without(model.text, stated), *(f"guard {guard.text}" for guard in guards), ""])
    return program_of(model.model_copy(update={"text": text}))


def _without(text: str, statements: Sequence[syntax.Statement]) -> str:
    """`text` less these statements of it, and less the lines that they had to themselves."""
    pieces, position = [], 0
    for span in (statement.span for statement in statements):
        before = text[position : span.start]
        rest = _REST.match(text, span.end)
        assert rest
        starts_line = not text[text.rfind("\n", 0, span.start) + 1 : span.start].strip()
        pieces.append(before)
        position = rest.end() if starts_line else rest.end(1)
    return "".join([*pieces, text[position:]])


def _public_name(source: Source) -> str:
    """The folders of the author's machine are nobody else's business."""
    name = source.name if source.name.startswith("std/") else Path(source.name).name
    return "".join(filter(str.isprintable, name))
