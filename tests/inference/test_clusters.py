import numpy as np
import pytest

from popdsl.inference.clusters import Clusters
from popdsl.inference.places import Places


def split(x):
    places = Places(x, np.full((len(x), 1), -3.0))
    found = Clusters(places).split(places)
    np.testing.assert_allclose(found.log_likelihood, -3)
    return found.chances


@pytest.mark.parametrize("shift", [np.full(20, 1.5), 7 * np.eye(20)[3]], ids=["in all", "in one"])
def test_a_few_particles_apart_are_a_cluster(shift):
    x = np.random.default_rng(0).standard_normal((768, 20))
    x[:25] = shift + 0.4 * x[:25]
    clusters = split(x).argmax(1)
    assert np.mean((clusters == clusters[0]) == (np.arange(768) < 25)) > 0.995


def test_three_modes_are_three_clusters():
    x = np.random.default_rng(0).standard_normal((600, 4))
    x[:100, 0] += 9
    x[100:300, 2] -= 9
    assert sorted(split(x).sum(0)) == pytest.approx([100, 200, 300], abs=2)


@pytest.mark.parametrize("shape", ["standard_normal", "standard_exponential", "random"])
def test_one_mode_stays_whole_whatever_its_shape(shape):
    x = getattr(np.random.default_rng(0), shape)((768, 10))
    assert split(x).shape == (768, 1)


@pytest.mark.parametrize("x", [np.ones((100, 3)), np.zeros((100, 0)), np.arange(10.0)[:, None] ** 4])
def test_too_few_distinct_particles_stay_whole(x):
    assert split(x).shape == (len(x), 1)
