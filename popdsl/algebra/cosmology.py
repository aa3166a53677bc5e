"""A flat universe of matter and dark energy, as expressions in z and the parameters."""

import math
from dataclasses import dataclass

from popdsl.algebra.build import (
    ONE,
    ZERO,
    add,
    divide,
    exp,
    less_equal,
    lift,
    log,
    mul,
    power,
    substitute,
    subtract,
    symbol,
)
from popdsl.algebra.closure import over
from popdsl.algebra.functions import Demand, positive
from popdsl.algebra.graph import Node
from popdsl.algebra.variables import Z

SPEED_OF_LIGHT = 299_792.458  # km/s
DEFAULT_H0, DEFAULT_OM = 67.9, 0.3065  # LVK's Planck15_LAL

# The arguments of each kind.
COSMOLOGIES = {"FlatLambdaCDM": ("H0", "Om"), "FlatWCDM": ("H0", "Om", "w0")}


@dataclass(frozen=True)
class Universe:
    H0: Node = lift(DEFAULT_H0)  # noqa: RUF009 (nodes are immutable)
    Om: Node = lift(DEFAULT_OM)  # noqa: RUF009
    w0: Node = lift(-1)  # noqa: RUF009
    stretch: Node = ONE  # the distance that gravitational waves measure, over the luminosity distance

    @property
    def is_default(self) -> bool:
        return self == Universe()

    @property
    def hubble_distance(self) -> Node:
        """c / H(z), in Mpc."""
        matter = mul(self.Om, power(add(1, Z), 3))
        dark_energy = mul(subtract(1, self.Om), power(add(1, Z), mul(3, add(1, self.w0))))
        return divide(SPEED_OF_LIGHT, mul(self.H0, power(add(matter, dark_energy), 0.5)))

    @property
    def volume_element(self) -> Node:
        """All-sky dVc/dz, in Gpc^3."""
        age = symbol("ln(1 + z)", (0, math.inf))
        integrand = mul(exp(age), substitute(self.hubble_distance, {Z: subtract(exp(age), 1)}))
        distance = over("quick_integral", integrand, age, [ZERO, log(add(1, Z))])
        return mul(4e-9 * math.pi, power(distance, 2), self.hubble_distance)

    def demands(self) -> list[Demand]:
        is_share = mul(less_equal(0, self.Om), less_equal(self.Om, 1))
        return [
            positive("the Hubble constant", self.H0),
            Demand("the density of matter", self.Om, is_share, "between 0 and 1"),
            positive("the factor on the distance", self.stretch),
        ]
