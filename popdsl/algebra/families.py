"""The named distributions. Each gives its shape, and its integral and quantiles over any range."""

import math
from dataclasses import dataclass, fields

from popdsl.algebra.build import (
    INFINITY,
    ONE,
    ZERO,
    add,
    apply,
    clip,
    divide,
    either,
    exp,
    less,
    less_equal,
    log,
    maximum,
    minimum,
    mul,
    negate,
    power,
    subtract,
    where,
)
from popdsl.algebra.functions import Demand, positive
from popdsl.algebra.graph import Node


@dataclass(frozen=True)
class Family:
    """The fields of a subclass are its arguments in the language."""

    def arguments(self) -> dict[str, Node]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def support(self) -> tuple[Node, Node]:
        return negate(INFINITY), INFINITY

    def bulk(self) -> tuple[Node, Node]:
        """The part of the support that has any probability to speak of."""
        return self.support()

    def shape(self, x: Node) -> Node:
        """The density up to a constant."""
        return ONE

    def mass(self, low: Node, high: Node) -> Node | None:
        """The integral of `shape` over a range inside the support, if it has a closed form."""
        return None

    def quantile(self, u: Node, low: Node, high: Node) -> Node | None:
        return None

    def demands(self) -> list[Demand]:
        return []

    def finite_on(self, low: Node, high: Node) -> Node:
        """The condition for `mass` to be finite."""
        return ONE


@dataclass(frozen=True)
class Flat(Family):
    """What `Density(f)` multiplies by f."""

    def mass(self, low: Node, high: Node) -> Node:
        return subtract(high, low)

    def quantile(self, u: Node, low: Node, high: Node) -> Node:
        return add(low, mul(u, subtract(high, low)))

    def finite_on(self, low: Node, high: Node) -> Node:
        return mul(_finite(low), _finite(high))


@dataclass(frozen=True)
class Uniform(Flat):
    low: Node
    high: Node

    def support(self) -> tuple[Node, Node]:
        return self.low, self.high


@dataclass(frozen=True)
class PowerLaw(Family):
    exponent: Node

    def support(self) -> tuple[Node, Node]:
        return ZERO, INFINITY

    def shape(self, x: Node) -> Node:
        return exp(mul(self.exponent, log(x)))

    def mass(self, low: Node, high: Node) -> Node:
        # Measured from the heavier end: nothing overflows, and an exponent of -1 is no special case.
        slope, span = add(self.exponent, 1), subtract(log(high), log(low))
        if low is ZERO or high is INFINITY:
            return divide(exp(mul(slope, log(high if low is ZERO else low))), apply("abs", slope))
        rising = less(0, slope)
        decay = mul(where(rising, negate(slope), slope), span)
        return mul(exp(mul(slope, where(rising, log(high), log(low)))), span, apply("exprel", decay))

    def quantile(self, u: Node, low: Node, high: Node) -> Node:
        slope, span = add(self.exponent, 1), subtract(log(high), log(low))

        def offset(share: Node, rate: Node) -> Node:
            curved = divide(apply("log1p", mul(share, apply("expm1", mul(rate, span)))), rate)
            return where(less(apply("abs", rate), 1e-12), mul(share, span), curved)

        from_top = subtract(log(high), offset(subtract(1, u), negate(slope)))
        return exp(where(less(0, slope), from_top, add(log(low), offset(u, slope))))

    def finite_on(self, low: Node, high: Node) -> Node:
        return mul(
            either(less(0, low), less(-1, self.exponent)), either(_finite(high), less(self.exponent, -1))
        )


@dataclass(frozen=True)
class LogUniform(Family):
    low: Node
    high: Node

    def support(self) -> tuple[Node, Node]:
        return self.low, self.high

    def shape(self, x: Node) -> Node:
        return power(x, -1)

    def mass(self, low: Node, high: Node) -> Node:
        return subtract(log(high), log(low))

    def quantile(self, u: Node, low: Node, high: Node) -> Node:
        return exp(add(log(low), mul(u, self.mass(low, high))))

    def demands(self) -> list[Demand]:
        return [positive("the lower limit of `LogUniform`", self.low)]

    def finite_on(self, low: Node, high: Node) -> Node:
        return _finite(high)


@dataclass(frozen=True)
class BrokenPowerLaw(Family):
    exponent_below: Node
    exponent_above: Node
    break_point: Node

    def support(self) -> tuple[Node, Node]:
        return ZERO, INFINITY

    def shape(self, x: Node) -> Node:
        exponent = where(less(x, self.break_point), self.exponent_below, self.exponent_above)
        return exp(mul(exponent, subtract(log(x), log(self.break_point))))

    def mass(self, low: Node, high: Node) -> Node:
        middle = clip(self.break_point, low, high)
        sides = (self.exponent_below, low, middle), (self.exponent_above, middle, high)
        return add(
            *(divide(PowerLaw(k).mass(a, b), PowerLaw(k).shape(self.break_point)) for k, a, b in sides)
        )

    def demands(self) -> list[Demand]:
        return [positive("the break of `BrokenPowerLaw`", self.break_point)]

    def finite_on(self, low: Node, high: Node) -> Node:
        below, above = PowerLaw(self.exponent_below), PowerLaw(self.exponent_above)
        return mul(below.finite_on(low, ONE), above.finite_on(ONE, high))


@dataclass(frozen=True)
class Normal(Family):
    mu: Node
    sigma: Node

    def bulk(self) -> tuple[Node, Node]:
        return subtract(self.mu, mul(12, self.sigma)), add(self.mu, mul(12, self.sigma))

    def _scaled(self, x: Node) -> Node:
        return divide(subtract(x, self.mu), mul(math.sqrt(2), self.sigma))

    def shape(self, x: Node) -> Node:
        return exp(negate(power(self._scaled(x), 2)))

    def mass(self, low: Node, high: Node) -> Node:
        a, b = self._scaled(low), self._scaled(high)
        scale = mul(math.sqrt(math.pi / 2), self.sigma)
        central = add(apply("rough_erf", b), apply("rough_erf", negate(a)))
        if mul(less_equal(low, self.mu), less_equal(self.mu, high)) is ONE:
            return mul(scale, central)
        # Far in a tail the error functions cancel, so the decay to the nearer end is taken out.
        near, far = maximum(a, negate(b)), maximum(b, negate(a))
        in_tail = less(1, near)
        fall = exp(mul(subtract(near, far), add(near, far)))
        tail = subtract(apply("erfcx", near), mul(apply("erfcx", far), fall))
        return mul(scale, exp(negate(mul(in_tail, power(near, 2)))), where(in_tail, tail, central))

    def quantile(self, u: Node, low: Node, high: Node) -> Node:
        def from_below(share: Node, a: Node, b: Node) -> Node:
            start, end = (mul(0.5, apply("erfc", negate(limit))) for limit in (a, b))
            # Where those underflow, the tail is an exponential.
            decay = exp(mul(2, b, subtract(b, a)))
            tail = subtract(b, divide(log(add(share, mul(subtract(1, share), decay))), mul(2, b)))
            exact = apply("ndtri", add(mul(subtract(1, share), start), mul(share, end)))
            return where(less(b, -25), mul(math.sqrt(2), tail), exact)

        if low is negate(INFINITY) and high is INFINITY:
            return add(self.mu, mul(self.sigma, apply("ndtri", u)))
        a, b = self._scaled(low), self._scaled(high)
        mirrored = negate(from_below(subtract(1, u), negate(b), negate(a)))
        return add(self.mu, mul(self.sigma, where(less(0, a), mirrored, from_below(u, a, b))))

    def demands(self) -> list[Demand]:
        return [positive("the width of `Normal`", self.sigma)]


@dataclass(frozen=True)
class LogNormal(Family):
    mu: Node
    sigma: Node

    def support(self) -> tuple[Node, Node]:
        return ZERO, INFINITY

    def shape(self, x: Node) -> Node:
        return mul(Normal(self.mu, self.sigma).shape(log(x)), exp(negate(log(x))))

    def mass(self, low: Node, high: Node) -> Node:
        return Normal(self.mu, self.sigma).mass(log(low), log(high))

    def quantile(self, u: Node, low: Node, high: Node) -> Node:
        return exp(Normal(self.mu, self.sigma).quantile(u, log(low), log(high)))

    def demands(self) -> list[Demand]:
        return [positive("the width of `LogNormal`", self.sigma)]


@dataclass(frozen=True)
class Beta(Family):
    a: Node
    b: Node

    def support(self) -> tuple[Node, Node]:
        return ZERO, ONE

    def shape(self, x: Node) -> Node:
        return exp(add(mul(subtract(self.a, 1), log(x)), mul(subtract(self.b, 1), log(subtract(1, x)))))

    def mass(self, low: Node, high: Node) -> Node:
        a, b = self.a, self.b
        whole = exp(add(apply("gammaln", a), apply("gammaln", b), negate(apply("gammaln", add(a, b)))))
        if low is ZERO and high is ONE:
            return whole
        below = subtract(apply("betainc", a, b, high), apply("betainc", a, b, minimum(low, 1)))
        above = subtract(apply("betainc", b, a, subtract(1, low)), apply("betainc", b, a, subtract(1, high)))
        return mul(whole, where(less(mul(low, add(a, b)), a), below, above))

    def quantile(self, u: Node, low: Node, high: Node) -> Node | None:
        if low is not ZERO or high is not ONE or ONE not in (self.a, self.b):
            return None
        if self.b is ONE:
            return power(u, power(self.a, -1))
        return negate(apply("expm1", divide(apply("log1p", negate(u)), self.b)))

    def demands(self) -> list[Demand]:
        return [positive("the first shape of `Beta`", self.a), positive("the second shape of `Beta`", self.b)]


def _finite(x: Node) -> Node:
    return less(apply("abs", x), INFINITY) if not x.free else ONE


FAMILIES: dict[str, type[Family]] = {
    family.__name__: family
    for family in (Uniform, LogUniform, Normal, LogNormal, Beta, PowerLaw, BrokenPowerLaw)
}
