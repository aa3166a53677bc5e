"""Places in model text, and the errors that point at them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from popdsl.errors import PopdslError
from popdsl.hints import closest

MAX_SHOWN = 50
EXCERPT_WIDTH = 160


@dataclass(frozen=True, eq=False)
class Source:
    name: str
    text: str = field(repr=False)


@dataclass(frozen=True)
class Span:
    source: Source
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def code(self) -> str:
        """On one line, without comments."""
        return " ".join(re.sub("#.*", "", self.text).split())

    @property
    def line(self) -> int:
        return self.source.text.count("\n", 0, self.start) + 1

    @property
    def column(self) -> int:
        return self.start - self.source.text.rfind("\n", 0, self.start)

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}"

    def excerpt(self) -> str:
        """The line, with carets under the span."""
        offset = self.column - 1
        line = self.source.text[self.start - offset :].partition("\n")[0].replace("\t", " ")
        skipped = max(0, offset - EXCERPT_WIDTH * 3 // 4)
        line, offset = line[skipped : skipped + EXCERPT_WIDTH], offset - skipped
        carets = "^" * max(1, min(self.end - self.start, len(line) - offset))
        return f"{self.line:>5} | {line}\n      | {' ' * offset}{carets}"


@dataclass(frozen=True)
class Diagnostic:
    span: Span
    message: str
    help: str = ""
    note: tuple[str, Span] | None = None

    def __str__(self) -> str:
        lines = [f"{self.span}: error: {self.message}", self.span.excerpt()]
        if self.note and self.note[1] != self.span:
            lines += [f"  note: {self.note[0]} at {self.note[1]}", self.note[1].excerpt()]
        if self.help:
            lines.append(f"  help: {self.help}")
        return "\n".join(lines)


class ModelError(PopdslError):
    """Everything that is wrong with a model."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        distinct = {(entry.span, entry.message): entry for entry in reversed(list(diagnostics))}
        self.diagnostics = sorted(distinct.values(), key=lambda d: (d.span.source.name, d.span.start))
        shown = [str(entry) for entry in self.diagnostics[:MAX_SHOWN]]
        if len(self.diagnostics) > MAX_SHOWN:
            shown.append(f"... and {len(self.diagnostics) - MAX_SHOWN} more errors")
        super().__init__("\n\n".join(shown))


def error(span: Span, message: str, help: str = "", note: tuple[str, Span] | None = None) -> ModelError:
    return ModelError([Diagnostic(span, message, help, note)])


def suggestion(name: str, candidates: Iterable[str], otherwise: str = "") -> str:
    """For the `help` of an error."""
    return f"did you mean `{match}`?" if (match := closest(name, candidates)) else otherwise
