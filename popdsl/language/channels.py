"""Reads the densities of each channel, checks that they fit together, and completes them."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from popdsl.algebra.build import INFINITY, ONE, ZERO, divide, ensure, less, mul, substitute
from popdsl.algebra.closure import total
from popdsl.algebra.distributions import (
    Distribution,
    Shaped,
    expressions,
    factor_demand,
    integrability_demand,
    limits,
    rewritten,
)
from popdsl.algebra.families import Flat
from popdsl.algebra.functions import Demand, not_negative
from popdsl.algebra.graph import Node
from popdsl.algebra.variables import (
    DERIVED,
    EFFECTIVE_SPINS,
    FOLLOWS_FROM,
    INDEXED,
    M1,
    SPINS,
    VARIABLES,
    Z,
    variables_of,
)
from popdsl.language import syntax
from popdsl.language.declarations import Body, Declarations, Placed
from popdsl.language.diagnostics import Diagnostic, Span, error
from popdsl.language.model import Channel, Check, Density, Factor, JointMix, densities, drawing_orders
from popdsl.language.scope import Declared, Scope
from popdsl.language.translator import SUBJECT, Pending

_MASS_HELP = {
    "m1": "add `m1 ~ ...`, or `use` a mass component",
    "m2": "add `m2 ~ ...` or `q ~ ...`, or `use` a mass component",
}


def as_checks(pending: Iterable[Pending], subject: Node = SUBJECT) -> tuple[Check, ...]:
    return tuple(
        Check(demand=p.demand, span=p.span, used_at=p.used_at, when=substitute(p.when, {SUBJECT: subject}))
        for p in dict.fromkeys(pending)
        if p.demand.holds is not ONE
    )


def read_density(
    declarations: Declarations, x: Node, expression: syntax.Expression, scope: Scope, span: Span
) -> Density:
    """The statement `x ~ expression`, for a variable or a parameter."""
    translator = declarations.translator
    with translator.collecting() as pending:
        distribution = translator.distribution(expression, scope)
        translator.demand([integrability_demand(distribution, x)], expression.span, scope)
    density = Density(
        symbol=x, distribution=distribution, checks=as_checks(pending, x), span=span, used_at=scope.used_at
    )
    return _following(density, FOLLOWS_FROM.get(x.value, {}))


def _following(density: Density, relations: dict[Node, Node]) -> Density:
    """With the mass variable that follows from the others written out, it is plain what mentions itself."""
    distribution: Distribution = rewritten(density.distribution, lambda node: substitute(node, relations))
    if any(density.name in node.free for node in expressions(distribution, with_factors=False)):
        through = "".join(f" (`{other.value}` follows from it)" for other in relations)
        message = f"`{density.name}` may mention itself only inside `Density` or after `times`{through}"
        raise error(density.span, message, "write the shape as `Density(...)`")
    return density.model_copy(update={"distribution": distribution})


class ChannelReader:
    def __init__(self, declarations: Declarations) -> None:
        self.declarations, self.translator = declarations, declarations.translator

    def channels(self, whole_file: Span) -> list[Channel]:
        top, written = self.declarations.top, self.declarations.channels
        shared = self.factors(top)
        if written and top.rates:
            help = "give each channel its own `rate`; to share one, declare a `param` here"
            self._report(top.rates[0].name.span, "a top-level `rate` cannot stand beside channels", help)
        if not written:
            return [self._channel(None, whole_file, shared, top)]
        channels = []
        for statement, body in written:
            name, span = statement.name.text, statement.name.span
            if len(written) > 1 and not body.rates and self.declarations.is_whole:
                help = "with several channels each needs one, such as `rate R0 ~ LogUniform(0.01, 100)`"
                self._report(span, f"the channel `{name}` has no `rate`", help)
            whole = replace(body, evolutions=top.evolutions + body.evolutions)
            channels.append(self._channel(name, span, shared + self.factors(body), whole))
        return channels

    def _channel(self, name: str | None, span: Span, factors: list[Factor], body: Body) -> Channel:
        rate, evolution = None, ONE
        whole: tuple[Factor, ...] = ()
        with self.translator.collecting() as pending:
            for declared in body.rates:
                with self.declarations.reporting():
                    rate = self._rate(declared, body.rates[0])
            for placed in body.evolutions:
                with self.declarations.reporting():
                    evolution = self.evolution(placed, body.evolutions[0])
        with self.declarations.reporting():
            whole = self._completed(factors, name, span)
        return Channel(
            name=name, rate=rate, evolution=evolution, factors=whole, checks=as_checks(pending), span=span
        )

    def _rate(self, declared: Declared, first: Declared) -> Node:
        if declared is not first:
            raise error(declared.name.span, "a channel has only one `rate`")
        rate = self.translator.resolve(declared)
        assert isinstance(rate, Node)
        demand = not_negative("a rate", rate)
        self.translator.demand([demand], declared.name.span, declared.scope)
        return mul(rate, ensure(demand.holds))

    def factors(self, body: Body) -> list[Factor]:
        factors: list[Factor] = []
        for placed in body.densities:
            with self.declarations.reporting():
                found = self._densities(placed.statement, placed.scope)
                factors += found
                body.variables += [density.name for density in found]
        for mix, arms in body.mixes:
            read = [self.factors(arm) for arm in arms]
            with self.declarations.reporting():
                factors.append(self._joint_mix(mix, read))
        return factors

    def evolution(self, placed: Placed[syntax.Clause], first: Placed[syntax.Clause]) -> Node:
        expression, scope = placed.statement.expression, placed.scope
        if placed is not first:
            note = ("the other is", first.scope.used_at or first.statement.span)
            help = "one above the channels is shared by all of them"
            raise error(
                scope.used_at or placed.statement.span, "a channel has only one `evolution`", help, note
            )
        shape = self.translator.number(expression, scope)
        if others := variables_of(shape) - {"z"}:
            help = f"make the density of `{min(others)}` depend on `z` instead"
            raise error(expression.span, f"an `evolution` depends on `z` alone, not on `{min(others)}`", help)
        today = substitute(shape, {Z: ZERO})
        usable = Demand(
            "an `evolution` at z = 0",
            today,
            mul(less(0, today), less(today, INFINITY)),
            "positive and finite",
        )
        not_below_zero = replace(factor_demand(shape), subject="an `evolution`")
        self.translator.demand([usable, not_below_zero], expression.span, scope)
        return mul(divide(shape, today), ensure(usable.holds), ensure(not_below_zero.holds))

    def _report(self, span: Span, message: str, help: str, note: tuple[str, Span] | None = None) -> None:
        self.declarations.errors.append(Diagnostic(span, message, help, note))

    def _densities(self, statement: syntax.Density, scope: Scope) -> list[Density]:
        if len(statement.targets) > 2:
            help = "give two a joint density, and the others densities that mention them"
            raise error(statement.targets[2].span, "a joint density has two variables at most", help)
        # m2 is limited by m1, so m1 comes first.
        *outer, y = sorted((self._variable(t, scope) for t in statement.targets), key=lambda x: x is not M1)
        if y in outer:
            raise error(statement.targets[1].span, f"`{y.value}` is listed twice")
        density = read_density(self.declarations, y, statement.distribution, scope, statement.span)
        return _joint(outer[0], density) if outer else [density]

    def _variable(self, target: syntax.Name | syntax.Index, scope: Scope) -> Node:
        if (
            isinstance(target, syntax.Index)
            and target.name.text not in INDEXED
            and scope.find(target.name.text)
        ):
            target = target.name
        if isinstance(target, syntax.Index) and target.name.text == "m" and scope.is_loop:
            message = "m2 is at most m1, so the two masses cannot be drawn alike in a loop"
            help = (
                "write `m1 ~ ...` and `m2 ~ ...` (which is given m1); drawing both from one shape is "
                "the joint form `m1, m2 ~ Density(...)`"
            )
            raise error(target.span, message, help)
        if isinstance(target, syntax.Name) and target.text not in VARIABLES:
            if scope.find(target.text):
                help = f"a prior goes in the declaration: `param {target.text} ~ ...`"
                raise error(target.span, f"`{target.text}` is not a variable", help)
            raise self.translator.unknown(target, Scope(), "variable")
        x = self.translator.number(target, scope)
        if x is Z:
            help = "write `evolution f`; the comoving volume and the time dilation are added for you"
            raise error(target.span, "`z` takes no density", help)
        if not variables_of(x) or x.op != "symbol":
            raise error(target.span, f"`{target.span.code}` is not a variable here")
        return x

    def _joint_mix(self, placed: Placed[syntax.JointMix], arms: list[list[Factor]]) -> JointMix:
        mix = placed.statement
        with self.translator.collecting() as pending:
            weights = self.translator.weights(mix.arms, mix.span, placed.scope)
        given = [self._given(arm) for arm in arms]
        needed = set().union(*given)
        for arm, own in zip(mix.arms, given, strict=True):
            for name in sorted(needed - set(own) - set(SPINS)) if self.declarations.is_whole else ():
                message = f"this arm has no density for `{name}`, but another arm has"
                raise error(arm.span, message, _MASS_HELP.get(name, f"add `{name} ~ ...`"))
        whole = tuple(
            (*arm, *_flat(needed - set(own), mix.span)) for arm, own in zip(arms, given, strict=True)
        )
        return JointMix(weights=weights, arms=whole, checks=as_checks(pending), span=mix.span)

    def _given(self, factors: list[Factor]) -> dict[str, Density]:
        """Which density gives each variable, with `q` counted as `m2`."""
        given: dict[str, Density] = {}
        for factor in factors:
            for name, density in {_slot(d.name): d for d in densities((factor,))}.items():
                first = given.setdefault(name, density)
                if first is not density:
                    same = first.name == density.name
                    subject = (
                        f"`{density.name}` has" if same else "`m2` and `q` follow from each other, but have"
                    )
                    help = "remove one; to multiply shapes write `D times f`"
                    note = ("the other is", first.used_at or first.span)
                    self._report(density.used_at or density.span, f"{subject} two densities", help, note)
                    self.declarations.is_whole = False
        return given

    def _completed(self, factors: list[Factor], name: str | None, span: Span) -> tuple[Factor, ...]:
        given = self._given(factors)
        missing = [mass for mass in _MASS_HELP if mass not in given]
        if missing and self.declarations.is_whole:
            subject = f"the channel `{name}`" if name else "the model"
            variable = "`m1`" if missing[0] == "m1" else "`m2` or `q`"
            self._report(span, f"{subject} has no mass density for {variable}", _MASS_HELP[missing[0]])
        if missing:
            return ()
        if effective := [given[name] for name in EFFECTIVE_SPINS if name in given]:
            _check_effective_spins(factors, effective)
        else:
            factors = [
                _changed(factor, _in_component_spins)
                for factor in (*factors, *_flat(set(SPINS) - set(given), span))
            ]
        if {density.name for density in densities(tuple(factors))} & {"m2", "q"} == {"q"}:
            factors = [_changed(factor, _given_q) for factor in factors]
        whole = tuple(factors)
        drawing_orders(whole)  # finds the cycles
        return whole


def _joint(x: Node, written: Density) -> list[Density]:
    """`x, y ~ Density(f) in [low, high]`, as the density of x and that of y given x."""
    conditional = _following(written, FOLLOWS_FROM.get(x.value, {}))
    shaped, y = conditional.distribution, conditional.symbol
    if not isinstance(shaped, Shaped) or type(shaped.base) is not Flat:
        help = (
            "write `Density(f)`, where f may use `pdf` and `if`; for a mixture put the statement in a `mix`"
        )
        raise error(written.span, "a joint density must be a `Density(...)`", help)
    if x.value in variables_of(shaped.low, shaped.high):
        help = "multiply the shape by a condition instead"
        raise error(written.span, f"the range of a joint density cannot depend on `{x.value}`", help)
    marginal = replace(shaped, factor=total(shaped.factor, y, *limits(shaped, y)))
    return [
        conditional.model_copy(
            update={"symbol": x, "distribution": marginal, "checks": (), "joint_part": "marginal"}
        ),
        conditional.model_copy(update={"joint_part": "conditional"}),
    ]


def _changed(factor: Factor, change: Callable[[Factor], Factor]) -> Factor:
    if isinstance(factor, JointMix):
        arms = tuple(tuple(_changed(part, change) for part in arm) for arm in factor.arms)
        factor = factor.model_copy(update={"arms": arms})
    return change(factor)


def _given_q(factor: Factor) -> Factor:
    """Where q is what has a density, the m2 in the density of m1 is q * m1."""
    return (
        _following(factor, FOLLOWS_FROM["q"])
        if isinstance(factor, Density) and factor.symbol is M1
        else factor
    )


def _mentioned(factor: Factor) -> frozenset[str]:
    nodes = factor.weights if isinstance(factor, JointMix) else expressions(factor.distribution)
    return variables_of(
        *nodes, *(node for check in factor.checks for node in (check.when, check.demand.value))
    )


def _in_component_spins(factor: Factor) -> Factor:
    """Where they have no density, effective spins follow from the other variables."""
    if not (names := _mentioned(factor) & set(EFFECTIVE_SPINS)):
        return factor
    if isinstance(factor, Density) and factor.joint_part:
        raise error(factor.span, f"a joint density may mention `{min(names)}` only if that has a density")

    def spelt(node: Node) -> Node:
        return substitute(node, {VARIABLES[name]: DERIVED[name] for name in names})

    checks = tuple(
        check.model_copy(
            update={
                "when": spelt(check.when),
                "demand": replace(
                    check.demand, value=spelt(check.demand.value), holds=spelt(check.demand.holds)
                ),
            }
        )
        for check in factor.checks
    )
    if isinstance(factor, JointMix):
        return factor.model_copy(update={"weights": tuple(map(spelt, factor.weights)), "checks": checks})
    factor = factor.model_copy(
        update={"distribution": rewritten(factor.distribution, spelt), "checks": checks}
    )
    return _following(factor, FOLLOWS_FROM.get(factor.name, {}))


def _check_effective_spins(factors: list[Factor], effective: list[Density]) -> None:
    first, given = effective[0], {density.name for density in effective}

    def check(factor: Factor) -> Factor:
        names = _mentioned(factor) | ({factor.name} if isinstance(factor, Density) else set())
        place = (factor.used_at if isinstance(factor, Density) else None) or factor.span
        note = (f"`{first.name}` is modelled", first.used_at or first.span)
        if components := names & set(SPINS):
            message = f"`{min(components)}` cannot share a channel with `{first.name}`"
            raise error(place, message, "model either the effective spins or the component spins", note)
        if lacking := names & set(EFFECTIVE_SPINS) - given:
            raise error(
                place, f"`{min(lacking)}` is mentioned, but has no density", f"add `{min(lacking)} ~ ...`"
            )
        return factor

    for factor in factors:
        _changed(factor, check)


def _slot(name: str) -> str:
    return "m2" if name == "q" else name


def _flat(names: set[str], span: Span) -> list[Density]:
    """Spins that are left out are flat in magnitude and isotropic."""
    return [
        Density(symbol=VARIABLES[name], distribution=Shaped(Flat()), span=span)
        for name in SPINS
        if name in names
    ]
