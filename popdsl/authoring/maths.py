"""Expressions and distributions as LaTeX formulas."""

import re
from collections import Counter
from collections.abc import Mapping
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

from popdsl.algebra.variables import INDEXED, VARIABLES
from popdsl.authoring.line_breaks import BREAK, PRODUCT_BREAK, deeper, stacked, unbroken, width
from popdsl.authoring.outline import Definition, Outline
from popdsl.authoring.tree import ungrouped
from popdsl.language import syntax
from popdsl.language.names import BUILT_IN
from popdsl.language.scope import DeclaredFunction, Scope
from popdsl.language.symbols import latex_name, latex_symbol

_SPELLINGS = {
    "Uniform": r"\mathcal{U}", "LogUniform": r"\mathcal{LU}", "Normal": r"\mathcal{N}", "LogNormal": r"\mathcal{LN}",
    "PowerLaw": r"\mathcal{P}", "BrokenPowerLaw": r"\mathcal{BP}", "log": r"\ln", "log10": r"\log_{10}",
    **{name: f"\\{name}" for name in ("exp", "tanh", "sin", "cos", "min", "max")},
}  # fmt: skip
_RELATIONS = {"<=": r"\le", ">=": r"\ge", "==": "=", "!=": r"\ne", "and": r"\land", "or": r"\lor"}
_WIDEST_FRACTION = 45
_SIGNS = ("{+}", "{-}")  # the braces keep one that starts a line from being spaced as an operator


class Level(IntEnum):
    """How tightly a formula holds together."""

    CASES = 0
    SUM = 1
    PRODUCT = 2
    POWER = 3
    ATOM = 4


class Formula(NamedTuple):
    text: str
    level: Level = Level.ATOM
    is_normalised: bool = True  # of a distribution

    def at(self, level: Level) -> str:
        return self.text if self.level >= level else bracketed(self.text)


def bracketed(text: str, left: str = "(", right: str = ")") -> str:
    """Brackets of a fixed size, which unlike `\\left` may close on a later line."""
    size = "bigg" if re.search(r"\\frac|\\begin|\\prod", text) else "big" if "(" in text else ""
    before, after = (f"\\{size}{side}" if size else "" for side in "lr")
    return f"{before}{left}{deeper(text)}{after}{right}"


def listed(texts: list[str]) -> str:
    return f",{BREAK} ".join(map(deeper, texts))


def product(*factors: Formula) -> Formula:
    if len(factors) == 1:
        return factors[0]
    texts = [deeper(factor.at(Level.PRODUCT)) for factor in factors]
    return Formula(texts[0] + "".join(_between(*pair) + pair[1] for pair in pairwise(texts)), Level.PRODUCT)


def _between(left: str, right: str) -> str:
    """Factors stand side by side, unless two numbers or two words would run together."""
    if right[0].isdigit():
        return rf"{BREAK} \times "
    is_word = any(text.startswith(r"\mathrm") and "(" not in text for text in (left, right))
    return rf"{BREAK} \cdot " if is_word else rf"\,{PRODUCT_BREAK}"


def total(terms: list[tuple[str, Formula]]) -> Formula:
    """Terms with their signs. The first sign is not shown."""
    (_, first), *others = terms
    rest = (
        f"{BREAK} {sign} {deeper(term.at(Level.PRODUCT if sign == '-' or term.text.startswith(_SIGNS) else Level.SUM))}"
        for sign, term in others
    )
    return Formula(deeper(first.at(Level.SUM)) + "".join(rest), Level.SUM) if others else first


def applied(head: str, *parts: list[str]) -> Formula:
    """f(a, b | c, d)"""
    return Formula(head + bracketed(r" \mid ".join(listed(part) for part in parts if part)))


class Maths:
    """Writes the formulas of one model, and notes which notation they need."""

    def __init__(self, outline: Outline, fixed_symbols: Mapping[str, str] = {}) -> None:
        self.outline, self._fixed_symbols = outline, fixed_symbols
        self.notation: set[str] = set()
        self._in_script = False
        self._prefix = f"{next(iter(outline.channels))}." if len(outline.channels) == 1 else ""
        labels = {*VARIABLES, *map(outline.label, outline.declarations.declared)}
        self._uses = Counter(latex_symbol(label.removeprefix(self._prefix)) for label in labels)

    def symbol(self, definition: Definition, index: str = "") -> str:
        """Names that would get the same symbol are spelled out."""
        label = self.outline.label(definition)
        name, prime = label.removeprefix(self._prefix).rstrip("'"), "'" * label.endswith("'")
        symbol = latex_symbol(name)
        is_wordy = isinstance(definition, DeclaredFunction) and symbol.startswith(r"\mathrm")
        if is_wordy or self._uses[symbol] > 1:
            symbol = latex_name(label.rstrip("'"))
        elif index.isalnum():
            symbol, index = latex_symbol(f"{name}[{index}]"), ""
        symbol = f"{{{symbol}}}{prime}" if prime else symbol
        return f"{{{symbol}}}_{{{index}}}" if index else symbol

    def texts(self, nodes: tuple[syntax.Expression, ...], scope: Scope) -> list[str]:
        return [self.value(node, scope).text for node in nodes]

    def value(self, node: syntax.Expression, scope: Scope) -> Formula:
        node = ungrouped(node)
        match node:
            case syntax.Number():
                return _number(node.span.text)
            case syntax.Name():
                found = self.outline.lookup(node, scope)
                plain = self._fixed_symbols.get(node.text) or latex_symbol(node.text)
                return _symbol(self.symbol(found) if found else plain)
            case syntax.Index():
                return self._indexed(node, scope)
            case _ if _is_condition(node):
                return self._indicator(self.condition(node, scope))
            case syntax.Unary():
                operand = self.value(node.operand, scope).at(Level.PRODUCT)
                return Formula(f"{{{node.operator}}}{operand}", Level.SUM)
            case syntax.Chain():
                return self._arithmetic(node, scope)
            case syntax.Conditional():
                return self._cases(node, scope, None)
            case syntax.Call() if not self._is_distribution(node, scope):
                return self._call(node, scope)
        return self.normalised(node, scope, [r"\cdot"])

    def condition(self, node: syntax.Expression, scope: Scope) -> str:
        node = ungrouped(node)
        if not _is_condition(node):
            return self.value(node, scope).at(Level.SUM) + r" \ne 0"
        if isinstance(node, syntax.Unary):
            return r"\lnot" + bracketed(self.condition(node.operand, scope))
        assert isinstance(node, syntax.Chain)
        if node.operators[0] in ("and", "or"):
            parts = [(self.condition(part, scope), _is_logic(ungrouped(part))) for part in node.operands]
            texts = [bracketed(text) if is_compound else text for text, is_compound in parts]
        else:
            texts = [self.value(part, scope).at(Level.SUM) for part in node.operands]
        signs = ["", *(f"{BREAK} {_RELATIONS.get(sign, sign)} " for sign in node.operators)]
        return "".join(sign + deeper(text) for sign, text in zip(signs, texts, strict=True))

    def distribution(self, node: syntax.Expression, scope: Scope, at: list[str]) -> Formula:
        """The density at the symbols `at`, perhaps only up to a constant."""
        node = ungrouped(node)
        match node:
            case syntax.Call() if node.name.text == "Density":
                return self.value(node.arguments[0], scope)._replace(is_normalised=False)
            case syntax.Call() if self.is_named(node, scope):
                return applied(self._head(node.name.text), at, self.texts(node.arguments, scope))
            case syntax.Within() if self.is_named(node, scope):
                inner = ungrouped(node.distribution)
                assert isinstance(inner, syntax.Call)
                limits = ", ".join(self.script(end, scope) for end in (node.low, node.high))
                return applied(
                    f"{self._head(inner.name.text)}_{{[{limits}]}}", at, self.texts(inner.arguments, scope)
                )
            case syntax.Within():
                low, high = (self.value(end, scope).at(Level.SUM) for end in (node.low, node.high))
                factor = self._indicator(rf"{low} \le {', '.join(at)} \le {high}")
                return product(self.distribution(node.distribution, scope, at), factor)._replace(
                    is_normalised=False
                )
            case syntax.Times():
                parts = self.distribution(node.distribution, scope, at), self.value(node.factor, scope)
                return product(*parts)._replace(is_normalised=False)
            case syntax.Mix():
                arms = [self.normalised(arm.distribution, scope, at) for arm in node.arms]
                return self.mixture([arm.weight for arm in node.arms], scope, arms)
            case syntax.Conditional():
                return self._cases(node, scope, at)
        return applied(self.value(node, scope).text, at)

    def normalised(self, node: syntax.Expression, scope: Scope, at: list[str]) -> Formula:
        return self.enclosed(self.distribution(node, scope, at))

    def enclosed(self, density: Formula) -> Formula:
        if density.is_normalised:
            return density
        self.notation.add("normalised")
        return Formula(bracketed(density.text, r"\langle ", r"\rangle "))

    def mixture(self, weights: list[syntax.Expression | None], scope: Scope, arms: list[Formula]) -> Formula:
        stated = [self.value(weight, scope) for weight in weights if weight]
        remainder = total([("+", Formula("1")), *(("-", weight) for weight in stated)])
        return total([("+", product(*pair)) for pair in zip([*stated, remainder], arms, strict=False)])

    def is_named(self, node: syntax.Expression, scope: Scope) -> bool:
        """Whether it is a built-in distribution, at most truncated."""
        node = ungrouped(node)
        node = ungrouped(node.distribution) if isinstance(node, syntax.Within) else node
        return (
            isinstance(node, syntax.Call)
            and self._is_distribution(node, scope)
            and node.name.text != "Density"
        )

    def _is_distribution(self, node: syntax.Call, scope: Scope) -> bool:
        return BUILT_IN.get(node.name.text) == "distribution" and not scope.find(node.name.text)

    def _head(self, name: str) -> str:
        self.notation.add(name)
        return _SPELLINGS.get(name) or latex_name(name)

    def _indicator(self, condition: str) -> Formula:
        self.notation.add("indicator")
        return Formula(r"\mathbf{1}" + bracketed(condition, "[", "]"))

    def script(self, node: syntax.Expression, scope: Scope) -> str:
        outer, self._in_script = self._in_script, True
        text = self.value(node, scope).text
        self._in_script = outer
        return re.sub(r"\\big[lr]", "", unbroken(text))

    def _indexed(self, node: syntax.Index, scope: Scope) -> Formula:
        index = self.script(node.index, scope)
        if node.name.text not in INDEXED and (found := self.outline.lookup(node.name, scope)):
            return _symbol(self.symbol(found, index))
        if index.isalnum():
            return _symbol(latex_symbol(f"{node.name.text}[{index}]"))
        return _symbol(f"{{{latex_symbol(node.name.text)}}}_{{{index}}}")

    def _arithmetic(self, node: syntax.Chain, scope: Scope) -> Formula:
        if node.operators == ("^",):
            base, exponent = node.operands
            return Formula(
                f"{self.value(base, scope).at(Level.ATOM)}^{{{self.script(exponent, scope)}}}", Level.POWER
            )
        terms = [
            (sign, self.value(part, scope))
            for sign, part in zip(("*", *node.operators), node.operands, strict=True)
        ]
        if node.operators[0] in "+-":
            return total(terms)
        above, below = ([term for sign, term in terms if sign == wanted] for wanted in "*/")
        if not below:
            return product(*above)
        top, bottom = product(*above), product(*below)
        is_nested = r"\frac" in top.text + bottom.text
        if self._in_script or max(width(top.text), width(bottom.text)) > _WIDEST_FRACTION:
            slashed = f"{deeper(top.at(Level.PRODUCT))}{BREAK} / {deeper(bottom.at(Level.POWER))}"
            return Formula(slashed, Level.SUM)
        # A fraction within a fraction is set smaller, and so are its brackets.
        parts = [part.text.replace(r"\bigg", r"\big") if is_nested else part.text for part in (top, bottom)]
        return Formula(r"\frac{{{}}}{{{}}}".format(*stacked(parts)), Level.POWER)

    def _cases(self, node: syntax.Conditional, scope: Scope, at: list[str] | None) -> Formula:
        values, conditions = [], []
        branch: syntax.Expression = node
        while isinstance(branch, syntax.Conditional):
            values.append(branch.then)
            conditions.append(r"\text{if } " + self.condition(branch.condition, scope))
            branch = ungrouped(branch.otherwise)
        formulas = [
            self.value(value, scope) if at is None else self.normalised(value, scope, at)
            for value in (*values, branch)
        ]
        if self._in_script:
            pairs = zip(formulas, conditions, strict=False)
            choices = "".join(rf"{value.text}\ {condition},\ \text{{else }} " for value, condition in pairs)
            return Formula(bracketed(choices + formulas[-1].text))
        columns = stacked([formula.text for formula in formulas]), stacked([*conditions, r"\text{otherwise}"])
        rows = r" \\ {}".join(f"{value} & {condition}" for value, condition in zip(*columns, strict=True))
        return Formula(rf"\begin{{cases}} {rows} \end{{cases}}", Level.CASES)

    def _call(self, node: syntax.Call, scope: Scope) -> Formula:
        if found := self.outline.lookup(node.name, scope):
            return applied(self.symbol(found), self.texts(node.arguments, scope))
        name, (first, *others) = node.name.text, node.arguments
        match name:
            case "checked":
                return self.value(first, scope)
            case "sqrt":
                return Formula(rf"\sqrt{{{unbroken(self.value(first, scope).text)}}}", Level.POWER)
            case "abs":
                return Formula(bracketed(self.value(first, scope).text, r"\lvert ", r"\rvert "))
            case "pdf":
                return self.normalised(first, scope, self.texts(tuple(others), scope))
        return applied(self._head(name), self.texts(node.arguments, scope))


def _number(text: str) -> Formula:
    digits, _, exponent = text.lower().partition("e")
    digits = "0" * digits.startswith(".") + digits.removesuffix(".")
    if not exponent:
        return Formula(digits)
    power = f"10^{{{'-' * exponent.startswith('-')}{exponent.lstrip('+-0') or 0}}}"
    return (
        Formula(power, Level.POWER) if digits == "1" else Formula(rf"{digits} \times {power}", Level.PRODUCT)
    )


def _symbol(text: str) -> Formula:
    """A symbol with something above it, or an operator before it, cannot take a power as it is."""
    return Formula(text, Level.POWER if re.search(r"[\^']|\\,", text) else Level.ATOM)


def _is_logic(node: syntax.Expression) -> bool:
    return isinstance(node, syntax.Chain) and node.operators[0] in ("and", "or")


def _is_condition(node: syntax.Expression) -> bool:
    if isinstance(node, syntax.Unary):
        return node.operator == "not"
    return isinstance(node, syntax.Chain) and node.operators[0] not in "+-*/^"
