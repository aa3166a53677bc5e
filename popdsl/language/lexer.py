"""Syntax highlighting for Pygments."""

from collections.abc import Iterable
from typing import ClassVar

from pygments.lexer import RegexLexer, bygroups, words
from pygments.token import Comment, Keyword, Name, Number, Operator, Punctuation, String, Whitespace

from popdsl.algebra.variables import INDEXED
from popdsl.language.names import BUILT_IN
from popdsl.language.parser import grammar

_PATTERNS = {terminal.name: terminal.pattern for terminal in grammar().terminals}
KEYWORDS = sorted(pattern.value for pattern in _PATTERNS.values() if pattern.value.isalpha())

_NAME = _PATTERNS["NAME"].value
_KINDS = {
    "variable": Name.Variable,
    "built-in constant": Name.Constant,
    "built-in function": Name.Builtin,
    "distribution": Name.Class,
}


def _any_of(names: Iterable[str], then: str = "") -> words:
    return words(tuple(names), suffix=rf"(?!\w|\.[A-Za-z_]){then}")


class PopLexer(RegexLexer):
    name = "popdsl"
    aliases = ("pop", "popdsl")
    filenames = ("*.pop",)
    tokens: ClassVar = {
        "root": [
            (r"\s+", Whitespace),
            (r"#.*", Comment.Single),
            (_PATTERNS["STRING"].value, String.Double),
            (rf"(component|channel|use)([ \t]+)({_NAME})", bygroups(Keyword, Whitespace, Name.Namespace)),
            (rf"(fn)([ \t]+)({_NAME})", bygroups(Keyword, Whitespace, Name.Function)),
            (_any_of(KEYWORDS), Keyword),
            *((_any_of([name]), _KINDS.get(kind, Name.Builtin)) for name, kind in BUILT_IN.items()),
            (_any_of(INDEXED, then=r"(?=\[)"), Name.Variable),
            (_NAME, Name),
            (_PATTERNS["NUMBER"].value, Number),
            (r"[<>=!]=|[-+*/^~<>=]", Operator),
            (r"[][(){},:;]", Punctuation),
        ]
    }
