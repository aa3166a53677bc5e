"""Text to a syntax tree. After a syntax error the broken statement is dropped and parsing starts again."""

import re
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from lark import Lark, Token, Tree, UnexpectedToken

from popdsl.files import GRAMMAR
from popdsl.language import syntax
from popdsl.language.diagnostics import Diagnostic, Source, Span, error
from popdsl.language.layout import with_statement_ends
from popdsl.language.limits import MAX_NESTING, MAX_SYNTAX_ERRORS, MAX_WORD
from popdsl.language.syntax_errors import explain, unclosed_brace


@dataclass
class Parsed:
    statements: tuple[syntax.Statement, ...] = ()
    errors: list[Diagnostic] = field(default_factory=list)
    dropped_names: set[str] = field(default_factory=set)  # those in the statements that could not be read


@cache
def grammar() -> Lark:
    text = GRAMMAR.read_text(encoding="utf-8")
    return Lark(
        text,
        parser="lalr",
        lexer="basic",
        start=["file", "condition"],
        propagate_positions=True,
        postlex=_Layout(),
    )


class _Layout:
    always_accept = ("NEWLINE", "SEMICOLON", "STRAY")
    process = staticmethod(with_statement_ends)


def _tokens(source: Source) -> list[Token]:
    # `Lark.lex` would build its lexer again for each file.
    return list(grammar().parse_interactive(source.text, start="file").lexer_thread.lex(None))


def parse_file(source: Source) -> Parsed:
    parsed = Parsed()
    tokens = _tokens(source)
    while len(parsed.errors) < MAX_SYNTAX_ERRORS:
        tree, position, diagnostic = _attempt(source, tokens, "file")
        if diagnostic is None:
            parsed.statements = _convert(source, tree)
            break
        if position == len(tokens) and (unclosed := unclosed_brace(source, tokens)):
            parsed.errors.append(unclosed)
            break
        parsed.errors.append(diagnostic)
        start, end = _enclosing_statement(tokens, position)
        parsed.dropped_names.update(token.value for token in tokens[start:end] if token.type == "NAME")
        del tokens[start:end]
    return parsed


def parse_condition(source: Source) -> syntax.Expression:
    tree, _, diagnostic = _attempt(source, _tokens(source), "condition")
    if diagnostic:
        raise error(diagnostic.span, diagnostic.message, diagnostic.help)
    return _convert(source, tree)


def _attempt(source: Source, tokens: list[Token], start: str) -> tuple[Any, int, Diagnostic | None]:
    parser = grammar().parse_interactive(start=start)
    position = 0
    try:
        for position, token in enumerate(tokens):  # noqa: B007 (the handler reads it)
            parser.feed_token(token)
        position = len(tokens)
        return parser.feed_eof(), position, None
    except UnexpectedToken:
        # The failed token has already set off reductions, so what could have come is asked afresh.
        parser = grammar().parse_interactive(start=start)
        for token in tokens[:position]:
            parser.feed_token(token)
        return None, position, explain(source, tokens, position, parser.accepts())


def _enclosing_statement(tokens: list[Token], position: int) -> tuple[int, int]:
    start, depth = position, 0
    while start > 0 and (depth or tokens[start - 1].type not in ("_END", "LBRACE")):
        start -= 1
        depth += {"RBRACE": 1, "LBRACE": -1}.get(tokens[start].type, 0)
    end = position
    while end < len(tokens) and (depth or tokens[end].type not in ("_END", "RBRACE")):
        depth += {"LBRACE": 1, "RBRACE": -1}.get(tokens[end].type, 0)
        end += 1
    return start, max(end, start + 1)


def _convert(source: Source, tree: Any, depth: int = 0) -> Any:
    if not isinstance(tree, Tree):
        return tree
    span = Span(source, 0, 0) if tree.meta.empty else Span(source, tree.meta.start_pos, tree.meta.end_pos)
    if tree.data in ("name", "number") and span.end - span.start > MAX_WORD:
        raise error(span, f"a {tree.data} may have at most {MAX_WORD} characters")
    if depth > MAX_NESTING:
        raise error(span, f"this is nested more than {MAX_NESTING} levels deep", "name its parts with `let`")
    return _node(tree.data, span, [_convert(source, child, depth + 1) for child in tree.children])


def _node(rule: str, span: Span, parts: list[Any]) -> Any:
    match rule:
        case "file" | "block" | "names" | "declared" | "overrides" | "targets" | "expressions":
            return tuple(parts)
        case "condition" | "weight" | "size":
            return parts[0]
        case "remainder":
            return None
        case "title" | "cite" | "data" | "import_":
            text = re.sub(r'\\(["\\])', r"\1", parts[0][1:-1])
            return syntax.Text(span=span, keyword=rule.rstrip("_"), text=text)
        case "require" | "guard" | "evolution" | "cosmology":
            return syntax.Clause(span=span, keyword=str(rule), expression=parts[0])
        case "prior" | "fixed":
            return syntax.Setting(span=span, is_prior=rule == "prior", expression=parts[0])
        case "rate":
            return syntax.Param(span=span, names=(parts[0],), size=None, setting=parts[1], is_rate=True)
        case "param":
            parts.append(False)
        case "disjunction" | "conjunction" | "comparison" | "sum" | "product" | "power":
            return syntax.Chain(span=span, operands=tuple(parts[::2]), operators=tuple(map(str, parts[1::2])))
        case "mix" | "joint_mix":
            parts = [tuple(parts)]
        case "use" | "call":
            parts[-1] = parts[-1] or ()
    kind = getattr(syntax, rule.title().replace("_", ""))
    values = [span, *(str(part) if isinstance(part, Token) else part for part in parts)]
    return kind(**dict(zip(kind.model_fields, values, strict=True)))
