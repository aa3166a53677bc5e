"""Turns an expression of the syntax tree into a number's graph or a distribution."""

import math
from collections.abc import Callable
from dataclasses import fields, replace
from functools import reduce
from itertools import islice, pairwise
from typing import cast

from popdsl.algebra import build, distributions
from popdsl.algebra.build import ONE, less, less_equal, mul, opposite, substitute, symbol, truth, unequal
from popdsl.algebra.cosmology import COSMOLOGIES
from popdsl.algebra.density import ARGUMENT, pdf
from popdsl.algebra.distributions import Choice, Distribution, Mixture, Shaped
from popdsl.algebra.families import FAMILIES, Flat
from popdsl.algebra.functions import CONSTANTS, FUNCTIONS, bspline, bspline_demand
from popdsl.algebra.graph import Node
from popdsl.algebra.variables import INDEXED, VARIABLES, variables_of
from popdsl.language import syntax
from popdsl.language.diagnostics import ModelError, Span, error
from popdsl.language.expansion import Expansion, Pending, all_of
from popdsl.language.limits import MAX_DISTRIBUTION_PARTS, MAX_VECTOR
from popdsl.language.names import BUILT_IN, JOINT_PRIORS, joint_prior, unknown_name
from popdsl.language.scope import Declared, DeclaredFunction, Known, Meaning, Scope, Vector

# Stands for the variable of a distribution until a `~` says which that is.
SUBJECT = symbol("~")

_COMPARISONS: dict[str, Callable[[Node, Node], Node]] = {
    "<": less,
    "<=": less_equal,
    ">": lambda a, b: less(b, a),
    ">=": lambda a, b: less_equal(b, a),
    "==": lambda a, b: opposite(unequal(a, b)),
    "!=": unequal,
}


class Translator(Expansion):
    def __init__(self, quiet_about: Callable[[str], bool] = lambda name: False) -> None:
        """`quiet_about` tells which names may be unknown only because of an error that is already reported."""
        super().__init__()
        self.quiet_about = quiet_about
        self.called: set[DeclaredFunction] = set()
        self._resolved: dict[Declared, tuple[Meaning, list[Pending]] | ModelError] = {}

    def number(self, expression: syntax.Expression, scope: Scope) -> Node:
        meaning = self.meaning(expression, scope)
        if isinstance(meaning, tuple):
            raise error(expression.span, "expected a number, found a vector", "pick an element, as in `c[1]`")
        if not isinstance(meaning, Node):
            help = "to multiply a distribution write `D times f`; to add several, `mix { weight: D ... }`"
            raise error(expression.span, "expected a number, found a distribution", help)
        return meaning

    def numbers(self, expressions: tuple[syntax.Expression, ...], scope: Scope) -> list[Node]:
        return all_of([lambda e=e: self.number(e, scope) for e in expressions])

    def distribution(self, expression: syntax.Expression, scope: Scope) -> Distribution:
        meaning = self.meaning(expression, scope)
        if not isinstance(meaning, Shaped | Choice):
            help = "write `Density(...)` for a shape of your own, or `=` to fix a parameter"
            raise error(expression.span, f"expected a distribution, found a {_kind(meaning)}", help)
        return meaning

    def meaning(self, expression: syntax.Expression, scope: Scope) -> Meaning:
        with self.step(expression.span):
            meaning = getattr(self, f"_{type(expression).__name__.lower()}")(expression, scope)
        if isinstance(meaning, Shaped | Choice):
            budget = 5 * MAX_DISTRIBUTION_PARTS
            if next(islice(distributions.expressions(meaning), budget, None), None) is not None:
                raise error(
                    expression.span, f"a distribution may have about {MAX_DISTRIBUTION_PARTS} parts at most"
                )
        return meaning

    def weights(
        self, arms: tuple[syntax.Arm, ...] | tuple[syntax.JointArm, ...], span: Span, scope: Scope
    ) -> tuple[Node, ...]:
        """The weight of each arm, with `else:` taking what the others leave."""
        if not arms:
            raise error(span, "this `mix` has no arms", "write one `weight: distribution` on each line")
        for arm in arms[:-1]:
            if arm.weight is None:
                raise error(arm.span, "`else:` must be the last arm of a `mix`")
        weights = tuple(self.numbers(tuple(arm.weight for arm in arms if arm.weight), scope))
        if arms[-1].weight is None:
            weights += (distributions.remainder(weights),)
        spans = [(arm.weight or arm).span for arm in arms] + [span]
        for demand, place in zip(distributions.weight_demands(weights), spans, strict=True):
            self.demand([demand], place, scope)
        return weights

    def resolve(self, declared: Declared) -> Meaning:
        if declared not in self._resolved:
            try:
                with self._entering(declared), self.collecting() as pending:
                    meaning = self._value(declared)
                self._resolved[declared] = meaning, list(dict.fromkeys(pending))
            except ModelError as fault:
                self._resolved[declared] = fault
        outcome = self._resolved[declared]
        if isinstance(outcome, ModelError):
            raise outcome
        self.pending += outcome[1]
        return outcome[0]

    def group(self, declared: Declared, count: int | None = None) -> Vector:
        """The parameters that stand before the same `~`, or the first `count` of them."""
        values = [member and self.resolve(member) for member in declared.group[:count]]
        if None in values:
            raise ModelError([])  # an unknown name, which is reported already
        if not all(isinstance(value, Node) for value in values):
            raise error(declared.name.span, "a vector cannot share a joint prior with other parameters")
        return cast(Vector, tuple(values))

    def _unknown(self, declared: Declared) -> Node | Vector:
        """The last parameter of a `Dirichlet` is what the others leave."""
        name, call = declared.full_name or declared.name.text, joint_prior(declared.expression)
        sums_to_one = call and call.name.text == "Dirichlet"
        if declared.size:
            elements = tuple(symbol(f"{name}[{index + 1}]") for index in range(self._length(*declared.size)))
            return (*elements[:-1], distributions.remainder(elements[:-1])) if sums_to_one else elements
        if sums_to_one and declared.position == len(declared.group) - 1:
            return distributions.remainder(self.group(declared, -1))
        return symbol(name)

    def _length(self, expression: syntax.Expression, scope: Scope) -> int:
        length = self.number(expression, scope)
        if not length.is_constant or length.value not in range(1, MAX_VECTOR + 1):
            raise error(
                expression.span, f"the length of a vector must be a fixed whole number from 1 to {MAX_VECTOR}"
            )
        self._steps += int(length.value)
        return int(length.value)

    def _value(self, declared: Declared) -> Meaning:
        expression = declared.expression
        if declared.is_free or expression is None:
            return self._unknown(declared)
        meaning = self.meaning(expression, declared.scope)
        if declared.size:
            length = self._length(*declared.size)
            if isinstance(meaning, tuple) and len(meaning) == length:
                return meaning
            if not isinstance(meaning, Node) or variables_of(meaning):
                raise error(
                    expression.span, f"`=` fixes this vector to one number, or to a vector of {length}"
                )
            return (meaning,) * length
        if declared.is_parameter and not isinstance(meaning, Node):
            raise error(expression.span, "`=` fixes a parameter to a number", "write `~` to give it a prior")
        if declared.is_parameter and isinstance(meaning, Node) and (variables := variables_of(meaning)):
            message = f"the parameter `{declared.name.text}` cannot depend on the variable `{min(variables)}`"
            raise error(expression.span, message, "name an expression of variables with `let`")
        return meaning

    def _branch(self, condition: Node, expression: syntax.Expression, scope: Scope) -> Meaning:
        with self.collecting() as pending:
            meaning = self.meaning(expression, scope)
        self.pending += [replace(entry, when=mul(entry.when, condition)) for entry in pending]
        return meaning

    def unknown(self, name: syntax.Name, scope: Scope, kind: str) -> ModelError:
        if self.quiet_about(name.text.rpartition(".")[2]):
            return ModelError([])
        return unknown_name(name, scope, kind)

    def _number(self, node: syntax.Number, scope: Scope) -> Node:
        return build.lift(node.value)

    def _group(self, node: syntax.Group, scope: Scope) -> Meaning:
        return self.meaning(node.inner, scope)

    def _name(self, node: syntax.Name, scope: Scope) -> Meaning:
        match scope.find(node.text):
            case Known(meaning):
                return meaning
            case Declared() as declared:
                return self.resolve(declared)
            case None if node.text in VARIABLES | CONSTANTS:
                return (VARIABLES | CONSTANTS)[node.text]
            case None if node.text not in BUILT_IN:
                raise self.unknown(node, scope, "name")
        raise error(node.span, f"`{node.text}` needs arguments", f"write `{node.text}(...)`")

    def _index(self, node: syntax.Index, scope: Scope) -> Node:
        index, binding = self.number(node.index, scope), scope.find(node.name.text)
        is_variable = node.name.text in INDEXED and not (
            isinstance(binding, Known) and isinstance(binding.meaning, tuple)
        )
        if not is_variable:
            vector = self._name(node.name, scope)
            if not isinstance(vector, tuple):
                raise error(node.name.span, "an index goes only after `m`, `chi`, `cos_tilt` or a vector")
            if not index.is_constant or index.value not in range(1, len(vector) + 1):
                raise error(
                    node.index.span, f"an index of this vector must be a whole number from 1 to {len(vector)}"
                )
            return vector[int(index.value) - 1]
        if not index.is_constant or index.value not in (1, 2):
            raise error(node.index.span, "an index must be 1 or 2", "1 is the heavier black hole")
        return VARIABLES[f"{node.name.text}{int(index.value)}"]

    def _unary(self, node: syntax.Unary, scope: Scope) -> Node:
        operand = self.number(node.operand, scope)
        return (
            opposite(operand) if node.operator == "not" else mul(-1 if node.operator == "-" else 1, operand)
        )

    def _chain(self, node: syntax.Chain, scope: Scope) -> Node:
        operands = self.numbers(node.operands, scope)
        first, following = operands[0], list(zip(node.operators, operands[1:], strict=True))
        match node.operators[0]:
            case "or":
                return build.either(*operands)
            case "and":
                return mul(*map(truth, operands))
            case "+" | "-":
                return build.add(first, *(build.negate(x) if sign == "-" else x for sign, x in following))
            case "*" | "/":
                parts = [first, *(build.power(x, -1) if sign == "/" else x for sign, x in following)]
                # Constants go first, so that 0 / 0 is NaN: in a product, 0 masks everything.
                constants, others = build.partition(parts, lambda part: part.is_constant)
                return mul(math.prod(part.value for part in constants), *others)
            case "^":
                return reduce(build.power, operands)
        pairs = zip(node.operators, pairwise(operands), strict=True)
        return mul(*(_COMPARISONS[operator](a, b) for operator, (a, b) in pairs))

    def _conditional(self, node: syntax.Conditional, scope: Scope) -> Meaning:
        if isinstance(node.otherwise, syntax.Times | syntax.Within):
            word = "times" if isinstance(node.otherwise, syntax.Times) else "in"
            help = f"add parentheses: `(if c then A else B) {word} ...` or `if c then A else (B {word} ...)`"
            raise error(
                node.otherwise.span, f"`{word}` after an `if` could act on one branch or on both", help
            )
        condition = truth(self.number(node.condition, scope))
        then, otherwise = all_of([
            lambda: self._branch(condition, node.then, scope),
            lambda: self._branch(opposite(condition), node.otherwise, scope),
        ])  # fmt: skip
        if "vector" in (_kind(then), _kind(otherwise)):
            raise error(node.span, "an `if` cannot pick a vector", "pick between the expressions that use it")
        if isinstance(then, Node) != isinstance(otherwise, Node):
            raise error(node.span, "one branch of this `if` is a number and the other a distribution")
        if isinstance(then, Node):
            return build.where(condition, then, otherwise)
        if condition.is_constant:
            return then if condition is ONE else otherwise
        return Choice(condition, then, otherwise)

    def _within(self, node: syntax.Within, scope: Scope) -> Distribution:
        with self.collecting() as pending:
            inner = self.distribution(node.distribution, scope)
        low, high = self.numbers((node.low, node.high), scope)
        inside = mul(less_equal(low, SUBJECT), less_equal(SUBJECT, high))
        self.pending += [replace(p, when=mul(p.when, inside)) if p.pointwise else p for p in pending]
        self.demand([distributions.limit_demand(low)], node.low.span, scope)
        self.demand([distributions.limit_demand(high)], node.high.span, scope)
        return distributions.truncated(inner, low, high)

    def _times(self, node: syntax.Times, scope: Scope) -> Distribution:
        inner, factor = all_of([
            lambda: self.distribution(node.distribution, scope),
            lambda: self.number(node.factor, scope),
        ])  # fmt: skip
        return self._multiplied(inner, factor, node.factor.span, scope)

    def _multiplied(self, inner: Distribution, factor: Node, span: Span, scope: Scope) -> Distribution:
        reached = distributions.possible(inner, SUBJECT)
        self.pending.append(Pending(distributions.factor_demand(factor), span, scope.used_at, reached, True))
        return distributions.multiplied(inner, factor)

    def _mix(self, node: syntax.Mix, scope: Scope) -> Distribution:
        weights, *arms = all_of([
            lambda: self.weights(node.arms, node.span, scope),
            *(lambda arm=arm: self.distribution(arm.distribution, scope) for arm in node.arms),
        ])  # fmt: skip
        return Shaped(Mixture(weights, tuple(arms)))

    def _call(self, node: syntax.Call, scope: Scope) -> Meaning:
        name, binding = node.name.text, scope.find(node.name.text)
        if isinstance(binding, DeclaredFunction):
            return self._expand(binding, node, scope)
        if name in FUNCTIONS:
            arguments = self.arguments(node, FUNCTIONS[name].arguments, scope)
            self.demand(FUNCTIONS[name].demands(*arguments), node.span, scope)
            return FUNCTIONS[name].build(*arguments)
        if name in FAMILIES:
            family = FAMILIES[name](
                *self.arguments(node, tuple(f.name for f in fields(FAMILIES[name])), scope)
            )
            self.demand(family.demands(), node.span, scope)
            self.demand(list(map(distributions.limit_demand, family.support())), node.span, scope)
            return Shaped(family)
        if name == "Density":
            (shape,) = self.arguments(node, ("shape",), scope)
            return self._multiplied(Shaped(Flat()), shape, node.arguments[0].span, scope)
        if name in ("pdf", "bspline"):
            return self._pdf(node, scope) if name == "pdf" else self._bspline(node, scope)
        if name in JOINT_PRIORS:
            help = f"write `param a, b, c ~ {name}(...)` or `param c[n] ~ {name}(...)`"
            raise error(node.span, f"`{name}` can only be the whole prior of several parameters", help)
        if name in COSMOLOGIES:
            raise error(node.span, f"`{name}` belongs straight after `cosmology`")
        if binding or name in BUILT_IN:
            raise error(node.name.span, f"`{name}` is not a function", "write `*` to multiply")
        raise self.unknown(node.name, scope, "function")

    def _pdf(self, node: syntax.Call, scope: Scope) -> Node:
        _check_count(node, ("distribution", "x"))
        with self.collecting() as pending:
            written = self.distribution(node.arguments[0], scope)
        x = self.number(node.arguments[1], scope)
        self.pending += [replace(entry, when=substitute(entry.when, {SUBJECT: x})) for entry in pending]

        def in_argument(factor: Node) -> Node:
            if x.op == "symbol":
                return substitute(factor, {x: ARGUMENT})
            if variables_of(x) & factor.free:
                message = "a shape of your own inside `pdf` needs a plain variable to be a function of"
                raise error(
                    node.arguments[1].span, message, "pass a variable such as `m2`, not an expression"
                )
            return factor

        distribution = distributions.rewritten(written, lambda part: part, in_argument)
        self.demand(
            [distributions.integrability_demand(distribution, ARGUMENT)], node.arguments[0].span, scope
        )
        return pdf(distribution, x)

    def _bspline(self, node: syntax.Call, scope: Scope) -> Node:
        _check_count(node, ("x", "coefficients", "low", "high"))
        x, low, high = self.numbers((node.arguments[0], *node.arguments[2:]), scope)
        coefficients = self.meaning(node.arguments[1], scope)
        if not isinstance(coefficients, tuple) or len(coefficients) < 4:
            help = "declare one with `param c[10] ~ RandomWalk(2, 1, 5)`"
            raise error(node.arguments[1].span, "expected a vector of at least 4 coefficients", help)
        self._steps += len(coefficients)
        self.demand([bspline_demand(low, high)], node.span, scope)
        return bspline(x, coefficients, low, high)

    def arguments(self, node: syntax.Call, names: tuple[str, ...], scope: Scope) -> list[Node]:
        _check_count(node, names)
        return self.numbers(node.arguments, scope)

    def _expand(self, function: DeclaredFunction, node: syntax.Call, scope: Scope) -> Meaning:
        _check_count(node, tuple(name.text for name in function.definition.arguments))
        values = all_of([lambda e=e: self.meaning(e, scope) for e in node.arguments])
        return self.call(function, values, scope.used_at or node.span)

    def call(self, function: DeclaredFunction, values: list[Meaning], used_at: Span | None) -> Meaning:
        names = [name.text for name in function.definition.arguments]
        inner = Scope(function.scope, dict(zip(names, map(Known, values), strict=True)), used_at=used_at)
        self.called.add(function)
        with self._entering(function):
            return self.meaning(function.definition.expression, inner)


def _kind(meaning: Meaning) -> str:
    return (
        "number" if isinstance(meaning, Node) else "vector" if isinstance(meaning, tuple) else "distribution"
    )


def _check_count(node: syntax.Call, names: tuple[str, ...]) -> None:
    given, open_ended = len(node.arguments), names[-1:] == ("...",)
    wanted = len(names) - open_ended
    if given < wanted or (given > wanted and not open_ended):
        count = f"{'at least ' * open_ended}{wanted} argument{'s' * (wanted != 1)}"
        help = f"write `{node.name.text}({', '.join(names)})`"
        if given > wanted and node.name.text in FAMILIES:
            help += "; a range goes after it, as `in [low, high]`"
        raise error(node.span, f"`{node.name.text}` takes {count}, not {given}", help)
