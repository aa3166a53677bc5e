"""The commands that read results."""

import json
import math

import pytest

from tests.results.test_comparison import result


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
