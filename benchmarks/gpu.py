"""Checks the likelihood on a GPU against float64, and times it beside gwpopulation's on the same GPU."""

import sys

import jax
import numpy as np
from likelihood import as_arrays, cases
from peer import peer_likelihood
from timing import exact_log_likelihood, seconds_per_call

import popdsl

POINTS, PEER_BATCHES = 4096, (1, 16)


def nearby(point, count):
    random = np.random.default_rng(0)
    return {name: value * random.uniform(0.98, 1.02, count) for name, value in point.items()}


def compare(name, path, point):
    catalog = popdsl.catalog("mock-gwtc4")
    likelihood, points = popdsl.compile(path, catalog), nearby(point, POINTS)
    values = likelihood.table(points).log_likelihood
    exact = exact_log_likelihood(likelihood)
    error = max(abs(values[row] - exact({k: v[row] for k, v in points.items()})) for row in range(4))
    here = seconds_per_call(likelihood.table, points, at_least=1) / POINTS
    alone = seconds_per_call(likelihood, as_arrays(point))

    peer, theirs = jax.jit(jax.vmap(peer_likelihood(catalog, point))), []
    for count in PEER_BATCHES:
        batch = as_arrays(nearby(point, count))
        jax.block_until_ready(peer(batch))
        theirs.append(seconds_per_call(peer, batch) / count)
    print(f"{name}: {1e6 * here:.0f} us a point in batches, {1e6 * alone:.0f} us alone; gwpopulation "
          f"{np.round(1e6 * np.array(theirs))} us in batches of {PEER_BATCHES}; {min(theirs) / here:.1f} times; "
          f"ln L within {error:.4f} of float64", flush=True)  # fmt: skip


if __name__ == "__main__":
    print(jax.devices()[0].device_kind, "with JAX", jax.__version__)
    for name, case in cases().items():
        if name in (sys.argv[1:] or [name]):
            compare(name, *case)
