"""Decides which newlines end a statement."""

from collections.abc import Iterable, Iterator

from lark import Token

_BINARY = {"PLUS", "MINUS", "STAR", "SLASH", "CARET", "COMPARE", "AND", "OR", "TIMES", "IN", "THEN", "ELSE",
           "TILDE", "EQUAL"}  # fmt: skip
_JOINS_NEXT_LINE = _BINARY | {"NOT", "IF", "COMMA", "COLON", "ELSE_COLON"}
_JOINS_PREVIOUS_LINE = _BINARY | {"LBRACE"}
CLOSERS = {"LPAR": "RPAR", "LSQB": "RSQB", "LBRACE": "RBRACE"}

# These only ever start a statement, so a bracket or an operator left open before one is a mistake.
STATEMENT_KEYWORDS = {"TITLE", "CITE", "DATA", "IMPORT", "COMPONENT", "CHANNEL", "PARAM", "RATE", "LET", "FN",
                      "USE", "REQUIRE", "GUARD", "EVOLUTION", "COSMOLOGY", "SET", "FOR"}  # fmt: skip


def with_statement_ends(lexed: Iterable[Token]) -> Iterator[Token]:
    """The tokens, with `_END` for each `;` and for each newline that ends a statement."""
    tokens = list(lexed)
    open_brackets: list[str] = []
    previous = ""
    newline: Token | None = None
    for position, token in enumerate(tokens):
        if token.type == "NEWLINE":
            newline = newline or token
            continue
        is_joined = previous in _JOINS_NEXT_LINE or token.type in _JOINS_PREVIOUS_LINE
        in_braces = open_brackets[-1:] in ([], ["LBRACE"])
        is_listed = previous == "COMMA" and in_braces and token.type == "NAME"
        if newline and not is_listed and _starts_statement(tokens[position : position + 5]):
            while open_brackets and open_brackets[-1] != "LBRACE":
                open_brackets.pop()
            yield Token.new_borrow_pos("_END", "\n", newline)
        elif newline and not is_joined and in_braces:
            yield Token.new_borrow_pos("_END", "\n", newline)
        if token.type in CLOSERS:
            open_brackets.append(token.type)
        elif open_brackets and token.type == CLOSERS[open_brackets[-1]]:
            open_brackets.pop()
        yield Token.new_borrow_pos("_END", ";", token) if token.type == "SEMICOLON" else token
        previous, newline = token.type, None


def _starts_statement(tokens: list[Token]) -> bool:
    kinds = [token.type for token in tokens]
    indexed_density = kinds[:2] == ["NAME", "LSQB"] and kinds[3:] == ["RSQB", "TILDE"]
    return kinds[0] in STATEMENT_KEYWORDS or kinds[:2] == ["NAME", "TILDE"] or indexed_density
