"""The fit without each event, by Pareto-smoothed reweighting (Vehtari, Gelman and Gabry, arXiv:1507.04544).

It is the fit that `--exclude` would give: one event fewer in the same observing time, and the guards judged
on the events that are left.
"""

from typing import NamedTuple

import jax
import numpy as np
import xarray as xr
from numpy.typing import NDArray
from scipy.special import logsumexp, softmax

from popdsl.algebra.build import mul
from popdsl.compiler.density import density
from popdsl.compiler.execute import run_at
from popdsl.inference.pareto import FEWEST_TO_SMOOTH, smoothed
from popdsl.language.guards import STATISTICS, parse_guards
from popdsl.results.reweighting import Reweighted, Terms

MOST_K, MOST_UNSEEN = 0.7, 0.1
_FRINGE = 0.2  # the outer share of a parameter's draws, which is mirrored to look beyond them
_PROBES = (0.05, 0.1, 0.15)


class Fits(NamedTuple):
    """By draw, with a column for the catalog without each event, and a last one for the whole catalog."""

    log_likelihood: NDArray
    load: NDArray  # of the tightest guard: 1 at its limit
    log_expected: NDArray  # by draw alone: ln of the expected detections, or 0 if scale-free


def leave_one_out(weighed: Reweighted) -> xr.Dataset:
    free = list(weighed.model.pick(weighed.draws).values()) or [np.zeros(len(weighed.event_picks))]
    _, distinct, counts = np.unique(free, return_index=True, return_counts=True, axis=1)
    draws = {name: values[distinct] for name, values in weighed.draws.items()}
    fits = _fits(weighed, Terms(*(values[distinct] for values in weighed.terms)))
    own = fits.log_likelihood[:, -1:] - fits.log_likelihood[:, :-1]
    log_ratios, pareto_k = _smoothed(-own)
    log_ratios += np.log(counts / counts.sum())[:, None]
    # A limit that depends on n_events can be tighter for the smaller catalog.
    log_ratios[fits.load[:, :-1] > np.maximum(1, fits.load[:, -1:])] = -np.inf
    weights = softmax(log_ratios, axis=0)

    varying = {name: values for name, values in draws.items() if np.isfinite(values).all() and np.ptp(values)}
    table = np.reshape(list(varying.values()), (-1, len(counts))).T
    mean = np.average(table, 0, counts)
    spread = np.sqrt(np.average((table - mean) ** 2, 0, counts))
    scaled = (table - mean) / spread
    shift = weights.T @ scaled

    # The guards allow more without an event. The strip that opens is taken to weigh as much as its mirror image.
    opened = (weights * (2 * fits.load[:, -1:] - fits.load[:, :-1] > 1)).sum(0)
    unseen = np.maximum(opened, _beyond_the_draws(weighed, draws, weights, fits))
    gain = logsumexp(own, 0, weights)
    by_parameter = ("event", "parameter")
    return xr.Dataset(
        {
            "pull": (by_parameter, -shift),
            "mean_without": (by_parameter, mean + shift * spread),
            "sd_without": (by_parameter, spread * np.sqrt(np.maximum(weights.T @ scaled**2 - shift**2, 0))),
            "score": ("event", gain - logsumexp(fits.log_expected[:, None], 0, weights)),
            "log_evidence_without": ("event", weighed.result.log_evidence + logsumexp(log_ratios, 0)),
            "pareto_k": ("event", pareto_k),
            "unseen": ("event", unseen),
            "needs_refit": ("event", ~((pareto_k <= MOST_K) & (unseen <= MOST_UNSEEN))),
        },
        {"parameter": list(varying)},
        {"draws": len(counts)},
    )


def _fits(weighed: Reweighted, terms: Terms) -> Fits:
    totals, n = weighed.points.totals, weighed.points.n_events
    sizes = np.append(np.full(n, n - 1), n)
    events, selection = terms.log_means[:, :-1], terms.log_means[:, -1:]
    if weighed.model.is_scale_free:
        log_expected = np.zeros(len(events))
        log_likelihood = _without(np.add, events - selection, 0)
    else:
        log_expected = np.log(totals.analysis_time) + selection[:, 0]
        log_likelihood = _without(np.add, events + np.log(totals.analysis_time), 0) - np.exp(
            log_expected[:, None]
        )
    variances, injections = terms.variances[:, :-1], terms.variances[:, -1:]
    statistics = {
        "variance": _without(np.add, variances, 0) + sizes**2 * injections,
        "n_eff_event": _without(np.minimum, 1 / (variances + 1 / totals.drawn[:-1]), np.inf),
        "n_eff_injections": 1 / injections,
    }
    load = np.zeros_like(log_likelihood)
    for report in weighed.result.record.guards:
        (guard,) = parse_guards(report.guard)
        limits = np.where(sizes < n, guard.limit(n - 1), guard.limit(n))
        with np.errstate(divide="ignore", invalid="ignore"):
            ratio = statistics[guard.statistic] / limits
            load = np.fmax(load, ratio if STATISTICS[guard.statistic] else 1 / ratio)
    return Fits(log_likelihood, load, log_expected)


def _without(combine: np.ufunc, values: NDArray, neutral: float) -> NDArray:
    """Combines each row without each of its entries, and then whole. Unlike subtracting, it can drop an infinity."""
    padded = np.pad(values, ((0, 0), (1, 2)), constant_values=neutral)
    before, after = combine.accumulate(padded, axis=1), combine.accumulate(padded[:, ::-1], axis=1)[:, ::-1]
    return combine(before[:, :-2], after[:, 2:])


def _smoothed(log_ratios: NDArray) -> tuple[NDArray, NDArray]:
    """Each column, with its Pareto k. Repeats would spoil the fit of the tail, so the draws must be distinct."""
    if 1 < len(log_ratios) < FEWEST_TO_SMOOTH:
        return log_ratios, np.full(log_ratios.shape[1], np.inf)
    columns, pareto_k = zip(*map(smoothed, log_ratios.T), strict=True)
    return np.transpose(columns), np.array(pareto_k)


def _beyond_the_draws(
    weighed: Reweighted, draws: dict[str, NDArray], weights: NDArray, fits: Fits
) -> NDArray:
    """Roughly how much of each fit lies past the last draw, where no weight can show it.

    An event can end a parameter's range abruptly, as the heaviest one does for a maximum mass. So the outer
    draws of each parameter are mirrored about the last, and the density there is compared with their own.
    """
    free, count = weighed.model.pick(draws), len(weights)
    if not free:
        return np.zeros(weights.shape[1])
    starts, fringes, probes = [], [], []
    for name, values in free.items():
        for order in np.argsort(values), np.argsort(-values):
            rows = order[(np.array(_PROBES) * count).astype(int)]
            probes.append(
                {key: free[key][rows] for key in free} | {name: 2 * values[order[0]] - values[rows]}
            )
            starts.append(rows)
            fringes.append(weights[order[: int(_FRINGE * count)]].sum(0))
    start, mirrored = np.concatenate(starts), jax.tree.map(lambda *parts: np.concatenate(parts), *probes)
    there, here = _prior(weighed, mirrored), _prior(weighed, {key: free[key][start] for key in free})
    gains = np.zeros((len(start), weights.shape[1]))
    if (inside := there > 0).any():
        with np.errstate(all="ignore"):
            far = _fits(weighed, weighed.terms_at({key: mirrored[key][inside] for key in free}))
            ratios = (
                np.exp(far.log_likelihood - fits.log_likelihood[start[inside]]) * (there / here)[inside, None]
            )
        ratios = np.minimum(np.nan_to_num(ratios * (far.load < 1)), 1)
        gains[inside] = np.maximum(ratios[:, :-1] - ratios[:, -1:], 0)
    return (gains.reshape(len(fringes), len(_PROBES), -1).mean(1) * fringes).max(0)


def _prior(weighed: Reweighted, parameters: dict[str, NDArray]) -> NDArray:
    """Its density, up to a constant."""
    model = weighed.model
    factors = [density(prior.distribution, prior.symbol) for prior in model.priors]
    node = mul(*factors, *(condition for condition, _ in model.requirements))
    return np.asarray(jax.jit(jax.vmap(lambda point: run_at([node], point)[0]))(parameters))
