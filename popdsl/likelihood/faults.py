"""Finds the place in the model that made the likelihood NaN."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from popdsl.algebra.variables import M1, M2, VARIABLES, Z
from popdsl.compiler.density import density
from popdsl.compiler.distances import MAX_REDSHIFT
from popdsl.compiler.execute import run_at
from popdsl.language.diagnostics import ModelError, error
from popdsl.language.model import Model, densities
from popdsl.language.probe import Probe
from popdsl.likelihood.frame import extent_for, on_points
from popdsl.likelihood.points import LOG_WEIGHT, Points

_HELP = (
    "look for the logarithm or root of a negative number, 0 / 0, a range that needs `in [low, high]`, "
    "or a singularity or oscillation too sharp to integrate"
)


def explain_nan(model: Model, points: Points, parameters: Mapping[str, float]) -> ModelError:
    for prior in model.priors:
        if np.isnan(parameters[prior.name]):
            return error(prior.span, f"`{prior.name}` is NaN, or its prior cannot be normalised", _HELP)
    values: dict[str, Any] = {name: np.float64(value) for name, value in parameters.items()}
    point = ", ".join(f"{name} = {value:.4g}" for name, value in parameters.items())
    if faults := list(Probe(values).broken(model.cosmology_checks)):
        return ModelError(faults)
    frame = on_points(model, points, [M1, M2, Z, LOG_WEIGHT])
    m1, m2, z, log_weight = map(np.asarray, run_at(frame, points.columns | values))
    if model.cosmology_span and np.isnan(log_weight).any():
        message = (
            f"the distance does not rise smoothly to that of the data by z = {MAX_REDSHIFT:g} at {point}"
        )
        return error(model.cosmology_span, message, "narrow the priors of the cosmology")
    values |= {name: points.columns[name] for name in VARIABLES} | {"m1": m1, "m2": m2, "z": z}
    if faults := list(Probe(values).faults([], [], model.channels)):
        return ModelError(faults)
    for channel in model.channels:
        for statement in densities(channel.factors):
            node = density(statement.distribution, statement.symbol, extent_for(model, points))
            (result,) = jax.jit(lambda inputs, node=node: run_at([node], inputs))(
                {n: values[n] for n in node.free}
            )
            failing = ~np.isfinite(np.broadcast_to(result, len(points)))
            if failing.any():
                at = {
                    name: np.broadcast_to(values[name], len(points))[failing.argmax()]
                    for name in sorted(node.free)
                }
                place = ", ".join(f"{name} = {value:.4g}" for name, value in at.items())
                message = (
                    f"the density of `{statement.name}` is not finite, or cannot be normalised, at {place}"
                )
                return error(
                    statement.span, message, _HELP, ("used", statement.used_at) if statement.used_at else None
                )
    return error(model.channels[0].span, f"the merger rate is not finite at {point}", _HELP)
