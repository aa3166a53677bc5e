import jax.numpy as jnp
import numpy as np
import pytest

from popdsl.inference.problem import Weighted
from popdsl.inference.sampling import sample
from popdsl.inference.smc import Swarm
from popdsl.inference.verdict import judge
from tests.inference import problems


def run(problem, method="smc", seed=0, ess=1500, budget=30_000):
    return sample(problem, method, ess, budget, np.random.default_rng(seed), lambda *_: None)


def check_evidence(outcome, problem, error):
    assert outcome.verdict.converged, outcome.verdict
    assert outcome.verdict.log_evidence_error < error
    assert abs(outcome.verdict.log_evidence - problem.log_evidence) < 4 * outcome.verdict.log_evidence_error


@pytest.mark.parametrize(("method", "error"), [("smc", 0.03), ("nuts", 0.03), ("nested", 0.15)])
def test_a_gaussian(method, error):
    problem = problems.gaussian(6)
    outcome = run(problem, method)
    check_evidence(outcome, problem, error)
    mean = np.mean([run.weights @ run.x for run in outcome.runs], axis=0)
    np.testing.assert_allclose(mean, np.linspace(-1, 1, 6) / 1.09, atol=0.03)


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 20))])
def test_two_separated_modes(seed):
    problem = problems.two_modes()
    outcome = run(problem, seed=seed)
    check_evidence(outcome, problem, 0.03)
    assert np.mean([run.weights @ run.details.shares for run in outcome.runs]) == pytest.approx(
        0.25, abs=0.04
    )


def test_tempering_keeps_a_narrow_mode_that_has_two_percent_of_the_mass_on_the_way():
    problem, kept = problems.two_modes(), 0
    for seed in range(12):
        swarm = Swarm(problem, np.random.default_rng(seed), lambda _: None)
        swarm.find(effort=1)
        kept += (swarm.x.sum(1) > 0).mean() > 0.1
    assert kept >= 9


@pytest.mark.parametrize("error", [-2, 2])
def test_a_rare_regime_gets_its_mass_though_the_approximation_misjudges_it(error):
    problem = problems.either_block(share=0.03, error=error)
    outcome = run(problem)
    check_evidence(outcome, problem, 0.03)
    for each in outcome.runs:
        second = np.square(each.x[:, 7:] + 1).sum(1) < np.square(each.x[:, :7] + 1).sum(1)
        assert each.weights @ second == pytest.approx(0.03, abs=0.015)
        assert second.mean() == pytest.approx(0.03, abs=0.015), "the draws should need little weighting"


@pytest.mark.parametrize("method", ["smc", "nested"])
def test_the_evidence_is_over_the_whole_prior_even_if_a_guard_cuts_most_of_it(method):
    problem = problems.quarter()
    check_evidence(run(problem, method), problem, 0.05)


@pytest.mark.slow
def test_nuts_with_sixty_parameters():
    problem = problems.gaussian(60, width=0.5)
    check_evidence(run(problem, "nuts"), problem, 0.1)


@pytest.mark.parametrize("soft", [None, lambda x: -(x**2).sum()], ids=["no likelihood", "no point passes"])
def test_no_room(soft):
    outcome = run(problems.Known(6, lambda x: -jnp.inf + 0 * x[0], None, soft))
    assert outcome.verdict is None
    assert outcome.obstacle


def test_relaxing_replaces_the_draws_that_the_approximation_cuts():
    problem = problems.Known(3, lambda x: jnp.where(x[0] > 0, 0.0, -jnp.inf), None)
    swarm = Swarm(problem, random := np.random.default_rng(0), lambda _: None)
    swarm.relax(random.standard_normal((256, 3)))
    assert (swarm.x[:, 0] > 0).all()
    assert len(np.unique(swarm.x, axis=0)) > 240


def test_a_frozen_chain_is_noticed():
    steps = problems.Known(6, lambda x: -1e3 * jnp.floor(100 * x[0] % 2) + 1e4 * jnp.sin(1e5 * x[1]), None)
    assert "froze" in run(steps, "nuts").obstacle


def test_the_budget_ends_a_fit_that_is_not_there_yet():
    verdict = run(problems.gaussian(6), ess=50_000, budget=2000).verdict
    assert not verdict.converged
    assert "effective samples" in verdict.shortfalls[0]


def test_a_seed_gives_one_result_and_no_draw_twice():
    first, again = (run(problems.gaussian(6), ess=2500).runs[0] for _ in range(2))
    np.testing.assert_array_equal(first.x, again.x)
    assert len(np.unique(first.x, axis=0)) > 0.9 * len(first.x)


def fake_run(seed, log_evidence=0.0, share=0.5, distinct=2000):
    random, group = np.random.default_rng(seed), np.arange(2000) % distinct
    details = problems.Details(np.zeros(2000), (random.random((2000, 1)) < share).astype(float)[group])
    return Weighted(
        random.standard_normal((2000, 2))[group],
        details,
        np.full(2000, 1 / 2000),
        group,
        log_evidence,
        0.02,
        0.1,
    )


def test_the_verdict():
    assert judge([fake_run(0), fake_run(1)], 3000).converged
    assert judge([fake_run(0), fake_run(1)], 3000).log_evidence_error == pytest.approx(0.02 / np.sqrt(2))
    assert judge([fake_run(0), fake_run(1, 0.06)], 3000).log_evidence_error == pytest.approx(0.03)
    assert "ln Z" in judge([fake_run(0), fake_run(1, log_evidence=0.2)], 3000).disagreements[0]
    assert "share" in judge([fake_run(0), fake_run(1, share=0.6)], 3000).disagreements[0]
    assert "Pareto" in judge([fake_run(0), fake_run(1)._replace(pareto_k=0.9)], 3000).shortfalls[0]
    assert judge([fake_run(0, distinct=20), fake_run(1, distinct=20)], 3000).ess == pytest.approx(40)
