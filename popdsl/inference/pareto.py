"""Pareto smoothing of importance weights (Vehtari et al., arXiv:1507.02646)."""

import numpy as np
from arviz_stats.base import array_stats
from numpy.typing import NDArray
from scipy.special import logsumexp

FEWEST_TO_SMOOTH = 50


def smoothed(log_weights: NDArray) -> tuple[NDArray, float]:
    """On the same scale, and the shape k of their tail."""
    # Weights that hardly differ have no tail to fit, and the fit would only describe rounding.
    if not log_weights.max() > logsumexp(log_weights) - np.log(len(log_weights)) + 1:
        return log_weights, 0.0
    if len(log_weights) < FEWEST_TO_SMOOTH:
        return log_weights, np.inf
    shares, k = array_stats.psislw(-log_weights)  # it negates its input
    # It also normalises; the smallest weight is never smoothed, and so gives the scale back.
    return shares - shares.min() + log_weights.min(), float(k)
