"""Posterior predictive checks: the observed events against catalogs that the fitted model would detect.

Under each draw, the observed catalog has a population-informed sample of each event, and a predicted one has as
many found injections.
"""

import numpy as np
import xarray as xr
from numpy.polynomial.legendre import legvander
from numpy.typing import NDArray
from scipy.special import chdtrc, pdtr, pdtrc

from popdsl.results.result import QUANTILES
from popdsl.results.reweighting import Reweighted, spaced

FAILS_BELOW = 0.005  # so that a true model fails one of ten checks at most 5% of the time
DRAWS = 400
_DEGREE = 4
_GRID = 200


def ppc(weighed: Reweighted) -> xr.Dataset:
    n, count = weighed.points.n_events, len(weighed.event_picks)
    draws = spaced(count, min(count, DRAWS))
    observed = weighed.variables(draws, weighed.event_picks[draws])
    detected = weighed.variables(draws, weighed.injection_picks[draws])
    noise = weighed.terms.variances[:, -1].mean() + 1 / detected["m1"].size
    checks = [_check(name, observed[name], detected[name], noise) for name in observed]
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


def _check(name: str, observed: NDArray, detected: NDArray, noise: float) -> xr.Dataset:
    p_value, n = smooth_test(observed, detected, noise), observed.shape[1]
    catalogs = {"observed": observed[..., 0], "predicted": detected[:, :n]}
    low, high = np.quantile(list(catalogs.values()), [0.1 / n, 1 - 0.1 / n])
    grid = np.geomspace(low, high, _GRID) if name in ("m1", "m2") else np.linspace(low, high, _GRID)
    return xr.Dataset(
        {"p_value": p_value, "fails": p_value < FAILS_BELOW}
        | {key: (("quantile", "point"), _band(values, grid)) for key, values in catalogs.items()},
        {"value": ("point", grid), "quantile": list(QUANTILES.values()), "variable": name},
    )


def smooth_test(observed: NDArray, detected: NDArray, noise: float) -> float:
    """The p-value of Neyman's smooth test, for samples by draw, event and pick, and the detected population by draw.

    If the model is right, a sample's rank in the population is uniform, and its Legendre polynomials have mean 0.
    Averaging them over each event's samples first removes the scatter that would hide a poorly measured variable's
    faults. `noise` is the variance of a mean over the population, from its finite injections.
    """
    n, moments = observed.shape[1], np.zeros((observed.shape[1], _DEGREE))
    for samples, population in zip(observed, np.sort(detected), strict=True):
        ranks = 2 * np.searchsorted(population, samples) / len(population) - 1
        moments += legvander(ranks, _DEGREE)[..., 1:].mean(1) / len(observed)
    moments *= np.sqrt(2 * np.arange(1, _DEGREE + 1) + 1)
    total, covariance = moments.sum(0), moments.T @ moments + n**2 * noise * np.eye(_DEGREE)
    return float(chdtrc(_DEGREE, total @ np.linalg.solve(covariance, total)))


def _band(catalogs: NDArray, grid: NDArray) -> NDArray:
    """Of the share of a catalog that lies below each point of the grid."""
    counts = [np.searchsorted(catalog, grid, "right") for catalog in np.sort(catalogs)]
    return np.quantile(counts, list(QUANTILES.values()), axis=0) / catalogs.shape[1]
