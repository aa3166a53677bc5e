"""The paper's models on real GWTC-3 data, against an independent float64 evaluation."""

import numpy as np
import pytest

import popdsl
from popdsl.files import MODELS
from tests.support import read_rows

NAMES = sorted(path.stem for path in (MODELS / "channels").glob("*.pop"))


@pytest.fixture(scope="module")
def gwtc3(shared):
    return popdsl.catalog(shared / "data/gwtc3/catalog.toml")


@pytest.mark.parametrize("name", NAMES)
def test_the_papers_models(name, shared, gwtc3):
    rows = read_rows(shared / f"data/gwtc3/expected/{name}.csv")
    expected = {column: np.array([row[column] for row in rows]) for column in rows[0]}
    model = popdsl.load(MODELS / f"channels/{name}.pop")
    actual = popdsl.loglike(model, gwtc3, expected)._asdict()
    assert set(model.parameters) == set(expected) - set(actual)
    error = abs(actual.pop("log_likelihood") - expected["log_likelihood"])
    assert np.all(error < 0.01 + 2e-5 * expected["n_expected"])
    for column, values in actual.items():
        np.testing.assert_allclose(values, expected[column], rtol=0.005)
