"""Joint densities, `pdf`, and the priors of several parameters."""

import jax
import numpy as np
import pytest
from scipy import integrate, stats

import popdsl
from popdsl.compiler.draws import BATCH, binary_sampler, prior_transform
from tests.support import MASSES, conditional, joint, planck_taper

SHAPES = {
    "m1^-2 * m2^-1 * q^1.5": lambda a, b: a**-2.0 / b * (b / a) ** 1.5,
    "exp(-(m1 - m2)^2 / 200)": lambda a, b: np.exp(-((a - b) ** 2) / 200),
    "m1 - m2 + 1": lambda a, b: a - b + 1,
    "(m1 - 90) * (m2 - 70)": lambda a, b: (a - 90) * (b - 70),
    "1": lambda a, b: 1 + 0 * a,
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_joint_density_of_the_masses(shape):
    f, model = SHAPES[shape], popdsl.parse(f"m2, m1 ~ Density({shape}) in [5, 60]")
    total = integrate.dblquad(lambda b, a: f(a, b), 5, 60, 5, lambda a: a)[0]
    m1, m2 = np.array([6, 30, 59, 61, 30]), np.array([5.5, 12, 58, 20, 4])
    expected = f(m1, m2) / total / 4 * [1, 1, 1, 0, 0]
    np.testing.assert_allclose(joint(model, True, m1=m1, m2=m2), expected, rtol=1e-4)


def test_the_halves_of_a_joint_density_multiply_to_it_and_give_its_draws():
    model = popdsl.parse("m1, q ~ Density(exp(-m1 / 10) * (m1 > 5) * (m2 > 4) * q) in [0, 50]")
    at = {"m1": np.array([7.0, 20]), "q": np.array([0.8, 0.3])}
    halves = conditional(model, "m1", **at) * conditional(model, "q", **at)
    np.testing.assert_allclose(halves / at["m1"] / 4, joint(model, **at), rtol=1e-4)
    drawn = binary_sampler(model.channels[0])(jax.random.key(0), {}, np.zeros(BATCH))
    grid = np.linspace(5, 50, 2000)
    running = integrate.cumulative_trapezoid(np.exp(-grid / 10) * (1 - (4 / grid) ** 2), grid, initial=0)
    assert stats.kstest(drawn["m1"], lambda x: np.interp(x, grid, running / running[-1])).pvalue > 0.01
    floor = (4 / drawn["m1"]) ** 2
    assert stats.kstest(((drawn["m2"] / drawn["m1"]) ** 2 - floor) / (1 - floor), "uniform").pvalue > 0.01


def test_pdf_is_normalised_on_its_own_range_alone():
    text = """
    fn f(m) = pdf(PowerLaw(-2) in [5, 80] times taper(m, 5, 4), m)
    let at_ten = pdf(Normal(8, 2) in [5, inf], 10)
    m1 ~ Uniform(5, 80)
    m2 ~ Uniform(0, m1)
    chi1 ~ mix { 3 * f(m2) + at_ten: Uniform(0, 0.5); else: Uniform(0.5, 1) }
    """
    m2, total = (
        np.array([4, 7.0, 25]),
        integrate.quad(lambda m: planck_taper(m, 5, 4) / m**2, 5, 80, points=[9])[0],
    )
    expected = 3 * planck_taper(m2, 5, 4) / m2**2 / total + stats.truncnorm.pdf(10, -1.5, np.inf, 8, 2)
    np.testing.assert_allclose(conditional(text, "chi1", m2=m2, chi1=0.2) / 2, expected, rtol=1e-6)


def draws(text, count=20_000):
    model, random = popdsl.parse(MASSES + text), np.random.default_rng(0)
    shares = {name: random.random(count) for name in model.parameters}
    return model, jax.device_get(jax.jit(prior_transform(model))(shares))


@pytest.mark.parametrize("concentrations", [(1, 1, 1), (2.5, 0.7, 3)])
def test_dirichlet(concentrations):
    model, drawn = draws(f"param a, b, c ~ Dirichlet{concentrations}", 3000)
    assert model.parameters == ("a", "b") and "c" in model.derived
    for values, own in zip(
        [drawn["a"], drawn["b"], 1 - drawn["a"] - drawn["b"]], concentrations, strict=True
    ):
        assert stats.kstest(values, stats.beta(own, sum(concentrations) - own).cdf).pvalue > 0.005


def test_one_share_of_a_dirichlet_can_be_fixed_and_all_can_be_replaced():
    text = "component C { param a, b, c ~ Dirichlet(1, 1, 1) }\n"
    _, drawn = draws(text + "use C { a = 0.6 }")
    assert stats.kstest(drawn["b"] / 0.4, "uniform").pvalue > 0.01
    _, drawn = draws(text + "channel A { use C }\nset A.a, A.b, A.c ~ Dirichlet(1, 1, 8)", 3000)
    assert drawn["A.a"].mean() == pytest.approx(0.1, abs=0.01)


@pytest.mark.parametrize("order", [1, 2, 3])
def test_a_random_walk_has_the_covariance_of_its_penalty(order):
    _, drawn = draws(f"param step ~ Uniform(0.3, 0.30001)\nparam c[7] ~ RandomWalk({order}, step, 2)")
    values, differences = np.array([drawn[f"c[{k}]"] for k in range(1, 8)]), np.diff(np.eye(7), order, axis=0)
    white = np.linalg.cholesky(differences.T @ differences / 0.3**2 + np.eye(7) / 4).T @ values
    np.testing.assert_allclose(np.cov(white), np.eye(7), atol=0.035)


def test_vectors_can_be_resized_tied_and_fixed():
    text = "component C { param c[3] ~ Normal(0, 1); param d[3] = 0.5 }\nuse C { c[2] ~ Uniform(0, 1); d[2] = c }"
    model = popdsl.parse(MASSES + text)
    assert model.parameters == ("c[1]", "c[2]")
    assert {name: node.value for name, node in model.derived.items()} == {"d[1]": "c[1]", "d[2]": "c[2]"}


def test_draws_lose_the_share_of_an_arm_with_no_room():
    model = popdsl.parse("m1 ~ Uniform(10, 30)\nm2 ~ mix { 0.4: Uniform(20, 25); else: Uniform(1, 5) }")
    drawn = jax.device_get(binary_sampler(model.channels[0])(jax.random.key(0), {}, np.zeros(BATCH)))
    is_light = drawn["m1"] < 20
    assert np.isnan(drawn["m2"][is_light]).mean() == pytest.approx(0.4, abs=0.035)
    assert (drawn["m2"][~is_light] > 20).mean() == pytest.approx(0.4, abs=0.035)
    assert stats.kstest(drawn["m2"][drawn["m2"] < 5], stats.uniform(1, 4).cdf).pvalue > 0.01
