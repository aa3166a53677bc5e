"""Points with their approximate likelihood, split between regimes such as which channel leads."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from popdsl.inference.problem import Evaluated


class Places(NamedTuple):
    x: NDArray
    parts: NDArray  # ln of each regime's part of the likelihood, with a column for each

    @property
    def log_likelihood(self) -> NDArray:
        return np.logaddexp.reduce(self.parts, 1)

    @property
    def chances(self) -> NDArray:
        """Of each regime, at each place."""
        return softmax(self.parts, 1)

    def take(self, rows: NDArray) -> "Places":
        return Places(self.x[rows], self.parts[rows])

    def evaluated(self) -> Evaluated:
        return Evaluated(self.x, self.log_likelihood)

    def tempered(self, beta: float, log_favours: NDArray | float = 0.0) -> "Places":
        """With the whole likelihood raised to the power `beta`, and then each part multiplied by its favour."""
        removed = (1 - beta) * np.nan_to_num(self.log_likelihood, neginf=0)
        return Places(self.x, self.parts - removed[:, None] + log_favours)

    def centres(self) -> NDArray:
        """Of each regime. An empty one has that of all the places."""
        weights = self.chances + 1e-9
        return (weights / weights.sum(0)).T @ self.x

    def within_regimes(self) -> NDArray:
        """How far each place lies from the centre of its regime."""
        return self.x - self.chances @ self.centres()
