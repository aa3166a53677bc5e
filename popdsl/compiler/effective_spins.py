"""Completes a model of chi_eff or chi_p: given those, the spins are flat in magnitude and isotropic.

Such a spin has an aligned part s and a part r in the plane. With y the aligned part of the first spin and s that of the
second, (1 + q) chi_eff = y + q s. See Callister (arXiv:2104.09508) and Iwaya et al. (arXiv:2412.14551).
"""

import math
from collections.abc import Callable, Mapping

from popdsl.algebra.build import (
    INFINITY,
    ONE,
    ZERO,
    Value,
    add,
    apply,
    divide,
    exp,
    less,
    lift,
    log,
    maximum,
    minimum,
    mul,
    negate,
    power,
    reciprocal,
    substitute,
    subtract,
    symbol,
    where,
)
from popdsl.algebra.closure import over
from popdsl.algebra.graph import Node
from popdsl.algebra.variables import CHI_EFF, CHI_P, PRECESSION_WEIGHT, VARIABLES, Q

_S = symbol("aligned spin", (-1, 1))
_SUM = mul(add(1, Q), CHI_EFF)
_Y = subtract(_SUM, mul(Q, _S))
_SECOND_R = divide(CHI_P, PRECESSION_WEIGHT)  # if it is the second spin that sets chi_p
_ENDS = [maximum(-1, divide(subtract(_SUM, 1), Q)), minimum(1, divide(add(_SUM, 1), Q))]
_PEAKS = [ZERO, divide(_SUM, Q)]


def _log_abs(x: Value) -> Node:
    return apply("log", maximum(apply("abs", x), 1e-300))


def _rest(r: Node) -> Node:
    """The greatest aligned part beside r."""
    return power(maximum(subtract(1, power(r, 2)), 0), 0.5)


def _at(s: Node, r: Node) -> Node:
    """The density of s and r."""
    size = add(power(s, 2), power(r, 2))
    return mul(less(size, 1), 0.5, divide(r, size))


def _below(s: Node, r: Node) -> Node:
    """The density of s, times the chance of less than r in the plane."""
    return mul(0.25, maximum(apply("log", divide(minimum(1, add(power(s, 2), power(r, 2))), power(s, 2))), 0))


def _plane_density(r: Node) -> Node:
    return apply("arccos", minimum(r, 1))


def _plane_share(r: Node) -> Node:
    return add(mul(r, _plane_density(r)), 1, negate(_rest(r)))


def _dilogarithm(t: Node) -> Node:
    """Its real part."""
    beyond = less(1, t)
    inner = apply("spence", subtract(1, where(beyond, power(t, -1), t)))
    return where(beyond, add(math.pi**2 / 3, mul(-0.5, power(_log_abs(t), 2)), negate(inner)), inner)


def _chi_eff_density() -> Node:
    """(1 + q) / 4 times the integral of ln|s| ln|y|, in closed form."""
    a = maximum(apply("abs", _SUM), 1e-12)
    unit = divide(a, Q)

    def primitive(s: Node) -> Node:
        t, from_s = divide(s, unit), subtract(_log_abs(s), 1)
        from_y = mul(subtract(s, unit), _log_abs(subtract(a, mul(Q, s))))
        return add(
            mul(from_y, from_s),
            mul(unit, log(a), _log_abs(s)),
            negate(mul(unit, _dilogarithm(t))),
            mul(s, subtract(1, from_s)),
        )

    low = maximum(-1, divide(subtract(a, 1), Q))
    # The floor is for rounding, within 1e-5 of the ends.
    return maximum(mul(0.25, add(1, Q), subtract(primitive(ONE), primitive(low))), 1e-14)


# The first spin sets chi_p, or the second does.
_JOINT_PARTS = (
    mul(_at(_Y, CHI_P), _below(_S, _SECOND_R)),
    divide(mul(_below(_Y, CHI_P), _at(_S, _SECOND_R)), PRECESSION_WEIGHT),
)
_CHI_P_PARTS = (
    mul(_plane_density(CHI_P), _plane_share(_SECOND_R)),
    divide(mul(_plane_share(CHI_P), _plane_density(_SECOND_R)), PRECESSION_WEIGHT),
)
_JOINT_EDGES = [
    *_PEAKS,
    *(mul(sign, _rest(_SECOND_R)) for sign in (-1, 1)),
    *(divide(add(_SUM, mul(sign, _rest(CHI_P))), Q) for sign in (-1, 1)),
]
_ISOTROPIC = {
    ("chi_eff",): _chi_eff_density(),
    ("chi_p",): add(*_CHI_P_PARTS),
    ("chi_eff", "chi_p"): mul(
        add(1, Q), over("quick_integral", add(*_JOINT_PARTS), _S, [*_ENDS, *_JOINT_EDGES])
    ),
}
# Held, so that each can be found again and computed once for a catalog.
COMPLETIONS = {names: apply("hold", mul(0.25, reciprocal(density))) for names, density in _ISOTROPIC.items()}


def completion(names: tuple[str, ...]) -> Node:
    """What turns a density in these effective spins into one in the four spin variables."""
    return COMPLETIONS[names] if names else ONE


def component_spins(
    names: tuple[str, ...], drawn: Mapping[Node, Node], share: Callable[[str], Node]
) -> dict[Node, Node]:
    """Draws of the four, given those of q and the effective spins. NaN where no spins give such a pair."""
    u = [share(f"spin {index}") for index in range(4)]
    if names == ("chi_p",):
        first_sets = less(mul(u[0], add(*_CHI_P_PARTS)), _CHI_P_PARTS[0])
        r = symbol("spin in the plane", (0, 1))
        cap = minimum(where(first_sets, _SECOND_R, CHI_P), 1)
        other = over("quantile", _plane_density(r), r, [u[1], ZERO, cap])
        planes = [where(first_sets, CHI_P, other), where(first_sets, other, _SECOND_R)]
        angles = [
            mul(subtract(mul(2, each), 1), _plane_density(r)) for each, r in zip(u[2:], planes, strict=True)
        ]
        aligned = [mul(r, apply("tan", angle)) for r, angle in zip(planes, angles, strict=True)]
        sizes = [divide(r, apply("cos", angle)) for r, angle in zip(planes, angles, strict=True)]
    else:
        is_joint = "chi_p" in names
        shape = add(*_JOINT_PARTS) if is_joint else mul(_log_abs(_S), _log_abs(_Y))
        s = {_S: over("quantile", shape, _S, [u[0], *_ENDS, *(_JOINT_EDGES if is_joint else _PEAKS)])}
        aligned = [substitute(_Y, s), s[_S]]
        first_sets = substitute(less(mul(u[1], shape), _JOINT_PARTS[0]), s)
        caps = (CHI_P, _SECOND_R) if is_joint else (INFINITY, INFINITY)
        sets = (first_sets, subtract(1, first_sets)) if is_joint else (ZERO, ZERO)
        sizes = [_size(*each) for each in zip(aligned, caps, map(maximum, u[2:], sets), strict=True)]
    spins = {}
    for index, (part, size) in enumerate(zip(aligned, sizes, strict=True), 1):
        spins[VARIABLES[f"chi{index}"]] = minimum(size, 1)
        spins[VARIABLES[f"cos_tilt{index}"]] = minimum(maximum(divide(part, size), lift(-1)), 1)
    return {name: substitute(value, drawn) for name, value in spins.items()}


def _size(s: Node, cap: Node, u: Node) -> Node:
    """Given s, the logarithm of the magnitude is uniform, up to where the part in the plane reaches `cap`."""
    largest = minimum(1, add(power(s, 2), power(cap, 2)))
    return exp(add(mul(subtract(1, u), _log_abs(s)), mul(0.5, u, log(largest))))
