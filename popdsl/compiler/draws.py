"""Turns uniform numbers into draws of parameters and of binaries, by the inverse of each distribution."""

from collections.abc import Callable, Mapping
from functools import partial

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.special import ndtri

from popdsl.algebra.build import (
    ONE,
    add,
    clip,
    divide,
    ensure,
    less,
    less_equal,
    mul,
    settled,
    substitute,
    subtract,
    symbol,
    where,
)
from popdsl.algebra.distributions import Choice, Distribution, Mixture, Shaped, limits, weight_demands
from popdsl.algebra.families import Family
from popdsl.algebra.graph import Node, topological
from popdsl.algebra.variables import FOLLOWS_FROM, M1, M2, SPINS, VARIABLES
from popdsl.compiler.effective_spins import component_spins
from popdsl.compiler.execute import run, run_at
from popdsl.compiler.quantiles import quantile
from popdsl.language.model import Channel, Density, JointMix, Model, drawing_orders

BATCH = 4096


def prior_transform(model: Model) -> Callable[[Mapping[str, Array]], dict[str, Array]]:
    """From a uniform number for each free parameter to a draw from the prior, before any `require`."""
    draws: dict[Node, Node] = {}
    for prior in model.priors:
        draw = substitute(quantile(prior.distribution, prior.symbol, _share(prior.name)), draws)
        draws[prior.symbol] = settled(draw) if prior.mentions else draw
    roots = [draws[symbol(name)] for name in model.parameters]
    # One call turns all the shares that need it into normal draws, since each call is slow to compile.
    normals = [node for node in topological(roots) if node.op == "ndtri" and node.args[0].op == "symbol"]

    def transform(shares: Mapping[str, Array]) -> dict[str, Array]:
        inputs = {_share(name): share for name, share in shares.items()}
        if normals:
            together = ndtri(jnp.stack(jnp.broadcast_arrays(*(inputs[node.args[0]] for node in normals))))
            inputs |= zip(normals, jax.lax.optimization_barrier(together), strict=True)
        return dict(zip(model.parameters, run(roots, inputs), strict=True))

    return transform


def _share(name: str) -> Node:
    return symbol(f"share of {name}", (0, 1))


def binary_sampler(channel: Channel) -> Callable[[Array, Mapping[str, float], Array], dict[str, Array]]:
    """A function of a key, the parameters and `BATCH` redshifts, which draws masses and spins for each.

    A draw that meets an empty range is NaN: the model has no binaries there.
    """
    names = ("m1", "m2", *SPINS)
    parts: dict[str, list[Node]] = {name: [] for name in names}
    mixes: list[JointMix] = []
    for order in drawing_orders(channel.factors):
        drawn: dict[Node, Node] = {}
        chosen = ONE
        for step in order:
            if isinstance(step, Density):
                drawn[step.symbol] = substitute(
                    _drawn(step.distribution, step.symbol, _share(step.name)), drawn
                )
                for name, relations in FOLLOWS_FROM.items():
                    if M1 in drawn and VARIABLES[name] in drawn:
                        drawn = {other: substitute(rule, drawn) for other, rule in relations.items()} | drawn
            else:
                mixes += [step.mix] * all(mix is not step.mix for mix in mixes)
                u = _share(f"mix {[mix is step.mix for mix in mixes].index(True)}")
                chosen = mul(chosen, substitute(_is_picked(step.mix.weights, step.arm, u), drawn))
        if channel.effective_spins:
            drawn |= component_spins(channel.effective_spins, drawn, _share)
        for name in names:
            parts[name].append(mul(chosen, drawn[VARIABLES[name]]))
        parts.setdefault("picked", []).append(chosen)
    picked = ensure(add(*parts.pop("picked")))
    return jax.jit(partial(_draw, {name: mul(add(*terms), picked) for name, terms in parts.items()}))


def _drawn(distribution: Distribution, x: Node, u: Node) -> Node:
    """Like `quantile`, but a plain `mix` loses the share of an arm that has no room, as its density does."""
    if isinstance(distribution, Choice):
        return where(
            distribution.condition, _drawn(distribution.then, x, u), _drawn(distribution.otherwise, x, u)
        )
    base = distribution.base
    if (
        not isinstance(base, Mixture)
        or distribution != Shaped(base)
        or all(_has_room(arm, x) for arm in base.arms)
    ):
        return quantile(distribution, x, u)
    parts = []
    for index, (weight, arm) in enumerate(zip(base.weights, base.arms, strict=True)):
        within = clip(divide(subtract(u, add(*base.weights[:index])), weight), 1e-15, 1 - 1e-15)
        parts.append((_is_picked(base.weights, index, u), _drawn(arm, x, within)))
    return mul(add(*(mul(*part) for part in parts)), ensure(add(*(picked for picked, _ in parts))))


def _has_room(arm: Distribution, x: Node) -> bool:
    """Whatever the parameters and the other variables are."""
    is_named = isinstance(arm, Shaped) and isinstance(arm.base, Family) and arm.factor is ONE
    return is_named and less(*limits(arm, x)) is ONE


def _is_picked(weights: tuple[Node, ...], arm: int, u: Node) -> Node:
    valid = mul(*(demand.holds for demand in weight_demands(weights)))
    before_end = ONE if arm == len(weights) - 1 else less(u, add(*weights[: arm + 1]))
    return mul(valid, less_equal(add(*weights[:arm]), u), before_end)


def _draw(roots: dict[str, Node], key: Array, parameters: Mapping[str, float], z: Array) -> dict[str, Array]:
    shares = sorted(n.value for n in topological(roots.values()) if n.op == "symbol" and " " in n.value)
    uniform = jax.random.uniform(key, (len(shares), len(z)), minval=1e-15)
    values = run_at(list(roots.values()), {**parameters, **dict(zip(shares, uniform, strict=True)), "z": z})
    drawn = {name: jnp.broadcast_to(value, z.shape) for name, value in zip(roots, values, strict=True)}
    return drawn | {M2.value: jnp.minimum(drawn["m2"], drawn["m1"]), "z": z}
