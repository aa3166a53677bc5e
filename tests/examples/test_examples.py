import jax
import numpy as np
import pytest

import popdsl
from popdsl.files import MODELS
from popdsl.language.diagnostics import ModelError
from tests.examples import reference
from tests.support import catalog_of, random_columns, read_rows

RANDOM = np.random.default_rng(4)
EVENTS = [random_columns(150, RANDOM, mass) for mass in (8, 12, 20, 33, 44, 55)]
CATALOG = catalog_of(EVENTS, random_columns(900, RANDOM))
NAMES = sorted(path.stem for path in (MODELS / "examples").glob("*.pop"))


def assert_matches(name, points, settings=()):
    likelihood = popdsl.compile(popdsl.load(MODELS / f"examples/{name}.pop", settings), CATALOG)
    for point in points:
        log_likelihood, expected = reference.estimate(getattr(reference, name), CATALOG, point)
        actual = likelihood(point)
        assert actual.n_expected == pytest.approx(expected, rel=1e-4)
        assert actual.log_likelihood == pytest.approx(log_likelihood, abs=1e-3 + 1e-4 * expected)
    return likelihood


@pytest.mark.parametrize("name", NAMES)
def test_it_matches_an_independent_evaluation(name):
    (truth,) = read_rows(MODELS / f"truths/{name}.csv")
    random = np.random.default_rng(0)
    assert_matches(name, [truth, {key: value * random.uniform(0.85, 1.02) for key, value in truth.items()}])
    assert len((MODELS / f"examples/{name}.pop").read_text().splitlines()) <= 30


def test_universes_far_from_the_default():
    (truth,) = read_rows(MODELS / "truths/spectral_sirens.csv")
    truth |= {"m_min": 2, "m_max": 150}
    universes = [(25, 0.05, -1, 1), (140, 0.95, -0.3, 3), (130, 0.1, -2.5, 0.7)]
    points = [truth | dict(zip(("H0", "Om", "w0", "Xi_0"), each, strict=True)) for each in universes]
    likelihood = assert_matches("spectral_sirens", points, ["w0 ~ Uniform(-3, 0)", "Xi_0 ~ Uniform(0.5, 3)"])
    with pytest.raises(ModelError, match="distance does not rise"):
        likelihood.table(points[1] | {"Xi_0": 0.001})


@pytest.mark.slow
def test_a_fixed_cosmology():
    (truth,) = read_rows(MODELS / "truths/spectral_sirens.csv")
    assert_matches("spectral_sirens", [truth], ["H0 = 80", "Om = 0.25"])


def test_the_splines_have_many_parameters_and_take_whole_vectors():
    model, (truth,) = popdsl.load(MODELS / "examples/splines.pop"), read_rows(MODELS / "truths/splines.csv")
    assert len(model.parameters) >= 60
    whole = {name: value for name, value in truth.items() if not name.startswith("tilt")}
    assert model.pick(whole | {"tilt": [truth[f"tilt[{k}]"] for k in range(1, 11)]}) == truth


def test_power_law_peak_follows_the_lvk_likelihood(shared):
    rows = read_rows(shared / "data/gwtc3/lvk_power_law_peak.csv")
    names = dict(alpha="alpha", beta="beta", m_max="mmax", m_min="mmin", lambda_peak="lam", mu_peak="mpp",
                 sigma_peak="sigpp", delta_m="delta_m", mu_chi="mu_chi", var_chi="sigma_chi", zeta="xi_spin",
                 sigma_t="sigma_spin", kappa="lamb")  # fmt: skip
    points = {ours: [row[theirs] for row in rows] for ours, theirs in names.items()}
    model = popdsl.parse('import "std/lvk.pop"\nuse Gwtc3Default')
    ours = popdsl.loglike(model, shared / "data/gwtc3/catalog.toml", points).log_likelihood
    theirs = [row["log_likelihood"] for row in rows]
    assert np.corrcoef(ours, theirs)[0, 1] == pytest.approx(0.987, abs=0.003)
    assert np.std(ours - theirs) == pytest.approx(0.44, abs=0.03)


@pytest.mark.parametrize(
    "text",
    [
        "param c[5] ~ Normal(0, 1)\nm1 ~ Density(exp(bspline(log(m1), c, 1, 4.5))) in [2, 100]\nq ~ PowerLaw(1)",
        "param a, b ~ Uniform(0, 1)\ncosmology FlatLambdaCDM(100 * a, b)\nm1 ~ Normal(30, 15)\nq ~ PowerLaw(1)",
        pytest.param(
            "param a, b ~ Uniform(0, 1)\nm1, m2 ~ Density(pdf(Normal(40 * a, 20), m1) * q^b) in [b, 100]",
            marks=pytest.mark.slow,
        ),
    ],
    ids=["spline", "cosmology", "joint"],
)
def test_gradients_match_differences(text):
    likelihood = popdsl.compile(popdsl.parse(text), CATALOG)
    point = dict(zip(likelihood.model.parameters, [0.7, 0.4, -0.3, 0.2, -1.0], strict=False))
    slopes = jax.grad(lambda values: likelihood(values).log_likelihood)(point)
    for name, value in point.items():
        below, above = (likelihood(point | {name: value + step}).log_likelihood for step in (-0.005, 0.005))
        assert float(slopes[name]) == pytest.approx(float(above - below) / 0.01, rel=2e-3, abs=2e-3), name
