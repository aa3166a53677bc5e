"""Reads the densities of each channel, checks that they fit together, and completes them."""

from collections.abc import Iterable
from dataclasses import replace

from popdsl.algebra.build import INFINITY, ONE, ZERO, divide, ensure, less, mul, substitute
from popdsl.algebra.distributions import (
    Shaped,
    factor_demand,
    integrability_demand,
)
from popdsl.algebra.families import Flat
from popdsl.algebra.functions import Demand, not_negative
from popdsl.algebra.graph import Node
from popdsl.algebra.variables import (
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
from popdsl.language.expansion import Pending
from popdsl.language.model import Channel, Check, Density, Factor, JointMix, densities, drawing_orders
from popdsl.language.relations import (
    changed,
    check_effective_spins,
    following,
    given_q,
    in_component_spins,
    joint_halves,
)
from popdsl.language.scope import Declared, Scope
from popdsl.language.translator import SUBJECT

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
    return following(density, FOLLOWS_FROM.get(x.value, {}))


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
        return joint_halves(outer[0], density) if outer else [density]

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
            check_effective_spins(factors, effective)
        else:
            factors = [
                changed(factor, in_component_spins)
                for factor in (*factors, *_flat(set(SPINS) - set(given), span))
            ]
        if {density.name for density in densities(tuple(factors))} & {"m2", "q"} == {"q"}:
            factors = [changed(factor, given_q) for factor in factors]
        whole = tuple(factors)
        drawing_orders(whole)  # finds the cycles
        return whole


def _slot(name: str) -> str:
    return "m2" if name == "q" else name


def _flat(names: set[str], span: Span) -> list[Density]:
    """Spins that are left out are flat in magnitude and isotropic."""
    return [
        Density(symbol=VARIABLES[name], distribution=Shaped(Flat()), span=span)
        for name in SPINS
        if name in names
    ]
