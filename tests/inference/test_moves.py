import numpy as np
import pytest
from scipy import stats

from popdsl.inference.moves import WHOLE, LocalMoves, StudentFit
from popdsl.inference.places import Places
from popdsl.inference.problem import log_prior


def test_tempering_keeps_the_chances_and_a_favour_multiplies_them():
    places = Places(np.zeros((2, 1)), np.array([np.log([3.0, 1.0]), [-np.inf, -np.inf]]))
    np.testing.assert_allclose(np.exp(places.tempered(0.5).parts), [[1.5, 0.5], [0, 0]])
    np.testing.assert_allclose(np.exp(places.tempered(0.5, np.log([1, 6])).parts), [[1.5, 3], [0, 0]])


def test_a_fit_ignores_places_without_weight():
    x = np.random.default_rng(0).standard_normal((200, 3))
    weighted = StudentFit(np.vstack([x, x + 50]), np.repeat([1.0, 0.0], 200))
    steps = [fit.step(x, 0.5, np.random.default_rng(1)) for fit in (weighted, StudentFit(x, np.ones(200)))]
    np.testing.assert_allclose(steps[0].x, steps[1].x)


def overlapping(x):
    """Two regimes, whose posteriors are normal about (1, 0) with a width of 0.3, and about (0, 0) with one of 1."""
    narrow = stats.norm.logpdf(x[:, 0], 1, 0.3) - stats.norm.logpdf(x[:, 0])
    return Places(x, np.stack([np.log(0.3) + narrow, np.full(len(x), np.log(0.7))], 1))


@pytest.mark.parametrize("blocks", [np.zeros((0, 2), bool), np.eye(2, dtype=bool)], ids=["steps", "redraws"])
def test_local_moves_lead_to_the_posterior(blocks):
    random, count = np.random.default_rng(0), 20_000
    places = overlapping(random.standard_normal((count, 2)) + 0.5)
    moves = LocalMoves(places, blocks)
    for _ in range(60):
        move, regimes = moves.propose(places, 0.7, random)
        old, new = (
            log_prior(each.x)
            + np.where(regimes == WHOLE, each.log_likelihood, each.parts[range(count), regimes])
            for each in (places, overlapping(move.x))
        )
        gain = new - move.log_reference_after - old + move.log_reference_before
        places = overlapping(np.where(np.log(random.random((count, 1))) < gain[:, None], move.x, places.x))
    assert (regimes == WHOLE).any() == bool(len(blocks))
    mixture = stats.Mixture([stats.Normal(mu=1, sigma=0.3), stats.Normal()], weights=[0.3, 0.7])
    assert stats.kstest(places.x[:, 0], mixture.cdf).pvalue > 0.01
    assert stats.kstest(places.x[:, 1], "norm").pvalue > 0.01
