"""Finds separate modes among the particles, and splits each regime between them.

A cut where there is no mode costs efficiency, but no accuracy.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_expit

from popdsl.inference.places import Places

_FEWEST = 8  # distinct particles on each side of a cut
_LEAST_GAIN = 20  # in the log likelihood of the particles, from two normal distributions in place of one
_LEAST_SEPARATION = 2.3  # of the sides, in the sum of their widths; a mere tail gives up to 2
_DEPTH = 3


class Cut(NamedTuple):
    """A soft plane: x @ normal - offset is the log odds of lying above it."""

    normal: NDArray
    offset: float
    below: "Cut | None"
    above: "Cut | None"


class Clusters:
    def __init__(self, places: Places) -> None:
        leading = places.parts.argmax(1)
        self._cuts = [
            _cut(np.unique(places.x[leading == regime], axis=0), _DEPTH)
            for regime in range(places.parts.shape[1])
        ]

    def split(self, places: Places) -> Places:
        """The same likelihood, with a part for each cluster of each regime."""
        pairs = zip(places.parts.T, self._cuts, strict=True)
        return Places(
            places.x, np.hstack([part[:, None] + _log_shares(cut, places.x) for part, cut in pairs])
        )


def _log_shares(cut: Cut | None, x: NDArray) -> NDArray:
    if cut is None:
        return np.zeros((len(x), 1))
    odds = (x @ cut.normal - cut.offset)[:, None]
    return np.hstack(
        [log_expit(-odds) + _log_shares(cut.below, x), log_expit(odds) + _log_shares(cut.above, x)]
    )


def _cut(x: NDArray, depth: int) -> Cut | None:
    """The best across a coordinate or a leading principal axis that leaves two sides well apart."""
    if not depth or len(x) < 2 * _FEWEST or not x.shape[1]:
        return None
    scale = x.std(0) + 1e-12
    axes = np.linalg.svd((x - x.mean(0)) / scale, full_matrices=False).Vh[:3] / scale
    directions = np.vstack([axes, np.eye(x.shape[1])])
    values = np.sort(directions @ x.T)
    gains = _gains(values)
    for index in np.argsort(-gains.max(1)):
        if gains[index].max() < _LEAST_GAIN:
            break
        count = _FEWEST + gains[index].argmax()
        low, high = np.split(values[index], [count])
        if np.median(high) - np.median(low) > _LEAST_SEPARATION * (low.std() + high.std()):
            place, steepness = (low[-1] + high[0]) / 2, 4 / (min(low.std(), high.std()) + 1e-12)
            above = x @ directions[index] > place
            rest = (_cut(x[rows], depth - 1) for rows in (~above, above))
            return Cut(steepness * directions[index], steepness * place, *rest)
    return None


def _gains(values: NDArray) -> NDArray:
    """Of two normal distributions over one: for each sorted row, and each count below the cut from the fewest on."""
    total = values.shape[1]
    counts, values = np.arange(1, total + 1), values - values.mean(1, keepdims=True)

    def log_likelihoods(ordered: NDArray) -> NDArray:
        variance = np.cumsum(ordered**2, 1) / counts - (np.cumsum(ordered, 1) / counts) ** 2
        return counts * (np.log(counts / total) - np.log(np.maximum(variance, 1e-24)) / 2)

    below, above = log_likelihoods(values), log_likelihoods(values[:, ::-1])
    kept = slice(_FEWEST - 1, total - _FEWEST)
    return below[:, kept] + above[:, kept][:, ::-1] - below[:, -1:]
