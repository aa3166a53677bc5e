"""Bridge sampling (Meng and Wong 1996) between draws of a posterior and fresh draws of a proposal.

A bridge needs only overlap, so it does not mind where the proposal's tails are thin.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit


def bridge(at_visits: NDArray, at_fresh: NDArray) -> tuple[float, NDArray, NDArray]:
    """Given ln(posterior / proposal) at the draws of each: ln Z, and each draw's share of its side's sum."""
    odds = np.log(len(at_visits) / len(at_fresh))
    log_evidence = float(np.median(at_visits))
    for _ in range(200):
        visits, fresh = (
            expit(log_evidence - at_visits - odds) + 1e-300,
            expit(at_fresh + odds - log_evidence) + 1e-300,
        )
        log_evidence += (change := np.log(fresh.sum() / visits.sum()))
        if abs(change) < 1e-8:
            break
    return log_evidence, visits / visits.sum(), fresh / fresh.sum()


def pooled_weights(at_visits: NDArray, at_fresh: NDArray) -> NDArray:
    """They make both sets together a sample of the posterior. Each is below 1 / the number of visits."""
    log_evidence, odds = bridge(at_visits, at_fresh)[0], np.log(len(at_visits) / len(at_fresh))
    weights = expit(np.concatenate([at_visits, at_fresh]) + odds - log_evidence)
    return weights / weights.sum()
