"""A model, a catalog and guards as a sampler sees them: functions on a space where the prior is a unit normal."""

import copy
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import logsumexp
from jax.tree_util import Partial
from numpy.typing import NDArray

from popdsl.algebra.graph import Node
from popdsl.compiler.devices import Batched, replicated
from popdsl.compiler.execute import run_at
from popdsl.compiler.softening import softened
from popdsl.language.guards import Guard
from popdsl.language.model import Model
from popdsl.likelihood.estimate import Estimate, relative_variances
from popdsl.likelihood.faults import explain_nan
from popdsl.likelihood.fused import channel_weights, evaluate_total, rates, total_weight
from popdsl.likelihood.kernel import Kernel, Sums
from popdsl.likelihood.packing import Packed, pack, row_length
from popdsl.likelihood.points import DATA, LOG_WEIGHT, Points
from popdsl.likelihood.prior import Prior
from popdsl.likelihood.rates import RateNodes, expected_per_rate, integrable_rates, mix, with_rates
from popdsl.likelihood.subsample import Subsampler
from popdsl.memo import remembered

_QUICK_BATCH = 128
_EXACT_BATCH = 32
_RATE_COPIES = 64
_PRIOR_RATE_DRAWS = 32


class Details(NamedTuple):
    """One exact evaluation. Rates that were integrated out are drawn from their conditional posterior."""

    log_likelihood: Array  # integrated over those rates; -inf where a guard or a requirement fails
    parameters: dict[str, Array]
    estimate: Estimate
    rates: Array
    shares: Array  # of the expected detections, by channel
    variances: Array  # the terms of the variance of ln L: one for each event, then the injections'
    best_log_likelihood: Array  # over the rates that were tried and pass
    passing_share: Array  # of the prior of those rates


class Target:
    def __init__(
        self, model: Model, points: Points, guards: Sequence[Guard], integrate_rates: bool = True
    ) -> None:
        self.model, self.points, self.guards = model, points, tuple(guards)
        self.prior = Prior(model, integrable_rates(model) if integrate_rates else [])
        self.dimension, integrated = self.prior.dimension, self.prior.integrated
        weights = channel_weights(model, points)
        self.kernel, self.blocks = Kernel(weights, points), _private_blocks(weights, self.prior.sampled)
        self.subsampler = Subsampler(points)
        more = max(len(integrated) - 1, 0)
        self._quick_nodes = RateNodes(integrated, min(256, 8 * 4**more), 1)
        self._exact_nodes = RateNodes(integrated, min(4096, 16 * 8**more), _RATE_COPIES)
        self._data, channels = replicated(self.kernel.data), len(model.channels)
        self._exact_batch = Batched(
            lambda shared, row: self.details(*row, *shared), channels * len(points), _EXACT_BATCH
        )
        self._quick_batch = Batched(
            lambda shared, x: self._quick(x, *shared), channels * self.subsampler.sizes.sum(), _QUICK_BATCH
        )
        self._jitted_point_shares = jax.jit(self._point_shares)
        self._traced = lambda data, x: self.details(x, jax.random.PRNGKey(0), data).log_likelihood
        self._smooth: tuple[Kernel, Callable] | None = None
        self.is_guarded = True
        self.calls: Counter[str] = Counter()
        self._lock = threading.Lock()

    def compile(self) -> None:
        """Compiles the exact and the quick likelihood side by side, rather than each on first use."""
        x, random = np.zeros((1, self.dimension)), np.random.default_rng(0)

        def quick() -> None:
            uniform = np.ones(len(self.points))
            chosen = self.subsampler.choose(uniform, uniform, self.subsampler.offsets(random))
            self._quick_on(self.subsampler.take(*chosen))(x)

        with ThreadPoolExecutor(1) as pool:
            job = pool.submit(quick)
            self.exact(x, random)
            job.result()

    def _rates(self, parameters: dict[str, Array]) -> Array:
        return jnp.stack(jnp.broadcast_arrays(*run_at(rates(self.model), parameters)), axis=-1)

    def _rate_sets(
        self, parameters: dict[str, Array], sums: Sums, data: Packed, nodes: RateNodes, table: Array | int
    ) -> tuple[Array, Array]:
        if not nodes.priors:
            return self._rates(parameters)[None], jnp.zeros(1)
        return nodes(expected_per_rate(sums, data.totals), self.points.n_events, table)

    def details(self, x: Array, key: Array, data: Packed, is_guarded: Array | bool = True) -> Details:
        n, parameters = self.points.n_events, self.prior.parameters(x)
        table_key, pick_key, prior_key = jax.random.split(key, 3)
        sums = self.kernel.sums(parameters, data)
        table = jax.random.randint(table_key, (), 0, _RATE_COPIES)
        sets, log_weights = self._rate_sets(parameters, sums, data, self._exact_nodes, table)
        if self.prior.integrated:
            shares = jax.random.uniform(prior_key, (_PRIOR_RATE_DRAWS, len(self.prior.integrated)))
            sets = jnp.concatenate([sets, self._rates(self.prior.parameters(x, shares))])
            log_weights = jnp.pad(log_weights, (0, _PRIOR_RATE_DRAWS), constant_values=-jnp.inf)
        mixed = mix(sums, sets)
        estimates = mixed.estimate(data.totals, self.model.is_scale_free)
        allowed = self.prior.is_allowed(parameters)
        passes = (estimates.passes(self.guards, n) | jnp.logical_not(is_guarded)) & allowed
        terms = jnp.where(passes, log_weights + estimates.log_likelihood, -jnp.inf)
        # Where nothing passes, the set that comes closest shows why.
        closest = jnp.argmax(estimates.softly_passes(self.guards, n))
        pick = jnp.where(jnp.isfinite(terms).any(), jax.random.categorical(pick_key, terms), closest)
        counts = sets[pick] * sums.weights[-1]
        variances = relative_variances(mixed.weights[pick], mixed.squares[pick], data.totals)
        return Details(
            log_likelihood=jnp.where(
                allowed & jnp.isnan(estimates.log_likelihood).any(), jnp.nan, logsumexp(terms)
            ),
            parameters=with_rates(parameters, self.prior.integrated, sets[pick]),
            estimate=jax.tree.map(lambda values: values[pick], estimates),
            rates=sets[pick],
            shares=counts / counts.sum(),
            variances=variances.at[-1].multiply(n**2),
            best_log_likelihood=jnp.where(jnp.isfinite(terms), estimates.log_likelihood, -jnp.inf).max(),
            passing_share=passes[-_PRIOR_RATE_DRAWS:].mean(),
        )

    def exact(self, x: NDArray, random: np.random.Generator) -> Details:
        """Evaluates each row on all the data. A NaN is a fault of the model, and is raised as one."""
        self.count("exact", len(x))
        rows = x, random.integers(2**32, size=(len(x), 2), dtype=np.uint32)
        details = remembered(
            "exact", (rows, self.is_guarded), lambda: self._exact_batch((self._data, self.is_guarded), rows)
        )
        if (broken := np.isnan(details.log_likelihood)).any():
            point = {name: float(values[broken.argmax()]) for name, values in details.parameters.items()}
            raise explain_nan(self.model, self.points, point)
        return details

    def _quick(self, x: Array, data: Packed, is_guarded: Array) -> Array:
        parameters = self.prior.parameters(x)
        sums = self.kernel.quick_sums(parameters, data)
        sets, log_weights = self._rate_sets(parameters, sums, data, self._quick_nodes, 0)
        estimates = mix(sums, sets, np.float32).estimate(data.totals, self.model.is_scale_free)
        terms = self._softly_guarded(parameters, estimates, log_weights, is_guarded)
        leads = jnp.argmax(sets * sums.weights[-1], -1)[:, None] == np.arange(sets.shape[1])
        return logsumexp(jnp.where(leads, terms[:, None], -jnp.inf), 0)

    def _softly_guarded(
        self, parameters: dict[str, Array], estimates: Estimate, log_weights: Array, is_guarded: Array | bool
    ) -> Array:
        """The term of each set of rates."""
        penalty = is_guarded * estimates.softly_passes(self.guards, self.points.n_events)
        terms = log_weights + estimates.log_likelihood + penalty
        return jnp.where(self.prior.is_allowed(parameters) & ~jnp.isnan(terms), terms, -jnp.inf)

    def _point_shares(self, parameters: dict[str, Array], channel_rates: Array, data: Packed) -> Array:
        weights = sum(
            map(jnp.multiply, self.kernel.weights(parameters, data), channel_rates.astype(np.float32))
        )
        totals = jax.ops.segment_sum(weights.sum(-1), data.segment, len(self.points.sizes))  # type: ignore[union-attr]
        return jnp.nan_to_num(weights / totals[data.segment, None], posinf=0)

    def point_shares(self, details: Details) -> Iterator[Array]:
        """For each evaluation, each point's share of the weight of its segment, as the kernel lays them out."""
        for row, channel_rates in enumerate(details.rates):
            parameters = {name: values[row] for name, values in details.parameters.items()}
            yield self._jitted_point_shares(parameters, channel_rates, self.kernel.data)

    def _subsample(self, x: NDArray, random: np.random.Generator) -> Points:
        details, offsets = self.exact(x, random), self.subsampler.offsets(random)

        def choose() -> tuple[NDArray, ...]:
            total = squares = jnp.zeros(self.kernel.shape, np.float32)
            for shares in self.point_shares(details):
                total, squares = jax.block_until_ready(_accumulate(total, squares, shares))
            mean, mean_square = (self.kernel.unpack(sums) / len(x) for sums in (total, squares))
            return self.subsampler.choose(mean, mean_square, offsets)

        self.count("exact", len(x))
        return self.subsampler.take(*remembered("subsample", (x, offsets), choose))

    def approximation(self, x: NDArray, random: np.random.Generator) -> Callable[[NDArray], NDArray]:
        """A cheap stand-in for the exact ln L around the rows of `x`, with soft guards. It is never NaN.

        It comes in parts, by the channel that makes the most detections.
        """
        return self._quick_on(self._subsample(x, random))

    def _quick_on(self, subsample: Points) -> Callable[[NDArray], NDArray]:
        packed = pack(subsample, self.kernel.staged.columns, row_length(subsample.sizes), 1)
        shared = replicated(packed._replace(exact_columns=())), self.is_guarded
        identity = subsample.columns[LOG_WEIGHT.value].sum(), self.is_guarded

        def log_likelihood(rows: NDArray) -> NDArray:
            self.count("approximate", len(rows))
            return remembered("approximate", (rows, identity), lambda: self._quick_batch(shared, rows))

        return log_likelihood

    def smooth(self, x: NDArray, random: np.random.Generator) -> Partial:
        """Like `approximation`, with a gradient and without steps. The rates must not be integrated out."""
        subsample = self._subsample(x, random)
        with self._lock:
            if self._smooth is None:
                kernel = Kernel([softened(total_weight(self.model, self.points), DATA)], subsample)
                self._smooth = kernel, partial(self._smoothly, kernel)
        kernel, function = self._smooth
        return Partial(function, kernel.pack(subsample))

    def _smoothly(self, kernel: Kernel, data: Packed, x: Array) -> Array:
        parameters = self.prior.parameters(x)
        estimates = evaluate_total(kernel, self.model.is_scale_free, parameters, data)
        return self._softly_guarded(parameters, estimates, jnp.zeros(1), True)[0]

    def traceable(self) -> Partial:
        return Partial(self._traced, self.kernel.data)

    def without_guards(self) -> "Target":
        """It ignores the guards, and shares everything that is compiled, and the counts."""
        other = copy.copy(self)
        other.is_guarded = False
        return other

    def count(self, kind: str, calls: int) -> None:
        with self._lock:
            self.calls[kind] += calls


def _private_blocks(weights: Sequence[Node], names: Sequence[str]) -> NDArray:
    """For each of several channels, the parameters that no other one depends on."""
    uses = np.array([[name in weight.free for name in names] for weight in weights], bool)
    private = uses & (uses.sum(0) == 1) & (len(weights) > 1)
    return private[private.any(1)]


@jax.jit
def _accumulate(total: Array, squares: Array, values: Array) -> tuple[Array, Array]:
    return total + values, squares + values**2
