"""Keeps the editors' grammar in step with the language."""

import json
import re

from popdsl.algebra.variables import INDEXED
from popdsl.files import GRAMMAR
from popdsl.language.lexer import KEYWORDS
from popdsl.language.names import BUILT_IN
from popdsl.language.parser import grammar

PATTERNS = json.loads(GRAMMAR.with_name("pop.tmLanguage.json").read_text())["patterns"]
BY_SCOPE = {
    pattern["name"].removesuffix(".pop"): pattern["match"] for pattern in PATTERNS if "name" in pattern
}


def test_it_lists_exactly_the_words_of_the_language():
    scopes = {
        "variable": "variable.language",
        "built-in constant": "constant.language",
        "built-in function": "support.function",
        "distribution": "support.class",
        "cosmology": "support.class",
    }
    wanted = {name: scopes[kind] for name, kind in BUILT_IN.items()}
    wanted |= dict.fromkeys(KEYWORDS, "keyword.control") | dict.fromkeys(INDEXED, "variable.language.indexed")
    lists = {scope: re.match(r"\\b\((.*?)\)", pattern) for scope, pattern in BY_SCOPE.items()}
    assert {word: scope for scope, found in lists.items() if found for word in found[1].split("|")} == wanted


def test_its_names_numbers_and_strings_are_the_parser_s():
    terminals = {terminal.name: terminal.pattern.value for terminal in grammar().terminals}
    scopes = {"NAME": "variable.other", "NUMBER": "constant.numeric", "STRING": "string.quoted.double"}
    assert [BY_SCOPE[scope] for scope in scopes.values()] == [terminals[name] for name in scopes]
