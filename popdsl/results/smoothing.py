"""Smooth densities from weighted draws."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

_BINS, _REACH = 2048, 10.0


def smooth_density(values: NDArray, weights: NDArray, grid: NDArray, low: float, high: float) -> NDArray:
    """For each row of draws between `low` and `high`, a density on `grid` whose integral is the row's weight.

    The Gaussian kernel works on the logit, so nothing leaks past the ends. A second, multiplicative pass takes out
    most of the blur (Jones, Linton and Nielsen 1995).
    """
    step = 2 * _REACH / _BINS
    centres = -_REACH + step * np.arange(_BINS)
    place = np.clip(
        np.nan_to_num(logit(np.clip((values - low) / (high - low), 0, 1))), centres[0], centres[-2]
    )
    position = (place + _REACH) / step
    index = position.astype(int)
    above = weights * (position - index)
    index += _BINS * np.arange(len(values))[:, None]
    counts = sum(
        np.bincount((index + side).ravel(), part.ravel(), _BINS * len(values))
        for side, part in enumerate([weights - above, above])
    ).reshape(-1, _BINS)  # type: ignore[union-attr]

    total = counts.sum(-1, keepdims=True)
    quartiles = [(np.cumsum(counts, -1) < level * total).sum(-1, keepdims=True) for level in (0.25, 0.75)]
    effective = total**2 / (weights**2).sum(-1, keepdims=True)
    width = np.fmax(0.8 * (quartiles[1] - quartiles[0]) * effective ** (-1 / 5), 1)  # in bins
    kernel = np.exp(-2 * (np.pi * width * np.fft.rfftfreq(2 * _BINS)) ** 2)

    def blurred(heights: NDArray) -> NDArray:
        return np.fft.irfft(np.fft.rfft(heights, 2 * _BINS) * kernel)[:, :_BINS]

    first = np.maximum(blurred(counts), 1e-13 * total)
    second = np.maximum(first * blurred(counts / first), 0)
    heights = np.nan_to_num(second * total / second.sum(-1, keepdims=True)) + 0 * total
    share = (grid - low) / (high - low)
    slope = np.where((share > 0) & (share < 1), 1 / (share * (1 - share) * (high - low) * step), 0)
    return np.array([np.interp(np.nan_to_num(logit(share)), centres, row, 0, 0) for row in heights]) * slope
