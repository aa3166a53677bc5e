"""Distances and volumes in a flat universe of matter and dark energy."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from popdsl.algebra.cosmology import DEFAULT_H0, DEFAULT_OM, SPEED_OF_LIGHT

if TYPE_CHECKING:
    from scipy.interpolate import CubicHermiteSpline

MAX_REDSHIFT = 1000.0


@dataclass(frozen=True)
class Cosmology:
    """Flat wCDM without radiation. Distances are in Mpc. The default is LVK's Planck15_LAL."""

    H0: float = DEFAULT_H0
    Om: float = DEFAULT_OM
    w0: float = -1.0

    def comoving_distance(self, z: ArrayLike) -> NDArray:
        return self._comoving_distance(np.log1p(np.asarray(z)))

    def luminosity_distance(self, z: ArrayLike) -> NDArray:
        return np.add(1, z) * self.comoving_distance(z)

    def luminosity_distance_slope(self, z: ArrayLike) -> NDArray:
        """d(luminosity distance)/dz."""
        return self.comoving_distance(z) + np.add(1, z) * self._hubble_distance(z)

    def volume_element(self, z: ArrayLike) -> NDArray:
        """All-sky dVc/dz in Gpc^3."""
        return 4e-9 * np.pi * self.comoving_distance(z) ** 2 * self._hubble_distance(z)

    def redshift(self, luminosity_distance: ArrayLike) -> NDArray:
        return self._redshift(luminosity_distance)

    def _hubble_distance(self, z: ArrayLike) -> NDArray:
        matter, growth = self.Om * np.add(1, z) ** 3, np.add(1, z) ** (3 + 3 * self.w0)
        return SPEED_OF_LIGHT / self.H0 / np.sqrt(matter + growth - self.Om * growth)

    @cached_property
    def _comoving_distance(self) -> "CubicHermiteSpline":
        """Against ln(1 + z), to about 1e-13."""
        grid = np.linspace(0, np.log1p(MAX_REDSHIFT), 8001)
        nodes, weights = np.polynomial.legendre.leggauss(4)
        inner = grid[:-1, None] + grid[1] * (nodes + 1) / 2
        steps = (np.exp(inner) * self._hubble_distance(np.expm1(inner))) @ weights * grid[1] / 2
        slope = np.exp(grid) * self._hubble_distance(np.expm1(grid))
        return _spline(grid, np.append(0, np.cumsum(steps)), slope)

    @cached_property
    def _redshift(self) -> "CubicHermiteSpline":
        z = np.expm1(self._comoving_distance.x[:-1])
        slope = 1 / self.luminosity_distance_slope(z)
        return _spline(self.luminosity_distance(z), z, slope)


def _spline(x: NDArray, y: NDArray, slope: NDArray) -> "CubicHermiteSpline":
    from scipy.interpolate import CubicHermiteSpline  # takes longer to import than a catalog takes to open

    return CubicHermiteSpline(x, y, slope, extrapolate=False)


DEFAULT_COSMOLOGY = Cosmology()
