"""The commands that read results."""

import csv
import json
import math

import pytest
import xarray as xr

from popdsl.data.store import save_catalog
from tests.results.test_comparison import result
from tests.results.test_events import ALPHAS, MASSES, SHAPE, SLOPE, data, exact_result


def test_compare(command):
    result("Plain").save("a.nc")
    result("Rich\x1b[31m", 1).save("b.nc")
    result("Cut", guards=["variance < 2"]).save("c.nc")
    done = command("compare", "./a.nc", "b.nc", "--reference", "a.nc", "--json")
    plain, rich = json.loads(done.out)["models"]
    assert (plain["name"], rich["reference"], rich["title"]) == ("a.nc", "a.nc", "Rich\x1b[31m")
    assert rich["log10_bayes_factor"] == pytest.approx(1)
    assert rich["log10_bayes_factor_error"] == pytest.approx(0.03 * math.sqrt(2))
    assert "\x1b" not in command("compare", "a.nc", "b.nc").out
    refused = command("compare", "c.nc", "--reference", "a.nc")
    assert (refused.status, refused.out) == (1, "")
    assert "guards differ" in refused.err
    assert command("compare", "a.nc", "--json", "--csv").status == 2


@pytest.fixture
def fitted(command, tmp_path):
    fit, catalog = exact_result(SLOPE + SHAPE, *data(), {"alpha": ALPHAS})
    fit.save("fit.nc")
    save_catalog(catalog, tmp_path / "data.h5")
    return "fit.nc", "--data", "data.h5", "--draws", 100


def test_events(command, fitted, tmp_path):
    done = command("events", *fitted, "--event", "EVENT23", "--csv", "--plot", "one.png", "--out", "all.nc")
    (row,) = csv.DictReader(done.out.splitlines())
    assert float(row["m1_q50"]) == pytest.approx(MASSES[23], rel=0.05)
    assert (
        float(row["pull_alpha"]) == xr.load_dataset("all.nc").pull.sel(event="event23", parameter="alpha") < 0
    )
    assert (tmp_path / "one.png").read_bytes().startswith(b"\x89PNG")
    assert "Did you mean event23?" in command("events", *fitted, "--event", "event23x").err.replace("`", "")
    assert "exists already" in command("events", *fitted, "--plot", "one.png").err
    assert "give it with --data" in command("events", "fit.nc").err


def test_ppc(command, fitted):
    checks = json.loads(command("ppc", *fitted, "--json").out)["checks"]
    assert [check["fails"] for check in checks] == [False] * 10
    assert "is the result itself" in command("ppc", *fitted, "--out", "./fit.nc", "--overwrite").err
    assert "must end in" in command("ppc", *fitted, "--plot", "checks.doc").err
