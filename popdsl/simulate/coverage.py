"""Finds the priors that let a population put its sources where a catalog's injections say nothing."""

from collections.abc import Hashable, Iterator, Mapping

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from popdsl.algebra.variables import VARIABLES
from popdsl.authoring.lint import Finding
from popdsl.compiler.draws import BATCH, binary_sampler
from popdsl.data.catalog import Catalog
from popdsl.language.model import Channel, Density, Model, densities
from popdsl.likelihood.prior import Prior

PRIOR_POINTS = 64
NEGLIGIBLE = 1e-3  # as a share of a channel's sources


def coverage_findings(model: Model, catalog: Catalog) -> list[Finding]:
    """Redshift is left out: every population goes on beyond it, where nothing could be detected."""
    random = np.random.default_rng(0)
    prior = Prior(model, [])
    prior.log_allowed_share(random)  # refuses requirements that next to no draw meets
    points = jax.device_get(jax.jit(prior.parameters)(prior.allowed_draws(PRIOR_POINTS, random)))
    z = random.uniform(*catalog.coverage.ranges.get("z", (0, 1)), BATCH)
    distinct = {_covered_part(channel, catalog): channel for channel in model.channels}
    return [finding for channel in distinct.values() for finding in _findings(channel, points, z, catalog)]


def _covered_part(channel: Channel, catalog: Catalog) -> Hashable:
    """Equal for channels that are sure to draw the covered variables alike."""
    names = {"m1", "m2", "q", *catalog.coverage.ranges}
    own = [
        factor for factor in channel.factors if any(density.name in names for density in densities((factor,)))
    ]
    plain = [
        factor
        for factor in own
        if isinstance(factor, Density) and factor.mentions & VARIABLES.keys() <= names
    ]
    return (
        tuple((density.name, density.distribution) for density in plain)
        if len(plain) == len(own)
        else channel.name
    )


def _findings(
    channel: Channel, points: Mapping[str, NDArray], z: NDArray, catalog: Catalog
) -> Iterator[Finding]:
    ranges = {name: limits for name, limits in catalog.coverage.ranges.items() if name != "z"}
    sampler = binary_sampler(channel)

    @jax.jit
    def outside(point: Mapping[str, float]) -> dict[str, list[jax.Array]]:
        drawn = sampler(jax.random.key(0), point, jnp.asarray(z))
        return {
            name: [(drawn[name] < low).mean(), (drawn[name] > high).mean()]
            for name, (low, high) in ranges.items()
        }

    shares = [outside({name: values[row] for name, values in points.items()}) for row in range(PRIOR_POINTS)]
    for name, limits in ranges.items():
        for side, (word, limit) in enumerate(zip(("below", "above"), limits, strict=True)):
            share = np.array([entry[name][side] for entry in shares])
            if share.max() > NEGLIGIBLE:
                by_name = {density.name: density for density in densities(channel.factors)}
                density = by_name.get(name) or by_name.get("q") or by_name["m1"]
                yield Finding(
                    density.span,
                    f"the prior lets up to {share.max():.1%} of sources have {name} {word} {limit:.4g}, "
                    f"outside the data's coverage; the share is over {NEGLIGIBLE:.1%} "
                    f"in {(share > NEGLIGIBLE).mean():.0%} of the prior",
                    "the data cannot see sources there, so they count toward the rate at no cost; "
                    "narrow the priors or the range, or quote results inside the coverage only",
                    ("used", density.used_at) if density.used_at else None,
                )
