"""Smooth densities and bands from draws."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.fft import dct, idct
from scipy.special import logit, ndtri

from popdsl.algebra.graph import Node
from popdsl.algebra.variables import CHI_EFF, CHI_P

_BINS, _REACH = 2048, 10.0
_OFFSETS = ndtri((np.arange(25) + 0.5) / 25)


def smooth_density(values: NDArray, weights: NDArray, grid: NDArray, x: Node) -> NDArray:
    """For each row of draws of `x`, a density on `grid` whose integral is the row's weight. NaN is left out.

    Nothing leaks past the limits of `x`: the Gaussian kernel is mirrored there, or for the effective spins, which
    fade there, it works on the logit. A second, multiplicative pass takes out most of the blur.
    """

    low, high, fades = x.low, x.high, x in (CHI_EFF, CHI_P)

    def in_bins(places: NDArray) -> NDArray:
        share = np.clip((places - low) / (high - low), 0, 1)
        return _BINS * (0.5 + logit(share) / (2 * _REACH) if fades else share) - 0.5

    total = weights.sum(-1, keepdims=True)
    weights = np.where(np.isnan(values), 0, weights)
    position = np.clip(np.nan_to_num(in_bins(values)), 0, _BINS - 1.001)
    index = position.astype(int)
    above = weights * (position - index)
    index += _BINS * np.arange(len(values))[:, None]
    counts = np.zeros((len(values), _BINS))
    for side, part in enumerate([weights - above, above]):
        counts += np.bincount((index + side).ravel(), part.ravel(), counts.size).reshape(counts.shape)

    running = np.cumsum(counts, -1)
    quartiles = [(running < level * running[:, -1:]).sum(-1, keepdims=True) for level in (0.25, 0.75)]
    effective = total**2 / (weights**2).sum(-1, keepdims=True)
    breadth = 0.4 if x is CHI_EFF else 0.8  # a sum of spins is drawn with little noise, and has a sharp peak
    width = np.fmax(breadth * (quartiles[1] - quartiles[0]) * effective ** (-1 / 5), 1)
    kernel = np.exp(-((np.pi * width * np.arange(_BINS) / _BINS) ** 2) / 2)

    first = np.maximum(idct(dct(counts) * kernel), 1e-13 * total)
    second = np.maximum(first * idct(dct(counts / first) * kernel), 0)
    heights = np.nan_to_num(second / second.sum(-1, keepdims=True)) * total
    share = (grid - low) / (high - low)
    stretch = np.nan_to_num(1 / (2 * _REACH * share * (1 - share)), posinf=0) if fades else 1
    slope = stretch * _BINS / (high - low)
    return np.array([np.interp(in_bins(grid), np.arange(_BINS), row) for row in heights]) * slope


def band(values: NDArray, level: float) -> NDArray:
    """The lower end, the median, the upper end and the mean over the first axis, without NaN.

    A quantile is averaged over the ranks within its own Monte Carlo error, so
    that it does not follow the kinks where single draws cross."""
    ordered, counts = np.sort(values, axis=0), (~np.isnan(values)).sum(0, keepdims=True)

    def quantile(share: float) -> NDArray:
        place = share * np.maximum(counts - 1, 0)
        low, high = (np.take_along_axis(ordered, end(place).astype(int), 0) for end in (np.floor, np.ceil))
        return np.where(np.isinf(high), high, low + (high - low) * (place % 1))

    rows = []
    with np.errstate(all="ignore"):
        for share in ((1 - level) / 2, 0.5, (1 + level) / 2):
            error = min(math.sqrt(share * (1 - share) / len(values)), share / 4, (1 - share) / 4, 0.025)
            rows.append(np.mean([quantile(share + error * offset) for offset in _OFFSETS], axis=0))
        return np.concatenate([*rows, np.nansum(values, axis=0, keepdims=True) / counts])
