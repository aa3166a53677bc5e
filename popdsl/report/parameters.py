"""Chooses what a corner shows of several ensembles."""

import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from popdsl.algebra.distributions import Shaped
from popdsl.algebra.families import LogNormal, LogUniform
from popdsl.algebra.graph import Node
from popdsl.errors import PopdslError
from popdsl.hints import did_you_mean
from popdsl.language.symbols import latex_symbol
from popdsl.report.corners import Quantity
from popdsl.report.labels import RATE_UNIT, parameter_units
from popdsl.results.ensemble import Ensemble
from popdsl.results.integration import Numeric

MOST_PARAMETERS = 240
_WIDE = 30  # draws that span more than this factor go on a logarithmic axis, if their prior is of that kind


def parameters(ensembles: Mapping[str, Ensemble], patterns: Sequence[str]) -> list[Quantity]:
    """By default the free parameters that all have, or if there are none, that any has."""
    models = [each.model for each in ensembles.values()]
    free = list(dict.fromkeys(name for model in models for name in model.parameters))
    derived = [name for model in models for name, node in model.derived.items() if node.free]
    names = [name for pattern in patterns for name in _matches(pattern, [*free, *derived])]
    names = list(dict.fromkeys(names)) or [n for n in free if all(n in m.parameters for m in models)] or free
    if not 0 < len(names) <= MOST_PARAMETERS:
        raise PopdslError(f"a figure can show 1 to {MOST_PARAMETERS} parameters, and there are {len(names)}")
    units = {name: unit for model in models for name, unit in parameter_units(model).items()}
    logarithmic = {
        prior.name
        for model in models
        for prior in model.priors
        if isinstance(prior.distribution, Shaped)
        and isinstance(prior.distribution.base, LogUniform | LogNormal)
    }
    quantities = []
    for name in names:
        draws = {
            label: each.parameters[name]
            if name in each.parameters
            else _values(each.model.derived[name], each)
            for label, each in ensembles.items()
            if name in each.parameters or name in each.model.derived
        }
        if not all(np.isfinite(values).all() for values in draws.values()):
            raise PopdslError(f"`{name}` is not a finite number in some draws, so it cannot be shown")
        truths = {each.data.truth.get(name) for each in ensembles.values() if each.data}
        truth = truths.pop() if len(truths) == 1 else None
        is_wide = name in logarithmic and _is_wide(draws) and (truth is None or truth > 0)
        quantities.append(Quantity(latex_symbol(name), units.get(name, ""), draws, is_wide, truth))
    return quantities


def rates(ensembles: Mapping[str, Ensemble]) -> tuple[list[Quantity], list[str]]:
    """Each channel's rate at z = 0, and the sources' labels. Channels are matched by name if all sources have the
    same ones, and else by their place in the model."""
    for each in ensembles.values():
        if each.model.is_scale_free:
            raise PopdslError(f"{each.model.title}: the model has no `rate`, so there are no rates to show")
    by_name = {label: {c.name: c.rate for c in each.model.channels} for label, each in ensembles.items()}
    if by_place := len({frozenset(channels) for channels in by_name.values()}) > 1:
        ensembles = {_with_order(label, by_name[label]): each for label, each in ensembles.items()}
        by_name = {
            label: {f"({place + 1})": channel.rate for place, channel in enumerate(each.model.channels)}
            for label, each in ensembles.items()
        }
    quantities = []
    for name in dict.fromkeys(name for channels in by_name.values() for name in channels):
        nodes = {
            label: node for label, channels in by_name.items() if (node := channels.get(name)) is not None
        }
        draws = {label: _values(node, ensembles[label]) for label, node in nodes.items()}
        truths = {_true_value(node, ensembles[label]) for label, node in nodes.items()}
        truth = truths.pop() if len(truths) == 1 else None
        symbol = f"R_0^{{{name}}}" if by_place else latex_symbol(f"{name}.R0" if name else "R0")
        quantities.append(Quantity(symbol, RATE_UNIT, draws, _is_wide(draws) and truth != 0, truth))
    return quantities, list(ensembles)


def _with_order(label: str, channels: Iterable[str | None]) -> str:
    """The label with the channels in their order, unless it tells that already."""
    names = [name for name in channels if name]
    is_told = [word for word in re.findall(r"\w+", label) if word in names] == names
    return label if is_told else f"{label} ({', '.join(names)})"


def _matches(pattern: str, names: list[str]) -> list[str]:
    """`*` stands for anything. A vector's name stands for all its entries."""
    wanted = re.compile(".*".join(map(re.escape, re.split(r"\*+", pattern))) + r"(\[\d+\])?")
    if found := [name for name in names if wanted.fullmatch(name)]:
        return found
    raise PopdslError(f"no parameter that varies is called `{pattern}`.{did_you_mean(pattern, names)}")


def _values(node: Node, ensemble: Ensemble) -> NDArray:
    return np.broadcast_to(Numeric().values([node], ensemble.parameters)[0], len(ensemble)).astype(float)


def _true_value(node: Node, ensemble: Ensemble) -> float | None:
    truth = ensemble.data.truth if ensemble.data else {}
    if not (node.free and node.free <= truth.keys()):
        return None
    return float(Numeric().values([node], {name: np.array(truth[name]) for name in node.free})[0])


def _is_wide(draws: Mapping[str, NDArray]) -> bool:
    values = np.concatenate(list(draws.values()))
    return bool(values.min() > 0 and values.max() > _WIDE * values.min())
