"""The one form that all data takes: event samples and found injections in the detector frame."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from popdsl.algebra.variables import SPINS
from popdsl.data.cosmology import DEFAULT_COSMOLOGY, Cosmology


@dataclass(frozen=True, eq=False)
class Samples:
    """Float64 columns of equal length. `log_prior` is the log density that they were drawn from."""

    m1_detector: NDArray
    m2_detector: NDArray
    luminosity_distance: NDArray  # Mpc
    chi1: NDArray
    chi2: NDArray
    cos_tilt1: NDArray
    cos_tilt2: NDArray
    log_prior: NDArray  # in exactly the seven variables above

    def __len__(self) -> int:
        return len(self.log_prior)

    def columns(self) -> dict[str, NDArray]:
        return {column.name: getattr(self, column.name) for column in fields(self)}

    def take(self, rows: NDArray | slice) -> "Samples":
        return Samples(**{name: column[rows] for name, column in self.columns().items()})

    def source_frame(self, cosmology: Cosmology = DEFAULT_COSMOLOGY) -> dict[str, NDArray]:
        """`m1`, `m2`, `z`, the spins, and `log_prior` as a density in those."""
        z = cosmology.redshift(self.luminosity_distance)
        return {
            "m1": self.m1_detector / (1 + z),
            "m2": self.m2_detector / (1 + z),
            "z": z,
            **{name: getattr(self, name) for name in SPINS},
            "log_prior": self.log_prior + _log_frame_jacobian(z, cosmology),
        }

    @classmethod
    def from_source_frame(
        cls, columns: Mapping[str, NDArray], cosmology: Cosmology = DEFAULT_COSMOLOGY
    ) -> "Samples":
        """The inverse of `source_frame`."""
        z = columns["z"]
        return cls(
            m1_detector=columns["m1"] * (1 + z),
            m2_detector=columns["m2"] * (1 + z),
            luminosity_distance=cosmology.luminosity_distance(z),
            **{name: columns[name] for name in SPINS},
            log_prior=columns["log_prior"] - _log_frame_jacobian(z, cosmology),
        )


def _log_frame_jacobian(z: NDArray, cosmology: Cosmology) -> NDArray:
    return 2 * np.log1p(z) + np.log(cosmology.luminosity_distance_slope(z))


@dataclass(frozen=True, eq=False)
class Event:
    name: str
    samples: Samples
    source: str = ""  # the name of the file that it was read from
    label: str = ""  # the analysis within that file
    prior: str = ""  # in words


@dataclass(frozen=True, eq=False)
class Injections:
    """The found injections. Any mixture weight is already divided out of their prior."""

    samples: Samples
    total_generated: float
    analysis_time: float  # years
    source: str = ""  # the name of the file that they were read from
    found_by: str = ""  # the thresholds, in words
    runs: tuple[str, ...] = ()  # the observing runs, where they are known


@dataclass(frozen=True)
class Coverage:
    """The source-frame region that the injections were drawn in, as closed ranges by variable."""

    ranges: Mapping[str, tuple[float, float]]
    origin: str = "declared"  # or "release", or "inferred"

    def contains(self, source_frame: Mapping[str, NDArray]) -> NDArray:
        inside = np.ones(len(source_frame["m1"]), dtype=bool)
        for name, (low, high) in self.ranges.items():
            # The slack absorbs the rounding of a round trip through the detector frame.
            values = source_frame[name]
            inside &= (values >= low - 1e-9 * abs(low)) & (values <= high + 1e-9 * abs(high))
        return inside


@dataclass(frozen=True, eq=False)
class Catalog:
    name: str
    events: tuple[Event, ...]
    injections: Injections
    coverage: Coverage
    mock: bool = False
    truth: Mapping[str, float] = field(default_factory=dict)  # the parameters of a mock catalog
    recipe: tuple[str, int | None] | None = None  # the name or path that it was opened by, and `max_samples`

    @cached_property
    def fingerprint(self) -> str:
        """A hash of every number that the likelihood depends on."""
        digest = hashlib.sha256()
        for samples in (*(event.samples for event in self.events), self.injections.samples):
            digest.update(str(len(samples)).encode())
            for column in samples.columns().values():
                digest.update(np.ascontiguousarray(column, dtype="<f8"))
        ranges = [(name, *map(float, limits)) for name, limits in sorted(self.coverage.ranges.items())]
        totals = float(self.injections.total_generated), float(self.injections.analysis_time)
        digest.update(repr((totals, ranges)).encode())
        return digest.hexdigest()[:16]
