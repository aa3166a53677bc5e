"""Looks for a point at which a model breaks one of its checks: across the prior, or among given points."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from popdsl.algebra.build import less, maximum, minimum, subtract
from popdsl.algebra.closure import has_total
from popdsl.algebra.distributions import Shaped, limits, possible
from popdsl.algebra.families import Family
from popdsl.algebra.functions import Demand
from popdsl.algebra.graph import Node
from popdsl.algebra.operations import evaluate
from popdsl.algebra.variables import VARIABLES
from popdsl.language.diagnostics import Diagnostic
from popdsl.language.model import Channel, Check, Density, Pick, drawing_orders

POINTS = 2048
# How far an open-ended range is searched. A fault further out is reported if the data reach it.
REACH = 100.0
MAX_REDSHIFT = 1.5


class Probe:
    """Points at which to run the checks. What is not given is drawn as it is needed."""

    def __init__(self, given: Mapping[str, NDArray | float] | None = None) -> None:
        self._random = np.random.default_rng(0)
        self._is_always_broken = False  # then a NaN further on says nothing new
        self._given = set(given or ())
        self.values = {"z": MAX_REDSHIFT * self._shares(), **(given or {})}
        self.alive = np.ones(np.shape(self.values["z"]), dtype=bool)

    def faults(
        self,
        priors: Iterable[Density],
        requirements: list[Node],
        channels: Iterable[Channel],
        checks: Iterable[Check] = (),
    ) -> Iterator[Diagnostic]:
        for prior in priors:
            low, high = limits(prior.distribution, prior.symbol)
            room = Demand("the width of this prior's range", subtract(high, low), less(low, high), "positive")
            yield from self._visit(prior, Check(demand=room, span=prior.span, used_at=prior.used_at))
        for holds in evaluate(requirements, self.values):
            self.alive = self.alive & (holds != 0)
        yield from self.broken(checks)
        parameters, allowed = self.values, self.alive
        for channel in channels:
            yield from self.broken(channel.checks)
            for order in drawing_orders(channel.factors):
                self.values = dict(parameters)
                for step in order:
                    yield from self.broken(step.mix.checks) if isinstance(step, Pick) else self._visit(step)
                self.alive = allowed

    def _visit(self, density: Density, *extra: Check) -> Iterator[Diagnostic]:
        x, values = density.symbol, self.values
        if x.value not in self._given:
            values[x.value] = self._draw(density)
            if "m1" in values and x.value in ("m1", "m2", "q"):
                if "q" in values:
                    values["m2"] = values["q"] * values["m1"]
                elif "m2" in values:
                    values["q"] = values["m2"] / values["m1"]
        yield from self.broken((*density.checks, *extra))
        low, high, reached = evaluate(
            [*limits(density.distribution, x), possible(density.distribution, x)], values
        )
        self.alive = self.alive & (low < high) & (reached != 0)

    def _draw(self, density: Density) -> NDArray:
        distribution = density.distribution
        low, high = limits(distribution, density.symbol)
        ends = [low, high, low, high]
        if isinstance(distribution, Shaped) and isinstance(distribution.base, Family):
            start, end = distribution.base.bulk()
            ends[2:] = minimum(maximum(start, low), high), maximum(minimum(end, high), low)
        a, b, bulk_a, bulk_b = evaluate(ends, self.values)
        if density.name not in VARIABLES:
            a, b = np.where(np.isinf(a), bulk_a, a), np.where(np.isinf(b), bulk_b, b)
        a = np.where(np.isinf(a), np.minimum(-REACH, b - REACH / 10), a)
        b = np.where(np.isinf(b), np.maximum(REACH, a + REACH / 10), b)
        with np.errstate(invalid="ignore"):
            return a + (b - a) * self._shares()

    def _shares(self) -> NDArray:
        """Numbers in (0, 1) that crowd toward both ends, where faults show first."""
        margin = 10 ** self._random.uniform(-7, -1, POINTS)
        return np.choose(
            self._random.integers(3, size=POINTS), [margin, 1 - margin, self._random.random(POINTS)]
        )

    def broken(self, checks: Iterable[Check]) -> Iterator[Diagnostic]:
        for check in checks:
            demand = check.demand
            nodes = check.when, demand.holds, demand.value
            # Only the compiler integrates; and what mentions a later variable was dropped or is reported already.
            if has_total(*nodes) or any(node.free - self.values.keys() for node in nodes):
                continue
            when, holds, value = evaluate(nodes, self.values)
            failing = self.alive & (when != 0) & (holds == 0)
            if not failing.any() or (self._is_always_broken and np.isnan(value).all()):
                continue
            # The worst offender is the most telling, and the least likely to look like rounding.
            severity = np.nan_to_num(np.abs(np.broadcast_to(value, failing.shape).astype(float)), nan=np.inf)
            index = int(np.argmax(np.where(failing, severity, -1)))

            def shown(values: NDArray | float, index: int = index) -> str:
                return f"{float(np.broadcast_to(values, self.alive.shape)[index]):.4g}"

            point = ", ".join(f"{name} = {shown(self.values[name])}" for name in sorted(demand.holds.free))
            found = "" if demand.value.is_constant and np.isinf(value) else f", but it is {shown(value)}"
            yield Diagnostic(
                check.span,
                f"{demand.subject} must be {demand.wording}{found}{' at ' * bool(point)}{point}",
                demand.help
                or ("narrow the priors, add a `require`, or limit the value with `clip`" * bool(point)),
                ("used", check.used_at) if check.used_at else None,
            )
            self.alive = self.alive & ~failing if point else self.alive
            self._is_always_broken |= not point
