"""The built-in functions and constants of the language."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from popdsl.algebra import build
from popdsl.algebra.build import apply, divide, ensure, less, less_equal, log, mul, power, sigmoid, subtract
from popdsl.algebra.graph import Node


@dataclass(frozen=True)
class Demand:
    """Something that a value must satisfy for a model to make sense."""

    subject: str
    value: Node
    holds: Node
    wording: str  # completes "must be ..."
    help: str = ""


def positive(subject: str, value: Node) -> Demand:
    return Demand(subject, value, less(0, value), "positive")


def not_negative(subject: str, value: Node) -> Demand:
    # Factors of known sign are left out: they cannot fail, and they would tie the test to other variables.
    doubtful = mul(*(factor for factor in build.factors(value) if factor.low < 0 or factor.is_condition))
    return Demand(subject, value, less_equal(0, doubtful), "0 or more")


def no_demands(*args: Node) -> list[Demand]:
    return []


@dataclass(frozen=True)
class Function:
    arguments: tuple[str, ...]  # a final "..." stands for any number more
    build: Callable[..., Node]
    demands: Callable[..., list[Demand]] = no_demands


def _taper_demands(x: Node, start: Node, width: Node) -> list[Demand]:
    return [not_negative("the width of `taper`", width)]


def taper(x: Node, start: Node, width: Node) -> Node:
    """0 up to `start`, 1 from `start + width`, and smooth between."""
    if width is build.ZERO:
        return less(start, x)
    rise = sigmoid(apply("taper_logit", subtract(x, start), power(width, -1)))
    return mul(less(start, x), ensure(_taper_demands(x, start, width)[0].holds), rise)


def _checked_demands(x: Node, low: Node, high: Node) -> list[Demand]:
    wording = (
        f"between {low.value:g} and {high.value:g}" if low.is_constant and high.is_constant else "in range"
    )
    return [Demand("this value", x, mul(less_equal(low, x), less_equal(x, high)), wording)]


def checked(x: Node, low: Node, high: Node) -> Node:
    return mul(x, ensure(_checked_demands(x, low, high)[0].holds))


def bspline(x: Node, coefficients: tuple[Node, ...], low: Node, high: Node) -> Node:
    """With evenly spaced knots, and level beyond `low` and `high`."""
    pieces = len(coefficients) - 3
    t = build.clip(mul(pieces, divide(subtract(x, low), subtract(high, low))), 0, pieces)
    return mul(apply("spline", t, *coefficients), ensure(bspline_demand(low, high).holds))


def bspline_demand(low: Node, high: Node) -> Demand:
    width = subtract(high, low)
    return Demand(
        "the range of `bspline`",
        width,
        mul(less(0, width), less(width, build.INFINITY)),
        "positive and finite",
    )


FUNCTIONS = {
    **{name: Function(("x",), partial(apply, name)) for name in ("abs", "erf", "tanh", "sin", "cos")},
    "exp": Function(("x",), build.exp),
    "log": Function(("x",), log),
    "log10": Function(("x",), lambda x: divide(log(x), math.log(10))),
    "sqrt": Function(("x",), lambda x: power(x, 0.5)),
    "sigmoid": Function(("x",), sigmoid),
    "min": Function(("a", "b", "..."), build.minimum),
    "max": Function(("a", "b", "..."), build.maximum),
    "clip": Function(("x", "low", "high"), build.clip),
    "checked": Function(("x", "low", "high"), checked, _checked_demands),
    "taper": Function(("x", "start", "width"), taper, _taper_demands),
}
CONSTANTS = {"inf": build.INFINITY, "pi": build.lift(math.pi)}
