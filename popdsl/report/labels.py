"""Symbols and units for axes, from the names in a model and from how it uses them."""

from collections.abc import Iterable, Iterator, Mapping

from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter

from popdsl.algebra.build import alternatives, factors, mul, negate, terms
from popdsl.algebra.distributions import Choice, Distribution, Mixture, expressions
from popdsl.algebra.families import LogNormal, PowerLaw
from popdsl.algebra.graph import Node, topological
from popdsl.algebra.variables import M1, M2
from popdsl.language.model import Density, Factor, Model
from popdsl.language.symbols import latex_symbol

MASSES = ("m", "m1", "m2")
MASS_UNIT, RATE_UNIT = r"M_{\!\odot\!}", r"\mathrm{Gpc}^{-3}\,\mathrm{yr}^{-1}"


def with_unit(symbol: str, unit: str) -> str:
    return rf"${symbol}\ [{unit}]$" if unit else f"${symbol}$"


def variable_label(name: str) -> str:
    return with_unit(latex_symbol(name), MASS_UNIT * (name in MASSES))


def mass_axis(axes: Axes, letter: str) -> None:
    """Logarithmic, with plain numbers."""
    axes.set(**{f"{letter}scale": "log"})
    axis = axes.xaxis if letter == "x" else axes.yaxis
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())


def value_label(name: str, value: float) -> str:
    """As in m = 10 solar masses."""
    return f"${latex_symbol(name)} = {value:.4g}" + rf"\,{MASS_UNIT}" * (name in MASSES) + "$"


def density_label(name: str, given: Iterable[str]) -> str:
    conditions = ", ".join(map(latex_symbol, given))
    symbol = f"p({latex_symbol(name)}" + rf"\,|\,{conditions}" * bool(conditions) + ")"
    return with_unit(symbol, f"{MASS_UNIT}^{{-1}}" * (name in MASSES))


def rate_label(name: str, given: Iterable[str], is_relative: bool) -> str:
    per = [other for other in (name, *given) if other != "z"]
    order = f"^{len(per)}" * (len(per) > 1)
    below = r"\,".join(rf"\mathrm{{d}}{latex_symbol(other)}" for other in per)
    symbol = rf"\mathrm{{d}}{order}\mathcal{{R}}/{below}" if per else r"\mathcal{R}(z)"
    masses = sum(other in MASSES for other in per)
    units = [RATE_UNIT] * (not is_relative) + [f"{MASS_UNIT}^{{-{masses}}}"] * bool(masses)
    if is_relative:
        symbol = rf"\mathcal{{R}}_0^{{-1}}\,{symbol}" if per else rf"{symbol}/\mathcal{{R}}_0"
    return with_unit(symbol, r"\,".join(units))


def parameter_units(model: Model) -> Mapping[str, str]:
    """The language has no units, but a channel's rate is a rate, and what stands beside a mass is a mass."""
    masses = [node for channel in model.channels for node in _masses(channel.factors)]
    # A rate comes with the check that it is not negative.
    products = (factors(channel.rate) for channel in model.channels if channel.rate is not None)
    rates = [mul(*(part for part in parts if part.op != "ensure")) for parts in products]
    return {
        node.value: unit
        for nodes, unit in ((masses, MASS_UNIT), (rates, RATE_UNIT))
        for node in nodes
        if node.op == "symbol" and node not in (M1, M2)
    }


def _masses(parts: tuple[Factor, ...]) -> Iterator[Node]:
    for part in parts:
        if isinstance(part, Density):
            yield from _beside_masses(expressions(part.distribution))
            if part.symbol in (M1, M2):
                yield from _places(part.distribution)
        else:
            yield from _beside_masses(part.weights)
            for arm in part.arms:
                yield from _masses(arm)


def _places(distribution: Distribution) -> Iterator[Node]:
    """The limits and the arguments that have the unit of the variable."""
    if isinstance(distribution, Choice):
        inner: tuple[Distribution, ...] = (distribution.then, distribution.otherwise)
    else:
        base = distribution.base
        yield from (*alternatives(distribution.low, "max"), *alternatives(distribution.high, "min"))
        inner = base.arms if isinstance(base, Mixture) else ()
        if not isinstance(base, Mixture | LogNormal | PowerLaw):
            yield from (node for name, node in base.arguments().items() if not name.startswith("exponent"))
    for part in inner:
        yield from _places(part)


def _beside_masses(roots: Iterable[Node]) -> Iterator[Node]:
    """What is compared with a mass or subtracted from one, and the widths of steps in such a difference."""
    for node in topological(roots):
        if node.op in ("add", "less", "less_equal", "min", "max") and _has_mass(node.args):
            yield from (signed for arg in node.args for signed in (arg, negate(arg)))
        elif node.op in ("taper_logit", "ramp", "tanh"):
            parts = [part for arg in node.args for part in factors(arg) if not part.is_constant]
            if len(parts) == 2 and any(_has_mass(terms(part)) for part in parts):
                yield from (part.args[0] for part in parts if part.op == "pow" and part.value == -1)


def _has_mass(nodes: Iterable[Node]) -> bool:
    return any(node in (M1, M2) or negate(node) in (M1, M2) for node in nodes)
