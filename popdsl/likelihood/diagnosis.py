"""What the guards and the finite samples did to a fit."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from popdsl.language.guards import STATISTICS, Guard
from popdsl.likelihood.guard_report import PRESSING, GuardReport
from popdsl.likelihood.target import Details, Target
from popdsl.memo import remembered

_SOURCES_SHOWN = 5


def guard_reports(
    guards: Sequence[Guard], n_events: int, posterior: Details | None, unguarded: Details | None
) -> list[GuardReport]:
    """From equally weighted draws."""
    reports = []
    for guard in guards:
        report = GuardReport(guard=guard.text, median=None, pressing=None)
        if posterior:
            report.median = float(np.median(posterior.estimate.guarded(guard)))
            report.pressing = float(np.mean(_load(guard, n_events, posterior) > 1 / PRESSING))
        if unguarded:
            load = _load(guard, n_events, unguarded)
            report.unguarded_median = float(np.median(unguarded.estimate.guarded(guard)))
            report.unguarded_cut = float(np.mean(load > 1))
            report.samples_needed = float(np.quantile(load, 0.95, method="nearest"))
        reports.append(report)
    return reports


def _load(guard: Guard, n_events: int, details: Details) -> NDArray:
    """1 at the limit, and inversely proportional to the number of samples."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.asarray(details.estimate.guarded(guard)) / guard.limit(n_events)
        return ratio if STATISTICS[guard.statistic] else 1 / ratio


def variance_sources(details: Details, event_names: Sequence[str]) -> dict[str, float]:
    """The mean variance of ln L that comes from the injections, from the worst events, and from the others."""
    *events, injections = np.minimum(details.variances, 1e6).mean(0)
    worst = np.argsort(events)[::-1][:_SOURCES_SHOWN]
    sources = {"injections": injections, **{event_names[index]: events[index] for index in worst}}
    if len(events) > len(worst):
        sources["other events"] = sum(events) - sum(events[index] for index in worst)
    return {name: float(value) for name, value in sources.items()}


def effective_volume(target: Target, random: np.random.Generator) -> tuple[float, float]:
    """The share of the prior that passes the guards, and its error."""
    wanted = int(np.clip(6e8 / len(target.points), 500, 4000))
    x = target.prior.allowed_draws(wanted, random)
    shares = target.exact(x, random).passing_share
    return float(shares.mean()), max(float(shares.std() / np.sqrt(len(x))), 1 / len(x))


def information_lost(target: Target, draws: Details) -> tuple[float, float]:
    """Bits lost to the scatter of the estimated ln L, and to its bias (Heinzel and Vitale, arXiv:2509.07221)."""
    count, n = len(draws.rates), target.points.n_events
    segment, drawn = target.kernel.data.segment, target.points.totals.drawn

    def measure() -> NDArray:
        total = jnp.zeros(target.kernel.shape, np.float32)
        for shares in target.point_shares(draws):
            total = (total + shares).block_until_ready()
        mean = total / count
        return np.array(
            [np.asarray(_overlaps(shares, mean, segment, n + 1)) for shares in target.point_shares(draws)]
        )

    target.count("exact", 2 * count)
    overlaps = remembered("overlaps", draws.parameters, measure)
    # The relative covariance of each segment's mean: of a draw with itself, and averaged over the other draws.
    own, with_all = np.moveaxis((overlaps * drawn - 1) / np.maximum(drawn - 1, 1), 1, 0)
    expected = np.asarray(draws.estimate.n_expected)
    with_others = (count * with_all - own) / (count - 1)
    variance = own[:, :-1].sum(1) + expected**2 * own[:, -1]
    covariance = with_others[:, :-1].sum(1) + expected * expected.mean() * with_others[:, -1]
    bias = (n * (n + 1) if target.model.is_scale_free else expected**2) * own[:, -1] / 2
    return float((variance - covariance).mean() / np.log(4)), float((covariance - bias).var() / np.log(4))


@jax.jit(static_argnums=3)
def _overlaps(shares: Array, mean: Array, segment: Array, segments: int) -> Array:
    rows = jnp.stack([(shares * shares).sum(-1), (shares * mean).sum(-1)], axis=-1).astype(float)
    return jax.ops.segment_sum(rows, segment, segments).T
