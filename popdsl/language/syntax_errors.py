"""Says what a syntax error means, and how to mend it."""

import unicodedata

from lark import Token

from popdsl.language.diagnostics import Diagnostic, Source, Span, suggestion
from popdsl.language.layout import CLOSERS, STATEMENT_KEYWORDS

_KEYWORDS = STATEMENT_KEYWORDS | {"MIX", "IN", "AS", "IF", "THEN", "ELSE", "TIMES", "AND", "OR", "NOT"}
_WANTED = {
    "NUMBER": "an expression", "NAME": "a name", "STRING": "text in double quotes", "RPAR": "`)`", "RSQB": "`]`",
    "THEN": "`then`", "ELSE": "`else`", "COLON": "`:`", "TILDE": "`~`", "EQUAL": "`=`", "LBRACE": "`{`",
    "COMMA": "`,`", "_END": "the end of the statement",
}  # fmt: skip
_OPENERS = {"LPAR": "`(`", "LSQB": "`[`", "IN": "`in`"}
_STRAY_HELP = {
    **dict.fromkeys("'\u2018\u2019\u201c\u201d", 'text goes in straight double quotes, "like this"'),
    **dict.fromkeys("\u2212\u2013\u2014", "type a plain `-`"),
    **dict.fromkeys("\u223c\u02dc", "type a plain `~`"),
    **dict.fromkeys("&|!", "write `and`, `or` and `not`"),
    '"': 'close the text with `"` on the same line',
    "%": "comments start with `#`",
}


def explain(source: Source, tokens: list[Token], position: int, accepted: set[str]) -> Diagnostic:
    """Why the token at `position`, or the end of the text, cannot come where it does."""
    previous = tokens[position - 1] if position else Token("_END", "", 0, end_pos=0)
    token = tokens[position] if position < len(tokens) else None
    wanted = _wanted(accepted)
    if token is None or token.value == "\n":
        if opener := _open_bracket(tokens[:position]):
            return Diagnostic(_span(source, opener), f"this `{opener}` is never closed", f"expected {wanted}")
        end = previous.end_pos or 0
        return Diagnostic(Span(source, end, end + 1), f"expected {wanted}, but the line ends here")
    span = _span(source, token)
    if token.type == "STRAY":
        name = unicodedata.name(token.value, f"U+{ord(token.value):04X}").lower()
        fallback = "names are made of ASCII letters, digits and `_`" if token.isalpha() else "remove it"
        return Diagnostic(span, f"unexpected character `{token}` ({name})", _STRAY_HELP.get(token, fallback))
    if previous.type == "NAME" and "TILDE" in accepted and "COMMA" in accepted:
        return _unknown_statement(source, previous, token)
    return Diagnostic(span, f"expected {wanted}, found `{token[:40]}`", _help(previous, token, accepted))


def unclosed_brace(source: Source, tokens: list[Token]) -> Diagnostic | None:
    opened: list[Token] = []
    for token in tokens:
        if token.type == "LBRACE":
            opened.append(token)
        elif token.type == "RBRACE" and opened:
            opened.pop()
    return Diagnostic(_span(source, opened[-1]), "this `{` is never closed", "add `}`") if opened else None


def _span(source: Source, token: Token) -> Span:
    return Span(source, token.start_pos or 0, token.end_pos or 0)


def _wanted(accepted: set[str]) -> str:
    if "PARAM" in accepted:
        return "a statement"
    if "NUMBER" in accepted:
        return _WANTED["NUMBER"]
    words = [word for kind, word in _WANTED.items() if kind in accepted]
    words = words or [word for kind, word in _OPENERS.items() if kind in accepted]
    return " or ".join(words + ["an operator"] * ("PLUS" in accepted))


def _open_bracket(tokens: list[Token]) -> Token | None:
    depth = 0
    for token in reversed(tokens):
        depth += (token.type in CLOSERS.values()) - (token.type in CLOSERS)
        if depth < 0:
            return None if token.type == "LBRACE" else token
    return None


def _unknown_statement(source: Source, first: Token, second: Token) -> Diagnostic:
    if second.type == "EQUAL":
        help = f"write `let {first} = ...` to name an expression, or `{first} ~ ...` for a variable's density"
    else:
        keywords = [keyword.lower() for keyword in STATEMENT_KEYWORDS | {"MIX"}]
        help = suggestion(
            first, keywords, "a statement starts with a keyword such as `param`, or `variable ~`"
        )
    return Diagnostic(_span(source, first), f"`{first[:40]}` does not start a statement", help)


def _help(previous: Token, token: Token, accepted: set[str]) -> str:
    if token.type == "STAR" and previous.type == "STAR":
        return "write a power with `^`"
    if token.type == "SLASH" and (previous.type == "SLASH" or "PARAM" in accepted):
        return "comments start with `#`"
    if token.type in _KEYWORDS and "NAME" in accepted and "PARAM" not in accepted:
        return f"`{token}` is a keyword, so it cannot be a name"
    if token.type == "COLON" and "_END" in accepted:
        return "a line that starts with `-` or `+` continues the one before; put the weight in parentheses"
    if token.type == "LPAR" and previous.type == "IN":
        return "write a range as `in [low, high]`"
    if token.type == "EQUAL" and "COMPARE" in accepted:
        return "arguments have no names, and equality is `==`"
    if token.type == "RBRACE" and "PARAM" in accepted:
        return "no `{` is open here"
    if token.type in ("NAME", "NUMBER", "LPAR") and "STAR" in accepted:
        words = [keyword.lower() for keyword in _KEYWORDS & accepted]
        return suggestion(token, words, "write `*` to multiply, or `;` between two statements")
    return ""
