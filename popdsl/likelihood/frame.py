"""The points are stored in the source frame of the default cosmology. This moves them to a model's own."""

import math
from collections.abc import Sequence

from popdsl.algebra.build import add, apply, exp, log, mul, negate, substitute, subtract, symbol
from popdsl.algebra.closure import over
from popdsl.algebra.graph import Interval, Node, make
from popdsl.algebra.variables import M1, M2, VARIABLES, Z
from popdsl.compiler.distances import MAX_REDSHIFT, OFFSET
from popdsl.compiler.normaliser import Extent
from popdsl.language.model import Model
from popdsl.likelihood.points import COSTLY_COLUMNS, LOG_WEIGHT, Points

_LOG_EXPANSION = log(add(1, Z))


def on_points(model: Model, points: Points, nodes: Sequence[Node]) -> list[Node]:
    """Expressions in the model's variables and `LOG_WEIGHT`, as ones in the parameters and the columns of `points`."""
    replacements = {node: symbol(name, (0, math.inf)) for name, node in COSTLY_COLUMNS.items()}
    if not model.cosmology.is_default:
        replacements |= _moved(model, points)
    return [substitute(node, replacements) for node in nodes]


def source_frame(model: Model, points: Points) -> dict[str, Node]:
    return dict(zip(("m1", "m2", "z"), on_points(model, points, [M1, M2, Z]), strict=True))


def extent_for(model: Model, points: Points) -> Extent:
    """The range of an expression over the points, for any value of the parameters."""
    if model.cosmology.is_default:
        return points.extent

    def extent(node: Node) -> Interval:
        ranges = {Z: (0.0, MAX_REDSHIFT)}
        for mass in (M1, M2):
            lightest, heaviest = points.extent(mul(mass, add(1, Z)))
            ranges[mass] = lightest / (1 + MAX_REDSHIFT), heaviest
        ranges |= {x: points.extent(x) for x in map(VARIABLES.__getitem__, node.free) if x not in ranges}
        bounded = substitute(node, {x: symbol(x.value, ends) for x, ends in ranges.items()})
        return bounded.low, bounded.high

    return extent


def _moved(model: Model, points: Points) -> dict[Node, Node]:
    universe = model.cosmology
    grids = [over("on_redshifts", part, Z, []) for part in (universe.hubble_distance, universe.stretch)]
    table = make("series_terms", grids, math.ceil(4 * points.extent(Z)[1]) / 4)
    t = subtract(mul(2 / math.log1p(table.value / OFFSET), apply("log1p", mul(Z, 1 / OFFSET))), 1)
    ratio, change = (make("series", [table, apply("hold", t)], row) for row in (0, 1))
    log_expansion = _held(mul(ratio, _LOG_EXPANSION))
    moved = {
        _LOG_EXPANSION: log_expansion,
        Z: _held(apply("expm1", log_expansion)),
        LOG_WEIGHT: add(LOG_WEIGHT, change),
    }
    for mass in (M1, M2):
        moved[mass] = _held(mul(mass, add(1, Z), _held(exp(negate(log_expansion)))))
        moved[log(mass)] = subtract(apply("hold", add(log(mass), _LOG_EXPANSION)), log_expansion)
    return moved


def _held(node: Node) -> Node:
    """Computed once, rather than merged into whatever uses it."""
    return make("hold", [node], bounds=(0, math.inf))
