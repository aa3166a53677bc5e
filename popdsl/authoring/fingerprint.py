"""A hash of what a model means. Papers quote it, so the rules here can be extended but never changed."""

import hashlib
import json
from collections.abc import Iterable, Mapping

from popdsl.algebra.variables import INDEXED
from popdsl.authoring.outline import Definition, Definitions, Outline, content, definitions_of, drawn_with
from popdsl.language import syntax
from popdsl.language.declarations import Body, Placed
from popdsl.language.diagnostics import error
from popdsl.language.limits import MAX_EXPANSION, MAX_NESTING
from popdsl.language.program import Program
from popdsl.language.scope import Declared, DeclaredFunction, Scope

LENGTH = 16
_COMMUTATIVE = {"+", "*", "and", "or", "==", "!="}
_MIRRORED = {">": "<", ">=": "<="}


def _hash(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def _number(value: float) -> str:
    return _hash("number", value.hex())


def _binary(operator: str, left: str, right: str) -> str:
    if operator in _MIRRORED:
        return _hash(_MIRRORED[operator], right, left)
    return _hash(operator, *(sorted([left, right]) if operator in _COMMUTATIVE else [left, right]))


class Digests:
    """Hashes of the parts of a model. A `let`, a `fn` or a fixed parameter counts as what it stands for."""

    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        self._known: dict[Definition, str] = {}
        self._depth = self._steps = 0
        # In the checker's order, so that a long chain of names recurses no deeper here than there.
        for declared in outline.declarations.declared:
            self.definition(declared)

    def model(self) -> str:
        outline = self.outline
        shared = self.body(outline.top)
        return _hash(
            sorted(self.prior(parameter) for parameter in outline.parameters if parameter.is_free),
            sorted({self.expression(*reading) for reading in outline.requirements}),
            sorted(sorted(shared + self.body(body)) for body in outline.channels.values() or [Body()]),
            [self.expression(*reading) for reading in outline.cosmologies],
            sorted({self.expression(guard, Scope()) for guard in outline.guards}),
        )[:LENGTH]

    def prior(self, parameter: Declared) -> str:
        members = [self.definition(entry) for entry in drawn_with(parameter)]
        return _hash("prior", parameter.full_name, members, [self.expression(*r) for r in content(parameter)])

    def body(self, body: Body) -> list[str]:
        return [
            *map(self.density, body.densities),
            *(self.joint_mix(*mix) for mix in body.mixes),
            *(_hash("evolution", self.expression(p.statement.expression, p.scope)) for p in body.evolutions),
            *(_hash("rate", self.definition(rate)) for rate in body.rates),
        ]

    def density(self, placed: Placed[syntax.Density]) -> str:
        parts = *placed.statement.targets, placed.statement.distribution
        return _hash("density", [self.expression(part, placed.scope) for part in parts])

    def joint_mix(self, placed: Placed[syntax.JointMix], bodies: list[Body]) -> str:
        weights = [
            self.expression(a.weight, placed.scope) if a.weight else "else" for a in placed.statement.arms
        ]
        return _arms(weights, (_hash(sorted(self.body(body))) for body in bodies))

    def definition(self, definition: Definition) -> str:
        if definition not in self._known:
            if isinstance(definition, DeclaredFunction):
                count = len(definition.definition.arguments)
                digest = _hash("fn", count, self._call(definition, [_hash(place) for place in range(count)]))
            elif definition.is_free or definition.expression is None:
                digest = _hash("parameter", definition.full_name)
            else:
                value, *size = (self.expression(*reading) for reading in content(definition))
                digest = _hash("vector", value, *size) if size else value
            self._known[definition] = digest
        return self._known[definition]

    def _call(self, function: DeclaredFunction, values: list[str]) -> str:
        names = [name.text for name in function.definition.arguments]
        arguments = dict(zip(names, values, strict=False))
        return self.expression(function.definition.expression, function.scope, arguments)

    def expression(self, node: syntax.Expression, scope: Scope, arguments: Mapping[str, str] = {}) -> str:
        # The checker cannot follow an uncalled function all the way, so its limits are kept here too.
        self._steps = self._steps + 1 if self._depth else 0
        if self._steps > 2 * MAX_EXPANSION or self._depth > MAX_NESTING + 2:
            raise error(node.span, "this expands without end, or past the limits on a model's size")
        self._depth += 1
        digest = self._expression(node, scope, arguments)
        self._depth -= 1
        return digest

    def _expression(self, node: syntax.Expression, scope: Scope, arguments: Mapping[str, str]) -> str:
        def of(*parts: syntax.Expression) -> list[str]:
            return [self.expression(part, scope, arguments) for part in parts]

        match node:
            case syntax.Number():
                return _number(node.value)
            case syntax.Name() if node.text in arguments:
                return arguments[node.text]
            case syntax.Name():
                found = self.outline.lookup(node, scope)
                return self.definition(found) if found else _hash("built-in", node.text)
            case syntax.Index() if node.name.text in INDEXED:
                (index,), name = of(node.index), node.name.text
                if name not in arguments and (plain := {_number(1.0): 1, _number(2.0): 2}.get(index)):
                    return _hash("built-in", f"{name}{plain}")
                return _hash("index", name, arguments.get(name), index)  # the argument may be a vector
            case syntax.Index():
                return _hash("index", of(node.name, node.index))
            case syntax.Call():
                found = self.outline.lookup(node.name, scope)
                if isinstance(found, DeclaredFunction):
                    return self._call(found, of(*node.arguments))
                return _hash("call", node.name.text, of(*node.arguments))
            case syntax.Group():
                return of(node.inner)[0]
            case syntax.Unary():
                return _hash("unary", node.operator, of(node.operand))
            case syntax.Chain():
                return _chain(node.operators, of(*node.operands))
            case syntax.Conditional():
                return _hash("if", of(node.condition, node.then, node.otherwise))
            case syntax.Times():
                return _hash("times", of(node.distribution, node.factor))
            case syntax.Within():
                return _hash("in", of(node.distribution, node.low, node.high))
        assert isinstance(node, syntax.Mix)
        weights = [of(arm.weight)[0] if arm.weight else "else" for arm in node.arms]
        return _arms(weights, of(*(arm.distribution for arm in node.arms)))


def _chain(operators: tuple[str, ...], operands: list[str]) -> str:
    if operators[0][0] in "<>=!":  # a < b < c is a < b and b < c
        operands = list(map(_binary, operators, operands, operands[1:]))
        operators = ("and",) * (len(operands) - 1)
    digest = operands[0]
    for operator, operand in zip(operators, operands[1:], strict=True):
        digest = _binary(operator, digest, operand)
    return digest


def _arms(weights: list[str], arms: Iterable[str]) -> str:
    return _hash("mix", sorted(zip(weights, arms, strict=True)))


def model_fingerprint(outline: Outline) -> str:
    return Digests(outline).model()


def library_fingerprints(program: Program) -> dict[str, str]:
    """Of each component and function of a checked file. The names of fixed parameters count, since `use` sets them."""
    fingerprints, definitions = {}, Definitions(program)
    for definition in definitions_of(program):
        digests = Digests(definitions.outline(definition))
        if isinstance(definition, syntax.Fn):
            function = digests.outline.lookup(definition.name, digests.outline.declarations.root)
            assert function
            digest = digests.definition(function)
        else:
            settable = [[entry.full_name, digests.definition(entry)] for entry in digests.outline.parameters]
            digest = _hash(digests.model(), sorted(settable))
        fingerprints[definition.name.text] = digest[:LENGTH]
    return fingerprints
