"""A small weighted sample of the points, whose likelihood is close to that of all of them near a posterior."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from popdsl.likelihood.points import LOG_WEIGHT, Points

_UNIFORM_SHARE = 0.1  # keeps every point within reach, whatever the weights so far have said


class Subsampler:
    def __init__(self, points: Points) -> None:
        self.points = points
        # The error of ln L is about N / rows from the events, and N^2 / rows from the injections.
        n = points.n_events
        per_event = max(128, 32 * round(n / 40))
        self.sizes = np.minimum(points.sizes, [*[per_event] * n, per_event * max(64, round(0.9 * n))])
        self._order = _neighbourly_order(points)

    def offsets(self, random: np.random.Generator) -> NDArray:
        return random.uniform(1e-6, 1 - 1e-6, len(self.sizes))

    def choose(
        self, mean: NDArray, mean_square: NDArray, offsets: NDArray
    ) -> tuple[NDArray, NDArray, NDArray]:
        """Given each point's share of its segment's weight, and its square, averaged over some parameters."""
        chosen, log_factors, inclusions = [], [], []
        ends = np.cumsum(self.points.sizes)
        for rows, size, offset in zip(np.split(self._order, ends[:-1]), self.sizes, offsets, strict=True):
            first, second = mean[rows].astype(float), mean_square[rows].astype(float)
            # The root mean square suits the sum of the weights, and the mean square that of their squares.
            chance = _chances(
                _shares(np.sqrt(second)) + _shares(second) / 4 + _UNIFORM_SHARE / max(len(rows), 1), size
            )
            picked = np.searchsorted(np.cumsum(chance), np.arange(size) + offset)
            chance = chance[picked]
            # Both estimates are scaled to be exact on average over those parameters.
            factor = _ratio(first.sum(), (first[picked] / chance).sum()) / chance
            square_factor = _ratio(second.sum(), (second[picked] / chance).sum()) / chance
            chosen.append(rows[picked])
            log_factors.append(np.log(factor))
            inclusions.append(square_factor / factor**2)
        return np.concatenate(chosen), np.concatenate(log_factors), np.concatenate(inclusions)

    def take(self, rows: NDArray, log_factors: NDArray, inclusions: NDArray) -> Points:
        columns = self.points.columns.take(rows)
        columns[LOG_WEIGHT.value] += log_factors
        return replace(self.points, columns=columns, sizes=self.sizes, inclusion=inclusions)


def _shares(values: NDArray) -> NDArray:
    return values / (values.sum() or 1)


def _ratio(wanted: float, estimated: float) -> float:
    return float(np.clip(wanted / estimated, 0.5, 2)) if estimated > 0 else 1.0


def _chances(importance: NDArray, size: int) -> NDArray:
    """Proportional to `importance` but at most 1, and summing to `size`."""
    if size == len(importance):
        return np.ones(size)
    certain = np.zeros(len(importance), dtype=bool)
    while True:
        chance = np.where(certain, 1, importance * (size - certain.sum()) / importance[~certain].sum())
        if not (chance > 1).any():
            return chance
        certain |= chance > 1


def _neighbourly_order(points: Points) -> NDArray:
    """The rows of each segment along a Z-order curve, so that evenly spaced picks spread evenly."""
    columns = points.columns
    coordinates = [np.log(columns["m1"]), *(columns[name] for name in ("z", "q", "chi1", "chi2"))]
    cells = [(255.99 * (x - x.min()) / (np.ptp(x) or 1)).astype(np.uint8) for x in coordinates]
    code = points.segment.astype(np.int64) << 3 | cells[0] >> 5  # the mass matters most, so it leads
    cells[0] <<= 3
    for bit in range(7, 2, -1):
        for cell in cells:
            code = code << 1 | (cell >> bit) & 1
    return np.argsort(code, kind="stable")
