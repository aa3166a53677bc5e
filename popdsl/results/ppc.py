"""Posterior predictive checks: the observed events against catalogs that the fitted model would detect.

Under each draw, the observed catalog has one population-informed sample of each event, and a predicted one has
as many found injections. Each gets its Anderson-Darling distance from that draw's detected population.
"""

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from scipy.special import pdtr, pdtrc

from popdsl.results.result import QUANTILES
from popdsl.results.reweighting import Reweighted, spaced

FAILS_BELOW = 0.01
DRAWS = 400
_GRID = 200


def ppc(weighed: Reweighted) -> xr.Dataset:
    n, count = weighed.points.n_events, len(weighed.event_picks)
    draws = spaced(count, min(count, DRAWS))
    observed = weighed.variables(draws, weighed.event_picks[draws, :, 0])
    detected = weighed.variables(draws, weighed.injection_picks[draws])
    checks = [_check(name, observed[name], detected[name]) for name in observed]
    table = xr.concat(checks, "variable", coords=["value"])
    table.attrs = weighed.labels() | {"draws": len(draws), "n_events": n}
    if not weighed.model.is_scale_free:
        expected = np.ravel(weighed.result.tree["sample_stats"]["n_expected"])
        tails = pdtr(n, expected).mean(), pdtrc(n - 1, expected).mean()
        table.attrs |= {
            "n_expected": float(np.median(expected)),
            "count_p_value": float(min(1, 2 * min(tails))),
        }
    return table


def _check(name: str, observed: NDArray, detected: NDArray) -> xr.Dataset:
    n = observed.shape[1]
    predicted, population = detected[:, :n], np.sort(detected[:, n:])
    # The distance of a predicted catalog is distributed alike under every draw, so all of them serve for each.
    p_value = np.mean(_distance(predicted, population)[:, None] >= _distance(observed, population))
    low, high = np.quantile(np.concatenate([observed, predicted], axis=1), [0.1 / n, 1 - 0.1 / n])
    grid = np.geomspace(low, high, _GRID) if name in ("m1", "m2") else np.linspace(low, high, _GRID)
    return xr.Dataset(
        {
            "p_value": p_value,
            "fails": p_value < FAILS_BELOW,
            "observed": (("quantile", "point"), _band(observed, grid)),
            "predicted": (("quantile", "point"), _band(predicted, grid)),
        },
        {"value": ("point", grid), "quantile": list(QUANTILES.values()), "variable": name},
    )


def _distance(catalogs: NDArray, populations: NDArray) -> NDArray:
    ranks = [
        (np.searchsorted(population, catalog) + np.searchsorted(population, catalog, "right")) / 2
        for catalog, population in zip(np.sort(catalogs), populations, strict=True)
    ]
    shares, n = (np.array(ranks) + 0.5) / (populations.shape[1] + 1), catalogs.shape[1]
    return -n - (np.log(shares) + np.log1p(-shares[:, ::-1])) @ (2 * np.arange(n) + 1) / n


def _band(catalogs: NDArray, grid: NDArray) -> NDArray:
    """Of the share of a catalog that lies below each point of the grid."""
    counts = [np.searchsorted(catalog, grid, "right") for catalog in np.sort(catalogs)]
    return np.quantile(counts, list(QUANTILES.values()), axis=0) / catalogs.shape[1]
