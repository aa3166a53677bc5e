"""Times the likelihood beside gwpopulation's, at the size of GWTC-4.0. Run it on a quiet machine.

gwpopulation is slow to compile, so name some models, or some of `default wide float32 gradient`, to take only those.
"""

import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
from timing import run_python, seconds_per_call, truth

import popdsl
from popdsl.files import MODELS

ROUNDS, KINDS = 5, ("default", "wide", "float32", "gradient")


def cases():
    point = truth("mock-gwtc4")
    evolution = {name: point.pop(name) for name in ("gamma", "k", "z_p")}
    separate = {f"{channel}.{name}": value for channel in ("IBH", "HBH") for name, value in evolution.items()}
    return {
        "model_I": (MODELS / "channels/model_I.pop", point | evolution),
        "model_II": (MODELS / "channels/model_II.pop", point | separate),
        **{
            name: (MODELS / f"examples/{name}.pop", truth(name))
            for name in ("gwtc3_default", "spectral_sirens")
        },
    }


def as_arrays(point):
    return {name: jnp.asarray(value, dtype=float) for name, value in point.items()}


def ours(path, point, with_gradient):
    """The likelihood, the function to time, and the seconds to its first result."""
    catalog, start = popdsl.catalog("mock-gwtc4"), time.perf_counter()
    likelihood = popdsl.compile(path, catalog)

    def value(values):
        return likelihood(values).log_likelihood

    function = jax.jit(jax.value_and_grad(value) if with_gradient else value)
    jax.block_until_ready(function(as_arrays(point)))
    return likelihood, function, time.perf_counter() - start


def compare(kind, path, point):
    from peer import peer_likelihood

    catalog = popdsl.catalog("mock-gwtc4")
    likelihood, mine, seconds = ours(path, point, kind == "gradient")
    # Importing popdsl widens XLA's vectors, which a user of gwpopulation would not have done.
    options = {"xla_cpu_prefer_vector_width": 512 if kind in ("wide", "float32") else 256}
    with jax.enable_x64(kind != "float32"):
        peer, peer_point = peer_likelihood(catalog, point), as_arrays(point)
        theirs = jax.jit(jax.value_and_grad(peer) if kind == "gradient" else peer, compiler_options=options)
        theirs = theirs.lower(peer_point).compile()
    jax.config.update("jax_enable_x64", True)  # gwpopulation sets it for the whole process

    # Taking turns lets a busy moment on the machine slow both sides alike.
    rounds = []
    for _ in range(ROUNDS):
        rounds.append([seconds_per_call(mine, as_arrays(point))])
        with jax.enable_x64(kind != "float32"):
            rounds[-1].append(seconds_per_call(theirs, peer_point))
    here, there = 1e3 * np.median(rounds, axis=0)
    print(
        f"  {kind}: {here:.1f} ms against {there:.0f} ms, {there / here:.0f} times; compiled in {seconds:.1f} s"
    )

    def scale_free(values):
        estimate = likelihood(values)
        return (
            estimate.log_likelihood + estimate.n_expected - len(catalog.events) * np.log(estimate.n_expected)
        )

    if kind == "default":
        moved = as_arrays(point | {"alpha": 3.0, "beta": 2.0} | ({"H0": 70.0} if "H0" in point else {}))
        changes = [float(function(moved) - function(peer_point)) for function in (scale_free, theirs)]
        print(f"  one change of ln L: {changes[0]:.3f} here, {changes[1]:.3f} there")


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    jax.config.update("jax_enable_compilation_cache", False)
    if sys.argv[1:2] == ["alone"]:
        for with_gradient in (False, True):
            ours(*cases()[sys.argv[2]], with_gradient)
        sys.exit()
    for name in [name for name in cases() if name in sys.argv] or cases():
        print(name)
        for kind in [kind for kind in KINDS if kind in sys.argv] or KINDS:
            compare(kind, *cases()[name])
        if not sys.argv[1:]:
            print(f"  peak memory on its own: {run_python(__file__, 'alone', name)[2]:.2f} GB")
    checks = [run_python("-m", "popdsl", "check", MODELS / "channels/model_II.pop")[1] for _ in range(7)]
    print(f"popdsl check on Model II: {np.median(checks):.2f} s")
