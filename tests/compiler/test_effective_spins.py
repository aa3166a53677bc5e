import jax
import numpy as np
import pytest
from scipy import stats

import popdsl
from popdsl.algebra.operations import evaluate
from popdsl.algebra.variables import DERIVED
from popdsl.compiler.draws import BATCH, binary_sampler
from popdsl.compiler.effective_spins import completion
from popdsl.compiler.execute import evaluate_columns
from tests.support import MASSES, conditional, gauss_grid, joint, random_columns

# Iwaya et al.'s densities, as gwpopulation_pipe evaluates them.
POINTS = {"chi_eff": [0.1, -0.3, 0.5, 0.05], "chi_p": [0.3, 0.5, 0.2, 0.05], "q": [0.8, 0.5, 0.25, 1]}
KNOWN = {
    ("chi_eff",): [1.52402659, 0.67589948, 0.29947722, 1.75834613],
    ("chi_eff", "chi_p"): [2.07771352, 0.85404898, 0.34692867, 0.73823119],
}
MODELS = {
    "chi_eff": "chi_eff ~ Normal(0.3 * q, 0.2)",
    "chi_p": "chi_p ~ Beta(3, 3)",
    "both": "chi_eff ~ Normal(0.1, 0.1)\nchi_p ~ Beta(5, 12)",
}


def isotropic(names, **columns):
    return 0.25 / evaluate_columns(
        completion(names), {k: np.array(v, dtype=float) for k, v in columns.items()}
    )


def with_derived(columns):
    for name, node in DERIVED.items():
        columns[name] = evaluate([node], columns)[0]
    return columns


@pytest.mark.parametrize("names", KNOWN)
def test_the_isotropic_densities_have_their_published_values(names):
    np.testing.assert_allclose(isotropic(names, **POINTS), KNOWN[names], rtol=2e-5)


def test_the_density_of_chi_eff_at_its_special_points():
    q = np.array([1e-3, 0.2, 0.5, 1])
    np.testing.assert_allclose(
        isotropic(("chi_eff",), chi_eff=0 * q, q=q), (1 + q) * (2 - np.log(q)) / 2, rtol=1e-7
    )
    for seam in (q / (1 + q), 1 / (1 + q), (1 - q) / (1 + q)):
        on, beside = (isotropic(("chi_eff",), chi_eff=seam + step, q=q) for step in (0, 1e-9))
        np.testing.assert_allclose(on, beside, rtol=1e-4, atol=1e-8)


@pytest.mark.parametrize("q", [pytest.param(0.15, marks=pytest.mark.slow), 0.9])
def test_the_joint_density_has_the_other_two_as_its_marginals(q):
    kink = q * (4 * q + 3) / (4 + 3 * q)
    for name, value, other, edges in (
        ("chi_eff", 0.2, "chi_p", (0, 0.01, kink, 0.9, 1)),
        ("chi_p", 0.1, "chi_eff", (-1, -0.3, -0.05, 0, 0.05, 0.3, 1)),
    ):
        x, weights = gauss_grid(*edges, order=100)
        with np.errstate(divide="ignore"):
            values = isotropic(("chi_eff", "chi_p"), **{name: value + 0 * x, other: x, "q": q + 0 * x})
        total = weights @ np.where(np.isfinite(values), values, 0)
        assert total == pytest.approx(isotropic((name,), **{name: [value], "q": [q]})[0], rel=1e-3)


@pytest.mark.parametrize("text", MODELS.values(), ids=MODELS)
def test_the_completed_density_integrates_to_one_and_matches_its_draws(text):
    model = popdsl.parse("m1 ~ Uniform(20, 40)\nq ~ Uniform(0.3, 1)\n" + text)
    flat = with_derived(random_columns(60_000, np.random.default_rng(0)))
    flat |= {"m1": 30 + 0 * flat["q"]}
    weights = joint(model, **flat) * 4 * 20 * 0.7 * 30
    assert weights.mean() == pytest.approx(1, abs=4 * stats.sem(weights))
    drawn = with_derived(
        jax.device_get(binary_sampler(model.channels[0])(jax.random.key(1), {}, np.zeros(BATCH)))
    )
    for name in ("chi1", "chi2", "cos_tilt1", "cos_tilt2", "chi_eff", "chi_p"):
        for moment in (1, 2):
            expected = np.average(flat[name] ** moment, weights=weights)
            error = np.hypot(
                stats.sem(drawn[name] ** moment), stats.sem(weights * (flat[name] ** moment - expected))
            )
            assert np.mean(drawn[name] ** moment) == pytest.approx(expected, abs=4 * error), name


def test_without_a_density_chi_eff_follows_from_the_spins():
    x, weights = gauss_grid(-1, 1)
    values = conditional(MASSES + "cos_tilt1 ~ Density(exp(3 * chi_eff))", "cos_tilt1", cos_tilt1=x)
    shape = np.exp(3 * 0.3 * x / (1 + 2 / 3))
    np.testing.assert_allclose(values, shape / (weights @ shape), rtol=1e-8)


def test_the_library_models():
    def library(use):
        return f'import "std/effective_spin.pop"\n{MASSES}use {use}'

    x, weights = gauss_grid(-1, 0.1, 1)
    skew = conditional(
        library("SkewNormalEffectiveSpin"), "chi_eff", chi_eff=x, mu_eff=0.1, sigma_eff=0.5, epsilon=-0.4
    )
    shape = np.exp(-0.5 * ((x - 0.1) / np.where(x < 0.1, 0.3, 0.7)) ** 2)
    np.testing.assert_allclose(skew, shape / (weights @ shape), rtol=1e-7)

    point = dict(mu_eff=0.1, ln_sigma_eff=-2, mu_slope=-0.6, sigma_slope=-1.5, q=0.5)
    linear = conditional(library("MassRatioCorrelatedSpin"), "chi_eff", chi_eff=x, **point)
    shape = stats.norm.pdf(x, 0.4, np.exp(-1.25))
    np.testing.assert_allclose(linear, shape / (weights @ shape), rtol=1e-7)

    gaussian = stats.multivariate_normal([0.1, 0.2], [[0.04, 0.6 * 0.06], [0.6 * 0.06, 0.09]])
    point = dict(mu_eff=0.1, sigma_eff=0.2, mu_p=0.2, sigma_p=0.3, rho=0.6)
    values = joint(library("GaussianEffectiveSpins"), True, **POINTS, **point)
    values = values / joint(MASSES, q=POINTS["q"]) * KNOWN["chi_eff", "chi_p"]
    expected = gaussian.pdf(np.transpose([POINTS["chi_eff"], POINTS["chi_p"]]))
    np.testing.assert_allclose(values, expected / gaussian.cdf([1, 1], lower_limit=[-1, 0]), rtol=2e-4)
