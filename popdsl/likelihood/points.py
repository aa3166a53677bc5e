"""The event samples and the found injections as one table in the source frame."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from popdsl.algebra.build import symbol
from popdsl.algebra.graph import Interval, Node
from popdsl.algebra.operations import Array
from popdsl.algebra.variables import DERIVED, VARIABLES
from popdsl.compiler.effective_spins import COMPLETIONS
from popdsl.compiler.execute import evaluate_columns
from popdsl.data.catalog import Catalog, Samples
from popdsl.data.cosmology import DEFAULT_COSMOLOGY
from popdsl.errors import PopdslError

# The part of a point's weight that no model changes: comoving volume, time dilation and the sampling prior.
LOG_WEIGHT = symbol("log weight")

# Weights are scaled to about this times the density, which centres their squares in single precision.
_TYPICAL_LOG_WEIGHT = 12.0


CHUNK = 2**18  # rows that are worked on at once, so that the intermediate values take little memory
COSTLY_COLUMNS = {f"completion of {' and '.join(names)}": node for names, node in COMPLETIONS.items()}
DATA = frozenset({*VARIABLES, *COSTLY_COLUMNS, LOG_WEIGHT.value})


class Columns(dict[str, NDArray]):
    """What follows from the other columns is computed when it is asked for, and kept if that is costly."""

    def __missing__(self, name: str) -> NDArray:
        if name in DERIVED:
            return evaluate_columns(DERIVED[name], self)
        starts = range(0, len(self["z"]), CHUNK)
        parts = (evaluate_columns(COSTLY_COLUMNS[name], self.take(slice(at, at + CHUNK))) for at in starts)
        return self.setdefault(name, np.concatenate(list(parts)))

    def take(self, rows: NDArray | slice, names: Iterable[str] | None = None) -> "Columns":
        """Those rows of all that is stored, or of just what `names` need."""
        stored = self.copy() if names is None else {each for name in names for each in _sources(name)}
        return Columns({name: self[name][rows] for name in stored})


def _sources(name: str) -> set[str]:
    return {each for part in DERIVED[name].free for each in _sources(part)} if name in DERIVED else {name}


class Totals(NamedTuple):
    """What turns the sums of each segment into a likelihood."""

    drawn: Array  # what each sum is divided by: the event's samples, or the injections generated
    log_units: Array  # what was taken out of each segment's log weights
    analysis_time: Array


@dataclass(frozen=True, eq=False)
class Points:
    """One segment of rows for each event, and a last one for the injections. Only rows in the coverage."""

    columns: Columns
    sizes: NDArray  # rows in each segment
    totals: Totals
    inclusion: NDArray | None = None  # in a subsample, what each row's squared weight is multiplied by

    @classmethod
    def of(cls, catalog: Catalog) -> "Points":
        samples = [*(event.samples for event in catalog.events), catalog.injections.samples]
        segments, log_units = zip(*(_segment(part, catalog) for part in samples), strict=True)
        sizes = np.array([len(segment["z"]) for segment in segments])
        if not sizes[-1]:
            raise PopdslError(f"{catalog.name}: no found injection lies inside the coverage")
        return cls(
            columns=Columns(
                {name: np.concatenate([s.pop(name) for s in segments]) for name in list(segments[0])}
            ),
            sizes=sizes,
            totals=Totals(
                drawn=np.array([*map(len, samples[:-1]), catalog.injections.total_generated], dtype=float),
                log_units=np.array(log_units),
                analysis_time=np.float64(catalog.injections.analysis_time),
            ),
        )

    def __len__(self) -> int:
        return int(self.sizes.sum())

    @property
    def n_events(self) -> int:
        return len(self.sizes) - 1

    @property
    def lost(self) -> NDArray:
        """The share of each event's samples that lies outside the coverage."""
        return 1 - self.sizes[:-1] / self.totals.drawn[:-1]

    @cached_property
    def segment(self) -> NDArray:
        return np.repeat(np.arange(len(self.sizes), dtype=np.int32), self.sizes)

    def extent(self, node: Node) -> Interval:
        values = evaluate_columns(node, self.columns)
        finite = values[np.isfinite(values)]
        return (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 0.0)


def _segment(samples: Samples, catalog: Catalog) -> tuple[dict[str, NDArray], float]:
    source = samples.source_frame()
    inside = catalog.coverage.contains(source) & (source["z"] > 0)
    columns = {name: values[inside] for name, values in source.items()}
    z = columns["z"]
    log_weight = np.log(DEFAULT_COSMOLOGY.volume_element(z) / (1 + z)) - columns.pop("log_prior")
    log_unit = float(np.median(log_weight)) - _TYPICAL_LOG_WEIGHT if len(z) else 0.0
    return columns | {LOG_WEIGHT.value: log_weight - log_unit}, log_unit
