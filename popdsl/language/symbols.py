"""Names as mathematical symbols, and any text as LaTeX."""

import re
import unicodedata

_GREEK = {
    *"alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau".split(),  # noqa: SIM905
    *"upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega".split(),  # noqa: SIM905
}
_WORDS = {**{word: f"\\{word}" for word in _GREEK}, "tilt": r"\theta", "inf": r"\infty"}
_ABBREVIATIONS = {"Om": "Omega_m", "Om0": "Omega_m_0"}
_OPERATORS = {"cos": r"\cos", "sin": r"\sin", "ln": r"\ln", "log": r"\log", "log10": r"\log_{10}"}
_ACCENTS = ("dot", "hat", "bar", "tilde")

_ESCAPES = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    # Bare, these would be read as an option of a line break before them, or join into a ligature.
    **{character: f"{{{character}}}" for character in "[]*`"},
    "\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", "|": r"\textbar{}",
    "<": r"\textless{}", ">": r"\textgreater{}", '"': "''", "\u2013": "--", "\u2014": "---",
    "\u2018": "{`}", "\u2019": "'", "\u201c": "``", "\u201d": "''", "ß": r"\ss{}", "ø": r"\o{}", "Ø": r"\O{}",
    "ł": r"\l{}", "Ł": r"\L{}", "æ": r"\ae{}", "Æ": r"\AE{}", "œ": r"\oe{}", "\u0131": r"\i{}", "\u2212": "$-$",
    "\u00d7": r"$\times$", "±": r"$\pm$", "≤": r"$\leq$", "≥": r"$\geq$", "≈": r"$\approx$", "→": r"$\to$",
    "☉": r"$\odot$", "⊙": r"$\odot$", "∞": r"$\infty$", "°": r"$^\circ$", "²": "$^2$", "³": "$^3$",
    **{
        unicodedata.lookup(f"GREEK {'CAPITAL' if word.istitle() else 'SMALL'} LETTER {word}".replace("mbd", "md")):
        f"$\\{word}$" for word in _GREEK
    },
}  # fmt: skip
_MARKS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)


def latex_symbol(name: str) -> str:
    """The maths for a variable or a parameter, without dollars. LaTeX and mathtext both read it.

    The first word is the symbol, the other words and the index go below it, and what stands before a dot goes above.
    """
    *owners, own = name.split(".")
    own, _, index = own.removesuffix("]").partition("[")
    words = [word for word in _ABBREVIATIONS.get(own, own).split("_") if word] or [own]
    operator = ""
    if len(words) > 1 and words[0] in _OPERATORS:
        operator = _OPERATORS[words.pop(0)] + r"\,"
    accent = words.pop() if len(words) > 1 and words[-1] in _ACCENTS else None
    head, *below = _numbered(words[0])
    below += [*words[1:], *filter(None, [index])]
    letter = latex_name(head) if head == "tilt" and not operator else _word(head)
    symbol = f"\\{accent}{{{letter}}}" if accent else letter
    symbol += f"_{{{','.join(map(_word, below))}}}" if below else ""
    symbol += f"^{{{','.join(map(latex_name, owners))}}}" if owners else ""
    return operator + symbol


def _numbered(word: str) -> list[str]:
    match = re.fullmatch(r"([A-Za-z]+)([0-9]+)", word)
    return list(match.groups()) if match else [word]


def _word(word: str) -> str:
    if re.fullmatch(r"[A-Za-z]|[0-9]+", word):
        return word
    head, *number = _numbered(word)
    return _WORDS[head] + "".join(number) if head in _WORDS else latex_name(word)


def latex_name(word: str) -> str:
    """The maths for a name as it is spelled, upright."""
    return "\\mathrm{" + (re.sub(r"[^A-Za-z0-9_.]", "?", word).replace("_", r"\_") or "?") + "}"


def latex_text(text: str) -> str:
    """`text` as one line that pdflatex prints without any package. What it has no glyph for is shown by its code."""
    characters = unicodedata.normalize("NFC", " ".join(text.split()))
    return "".join(map(_character, characters))


def _character(character: str) -> str:
    if character in _ESCAPES:
        return _ESCAPES[character]
    if " " <= character <= "~":
        return character
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in _MARKS:
        return f"\\{_MARKS[marks[0]]}{{{letter}}}"
    plain = unicodedata.normalize("NFKC", character)
    return "".join(map(_character, plain)) if plain != character else f"{{[}}U+{ord(character):04X}{{]}}"
