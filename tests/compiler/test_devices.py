import os
import subprocess
import sys

import jax
import numpy as np

import popdsl
from popdsl.compiler import devices
from popdsl.language.guards import parse_guards
from popdsl.likelihood import kernel
from popdsl.likelihood.points import Points
from popdsl.likelihood.target import Target
from tests.likelihood import reference
from tests.likelihood.reference import POINT, TWO_CHANNELS
from tests.support import catalog_of, ragged_columns

EVENTS, INJECTIONS = ragged_columns()
# The narrowest width and the faint second channel send the last point to double precision.
POINTS = [POINT, POINT | {"alpha": 3.0}, POINT | {"width": 0.001, "B.R": 1e-40}, POINT | {"edge": 7.0}, POINT]


def check_batches():
    model, catalog = popdsl.parse(TWO_CHANNELS), catalog_of(EVENTS, INJECTIONS)
    table = popdsl.loglike(model, catalog, {name: [point[name] for point in POINTS] for name in POINT})
    expected = [reference.estimate(EVENTS, INJECTIONS, point) for point in POINTS]
    np.testing.assert_allclose(np.transpose(table), expected, rtol=2e-3)
    np.testing.assert_allclose(table.log_likelihood[:2], np.transpose(expected)[0, :2], rtol=2e-5)

    target, random = (
        Target(model, Points.of(catalog), parse_guards("variance < inf")),
        np.random.default_rng(0),
    )
    x = 0.3 * random.standard_normal((37, target.dimension)) - 0.5
    details = target.exact(x, random)
    for row in (0, 17, 36):
        point = {name: values[row] for name, values in details.parameters.items()}
        actual = details.estimate.log_likelihood[row]
        np.testing.assert_allclose(actual, reference.estimate(EVENTS, INJECTIONS, point)[0], rtol=2e-5)
    approximate = np.logaddexp.reduce(target.approximation(x[:32], random)(x), 1)
    assert np.corrcoef(approximate, details.log_likelihood)[0, 1] > 0.9


def test_the_way_of_an_accelerator_gives_the_same_numbers(monkeypatch):
    for module in (devices, kernel):
        monkeypatch.setattr(module, "is_accelerated", lambda: True)
    monkeypatch.setattr(devices, "_MOST_POINTS", 4)
    check_batches()


def test_several_devices_share_the_points(pytestconfig):
    environment = os.environ | {
        "JAX_NUM_CPU_DEVICES": "3",
        "JAX_PLATFORMS": "cpu",
        "PYTHONPATH": str(pytestconfig.rootpath),
    }
    subprocess.run([sys.executable, __file__], env=environment, check=True)


if __name__ == "__main__":
    where = devices.Batched(lambda shared, row: shared + jax.lax.axis_index("points") + 0 * row, 1, 2)
    assert list(where(devices.replicated(np.array(10)), np.arange(7))) == [10, 10, 11, 11, 12, 12, 10]
    check_batches()
