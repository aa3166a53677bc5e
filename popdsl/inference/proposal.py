"""A density that can be fitted to a posterior, evaluated, and drawn from.

Each coordinate is a mixture of logistic distributions, set by a small network that sees the earlier
coordinates (MADE: Germain et al., arXiv:1502.03509). That follows separate modes, and the funnels that
open where a channel switches off, and its exponential tails outlast the prior's.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from numpy.typing import NDArray

from popdsl.inference.problem import Evaluated, log_prior, new_key
from popdsl.memo import remembered

_HIDDEN, _PARTS = 96, 4
_STEPS_PER_CALL, _BATCH, _EVALUATION_BATCH = 250, 192, 768
_LEARNING_RATE, _WEIGHT_DECAY = 0.012, 0.2
_DEPTH = 8  # how far, in ln of the density, the fit reaches below the draws
_MOST_EMPHASIS = 3  # also in ln of the density
# This share of the draws comes from the prior, in case the fit has missed something.
_PRIOR_SHARE = 0.02
_OPTIMISER = optax.chain(optax.clip_by_global_norm(10.0), optax.scale_by_adam())


class Network(NamedTuple):
    first: Array
    second: Array
    last: Array
    direct: Array
    biases: tuple[Array, Array, Array]


class Proposal:
    def __init__(self, x: NDArray, random: np.random.Generator) -> None:
        """Starts out as independent coordinates with the moments of `x`."""
        # The coordinates that the data constrain most come first, since the others tend to depend on them.
        self._order = np.argsort(x.var(0), kind="stable")
        self._mean, self._scale = x.mean(0), x.std(0) + 1e-9
        self._network, self._is_trained = _initial(x.shape[1], random), False

    def _standard(self, x: NDArray) -> NDArray:
        return ((x - self._mean) / self._scale)[:, self._order].astype(np.float32)

    def train(self, draws: Evaluated, tried: Evaluated, random: np.random.Generator) -> None:
        """Fits the posterior's density at the points `tried`, while keeping its `draws` covered."""
        at_draws, log_posterior = (each.log_likelihood + log_prior(each.x) for each in (draws, tried))
        floor = np.percentile(at_draws, 2) - _DEPTH
        relevant = np.flatnonzero(log_posterior > floor)
        standard, values = (
            self._standard(tried.x[relevant]),
            (log_posterior[relevant] - floor).astype(np.float32),
        )
        covered = self._standard(draws.x)
        emphases = self._emphases((draws.x, at_draws), (tried.x[relevant], log_posterior[relevant]))
        steps = _STEPS_PER_CALL * int(np.clip(0.4 * len(self._mean), 2, 16))
        rates = (_LEARNING_RATE * np.cos(np.linspace(0, np.pi / 2, steps)) ** 2).astype(np.float32)
        batches = []
        for chunk in rates.reshape(-1, _STEPS_PER_CALL):
            rows = random.choice(len(values), (len(chunk), _BATCH), p=emphases[1])
            # The blur keeps the network from learning single draws by heart.
            blurred = covered[random.choice(len(covered), (len(chunk), _BATCH // 3), p=emphases[0])]
            blurred += 0.15 * random.standard_normal(blurred.shape, dtype=np.float32)
            batches.append((blurred, standard[rows], values[rows], chunk))
        self._network = remembered(
            "proposal", (self._network, batches[0]), lambda: _trained(self._network, batches)
        )
        self._is_trained = True

    def _emphases(self, *sets: tuple[NDArray, NDArray]) -> list[NDArray | None]:
        """How often to pick each point. Chains stick where the density falls short, so those places count more."""
        if not self._is_trained:
            return [None] * len(sets)
        ratios = [log_posterior - self.log_density(x) for x, log_posterior in sets]
        weights = [1 + np.exp(np.minimum(each - np.median(ratios[0]), _MOST_EMPHASIS)) for each in ratios]
        return [each / each.sum() for each in weights]

    def _each(self, label: str, function: Callable[[Network, NDArray], Array], batches: NDArray) -> NDArray:
        key = self._network.direct, batches
        return remembered(
            label, key, lambda: np.concatenate([function(self._network, one) for one in batches])
        )

    def draw(self, count: int, random: np.random.Generator) -> tuple[NDArray, NDArray]:
        """Independent draws, and their log density."""
        keys = np.array([new_key(random) for _ in range(-(-count // _EVALUATION_BATCH))])
        batches = self._each("draw", _draw, keys)
        standard = batches[:count, np.argsort(self._order)].astype(float)
        from_prior = random.random((count, 1)) < _PRIOR_SHARE
        x = np.where(from_prior, random.standard_normal(standard.shape), self._mean + self._scale * standard)
        return x, self.log_density(x)

    def log_density(self, x: NDArray) -> NDArray:
        batches = np.resize(
            self._standard(x), (-(-len(x) // _EVALUATION_BATCH), _EVALUATION_BATCH, x.shape[1])
        )
        fitted = self._each("density", _jitted_log_density, batches)[: len(x)]
        return np.logaddexp(
            np.log1p(-_PRIOR_SHARE) + fitted - np.log(self._scale).sum(), np.log(_PRIOR_SHARE) + log_prior(x)
        )


def _initial(dimension: int, random: np.random.Generator) -> Network:
    def noise(rows: int, columns: int, size: float) -> NDArray:
        return size / np.sqrt(rows) * random.standard_normal((rows, columns))

    start = np.concatenate([np.zeros(_PARTS), np.linspace(-1, 1, _PARTS), np.full(_PARTS, -1.0)])
    layers = [
        noise(dimension, _HIDDEN, 1.5),
        noise(_HIDDEN, _HIDDEN, 1),
        noise(_HIDDEN, len(start) * dimension, 0.01).reshape(_HIDDEN, -1, dimension),
        np.zeros((dimension, dimension)),
        (noise(1, _HIDDEN, 0.5)[0], np.zeros(_HIDDEN), np.outer(start, np.ones(dimension))),
    ]
    return Network(*jax.tree.map(partial(jnp.asarray, dtype=np.float32), layers))


# A GPU would round the products to three digits, and then the draws would not follow the density.
@jax.default_matmul_precision("highest")
def _conditionals(
    network: Network, x: Array, wanted: Array | slice = slice(None)
) -> tuple[Array, Array, Array]:
    """The log weight, the centre and the log width of each part, with shape (points, parts, coordinates)."""
    dimension = x.shape[-1]
    inputs, hidden = np.arange(dimension), np.arange(_HIDDEN) % max(dimension - 1, 1)
    first = jax.nn.silu(x @ (network.first * (inputs[:, None] <= hidden)) + network.biases[0])
    second = first + jax.nn.silu(first @ (network.second * (hidden[:, None] <= hidden)) + network.biases[1])
    last = (network.last * (hidden[:, None, None] < inputs))[..., wanted]
    outputs = (second @ last.reshape(_HIDDEN, -1)).reshape(-1, *last.shape[1:]) + network.biases[2][:, wanted]
    logits, centres, log_widths = jnp.split(outputs, 3, axis=1)
    shift = x @ (network.direct * (inputs[:, None] < inputs))[:, wanted]
    logits = jnp.clip(logits, -15, 15)
    log_weights = logits - jnp.log(sum(jnp.unstack(jnp.exp(logits), axis=1)))[:, None]
    return log_weights, centres + shift[:, None], jnp.clip(log_widths, -9, 3)


def _log_density(network: Network, x: Array) -> Array:
    log_weights, centres, log_widths = _conditionals(network, x)
    distance = abs(x[:, None] - centres) * jnp.exp(-log_widths)
    parts = jnp.exp(log_weights - log_widths - distance) / (1 + jnp.exp(-distance)) ** 2
    return jnp.log(sum(jnp.unstack(parts, axis=1)) + 1e-30).sum(-1)


_jitted_log_density = jax.jit(_log_density)


@jax.jit
def _draw(network: Network, key: Array) -> Array:
    dimension = len(network.direct)
    shares = jax.random.uniform(key, (2, dimension, _EVALUATION_BATCH, 1))

    def coordinate(index: Array, x: Array) -> Array:
        log_weights, centres, log_widths = (part[..., 0] for part in _conditionals(network, x, index[None]))
        part = (jnp.cumsum(jnp.exp(log_weights), -1)[:, :-1] < shares[0, index]).sum(-1, keepdims=True)
        values = centres + jnp.exp(log_widths) * jax.scipy.special.logit(shares[1, index]).astype(np.float32)
        return x.at[:, index].set(jnp.take_along_axis(values, part, -1)[:, 0])

    return jax.lax.fori_loop(0, dimension, coordinate, jnp.zeros((_EVALUATION_BATCH, dimension), np.float32))


def _loss(network: Network, draws: Array, x: Array, log_posterior: Array) -> Array:
    """A point's density says far more than a draw's place does, but only draws pin the mass down."""
    at_draws, at_x = jnp.split(_log_density(network, jnp.concatenate([draws, x])), [len(draws)])
    residual = log_posterior - at_x
    return optax.huber_loss(residual - residual.mean()).mean() - 0.07 * at_draws.mean()


def _trained(network: Network, batches: list[tuple]) -> Network:
    state = _OPTIMISER.init(network)
    for batch in batches:
        network, state = _train(network, state, batch)
    return network


@jax.jit
def _train(network: Network, state: optax.OptState, batches: tuple) -> tuple[Network, optax.OptState]:
    def step(carry: tuple, batch: tuple) -> tuple[tuple, None]:
        (network, state), (*points, rate) = carry, batch
        slopes, state = _OPTIMISER.update(jax.grad(_loss)(network, *points), state)
        return (
            jax.tree.map(lambda old, slope: old - rate * (slope + _WEIGHT_DECAY * old), network, slopes),
            state,
        ), None

    return jax.lax.scan(step, (network, state), batches)[0]
