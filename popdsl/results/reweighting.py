"""A result's draws, taken back to the catalog: what each event and each sample weighs under them."""

import warnings
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from popdsl.algebra.operations import Array
from popdsl.algebra.variables import EFFECTIVE_SPINS, SPINS
from popdsl.compiler.devices import Batched, replicated
from popdsl.compiler.execute import run_at
from popdsl.data.catalog import Catalog
from popdsl.errors import PopdslWarning
from popdsl.language.model import Model
from popdsl.likelihood.estimate import estimate, relative_variances
from popdsl.likelihood.frame import source_frame
from popdsl.likelihood.fused import channel_weights, rates
from popdsl.likelihood.kernel import Kernel
from popdsl.likelihood.packing import Packed
from popdsl.likelihood.points import Columns, Points
from popdsl.results.result import Result

SHOWN = ("m1", "m2", "q", "z", *SPINS, *EFFECTIVE_SPINS)
SAMPLES_PER_EVENT = 2000
_FEWEST_DRAWS, _VALUES_BY_DEFAULT = 1000, 1.5e9
_BATCH = 25
_CHUNK = 32  # divides every row of the kernel
_TOLERANCE = 0.05  # in ln L, and in its variance


class Terms(NamedTuple):
    """By draw and segment: the events, and then the injections."""

    log_means: Array  # ln of the mean weight
    variances: Array  # relative, of that mean
    shares: Array  # of that mean, by channel


class Reweighted:
    """One pass over the catalog for each of some evenly spaced draws. By default a larger catalog gets fewer.

    Each draw also picks rows of the points by their weights: a few samples of every event, and enough injections
    to trace the population that would be detected.
    """

    def __init__(self, result: Result, model: Model, catalog: Catalog, draws: int | None) -> None:
        self.result, self.model, self.catalog = result, model, catalog
        self.points = Points.of(catalog)
        statistics = [
            np.ravel(result.tree["sample_stats"][key]) for key in ("total_log_likelihood", "variance")
        ]
        n, stored = self.points.n_events, len(statistics[0])
        count = min(stored, draws or max(_FEWEST_DRAWS, int(_VALUES_BY_DEFAULT / len(self.points))))
        self.chosen = chosen = spaced(stored, count)
        self.draws = {
            str(name): one.values.ravel()[chosen] for name, one in result.posterior.data_vars.items()
        }
        self._kernel = Kernel(channel_weights(model, self.points), self.points)
        each = -(-SAMPLES_PER_EVENT // count)
        wanted = np.repeat(np.arange(n + 1), [*[each] * n, max(1000, 5 * n)])
        self._shared = replicated((self._kernel.data, wanted))
        self._single, self._double = (
            Batched(partial(self._weigh, double), len(self.points), _BATCH) for double in (False, True)
        )
        self.terms, slots = self._checked(np.transpose(statistics)[chosen])
        real_slots = self._kernel.unpack(np.arange(np.prod(self._kernel.shape)).reshape(self._kernel.shape))  # type: ignore[arg-type]
        rows = np.searchsorted(real_slots, slots)
        self.event_picks, self.injection_picks = (
            rows[:, : n * each].reshape(count, n, each),
            rows[:, n * each :],
        )

    def terms_at(self, parameters: dict[str, NDArray]) -> Terms:
        """At other points. A weight too small for single precision counts as none."""
        count = len(next(iter(parameters.values())))
        return self._single(self._shared, (parameters, np.arange(count)))[0]

    def variables(self, draws: NDArray, rows: NDArray) -> dict[str, NDArray]:
        """At `rows` of the points, whose first axis runs over `draws`."""
        columns = {name: self.points.columns[name][rows] for name in ("m1", "m2", "z", *SPINS)}
        if not self.model.cosmology.is_default:
            frame = source_frame(self.model, self.points)
            parameters = {name: self.draws[name][draws] for name in self.model.parameters}
            moved = jax.jit(jax.vmap(partial(run_at, list(frame.values()))))(columns | parameters)
            columns |= dict(zip(frame, map(np.asarray, moved), strict=True))
        return shown_variables(columns)

    def labels(self) -> dict[str, Any]:
        """What a table or a figure should say of its source."""
        record = self.result.record
        return {
            "title": record.title,
            "data": record.data.name,
            "mock": int(record.data.mock),
            "status": record.status,
        }

    def _checked(self, stored: NDArray) -> tuple[Terms, NDArray]:
        """Where single precision does not give the fit's own ln L and variance back, double is used."""
        rows = self.model.pick(self.draws), np.arange(len(stored))
        terms, slots, found = self._single(self._shared, rows)
        if (off := ~(abs(found - stored) < _TOLERANCE).all(1)).any():
            redone = self._double(self._shared, jax.tree.map(lambda values: values[off], rows))
            for old, new in zip(*map(jax.tree.leaves, ((terms, slots, found), redone)), strict=True):
                old[off] = new
        if not (gap := abs(found - stored)[:, 0].max()) < _TOLERANCE:
            message = (
                f"{self.result.record.title}: ln L differs from the stored values by {gap:.2g}; fit again"
            )
            warnings.warn(message, PopdslWarning, stacklevel=1)
        return terms, slots

    def _weigh(
        self, double: bool, shared: tuple[Packed, Array], row: tuple[dict[str, Array], Array]
    ) -> tuple:
        (data, wanted), (parameters, seed), kernel = shared, row, self._kernel
        channels = kernel.weights(parameters, data, double)
        channel_rates = jnp.stack(run_at(rates(self.model), parameters))
        unit = channel_rates.max()
        relative = (channel_rates / unit).astype(channels[0].dtype)
        weights = jax.lax.optimization_barrier(jnp.asarray(sum(map(jnp.multiply, channels, relative))))

        def by_segment(values: Array) -> Array:
            return jax.ops.segment_sum(values.sum(-1).astype(float), data.segment, kernel.n_segments)

        by_channel = jnp.stack([by_segment(channel) for channel in channels], -1) * relative
        totals, squares = by_channel.sum(-1), by_segment(weights * weights)
        terms = Terms(
            jnp.log(totals * unit / data.totals.drawn) + data.totals.log_units,
            relative_variances(totals, squares, data.totals),
            by_channel / totals[:, None],
        )
        whole = estimate(jnp.log(unit), totals, squares, data.totals, self.model.is_scale_free)
        slots = _picked(weights, data.segment, kernel.n_segments, wanted, jax.random.key(seed))
        return terms, slots, jnp.stack([whole.log_likelihood, whole.variance])


def _picked(weights: Array, segment: Array, n_segments: int, wanted: Array, key: Array) -> Array:
    """A slot of each `wanted` segment. Picking a chunk first keeps the running sums short."""
    chunks, segment = weights.reshape(-1, _CHUNK), jnp.repeat(segment, weights.shape[1] // _CHUNK)
    sums = chunks.sum(-1).astype(float)
    # Each segment takes one unit of the running sum, and the margin keeps rounding from crossing into the next.
    running = jnp.cumsum(sums / jax.ops.segment_sum(sums, segment, n_segments)[segment])
    outer, inner = jax.random.uniform(key, (2, len(wanted)), float, 1e-9, 1 - 1e-9)
    chosen = jnp.searchsorted(running, wanted + outer)
    within = jnp.cumsum(chunks[chosen].astype(float), axis=1)
    return chosen * _CHUNK + (within < within[:, -1:] * inner[:, None]).sum(1, dtype=chosen.dtype)


def shown_variables(source: Mapping[str, NDArray]) -> dict[str, NDArray]:
    columns = Columns(source)
    return {name: columns[name] for name in SHOWN}


def spaced(size: int, count: int) -> NDArray:
    """`count` evenly spaced places among `size`. Repeated draws are stored side by side, so this thins them out."""
    return (2 * np.arange(count) + 1) * size // (2 * count)
