"""Lays out the text of a model. It sets spaces, indents and columns, and keeps line breaks and comments."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby, pairwise

from lark import Token

from popdsl.authoring.tree import without_places
from popdsl.errors import PopdslError
from popdsl.language.diagnostics import ModelError, Source
from popdsl.language.layout import CLOSERS
from popdsl.language.limits import MAX_FILE_BYTES
from popdsl.language.parser import grammar, parse_file

INDENT = 2
_WIDEST_COLUMN = 48  # nothing is pushed further right than this to line up with its neighbours
_WIDEST_COMMENT_COLUMN = 100
_DECLARATIONS = {"PARAM", "RATE", "LET", "SET"}
_ENDS_A_VALUE = {"NAME", "NUMBER", "RPAR", "RSQB", "RBRACE"}
_TIGHT_BEFORE = {"RPAR", "RSQB", "COMMA", "COLON", "CARET", "_END"}
_TIGHT_AFTER = {"LPAR", "LSQB", "CARET", "SIGN"}


@dataclass(eq=False)
class _Bracket:
    """An open bracket. The top level of the file counts as one."""

    token: Token | None = None
    line: "_Line | None" = None
    column: int = 0  # set as its line is written


@dataclass(eq=False)
class _Line:
    inside: _Bracket
    continues: bool  # a statement that began on an earlier line
    tokens: list[Token] = field(default_factory=list)
    opened: dict[int, _Bracket] = field(default_factory=dict)  # by the place of their token in the line
    comment: str = ""
    comment_column: int = 0
    indent: int = 0
    tab: tuple[int, int] = (0, 0)  # the place of the token that lines up with its neighbours, and its padding
    code: str = ""

    @property
    def is_blank(self) -> bool:
        return not self.tokens and not self.comment

    @property
    def closes(self) -> bool:
        return bool(self.tokens) and self.tokens[0].type in CLOSERS.values()


def formatted(source: Source) -> str:
    before = parse_file(source)
    if before.errors:
        raise ModelError(before.errors)
    lines = _without_spare_blanks(_lines(source.text))
    _line_up(lines)
    for line in lines:
        _write(line)
    text = "".join(f"{line}\n" for line in _with_comments(lines))
    if len(text.encode(errors="replace")) > MAX_FILE_BYTES:
        raise PopdslError(f"{source.name}: formatted, it would hold more than {MAX_FILE_BYTES:,} bytes")
    after = parse_file(Source(source.name, text))
    if after.errors or without_places(after.statements) != without_places(before.statements):
        raise PopdslError(f"{source.name}: formatting would change its meaning, so it is left as it is")
    return text


def _lines(text: str) -> list[_Line]:
    tokens = grammar().parse_interactive(text, start="file").lexer_thread.lex(None)
    by_line = {number: list(own) for number, own in groupby(tokens, key=lambda token: token.line)}
    lines, brackets, previous, offset = [], [_Bracket()], "_END", 0
    for number, written in enumerate(text.split("\n"), 1):
        continues = previous not in ("_END", "LBRACE") and not (
            previous == "COMMA" and _is_block(brackets[-1])
        )
        line = _Line(brackets[-1], continues)
        for token in by_line.get(number, []):
            if token.type in ("PLUS", "MINUS") and previous not in _ENDS_A_VALUE:
                token.type = "SIGN"
            elif token.type in CLOSERS:
                brackets.append(line.opened.setdefault(len(line.tokens), _Bracket(token, line)))
            elif token.type in CLOSERS.values():
                brackets.pop()
            line.tokens += [token] * (token != "\n")
            previous = token.type
        start = written.find("#", (line.tokens[-1].end_pos or 0) - offset if line.tokens else 0)
        if start >= 0:
            line.comment, line.comment_column = written[start:].rstrip(), start
        lines.append(line)
        offset += len(written) + 1
    return lines


def _is_block(bracket: _Bracket) -> bool:
    return bracket.token is None or bracket.token.type == "LBRACE"


def _without_spare_blanks(lines: list[_Line]) -> list[_Line]:
    kept: list[_Line] = []
    for line in lines:
        if line.closes and kept and kept[-1].is_blank:
            kept.pop()
        if not line.is_blank or (kept and not kept[-1].is_blank and line.inside.line is not kept[-1]):
            kept.append(line)
    return kept[:-1] if kept and kept[-1].is_blank else kept


def _line_up(lines: list[_Line]) -> None:
    """Pads neighbours of one kind so that their `~`, `=`, `{` or what follows their `:` form a column."""
    stops = [(line, *_tab_stop(line)) for line in lines if line.tokens or line.is_blank]
    for (_, kind), run in groupby(stops, key=lambda stop: (stop[0].inside, stop[1])):
        widths = [(line, place, len("".join(_spaced(line.tokens[:place])))) for line, _, place in run if kind]
        column = max((width for *_, width in widths if width <= _WIDEST_COLUMN), default=0)
        for line, place, width in widths:
            line.tab = place, max(0, column - width)


def _tab_stop(line: _Line) -> tuple[str, int]:
    """What kind of line it is, if it is one that lines up, and the place of the token that does."""
    kinds = [token.type for token in line.tokens]
    if line.continues or not kinds or not _is_block(line.inside):
        return "", 0
    if kinds[0] in ("COMPONENT", "CHANNEL"):
        return (kinds[0], 2) if kinds[-1] == "RBRACE" else ("", 0)
    if kinds[0] in _DECLARATIONS and "_END" in kinds[:-1] and "LBRACE" not in kinds:
        return "several statements", kinds.index("_END") + 1
    for place, kind in enumerate(kinds[:-1]):
        if kind in ("COLON", "ELSE_COLON"):
            return "arm", place + 1
        if kind in ("TILDE", "EQUAL") and (kinds[0] in _DECLARATIONS or _is_override(line)):
            return kinds[0], place
        if kind in ("TILDE", "EQUAL", "LBRACE", "COMMA", "_END") and (
            kind != "COMMA" or "LPAR" not in kinds[:place]
        ):
            break
    return "", 0


def _is_override(line: _Line) -> bool:
    owner = line.inside.line
    return bool(owner and owner.tokens[0].type == "USE")


def _spaced(tokens: list[Token]) -> list[str]:
    """Each token, with the space before it."""
    words = ["else:" if token.type == "ELSE_COLON" else str(token) for token in tokens]
    return words[:1] + [
        " " * _is_apart(left.type, right.type) + word
        for (left, right), word in zip(pairwise(tokens), words[1:], strict=True)
    ]


def _is_apart(left: str, right: str) -> bool:
    joined = (left, right) in (("NAME", "LPAR"), ("NAME", "LSQB"), ("LBRACE", "RBRACE"))
    return not (joined or left in _TIGHT_AFTER or right in _TIGHT_BEFORE)


def _write(line: _Line) -> None:
    line.indent = _indent(line)
    pieces, column = [" " * line.indent], line.indent
    for place, word in enumerate(_spaced(line.tokens)):
        pieces.append(" " * line.tab[1] * (place == line.tab[0]) + word)
        column += len(pieces[-1])
        if place in line.opened:
            line.opened[place].column = column
    line.code = "".join(pieces)


def _indent(line: _Line) -> int:
    bracket, owner = line.inside, line.inside.line
    if owner and line.closes:
        return owner.indent
    inner = owner.indent + INDENT if owner else 0
    if _is_block(bracket):
        opens_block = bool(line.tokens) and line.tokens[0].type == "LBRACE"
        return inner + INDENT * (line.continues and not opens_block)
    assert owner
    return (
        bracket.column
        if owner.tokens[-1] is not bracket.token and bracket.column <= _WIDEST_COLUMN
        else inner
    )


def _with_comments(lines: list[_Line]) -> Iterator[str]:
    """A comment after code keeps its column if there is room, and shares one with those on adjacent lines."""
    for is_trailing, group in groupby(lines, key=lambda line: bool(line.tokens and line.comment)):
        run = list(group)
        wanted = [max(line.comment_column, len(line.code) + 2) for line in run]
        column = max((place for place in wanted if place <= _WIDEST_COMMENT_COLUMN), default=0)
        for line in run:
            code = f"{line.code}  ".ljust(column) if is_trailing else line.code
            yield (code + line.comment).rstrip()
