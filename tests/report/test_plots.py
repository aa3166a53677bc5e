"""What the figures hold, read back from their artists."""

from dataclasses import replace

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.contour import ContourSet
from matplotlib.text import Text

import popdsl
from popdsl.report.labels import MASS_UNIT, RATE_UNIT, parameter_units
from popdsl.report.style import png
from tests.report.made_up import TEXT, made_up_result
from tests.support import MASSES, catalog_of, ragged_columns

HOSTILE = r"_$\undefined{$ and $ \$ <b>"


@pytest.fixture(scope="module")
def result():
    return made_up_result()


def words(figure):
    return " ".join(text.get_text() for text in figure.findobj(Text)).replace("\n", " ")


def retitled(result, title, **changes):
    return replace(result, record=result.record.model_copy(update={"title": title, **changes}))


def test_a_population_panel_draws_the_prediction_and_says_what_it_is(result):
    figure = popdsl.plot_population(result, "m1,chi1", {"z": 0.5}, draws=30)
    band = popdsl.predict(result, "m1", {"z": 0.5}, draws=30).rate_band
    assert figure.axes[0].lines[0].get_ydata() == pytest.approx(
        band.sel(statistic="median", channel="total").values
    )
    assert RATE_UNIT in figure.axes[0].get_ylabel()
    for text in ("MOCK DATA", "z = 0.5", "90%", "slow", "fast"):
        assert text in words(figure)


def test_a_conditional_plot_has_a_column_for_each_source_and_marks_empty_rows(result):
    figure = popdsl.plot_conditional(
        {"a": result, "b": popdsl.parse(MASSES)}, given={"m1": [10, 50, 90]}, draws=30
    )
    assert [axes.get_title() for axes in figure.axes] == ["a", "b", "", "", "", ""]
    assert figure.axes[3].lines[0].get_ydata() == pytest.approx(1)
    assert ["no binaries" in words(axes) for axes in figure.axes] == [False] * 4 + [True] * 2


def test_the_channels_plot_has_a_curve_for_each_mass(result):
    slow, fast, _ = popdsl.plot_channels(result, "chi1", {"m1": [20, 60]}, at="best").axes
    assert (slow.get_title(), fast.get_title()) == ("slow", "fast")
    assert [line.get_xdata()[line.get_ydata().argmax()] for line in fast.lines] == pytest.approx([0.2, 0.6])


def test_a_model_of_the_effective_spin_shows_that_by_default():
    figure = popdsl.plot_conditional(popdsl.parse(MASSES + "chi_eff ~ Uniform(0, 0.5)"), given={"m1": 10})
    assert "eff" in figure.axes[0].get_xlabel()
    assert figure.axes[0].lines[0].get_ydata().max() == pytest.approx(2)


def test_best_is_the_draw_with_the_highest_likelihood(result):
    low = float(result.posterior.low.max())
    density = popdsl.predict(result, "m1", at="best", grid=[low - 1e-6, low + 1e-6]).density.sel(
        channel="total"
    )
    assert (density.values > 0).tolist() == [[False, True]]


def test_contours_of_a_gaussian_lie_where_they_should(result):
    first, _, joint = popdsl.plot_corner(result, "low,width").axes
    assert first.lines[0].get_xdata()[0] == 5.1
    (contours,) = (each for each in joint.findobj(ContourSet) if not each.filled)
    for path, level in zip(contours.get_paths(), (0.95, 0.68), strict=True):
        radius = np.hypot(*((path.vertices - [5, 0.3]) / [0.2, 0.03]).T).mean()
        assert radius == pytest.approx(np.sqrt(-2 * np.log(1 - level)), rel=0.05)


def test_a_flat_prior_stays_flat_up_to_its_ends():
    axes, _, joint = popdsl.plot_corner(popdsl.parse(TEXT), "low,width").axes
    assert not joint.findobj(ContourSet)
    assert axes.lines[0].get_ydata()[1:-1] == pytest.approx(0.5, rel=0.02)


def test_rates_are_logarithmic_only_where_they_span_decades(result):
    slow, fast = (axes.get_xlabel() for axes in popdsl.plot_rates(result).axes[:0:-1])
    assert (r"\log" in slow, r"\log" in fast) == (False, True)


def test_many_parameters_are_shown_one_by_one():
    model = popdsl.parse(
        MASSES + "param c[70] ~ RandomWalk(1, 1, 1)\nchi1 ~ Density(exp(bspline(chi1, c, 0, 1)))"
    )
    assert len(popdsl.plot_corner(model).axes) == 70


def test_units_follow_from_how_a_parameter_is_used():
    units = parameter_units(popdsl.load("models/channels/hbh.pop"))
    masses = "m_min m_max delta_m mu_low sigma_low mu_high sigma_high HBH.m_t HBH.delta_m_t"
    assert units == dict.fromkeys(masses.split(), MASS_UNIT) | {"HBH.R0": RATE_UNIT}


def test_the_catalog_shows_each_events_median():
    events, injections = ragged_columns()
    figure = popdsl.plot_catalog(catalog_of(events, injections), "m1:chi2")
    medians = [[np.median(event["m1"]), np.median(event["chi2"])] for event in events]
    assert figure.axes[0].lines[-1].get_xydata() == pytest.approx(np.array(medians))
    assert "MOCK DATA" in words(figure)


def test_hostile_text_stays_text_and_the_users_settings_are_kept(result):
    hostile = retitled(result, HOSTILE, status="not converged")
    with mpl.rc_context({"text.usetex": True, "font.size": 30}):
        before = dict(mpl.rcParams)
        for figure in (
            popdsl.plot_rates([hostile, hostile]),
            popdsl.plot_conditional([hostile, result], given={"m1": 10}, draws=30),
        ):
            assert png(figure, 40).startswith(b"\x89PNG")
            assert HOSTILE in words(figure).replace(r"\$", "$")
            assert "NOT CONVERGED" in words(figure)
        assert dict(mpl.rcParams) == before


def test_mock_data_is_named_however_long_the_note(result):
    sources = [
        retitled(result, f"A long title that goes on, number {n}", status="not converged") for n in range(6)
    ]
    assert "MOCK DATA" in words(popdsl.plot_corner(sources, "low"))
