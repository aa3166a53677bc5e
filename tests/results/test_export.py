"""Exports are read back by the programs that they are meant for."""

import shutil
import subprocess
from dataclasses import replace

import h5py
import numpy as np
import pytest
from popsummary import PopulationResult

import popdsl
from tests.results.test_comparison import BASE, result
from tests.results.test_events import ALPHAS, MASSES, SHAPE, SLOPE, data, exact_result
from tests.support import read_rows

HOSTILE = r"\end{table} $x_% & <b> é"


def test_popsummary_reads_the_export_back(tmp_path):
    fit, catalog = exact_result(SLOPE + SHAPE, *data(), {"alpha": ALPHAS})
    popdsl.export(fit, catalog, popsummary=tmp_path / "out.h5")
    file = PopulationResult(str(tmp_path / "out.h5"), verbose=False)
    alpha = file.get_hyperparameter_samples(hyperparameters="alpha")[:, 0]
    np.testing.assert_array_equal(alpha, fit.posterior["alpha"].values.ravel())
    assert file.get_metadata("hyperparameter_descriptions")[0] == "prior: Uniform(1.1, 5)"
    (m1,), rates = file.get_rates_on_grids("mass_1")
    with h5py.File(tmp_path / "out.h5") as raw:
        slopes = alpha[raw["posterior/rates_on_grids/mass_1"].attrs["hyperparameter_sample_idx_map"], None]
    inside = (m1 > 5.1) & (m1 < 94)
    exact = m1[inside] ** -slopes * (1 - slopes) / (95 ** (1 - slopes) - 5 ** (1 - slopes))
    np.testing.assert_allclose(rates[:, inside], exact, rtol=2e-3)
    masses = file.get_reweighted_event_samples(events="event20", parameters="mass_1")
    assert np.median(masses) == pytest.approx(MASSES[20], rel=0.05)
    predicted = file.get_reweighted_injections(parameters=["mass_1", "mass_2", "mass_ratio"])
    assert predicted.shape == (24, 1, 400, 3)
    np.testing.assert_allclose(predicted[..., 1], predicted[..., 0] * predicted[..., 2], rtol=1e-5)
    # The draws are stored in order of slope, so the first predict heavier catalogs than the last.
    assert np.median(predicted[:, :, :50, 0]) > 1.2 * np.median(predicted[:, :, -50:, 0])


def test_popsummary_without_the_catalog(tmp_path):
    with pytest.warns(popdsl.PopdslWarning, match="reweighted events and injections are left out"):
        popdsl.export(BASE, popsummary=tmp_path / "out.h5")
    file = PopulationResult(str(tmp_path / "out.h5"), verbose=False)
    assert list(file.get_metadata("events")) == list(BASE.record.data.lost)
    assert popdsl.parse(file.get_metadata("popdsl_model")[0]).parameters == ("alpha", "A.R")


def test_the_draws_keep_every_digit_and_no_file_is_replaced(tmp_path):
    path = tmp_path / "draws.csv"
    popdsl.export(BASE, csv=path)
    rows = read_rows(path)
    np.testing.assert_array_equal([row["A.R"] for row in rows], BASE.posterior["A.R"].values.ravel())
    np.testing.assert_array_equal(
        [row["log_likelihood"] for row in rows],
        BASE.tree["sample_stats"]["total_log_likelihood"].values.ravel(),
    )
    with pytest.raises(popdsl.PopdslError, match="exists already"):
        popdsl.export(BASE, latex=path)
    with pytest.raises(popdsl.PopdslError, match="two outputs"):
        popdsl.export(BASE, latex=path, csv=path, overwrite=True)


def test_intervals_are_rounded_to_their_width(tmp_path):
    tree = BASE.tree.copy(deep=True)
    alpha = tree["posterior"]["alpha"]
    alpha.values[:] = np.linspace(1, 2.2, alpha.size).reshape(alpha.shape)
    popdsl.export(replace(BASE, tree=tree), latex=tmp_path / "table.tex")
    assert "$1.60^{+0.54}_{-0.54}$" in (tmp_path / "table.tex").read_text()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_latex_tables_compile(tmp_path):
    popdsl.export(result(HOSTILE), latex=tmp_path / "table.tex")
    cut = ["n_eff_event >= 10"]
    one = popdsl.compare([result("A"), result("[B]", 1, status="not converged"), result(HOSTILE, 2)])
    two = popdsl.compare([result("B", 1)], [result("A"), result("A", 5, cut)])
    tables = "".join(popdsl.format_comparison(table, "latex") for table in (one, two))
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass{{article}}\begin{{document}}\input{{table}}{tables}\end{{document}}"
    )
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, capture_output=True, input=b""
    )
    assert done.returncode == 0, done.stdout.decode()
