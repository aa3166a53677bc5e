"""The variables that describe a binary, their physical ranges, and the relations between them."""

import math

from popdsl.algebra.build import add, divide, exp, lift, log, maximum, mul, negate, power, subtract, symbol
from popdsl.algebra.graph import Node

VARIABLES = {
    name: symbol(name, bounds)
    for name, bounds in {
        "m1": (0, math.inf),
        "m2": (0, math.inf),
        "q": (0, 1),
        "z": (0, math.inf),
        "chi1": (0, 1),
        "chi2": (0, 1),
        "cos_tilt1": (-1, 1),
        "cos_tilt2": (-1, 1),
        "chi_eff": (-1, 1),
        "chi_p": (0, 1),
    }.items()
}
M1, M2, Q, Z = (VARIABLES[name] for name in ("m1", "m2", "q", "z"))
SPINS = ("chi1", "chi2", "cos_tilt1", "cos_tilt2")
EFFECTIVE_SPINS = ("chi_eff", "chi_p")
CHI_EFF, CHI_P = (VARIABLES[name] for name in EFFECTIVE_SPINS)
INDEXED = ("m", "chi", "cos_tilt")

# Given m1, a density for either of these settles the other.
FOLLOWS_FROM = {"q": {M2: mul(Q, M1)}, "m2": {Q: divide(M2, M1)}}

_CHI1, _CHI2, _COS1, _COS2 = (VARIABLES[name] for name in SPINS)
_SIN1, _SIN2 = (power(subtract(1, power(cosine, 2)), 0.5) for cosine in (_COS1, _COS2))
PRECESSION_WEIGHT = divide(mul(Q, add(mul(4, Q), 3)), add(4, mul(3, Q)))
DERIVED = {
    "q": divide(M2, M1),
    "chi_eff": divide(add(mul(_CHI1, _COS1), mul(Q, _CHI2, _COS2)), add(1, Q)),
    "chi_p": maximum(mul(_CHI1, _SIN1), mul(PRECESSION_WEIGHT, _CHI2, _SIN2)),
}

# Turns a density in q into one in m2. As an exponential it merges with the other factors for free.
Q_TO_M2 = exp(negate(log(M1)))


def physical_range(x: Node) -> tuple[Node, Node]:
    return lift(x.low), M1 if x is M2 else lift(x.high)


def variables_of(*nodes: Node) -> frozenset[str]:
    return frozenset(name for node in nodes for name in node.free if name in VARIABLES)
