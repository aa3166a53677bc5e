import jax
import numpy as np
import pytest

import popdsl
from popdsl.language.diagnostics import ModelError
from tests.likelihood import reference
from tests.likelihood.reference import POINT, SHAPE, SPINNING, TWO_CHANNELS
from tests.support import MASSES, catalog_of, ragged_columns

EVENTS, INJECTIONS = ragged_columns()
CATALOG = catalog_of(EVENTS, INJECTIONS)


@pytest.fixture(scope="module")
def likelihood():
    return popdsl.compile(popdsl.parse(TWO_CHANNELS), CATALOG)


def test_with_rates_and_unequal_sample_counts(likelihood):
    np.testing.assert_allclose(likelihood(POINT), reference.estimate(EVENTS, INJECTIONS, POINT), rtol=2e-5)


@pytest.mark.parametrize("most", [700, 3000])
def test_a_large_catalog_is_taken_in_parts(monkeypatch, most):
    monkeypatch.setattr("popdsl.likelihood.kernel._MOST_AT_ONCE", most)
    parted = popdsl.compile(popdsl.parse(TWO_CHANNELS), CATALOG)
    assert len(parted.points) > most
    np.testing.assert_allclose(parted(POINT), reference.estimate(EVENTS, INJECTIONS, POINT), rtol=2e-5)


def test_it_will_not_run_without_double_precision(likelihood):
    with jax.enable_x64(False), pytest.raises(popdsl.PopdslError, match="double precision"):
        likelihood(POINT)


def test_scale_free():
    actual = popdsl.compile(popdsl.parse(SHAPE + SPINNING), CATALOG)(POINT)
    expected = reference.estimate(EVENTS, INJECTIONS, POINT | {"B.R": 0}, scale_free=True)
    np.testing.assert_allclose(actual, expected, rtol=2e-5)


def test_points_outside_the_coverage_lose_their_weight_but_still_count():
    catalog = catalog_of(EVENTS, INJECTIONS, {"m1": (2, 62), "z": (0, 0.8)})
    expected = reference.estimate(
        EVENTS, INJECTIONS, POINT, inside=lambda c: (c["m1"] <= 62) & (c["z"] <= 0.8)
    )
    np.testing.assert_allclose(
        popdsl.compile(popdsl.parse(TWO_CHANNELS), catalog)(POINT), expected, rtol=2e-5
    )


def test_an_event_with_no_weight(likelihood):
    estimate = likelihood(POINT | {"edge": 19.0})
    assert (estimate.log_likelihood, estimate.variance, estimate.min_n_eff_event) == (-np.inf, np.inf, 0)
    assert 0 < estimate.n_expected < np.inf


def shifted(gap):
    """The first event's spins lie `gap` or more from the population's."""
    return [EVENTS[0] | {"chi1": 0.5 + gap + EVENTS[0]["chi1"] / 1000}, *EVENTS[1:]]


@pytest.mark.parametrize("widths", [7, 9.5, 13.2, 20, 35])
def test_weights_too_small_for_single_precision_or_to_be_squared(widths):
    point, events = POINT | {"width": 0.01, "B.R": 0.0}, shifted(0.01 * widths)
    actual = popdsl.compile(popdsl.parse(TWO_CHANNELS), catalog_of(events, INJECTIONS))(point)
    np.testing.assert_allclose(actual, reference.estimate(events, INJECTIONS, point), rtol=1e-4)


@pytest.mark.parametrize("scale", [1e-30, 1e25])
def test_extreme_rates(likelihood, scale):
    point = POINT | {"A.R": 2 * scale, "B.R": scale}
    np.testing.assert_allclose(likelihood(point), reference.estimate(EVENTS, INJECTIONS, point), rtol=2e-5)


def test_jit_and_vmap(likelihood):
    points = {name: np.array([value, value * 1.1, value * 0.9]) for name, value in POINT.items()}
    expected = [
        reference.estimate(EVENTS, INJECTIONS, {k: v[row] for k, v in points.items()}) for row in range(3)
    ]
    np.testing.assert_allclose(np.transpose(jax.jit(jax.vmap(likelihood))(points)), expected, rtol=2e-5)


def differences(function, point, step=1e-6):
    def slope(name):
        h = step * point[name]
        return (function(point | {name: point[name] + h}) - function(point | {name: point[name] - h})) / (
            2 * h
        )

    return {name: slope(name) for name in point if point[name]}


@pytest.mark.parametrize(
    ("change", "gap"), [({}, 0), ({"width": 0.01, "B.R": 0.0}, 0.2)], ids=["single", "double"]
)
def test_gradients(change, gap):
    point, events = POINT | change, shifted(gap)
    likelihood = popdsl.compile(popdsl.parse(TWO_CHANNELS), catalog_of(events, INJECTIONS))
    gradient = jax.jit(jax.vmap(jax.grad(lambda p: likelihood(p).log_likelihood + likelihood(p).variance)))
    actual = gradient({name: np.array([value]) for name, value in point.items()})
    for name, slope in differences(
        lambda p: sum(reference.estimate(events, INJECTIONS, p)[:2]), point
    ).items():
        assert actual[name][0] == pytest.approx(slope, rel=1e-3, abs=1e-4)


def test_gradients_through_normalisers_tables_and_branches_not_taken():
    model = popdsl.parse("""
        param a ~ Uniform(3, 6); param d ~ Uniform(1, 9); param b ~ Uniform(-2, 2); param t ~ Uniform(20, 40)
        param s ~ Uniform(1, 4)
        m1 ~ mix { 0.8: PowerLaw(b) in [a, 100]; else: Normal(t, d) } times taper(m1, a, d)
        m2 ~ PowerLaw(b) in [a, m1] times taper(m2, a, d)
        chi1 ~ Normal(if m1 > t then (m1 - t)^1.5 / 500 else 0, 0.5)
        chi2 ~ if s > 3 then Normal(0, sqrt(s - 3)) else (Beta(s, 2) in [0, 0.9])
        cos_tilt1 ~ Density(exp(s * cos_tilt1 * m1 / 50))""")
    likelihood = popdsl.compile(model, CATALOG)
    point = {"a": 4.0, "d": 5.0, "b": -1.0, "t": 30.0, "s": 2.0}
    actual = jax.jit(jax.grad(lambda p: likelihood(p).log_likelihood))(point)
    for name, slope in differences(lambda p: likelihood(p).log_likelihood, point, 3e-3).items():
        assert float(actual[name]) == pytest.approx(float(slope), rel=0.01, abs=0.002)


def test_a_model_with_nothing_free():
    text = "m1 ~ PowerLaw(-2.3) in [4, 100]\nm2 ~ Density(m2)\nevolution (1 + z)^1.5\nrate R = 5"
    expected = reference.estimate(EVENTS, INJECTIONS, POINT | {"A.R": 0})
    np.testing.assert_allclose(popdsl.compile(popdsl.parse(text), CATALOG)({}), expected, rtol=2e-5)


@pytest.mark.parametrize(
    ("statement", "words"),
    {
        "chi1 ~ Normal(0, a)": "width of `Normal` must be positive, but it is -1 at a = -1",
        "chi1 ~ Normal(0, 1 + a * m1 / 50)": "width of `Normal` must be positive",
        "chi1 ~ mix { -a * m1 / 50 + 0.5 + a / 2 * (a > 0): Beta(1, 2); else: Beta(2, 1) }": "between 0 and 1",
        "chi1 ~ Normal(log(a), 1)": "the density of `chi1` is not finite",
        "chi1 ~ Uniform(0, sqrt(a))": "a limit must be a number",
        "chi1 ~ Density(1 + 2 * a * chi1)": "a density must be 0 or more",
        "chi1 ~ Density(chi1^a)": "cannot be normalised",
        "evolution 1 + 1.5 * a * z": "an `evolution` must be 0 or more",
        "rate R = a": "a rate must be 0 or more",
    }.items(),
)
def test_a_fault_that_shows_only_at_run_time_is_located(statement, words):
    model = popdsl.parse(f"param a ~ Uniform(0.001, 0.1)\n{MASSES}{statement}")
    with pytest.raises(ModelError, match=f"<model>:4:.*{words}"):
        popdsl.loglike(model, CATALOG, {"a": [0.05, -1]})


def test_a_weight_may_be_anything_where_there_are_no_binaries():
    text = "m1 ~ mix { 0.5: Uniform(3, 70); else: Uniform(5, 75) }\nq ~ Uniform(0, 1)\n"
    spins = "chi1 ~ mix {{ {}: Beta(1, 2); else: Beta(2, 1) }}"
    plain, clipped = (
        popdsl.compile(popdsl.parse(text + spins.format(w)), CATALOG)({})
        for w in ("m1 / 75", "min(m1 / 75, 1)")
    )
    assert np.isfinite(plain.log_likelihood)
    np.testing.assert_allclose(plain, clipped, rtol=1e-6)
