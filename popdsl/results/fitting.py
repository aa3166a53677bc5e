"""Fits a model to a catalog, and gathers everything that the result reports."""

import time
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
import xarray as xr
from scipy.special import logsumexp

from popdsl.compiler.execute import run_at
from popdsl.data.catalog import Catalog
from popdsl.errors import PopdslError
from popdsl.inference.problem import NoRoom, Weighted, joined
from popdsl.inference.sampling import Method, Progress, Sampled, sample
from popdsl.inference.smc import Swarm
from popdsl.language.guards import Guard
from popdsl.language.model import Model
from popdsl.likelihood import diagnosis
from popdsl.likelihood.guard_report import GuardReport
from popdsl.likelihood.points import Points
from popdsl.likelihood.target import Details, Target
from popdsl.results.record import DataRecord, Record
from popdsl.results.result import Result

MOST_LOST = 0.5
BUDGET_PER_SAMPLE = 30
_DIAGNOSTIC_DRAWS = 128
_NO_ROOM = 1e-3
_BITING = 0.05  # the share of the posterior at a guard's limit from which it is worth looking beyond it


def default_ess(points: Points) -> int:
    """A small catalog gets more effective samples, since they cost little."""
    return int(np.clip(round(9e8 / len(points), -3), 2000, 8000))


def fit(
    model: Model,
    catalog: Catalog,
    guards: Sequence[Guard],
    sampler: Method,
    seed: int,
    ess: int | None,
    budget: int | None,
    progress: Progress,
) -> Result:
    start = time.perf_counter()
    progress("preparing the data", 0)
    points = Points.of(catalog)
    data = _data_record(catalog, points)
    sampling, diagnosing = np.random.default_rng(seed).spawn(2)

    progress("compiling", 0)
    target = Target(model, points, guards, integrate_rates=sampler == "smc")
    log_mass, mass_error = target.prior.log_allowed_share(diagnosing)
    target.compile()
    # This comes first because it also brings out any fault of the model that only the data show.
    progress("measuring how much of the prior passes the guards", 0)
    volume, volume_error = diagnosis.effective_volume(target, diagnosing)
    ess = ess or default_ess(points)
    sampled = sample(target, sampler, ess, budget or BUDGET_PER_SAMPLE * ess, sampling, progress)

    progress("examining the guards", 1)
    chains = [_resampled(run, min(len(run.x) for run in sampled.runs), diagnosing) for run in sampled.runs]
    posterior = joined(chains) if chains else None
    reports = diagnosis.guard_reports(guards, points.n_events, posterior, None)
    unguarded = None
    if any(report.pressing is None or report.pressing > _BITING for report in reports):
        unguarded = _unguarded(target, sampled, diagnosing, progress)
        reports = diagnosis.guard_reports(guards, points.n_events, posterior, unguarded)
    if sampled.verdict and _is_cornered(volume, reports):
        bound = sampled.verdict.log_evidence - log_mass
        sampled.obstacle = (
            f"under {_NO_ROOM:.1%} of the prior passes the guards, and next to nothing of what the data favour; "
            f"the part that passes shows only that ln Z is at least {bound:.1f}"
        )
        chains, posterior = [], None
        reports = diagnosis.guard_reports(guards, points.n_events, None, unguarded)
    typical = posterior or unguarded
    tree = _tree(model, chains)

    findings: dict[str, Any] = {"status": "undetermined", "reasons": [sampled.obstacle]}
    if posterior:
        findings = _findings(sampled, tree, log_mass, mass_error)
        scatter, bias = diagnosis.information_lost(target, _some(posterior, diagnosing))
        findings |= {"bits_lost_to_scatter": scatter, "bits_lost_to_bias": bias}
    target.count("approximate" if sampler == "nuts" else "exact", sampled.traced_calls)
    record = Record(
        title=model.title,
        data=data,
        scale_free=model.is_scale_free,
        free_parameters=list(model.parameters),
        sampler=sampler,
        seed=seed,
        seconds=time.perf_counter() - start,
        likelihood_calls=target.calls["exact"],
        approximate_calls=target.calls["approximate"],
        effective_volume=volume,
        effective_volume_error=volume_error,
        guards=reports,
        variance_sources=diagnosis.variance_sources(typical, list(data.lost)) if typical else {},
        **findings,
    )
    return Result(tree, record, model.text)


def _is_cornered(volume: float, reports: Sequence[GuardReport]) -> bool:
    """Whether the posterior that was found is set by where the guards end, and not by the data."""
    return volume < _NO_ROOM and any((report.unguarded_cut or 0) > 0.99 for report in reports)


def _data_record(catalog: Catalog, points: Points) -> DataRecord:
    lost = {event.name: float(share) for event, share in zip(catalog.events, points.lost, strict=True)}
    if refused := [name for name, share in lost.items() if share > MOST_LOST]:
        listed = ", ".join(f"{name} ({lost[name]:.0%})" for name in refused)
        raise PopdslError(
            f"{catalog.name}: more than half of the samples of {listed} lie outside the region that the injections "
            f"cover. Use injections that reach further, or --exclude {','.join(refused)}"
        )
    return DataRecord(
        name=catalog.name,
        fingerprint=catalog.fingerprint,
        mock=catalog.mock,
        truth=dict(catalog.truth),
        coverage=dict(catalog.coverage.ranges),
        coverage_origin=catalog.coverage.origin,
        lost=lost,
    )


def _resampled(run: Weighted, count: int, random: np.random.Generator) -> Details:
    """Equally weighted draws. Repeats and draws of one chain stay together, so ArviZ sees their correlation."""
    order = np.argsort(random.permutation(run.group.max() + 1)[run.group], kind="stable")
    running = np.cumsum(run.weights[order])
    rows = order[np.searchsorted(running / running[-1], (np.arange(count) + 1 - random.random()) / count)]
    return jax.tree.map(lambda values: values[rows], run.details)


def _some(draws: Details, random: np.random.Generator) -> Details:
    rows = random.choice(len(draws.rates), min(_DIAGNOSTIC_DRAWS, len(draws.rates)), replace=False)
    return jax.tree.map(lambda values: values[rows], draws)


def _unguarded(
    target: Target, sampled: Sampled, random: np.random.Generator, progress: Progress
) -> Details | None:
    """Roughly the posterior that there would be without the guards."""
    target = target.without_guards()
    swarm = Swarm(target, random, lambda _: progress("looking beyond the guards", 1))
    try:
        if sampled.runs:
            swarm.relax(random.choice(sampled.runs[0].x, 2 * _DIAGNOSTIC_DRAWS, p=sampled.runs[0].weights))
        else:
            swarm.find(effort=0.25)
    except NoRoom:
        return None
    return target.exact(swarm.x, random)


def _findings(sampled: Sampled, tree: xr.DataTree, log_mass: float, mass_error: float) -> dict[str, Any]:
    from arviz_stats import rhat

    verdict, runs = sampled.verdict, sampled.runs
    assert verdict
    means = [
        logsumexp(run.details.estimate.log_likelihood[run.weights > 0], b=run.weights[run.weights > 0])
        for run in runs
    ]
    r_hats = [float(value) for value in rhat(tree).data_vars.values()] if tree["posterior"].data_vars else []
    return {
        "status": "converged" if verdict.converged else "not converged",
        "reasons": [*verdict.disagreements, *verdict.shortfalls],
        "log_evidence": verdict.log_evidence - log_mass,
        "log_evidence_error": np.hypot(verdict.log_evidence_error, mass_error),
        "run_log_evidences": [run.log_evidence - log_mass for run in runs],
        "max_log_likelihood": max(run.details.best_log_likelihood.max() for run in runs),
        "log_mean_likelihood": logsumexp(means) - np.log(len(means)),
        "ess_min": verdict.ess,
        "pareto_k": verdict.pareto_k,
        "r_hat_max": np.nanmax([1, *r_hats]),
    }


def _tree(model: Model, chains: list[Details]) -> xr.DataTree:
    """One chain for each independent run."""
    constants = {name: float(run_at([node], {})[0]) for name, node in model.derived.items() if not node.free}
    groups = {"constant_data": xr.Dataset(constants)} if constants else {}
    if chains:
        draws: Details = jax.tree.map(lambda *values: np.stack(values), *chains)
        derived = {name: node for name, node in model.derived.items() if node.free}
        values = jax.jit(lambda free: run_at(list(derived.values()), free))(draws.parameters)
        parameters = {name: draws.parameters[name] for name in model.parameters} | dict(
            zip(derived, values, strict=True)
        )
        statistics = _dataset(draws.estimate._asdict(), draws.shares.shape[:2]).rename(
            log_likelihood="total_log_likelihood"
        )
        statistics["share"] = ("chain", "draw", "channel"), draws.shares
        channels = [channel.name or "all" for channel in model.channels]
        groups |= {
            "posterior": _dataset(parameters, draws.shares.shape[:2]),
            "sample_stats": statistics.assign_coords(channel=channels),
        }
    return xr.DataTree.from_dict(groups)


def _dataset(columns: dict[str, Any], shape: tuple[int, ...]) -> xr.Dataset:
    variables = {name: (("chain", "draw"), np.asarray(values)) for name, values in columns.items()}
    return xr.Dataset(variables, {"chain": np.arange(shape[0]), "draw": np.arange(shape[1])})
