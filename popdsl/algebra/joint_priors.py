"""Priors of several parameters, as the distribution of each one given those before it."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from popdsl.algebra.build import ONE, ZERO, add, divide, mul, negate, power, settled, subtract
from popdsl.algebra.distributions import Shaped
from popdsl.algebra.families import Beta, Family, Normal
from popdsl.algebra.functions import Demand
from popdsl.algebra.graph import Node


@dataclass(frozen=True)
class ScaledBeta(Family):
    """`scale` times a draw of `Beta(a, b)`. It is never truncated."""

    a: Node
    b: Node
    scale: Node

    @property
    def unit(self) -> Beta:
        return Beta(self.a, self.b)

    def support(self) -> tuple[Node, Node]:
        return ZERO, self.scale

    def shape(self, x: Node) -> Node:
        return self.unit.shape(divide(x, self.scale))

    def mass(self, low: Node, high: Node) -> Node:
        return mul(self.scale, self.unit.mass(ZERO, ONE))

    def demands(self) -> list[Demand]:
        return self.unit.demands()


def dirichlet(concentrations: Sequence[Node], values: Sequence[Node]) -> list[Shaped]:
    """Each takes a share of what those before it have left. The last is no longer free."""
    return [
        Shaped(ScaledBeta(own, add(*concentrations[index + 1 :]), subtract(1, add(*values[:index]))))
        for index, own in enumerate(concentrations[:-1])
    ]


def random_walk(order: int, step: Node, width: Node, values: Sequence[Node]) -> list[Shaped]:
    """The Gaussian with ln p = -sum((differences of that order / step)^2 + (values / width)^2) / 2."""
    stencil = [(-1) ** index * math.comb(order, index) for index in range(order + 1)]
    precision: dict[tuple[int, int], Node] = defaultdict(lambda: ZERO)
    for start in range(len(values) - order):
        for i, a in enumerate(stencil):
            for j, b in enumerate(stencil[: i + 1]):
                precision[start + i, start + j] = add(
                    precision[start + i, start + j], mul(a * b, power(step, -2))
                )
    # Integrating out the last value leaves a Gaussian with the same band.
    conditionals = []
    for k in reversed(range(len(values))):
        own = settled(add(precision[k, k], power(width, -2)))
        earlier = range(max(0, k - order), k)
        pulls = {j: settled(negate(divide(precision[k, j], own))) for j in earlier}
        conditionals.append(
            Shaped(Normal(add(*(mul(pulls[j], values[j]) for j in earlier)), power(own, -0.5)))
        )
        for i in earlier:
            for j in range(earlier.start, i + 1):
                precision[i, j] = settled(add(precision[i, j], mul(pulls[i], precision[k, j])))
    return conditionals[::-1]
