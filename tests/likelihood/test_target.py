"""What the samplers are given: integrated rates, subsamples, soft edges and Monte Carlo diagnostics."""

from dataclasses import replace

import jax
import numpy as np
import pytest
from scipy.special import logsumexp, ndtri, softmax

import popdsl
from popdsl.language.guards import parse_guards
from popdsl.likelihood import diagnosis
from popdsl.likelihood.points import Points
from popdsl.likelihood.rates import integrable_rates
from popdsl.likelihood.target import Target
from tests.likelihood import reference
from tests.likelihood.reference import POINT, SHAPE, TWO_CHANNELS
from tests.support import catalog_of, ragged_columns

EVENTS, INJECTIONS = ragged_columns()
POINTS = Points.of(catalog_of(EVENTS, INJECTIONS))
X = ndtri([(2.3 - 1) / 3, (0.2 - 0.001) / 0.999, 4.5 / 6, 2 / 18])  # POINT, without its rates


@pytest.mark.parametrize(
    ("model", "blocks"),
    [
        ("hbh", []),
        ("ibh_pbh", ["IBH.delta_0 IBH.delta_dot IBH.chi_0 IBH.chi_dot", "PBH.z_cut PBH.sigma_chi"]),
    ],
)
def test_a_block_holds_what_only_one_channel_needs(model, blocks):
    target = Target(popdsl.load(f"models/channels/{model}.pop"), POINTS, [])
    found = [set(np.array(target.prior.sampled)[block]) for block in target.blocks]
    assert found == [set(block.split()) for block in blocks]


def weights_by_channel(columns, point=POINT):
    return np.exp([reference.log_weights(columns, point | {"A.R": a, "B.R": 1 - a}) for a in (1, 0)])


def over_the_rates(low, high, limit):
    """ln of the prior mean of the guarded likelihood, and the share that passes, on a grid."""
    edges = np.linspace(np.log(low), np.log(high), 601)
    rates = np.exp(np.stack(np.meshgrid(*[(edges[1:] + edges[:-1]) / 2] * 2), -1).reshape(-1, 2))
    log_likelihood, variance = 6 * np.log(1.5), 0
    for columns in (*EVENTS, INJECTIONS):
        weights = weights_by_channel(columns)
        total, squares = rates @ weights.sum(1), np.einsum("ri,ij,rj->r", rates, weights @ weights.T, rates)
        if columns is INJECTIONS:
            log_likelihood, variance = (
                log_likelihood - 1.5 * total / 2e6,
                variance + 36 * (squares / total**2 - 1 / 2e6),
            )
        else:
            log_likelihood, variance = (
                log_likelihood + np.log(total / len(weights.T)),
                variance + squares / total**2 - 1 / len(weights.T),
            )
    return logsumexp(log_likelihood[variance < limit]) - np.log(len(rates)), np.mean(variance < limit)


@pytest.mark.parametrize(("low", "high", "limit"), [(1e-3, 1e7, 100), (1e-3, 1e7, 0.15), (1e-3, 1e3, 100)])
def test_rates_are_integrated_out_under_their_priors_and_the_guard(low, high, limit):
    model = popdsl.parse(TWO_CHANNELS.replace("1e-3, 1e3", f"{low}, {high}"))
    target = Target(model, POINTS, parse_guards(f"variance < {limit}"))
    details = target.exact(np.tile(X, (128, 1)), np.random.default_rng(0))
    expected, passing = over_the_rates(low, high, limit)
    assert logsumexp(details.log_likelihood) - np.log(128) == pytest.approx(expected, abs=0.02)
    assert details.passing_share.mean() == pytest.approx(passing, abs=0.03)
    assert limit > 1 or 0.1 < passing < 0.9
    drawn = {name: values[0] for name, values in details.parameters.items()}
    np.testing.assert_allclose(
        [column[0] for column in details.estimate], reference.estimate(EVENTS, INJECTIONS, drawn), rtol=1e-4
    )


def test_the_approximation_is_split_by_the_channel_that_leads():
    model = popdsl.parse(TWO_CHANNELS.replace("1e-3, 1e3", "1e-3, 1e7", 1).replace("1e-3, 1e3", "1e2, 1e7"))
    target = Target(model, POINTS, parse_guards("variance < 100"))
    random, x = np.random.default_rng(0), np.tile(X, (512, 1))
    drawn = np.mean(target.exact(x, random).shares[:, 0] > 0.5)
    assert softmax(target.approximation(x[:8], random)(x[:1])[0]) == pytest.approx(
        [drawn, 1 - drawn], abs=0.08
    )
    assert abs(drawn - 0.5) > 0.15


@pytest.mark.parametrize(
    ("channels", "integrated"),
    {
        "rate R ~ Uniform(0, 100)": ["R"],
        "rate R ~ Uniform(10, 11)": [],
        "rate R ~ LogUniform(1, 100)\nrequire R > alpha": [],
        "rate R ~ LogUniform(1, 100)\nchi1 ~ Normal(0, R)": [],
        "rate R ~ LogUniform(alpha, 100)": [],
        "param R ~ LogUniform(1, 100)\nparam f ~ Beta(1, 1)\n"
        "channel A { rate a = f * R }\nchannel B { rate b = R - f * R }": [],
        "param R ~ LogUniform(1, 100)\nchannel A { rate a = R }\nchannel B { rate b = R }": [],
    }.items(),
)
def test_which_rates_can_be_integrated_out(channels, integrated):
    assert [prior.name for prior in integrable_rates(popdsl.parse(SHAPE + channels))] == integrated


@pytest.fixture(scope="module")
def target():
    return Target(popdsl.parse(SHAPE + reference.SPINNING), POINTS, parse_guards("variance < 100"))


def near_the_point(count, random):
    return X + 0.25 * random.standard_normal((count, 4))


def test_the_approximations_follow_the_exact_likelihood(target):
    random = np.random.default_rng(0)
    x = near_the_point(40, random)
    exact = target.exact(x, random).log_likelihood
    assert target.subsampler.sizes.sum() < len(POINTS)
    assert np.std(logsumexp(target.approximation(x[:16], random)(x), 1) - exact) < 0.1 * np.std(exact) + 0.03
    smooth = jax.jit(target.smooth(x[:16], random))
    assert np.std([smooth(row) for row in x] - exact) < 0.1 * np.std(exact) + 0.03


def test_information_lost_matches_the_double_sum(target):
    random = np.random.default_rng(1)
    draws = target.exact(near_the_point(12, random), random)
    points = [{name: values[row] for name, values in draws.parameters.items()} for row in range(12)]

    def covariance(columns, drawn):
        weights = np.array([weights_by_channel(columns, point)[0] for point in points])
        relative = weights / weights.sum(1, keepdims=True) * drawn
        return (relative @ relative.T / drawn - 1) / (drawn - 1)

    selection = covariance(INJECTIONS, 2e6)
    total = sum(covariance(columns, len(columns["z"])) for columns in EVENTS) + 36 * selection
    with_others = (total.sum(1) - total.diagonal()) / 11
    expected = (total.diagonal() - with_others).mean(), (with_others - 21 * selection.diagonal()).var()
    np.testing.assert_allclose(
        diagnosis.information_lost(target, draws), np.divide(expected, np.log(4)), rtol=1e-3
    )


def test_the_samples_needed_are_those_that_would_lift_the_guard(target):
    random = np.random.default_rng(2)
    draws = target.exact(near_the_point(64, random), random)
    (guard,) = parse_guards("variance < 0.05")
    (report,) = diagnosis.guard_reports([guard], 6, None, draws)
    assert report.unguarded_cut == 1
    lifted = replace(
        guard, threshold=parse_guards(f"variance <= {0.05 * report.samples_needed + 1e-12}")[0].threshold
    )
    assert np.mean(lifted.passes(draws.estimate.variance, 6)) == pytest.approx(0.95, abs=0.02)
    sources = diagnosis.variance_sources(draws, list("abcdef"))
    assert sum(sources.values()) == pytest.approx(draws.estimate.variance.mean())
    assert list(sources)[1] == "a"  # it has the fewest samples
