"""Events, leave-one-out and predictive checks, on a catalog of masses whose posterior a grid gives exactly."""

from dataclasses import replace

import numpy as np
import pytest
import xarray as xr
from scipy.special import logsumexp, softmax
from scipy.stats import poisson

import popdsl
from popdsl.data.cosmology import DEFAULT_COSMOLOGY
from popdsl.likelihood.guard_report import GuardReport
from popdsl.results.ppc import FAILS_BELOW, smooth_test
from popdsl.results.result import Result
from tests.results.test_comparison import BASE
from tests.support import catalog_of, random_columns

SHAPE = "m1 ~ PowerLaw(-alpha) in [5, top]\nq ~ Uniform(0, 1)\n"
SLOPE = "param alpha ~ Uniform(1.1, 5)\nparam top = 95\n"
ALPHAS = 1.1 + 3.9 * (np.arange(400) + 0.5) / 400
MASSES = 5.5 * (1 - 0.97 * (np.arange(24) + 0.5) / 24) ** (-1 / 1.5)


def columns(count, random, mass=None, width=0.1):
    """Weights then depend on m1 alone: r / prior is m1 times the density of m1, and 1/4 for the tilts."""
    drawn = random_columns(count, random)
    q = random.uniform(0, 1, count)
    if mass:
        drawn["m1"] = mass * np.exp(width * random.normal(size=count))
    volume = DEFAULT_COSMOLOGY.volume_element(drawn["z"]) / (1 + drawn["z"])
    return drawn | {"m2": q * drawn["m1"], "log_prior": np.log(volume / drawn["m1"] ** 2 / 4)}


def data(masses=MASSES, width=0.1):
    random = np.random.default_rng(1)
    return [columns(200, random, mass, width) for mass in masses], columns(8000, random)


def weights(samples, alpha, top=95):
    m1, alpha, top = samples["m1"], np.reshape(alpha, (-1, 1)), np.reshape(top, (-1, 1))
    return m1 ** (1 - alpha) * (1 - alpha) / (top ** (1 - alpha) - 5 ** (1 - alpha)) * ((m1 > 5) & (m1 < top))


def variance_of(own, found):
    events = sum((one**2).sum(1) / one.sum(1) ** 2 - 1 / one.shape[1] for one in own)
    return events + len(own) ** 2 * ((found**2).sum(1) / found.sum(1) ** 2 - 1 / 2e6)


def likelihood(events, injections, alpha, top=95):
    """The scale-free ln L, its variance, and ln of each event's density among the detected."""
    own, found = [weights(one, alpha, top) for one in events], weights(injections, alpha, top)
    with np.errstate(all="ignore"):
        densities = np.log([one.mean(1) / (found.sum(1) / 2e6) for one in own]).T
        return densities.sum(1), variance_of(own, found), densities


def tree_of(draws, statistics, rows=slice(None)):
    groups = {
        group: xr.Dataset(
            {name: (("chain", "draw"), one[rows].reshape(2, -1)) for name, one in values.items()}
        )
        for group, values in {"posterior": draws, "sample_stats": statistics}.items()
    }
    return xr.DataTree.from_dict(groups)


def exact_result(text, events, injections, grid, guard=np.inf):
    """Draws from the posterior on an evenly weighted grid of the prior, with repeats side by side."""
    log_likelihood, variance, _ = likelihood(events, injections, **grid)
    log_likelihood[~(variance < guard)] = -np.inf
    rows = np.searchsorted(np.cumsum(softmax(log_likelihood)), (np.arange(1000) + 0.5) / 1000)
    statistics = {"total_log_likelihood": log_likelihood, "variance": variance}
    catalog = catalog_of(events, injections)
    record = BASE.record.model_copy(
        update={
            "scale_free": True,
            "log_evidence": logsumexp(log_likelihood) - np.log(len(variance)),
            "guards": [GuardReport(guard=f"variance < {guard}", median=None, pressing=None)],
            "data": BASE.record.data.model_copy(
                update={"fingerprint": catalog.fingerprint, "lost": {one.name: 0 for one in catalog.events}}
            ),
        }
    )
    return Result(tree_of(grid, statistics, rows), record, text), catalog


@pytest.fixture(scope="module")
def scale_free():
    return exact_result(SLOPE + SHAPE, *data(), {"alpha": ALPHAS})


@pytest.fixture(scope="module")
def table(scale_free):
    return popdsl.events(*scale_free)


@pytest.mark.filterwarnings("error::popdsl.PopdslWarning")
def test_leaving_out_each_event_matches_the_exact_posterior(table):
    log_likelihood, _, densities = likelihood(*data(), ALPHAS)
    without = log_likelihood[:, None] - densities
    whole, posteriors = softmax(log_likelihood), softmax(without, axis=0)
    means, spread = ALPHAS @ posteriors, np.sqrt(np.cov(ALPHAS, aweights=whole, ddof=0))
    assert not table.needs_refit.any()
    assert abs(table.pull).max() > 0.4
    np.testing.assert_allclose(table.pull[:, 0], (ALPHAS @ whole - means) / spread, atol=0.03)
    np.testing.assert_allclose(table.mean_without[:, 0], means, atol=0.03 * spread)
    np.testing.assert_allclose(table.sd_without[:, 0], np.sqrt(ALPHAS**2 @ posteriors - means**2), rtol=0.03)
    np.testing.assert_allclose(table.score, logsumexp(densities, 0, posteriors), atol=0.02)
    np.testing.assert_allclose(table.log_evidence_without, logsumexp(without, 0) - np.log(400), atol=0.02)


def test_informed_posteriors_use_the_population_of_the_other_events(table):
    events, injections = data()
    log_likelihood, _, densities = likelihood(events, injections, ALPHAS)
    selection = weights(injections, ALPHAS).sum(1)
    for number in 0, 12, 23:
        others = softmax(log_likelihood - densities[:, number])
        shares, m1 = (others / selection) @ weights(events[number], ALPHAS), events[number]["m1"]
        found = table.sel(variable="m1").isel(event=number)
        assert float(found.informed.mean()) == pytest.approx(np.average(m1, weights=shares), rel=0.007)
        assert float(found.original.mean()) == pytest.approx(m1.mean(), rel=1e-4)
        assert float(found.n_eff) == pytest.approx(shares.sum() ** 2 / (shares**2).sum(), rel=0.03)
        assert found.informed.min() >= 5


def test_an_event_that_ends_a_range_abruptly_needs_a_refit():
    """Its samples are so narrow that no draw feels it, and its Pareto k is fine."""
    grid = {"alpha": np.full(600, 2.5), "top": 20 + 75 * (np.arange(600) + 0.5) / 600}
    text = "param alpha = 2.5\nparam top ~ Uniform(20, 95)\n" + SHAPE
    table = popdsl.events(*exact_result(text, *data([*MASSES[:20], 60], 1e-4), grid))
    assert table.pareto_k[-1] < 0.7
    assert list(table.needs_refit.values) == [False] * 20 + [True]


def test_an_event_that_holds_the_guard_shut_needs_a_refit():
    events, injections = data()
    events[5] = columns(12, np.random.default_rng(3), 30, 0.6)
    log_likelihood, variance, _ = likelihood(events, injections, ALPHAS)
    limit = variance[log_likelihood.argmax()]
    table = popdsl.events(*exact_result(SLOPE + SHAPE, events, injections, {"alpha": ALPHAS}, limit))
    assert table.needs_refit[5]
    assert table.pareto_k[5] < 0.7


def test_an_event_beyond_single_precision_is_weighed_in_double():
    text = "param alpha ~ Uniform(60, 61)\nparam top = 95\n" + SHAPE
    events, injections = data([5.3, 50], 0.01)
    result, catalog = exact_result(text, events, injections, {"alpha": 60 + (np.arange(100) + 0.5) / 100})
    table = popdsl.events(result, catalog, draws=100)
    shares = weights(events[1], 60.5)[0]
    assert float(table.informed.sel(variable="m1")[1].mean()) == pytest.approx(
        np.average(events[1]["m1"], weights=shares), rel=1e-3
    )


def test_the_checks_pass_for_the_true_model(scale_free):
    table = popdsl.ppc(*scale_free)
    assert table.p_value.min() > 0.02
    assert not table.fails.any()
    masses = table.sel(variable="m1", quantile=0.5)
    truth = (5**-1.5 - masses.value**-1.5) / (5**-1.5 - 95**-1.5)
    assert abs(masses.predicted - truth).max() < 0.15


def test_the_checks_fail_in_the_variable_that_the_model_gets_wrong():
    table = popdsl.ppc(*exact_result(SLOPE + SHAPE, *data(np.linspace(25, 35, 24)), {"alpha": ALPHAS}))
    assert table.fails.sel(variable="m1")
    assert not table.fails.sel(variable=["q", "z", "chi1", "chi_eff"]).any()


@pytest.mark.parametrize("error", [0.1, 2])
def test_p_values_are_uniform_for_the_true_model_and_see_through_poor_measurements(error):
    random = np.random.default_rng(0)

    def p_value(mean):
        """The model is a unit normal, and each event is measured with a normal error."""
        measured, shrink = random.normal(mean, np.hypot(1, error), (1, 80, 1)), 1 / (1 + error**2)
        informed = random.normal(shrink * measured, error * np.sqrt(shrink), (4, 80, 50))
        return smooth_test(informed, random.normal(size=(4, 2000)), 1 / 8000)

    null = np.array([p_value(0) for _ in range(200)])
    assert 0.01 <= np.mean(null < 0.05) < 0.08
    assert 0.4 < np.mean(null < 0.5) < 0.6
    assert np.median([p_value(1.3) for _ in range(20)]) < FAILS_BELOW


def test_variables_are_in_the_cosmology_of_the_model(scale_free):
    result, catalog = scale_free
    text = f"{result.model_text}cosmology FlatWCDM(H0, 0.3065, -1)\nparam H0 ~ Uniform(20, 140)"
    tree = result.tree.copy(deep=True)
    tree["posterior"]["H0"] = 0 * tree["posterior"]["alpha"] + 90
    with pytest.warns(popdsl.PopdslWarning, match="differs from the stored"):
        table = popdsl.events(replace(result, tree=tree, model_text=text), catalog, draws=25)
    samples, found = catalog.events[12].samples, table.informed.isel(event=12).values
    source = samples.source_frame(replace(DEFAULT_COSMOLOGY, H0=90))
    rows = abs(samples.chi1[:, None] - found[:, 4]).argmin(0)
    np.testing.assert_allclose(found[:, [0, 3]].T, [source["m1"][rows], source["z"][rows]], rtol=1e-3)


def test_results_that_cannot_be_relied_on(scale_free):
    result, catalog = scale_free
    with pytest.raises(popdsl.PopdslError, match="undetermined"):
        popdsl.events(replace(result, record=result.record.model_copy(update={"status": "undetermined"})))
    with pytest.raises(popdsl.PopdslError, match="damaged"):
        popdsl.events(replace(result, tree=result.tree.drop_nodes("sample_stats")))
    with pytest.warns(popdsl.PopdslWarning, match="NOT CONVERGED"):
        popdsl.ppc(
            replace(result, record=result.record.model_copy(update={"status": "not converged"})), catalog
        )


CHANNELS = f"""{SLOPE}
q ~ Uniform(0, 1)
channel A {{ rate R ~ LogUniform(10, 1e5); m1 ~ PowerLaw(-alpha) in [5, top] }}
channel B {{ rate R ~ LogUniform(10, 1e5); m1 ~ PowerLaw(-1.1) in [5, top] }}
"""


@pytest.mark.filterwarnings("error::popdsl.PopdslWarning")
def test_channel_probabilities_and_the_count():
    events, injections = data()
    result, catalog = exact_result(CHANNELS, events, injections, {"alpha": ALPHAS})
    draws = {"alpha": np.linspace(2, 3, 50), "A.R": np.linspace(5000, 6000, 50), "B.R": np.full(50, 900.0)}
    a = [draws["A.R"][:, None] * weights(one, draws["alpha"]) for one in (*events, injections)]
    both = [own + 900 * weights(one, 1.1) for own, one in zip(a, (*events, injections), strict=True)]
    expected = 1.5 * both[-1].sum(1) / 2e6
    statistics = {
        "total_log_likelihood": sum(np.log(1.5 * one.mean(1)) for one in both[:-1]) - expected,
        "variance": variance_of(both[:-1], both[-1]),
        "n_expected": expected,
    }
    result = replace(result, tree=tree_of(draws, statistics))
    exact = [np.mean(own.sum(1) / total.sum(1)) for own, total in zip(a[:-1], both[:-1], strict=True)]
    np.testing.assert_allclose(popdsl.events(result, catalog).channel_probability[:, 0], exact, 1e-4)
    tails = poisson.cdf(24, expected).mean(), poisson.sf(23, expected).mean()
    assert popdsl.ppc(result, catalog).attrs["count_p_value"] == pytest.approx(2 * min(tails))


@pytest.mark.slow
def test_leaving_out_three_events_matches_real_refits():
    catalog = catalog_of(*data(MASSES[1::2]))
    whole = popdsl.fit(popdsl.parse(CHANNELS), catalog, seed=0, ess=3000)
    table = popdsl.events(whole, catalog)
    for event in catalog.events[0], catalog.events[6], catalog.events[-1]:
        others = replace(catalog, events=tuple(one for one in catalog.events if one is not event))
        refit = popdsl.fit(popdsl.parse(CHANNELS), others, seed=1, ess=3000)
        row = table.sel(event=event.name)
        assert not row.needs_refit
        assert float(row.log_evidence_without) == pytest.approx(refit.log_evidence, abs=0.06)
        expected = float(refit.tree["sample_stats"]["n_expected"].mean())
        assert float(row.score) == pytest.approx(
            whole.log_evidence - refit.log_evidence - np.log(expected), abs=0.06
        )
        for name, draws in refit.posterior.data_vars.items():
            found = row.sel(parameter=name)
            assert abs(found.mean_without - draws.mean()) < 0.1 * draws.std()
            assert float(found.sd_without) == pytest.approx(float(draws.std()), rel=0.12)
    assert abs(table.pull[-1]).max() > 0.3
