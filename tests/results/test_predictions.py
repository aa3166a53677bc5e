"""Predictions against closed forms, quadrature and forward draws."""

import jax
import numpy as np
import pytest
from scipy import integrate, stats

import popdsl
from popdsl.compiler.draws import BATCH, binary_sampler
from popdsl.files import MODELS
from tests.support import MASSES, planck_taper, read_rows

POWER_LAWS = {
    "m2": "m1 ~ PowerLaw(-2) in [5, 80]\nm2 ~ PowerLaw(1) in [2, m1]\n",
    "q": "m1 ~ PowerLaw(-2) in [5, 80]\nq ~ PowerLaw(1) in [2 / m1, 1]\n",
}
TWO_CHANNELS = """
param width ~ Uniform(0.2, 0.4)
channel light {
  rate R0 ~ Uniform(9, 11); evolution (1 + z)^3
  m1 ~ Uniform(5, 25); q ~ Uniform(0.5, 1); chi1 ~ Normal(0, width)
}
channel heavy {
  rate R0 = 2
  m1 ~ Uniform(15, 55); q ~ Uniform(0.5, 1); chi1 ~ Uniform(0.5, 1)
}
"""
TANGLED = """
q ~ Beta(3, 1.5)
m1 ~ mix { q / 2: Normal(30 + 20 * z, 3); else: PowerLaw(-3) in [5 + 3 * q, inf] }
mix {
  sigmoid((m2 - 15) / 3): { chi1 ~ Normal(0.7, 0.1); cos_tilt1 ~ Uniform(-1, 1) }
  else: { chi1 ~ Density(exp(-5 * chi1)); cos_tilt1 ~ Normal(1, 0.2 + chi1) }
}
chi2 ~ if m1 < 20 then Uniform(0, 0.5 + chi1 / 2) else Normal(0.5, 0.2)
"""


def curve(text, variable, given=None, quantity="density", **options):
    """Of a model without parameters."""
    return popdsl.predict(popdsl.parse(text), variable, given, **options)[quantity].sel(channel="total")[0]


def primary(m1):
    return m1**-2.0 / (1 / 5 - 1 / 80)


def pair(m1, m2):
    return primary(m1) * 2 * m2 / (m1**2 - 4)


@pytest.mark.parametrize("modelled", POWER_LAWS)
def test_masses_match_quadrature_whichever_is_modelled(modelled):
    text = POWER_LAWS[modelled]
    m2, q = np.array([2.5, 4.9, 5.1, 20, 70, 79.5]), np.array([0.03, 0.1, 0.39, 0.41, 0.8, 1])
    assert curve(text, "m1", grid=[4, 6, 79, 81]).values == pytest.approx([0, primary(6), primary(79), 0])
    in_m2 = [integrate.quad(pair, max(5, x), 80, args=(x,))[0] for x in m2]
    assert curve(text, "m2", grid=m2).values == pytest.approx(in_m2, rel=1e-3)
    in_q = [integrate.quad(lambda m1, x=x: m1 * pair(m1, x * m1), max(5, 2 / x), 80)[0] for x in q]
    assert curve(text, "q", grid=q).values == pytest.approx(in_q, rel=1e-3)


@pytest.mark.parametrize("modelled", POWER_LAWS)
def test_given_masses_follow_bayes_rule_with_their_jacobians(modelled):
    text, evidence = POWER_LAWS[modelled], integrate.quad(pair, 20, 80, args=(20,))[0]
    assert curve(text, "m1", {"m2": 20}, grid=[19, 30]).values == pytest.approx(
        [0, pair(30, 20) / evidence], 1e-4
    )
    assert curve(text, "q", {"m2": 20}, grid=[0.5]) == pytest.approx(pair(40, 20) * 80 / evidence, 1e-4)
    assert curve(text, "m2", {"m1": 20}, grid=[10, 21]).values == pytest.approx([20 / 396, 0], 1e-4)
    assert curve(text, "m2", {"q": 0.5}, "relative_rate", grid=[20]) == pytest.approx(pair(40, 20) * 80, 1e-4)


def test_a_taper_is_normalised():
    text = "m1 ~ PowerLaw(-3) in [5, 90] times taper(m1, 5, 4)\nq ~ Uniform(0, 1)"
    grid, total = (
        np.array([5.5, 7, 30]),
        integrate.quad(lambda m: m**-3 * planck_taper(m, 5, 4), 5, 90, points=[9])[0],
    )
    assert curve(text, "m1", grid=grid).values == pytest.approx(
        grid**-3 * planck_taper(grid, 5, 4) / total, 1e-4
    )


def test_hard_edges_stay_sharp_on_the_default_grid():
    density = curve(MASSES, "m1")
    assert density.interp(m1=[4.9999, 5.0001, 79.999, 80.001]).values == pytest.approx(
        [0, primary(5), primary(80), 0], rel=1e-3
    )


def test_channels_are_weighted_by_their_rates_at_the_redshift():
    model, point = popdsl.parse(TWO_CHANNELS), {"width": 0.3, "light.R0": 10}
    for given, light in [(None, 10 * 1.2**3), ({"z": 0}, 10), ({"z": 1}, 80)]:
        found = popdsl.predict(model, "m1", given, at=point, grid=[10, 20, 40]).isel(draw=0)
        rates = np.array([light / 20, light / 20 + 2 / 40, 2 / 40])
        assert found.rate.sel(channel="total").values == pytest.approx(rates, 1e-6)
        assert found.density.sel(channel="total").values == pytest.approx(rates / (light + 2), 1e-6)
        assert found.density.sel(channel="heavy").values == pytest.approx([0, 1 / 40, 1 / 40], 1e-6)
        assert found.share.sel(channel="light") == pytest.approx(light / (light + 2), 1e-6)


def test_a_given_mass_weights_the_channels_and_may_have_no_binaries():
    found = popdsl.predict(
        popdsl.parse(TWO_CHANNELS),
        "chi1",
        {"m1": [10, 20, 60], "z": 0},
        at={"width": 0.3, "light.R0": 10},
        grid=[0.75],
    ).squeeze()
    light = stats.truncnorm(0, 1 / 0.3, scale=0.3).pdf(0.75)
    expected = [light, (light * 10 + 2) / 11, np.nan]
    assert found.density.sel(channel="total").values == pytest.approx(expected, nan_ok=True)
    assert np.isnan(found.density.sel(channel="heavy", m1=10))
    assert found.rate.sel(channel="total", m1=60) == 0


@pytest.mark.parametrize("secondary", ["m2 ~ Uniform(20, m1)", "q ~ PowerLaw(1) times taper(m2, 20, 3)"])
def test_binaries_on_an_empty_range_are_lost_from_the_rate_but_not_from_the_density(secondary):
    text = f"rate R0 = 8\nm1 ~ Uniform(10, 50)\n{secondary}"
    assert curve(text, "m1", grid=[15, 30]).values == pytest.approx([0, 1 / 30], 1e-4)
    assert curve(text, "z", quantity="rate", grid=[0, 1]).values == pytest.approx([6, 6], 1e-4)
    assert curve(text, "chi1", quantity="rate", grid=[0.5]) == pytest.approx(6, 1e-4)


def test_an_empty_arm_loses_only_its_own_share():
    text = "rate R0 = 8\nm1 ~ Uniform(10, 50)\nm2 ~ mix { 0.5: Uniform(30, m1); else: Uniform(1, 5) }"
    assert curve(text, "m1", quantity="rate", grid=[20, 40]).values == pytest.approx([0.1, 0.2])


def test_the_rate_against_redshift_and_the_density_of_redshifts():
    from popdsl.data.cosmology import DEFAULT_COSMOLOGY

    def mergers(z):
        return (1 + z) * DEFAULT_COSMOLOGY.volume_element(z)

    text, z = MASSES + "rate R0 = 7\nevolution 3 * (1 + z)^2", np.array([0, 0.4, 1.5])
    assert curve(text, "z", quantity="rate", grid=z).values == pytest.approx(7 * (1 + z) ** 2, 1e-6)
    assert curve(text, "z", grid=z).values == pytest.approx(
        mergers(z) / integrate.quad(mergers, 0, 1.5)[0], 1e-5
    )


def test_either_black_hole_is_the_average_of_the_two():
    text = "m1 ~ Uniform(20, 40)\nm2 ~ Uniform(10, 20)\nchi1 ~ Uniform(0, 0.5)\nchi2 ~ Uniform(0.5, 1)"
    assert curve(text, "m", grid=[15, 30]).values == pytest.approx([1 / 20, 1 / 40], 1e-4)
    assert curve(text, "chi", {"m": [15, 30]}, grid=[0.2, 0.7]).values == pytest.approx(
        np.array([[0, 2], [2, 0]]), 1e-4
    )


def test_the_effective_spin_matches_a_closed_form():
    # With equal masses, aligned spins and flat magnitudes it is the mean of two uniform numbers.
    text = MASSES + "for i in 1, 2 { cos_tilt[i] ~ Uniform(0.9999, 1) }"
    found = curve(text, "chi_eff", {"q": 1}, grid=[-0.2, 0.1, 0.3, 0.7, 0.9])
    assert found.values == pytest.approx([0, 0.4, 1.2, 1.2, 0.4], abs=0.01)


def test_bands_are_the_quantiles_over_the_prior():
    model = popdsl.parse(MASSES + "rate R0 ~ Uniform(10, 30)\nrequire R0 < 20")
    band = popdsl.predict(model, "z", grid=[1], draws=4000, level=0.8).rate_band.squeeze()
    assert band.sel(statistic=["lower", "median", "upper", "mean"]).values == pytest.approx(
        [11, 15, 19, 15], abs=0.25
    )


def forward_draws(channel, point, z, batches=8):
    sampler = binary_sampler(channel)
    parts = [sampler(jax.random.key(seed), point, np.full(BATCH, z)) for seed in range(batches)]
    draws = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    draws = {name: values[np.isfinite(list(draws.values())).all(0)] for name, values in draws.items()}
    q = draws["m2"] / draws["m1"]
    along, across = (
        [draws[f"chi{i}"] * turn(np.arccos(draws[f"cos_tilt{i}"])) for i in (1, 2)]
        for turn in (np.cos, np.sin)
    )
    chi_p = np.maximum(across[0], q * (3 + 4 * q) / (4 + 3 * q) * across[1])
    return draws | {"q": q, "chi_eff": (along[0] + q * along[1]) / (1 + q), "chi_p": chi_p}


def assert_matches_forward_draws(model, point, variables):
    """The largest gap between the cumulative distributions would be 0.005 by chance."""
    draws = [forward_draws(channel, point, 0.5) for channel in model.channels]
    for name in variables:
        density = popdsl.predict(model, name, {"z": 0.5}, at=point).density[0]
        assert density.integrate(name).values == pytest.approx(1, abs=4e-3), name
        for own, drawn in zip(density[-len(draws) :], draws, strict=True):
            below = np.searchsorted(np.sort(drawn[name]), own[name]) / len(drawn[name])
            assert abs(own.cumulative_integrate(name) - below).max() < 0.012, name


EVERY_VARIABLE = ("m1", "m2", "q", "chi1", "chi2", "cos_tilt1", "cos_tilt2", "chi_eff", "chi_p")


def test_a_model_in_which_everything_depends_on_everything_matches_forward_draws():
    assert_matches_forward_draws(popdsl.parse(TANGLED), {}, EVERY_VARIABLE)


@pytest.mark.slow
def test_the_largest_model_of_the_paper_matches_forward_draws():
    (truth,) = read_rows(MODELS / "truths" / "mock-gwtc4.csv")
    assert_matches_forward_draws(popdsl.load("models/channels/model_I.pop"), truth, EVERY_VARIABLE)


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(path.stem for path in (MODELS / "examples").glob("*.pop")))
def test_every_example_matches_forward_draws(name):
    (truth,) = read_rows(MODELS / "truths" / f"{name}.csv")
    variables = ("m1", "m2", "q", "chi1", "cos_tilt2", "chi_eff", "chi_p")
    assert_matches_forward_draws(popdsl.load(f"models/examples/{name}.pop"), truth, variables)


def test_a_joint_density_of_the_masses_has_its_closed_form_marginals():
    text, m = "m1, m2 ~ Density(m1 * m2) in [0, 10]", np.array([2.0, 9])
    assert curve(text, "m1", grid=m).values == pytest.approx(4 * m**3 / 1e4, 1e-4)
    assert curve(text, "m2", grid=m).values == pytest.approx(4 * m * (100 - m**2) / 1e4, 1e-3)
    assert curve(text, "q", grid=[0.3]) == pytest.approx(0.6, 1e-3)


def test_a_modelled_effective_spin_is_exact_and_can_be_given():
    text = "m1 ~ Uniform(10, 50)\nq ~ Uniform(0, 1)\nchi_eff ~ Uniform(0, q)"
    assert curve(text, "chi_eff", grid=[-0.1, 0.1, 0.5]).values == pytest.approx(
        [0, *-np.log([0.1, 0.5])], 1e-3
    )
    assert curve(text, "q", {"chi_eff": 0.5}, grid=[0.4, 0.8]).values == pytest.approx(
        [0, 1.25 / np.log(2)], 1e-3
    )


def test_a_free_cosmology_sets_the_density_of_redshifts():
    text, z = MASSES + "param Om ~ Uniform(0, 1)\ncosmology FlatLambdaCDM(70, Om)", np.array([0.5, 1])
    # Without matter the comoving distance is proportional to z.
    assert curve(text, "z", at={"Om": 0}, grid=z).values == pytest.approx(
        z**2 / (1 + z) / (np.log(2) - 0.5), 1e-4
    )


def test_a_spline_matches_scipys():
    from scipy.interpolate import BSpline

    values, x = np.array([0.3, -1, 2, 0.5, -0.7, 1]), np.array([0, 0.2, 0.5, 0.9, 1])
    spline = BSpline(np.arange(-3, 7) / 3, values, 3)
    text = MASSES + "param c[6] ~ RandomWalk(2, 1, 1)\nchi1 ~ Density(exp(bspline(chi1, c, 0, 1)))"
    expected = np.exp(spline(x)) / integrate.quad(lambda x: np.exp(spline(x)), 0, 1)[0]
    assert curve(text, "chi1", at={"c": values}, grid=x).values == pytest.approx(expected, 1e-5)


def test_an_integral_that_would_not_fit_in_memory_is_refused():
    text = "m1 ~ Density(1 + sin(m1 * z)) in [5, 80]\nm2 ~ Uniform(10, m1)"
    with pytest.raises(popdsl.PopdslError, match="shorter grid"):
        curve(text, "z", grid=np.linspace(0, 1, 200_000))


def test_a_broken_model_is_an_error_at_its_place():
    with pytest.raises(popdsl.PopdslError, match="width of `Normal` must be positive"):
        popdsl.predict(popdsl.parse(TWO_CHANNELS), "chi1", at={"width": -1, "light.R0": 10})


@pytest.mark.parametrize(
    ("variable", "given", "options", "message"),
    [
        ("chieff", None, {}, "Did you mean chi_eff"),
        ("m1", {"m1": 3}, {}, "twice"),
        ("chi", {"chi2": 0.3}, {}, "twice"),
        ("m1", {"m2": 3, "q": 0.5}, {}, "fix the third"),
        ("m1", {"chi_eff": 0.1}, {}, "no density for it"),
        ("m1", {"chi1": 1.5}, {}, "between 0 and 1"),
        ("m1", {"chi1": "high"}, {}, "must be numbers"),
        ("m2", {"m1": 500}, {}, "no binaries"),
        ("m1", None, {"level": 90}, "between 0 and 1"),
        ("m1", None, {"at": "best"}, "needs the result of a fit"),
        ("m1", {"q": np.linspace(0.1, 1, 10**6)}, {}, "more than 50,000,000"),
    ],
)
def test_bad_questions_are_refused(variable, given, options, message):
    with pytest.raises(popdsl.PopdslError, match=message):
        popdsl.predict(popdsl.parse(MASSES), variable, given, **options)
