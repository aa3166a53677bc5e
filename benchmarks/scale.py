"""Time, memory and accuracy of Model I's likelihood, from the size of GWTC-4.0 to 1,500 events and 10^7 injections."""

import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
from likelihood import as_arrays
from timing import exact_log_likelihood, run_python, seconds_per_call, truth

import popdsl
from popdsl.data.catalog import Event, Samples
from popdsl.data.store import save_catalog
from popdsl.files import MODELS

SIZES = (153, 4096, 1_024_000), (500, 6000, 3_300_000), (1500, 10_000, 10_000_000)


def enlarged(events, samples, injections):
    """mock-gwtc4, resampled. Each copy of a point has its masses moved a little, so that no two round alike."""
    catalog, random = popdsl.catalog("mock-gwtc4"), np.random.default_rng(0)

    def resampled(source, count):
        columns, scale = (
            source.take(random.integers(len(source), size=count)).columns(),
            random.normal(1, 1e-3, count),
        )
        return Samples(**columns | {name: scale * columns[name] for name in ("m1_detector", "m2_detector")})

    found = catalog.injections
    return replace(
        catalog,
        events=tuple(
            Event(f"event-{n}", resampled(catalog.events[n % 153].samples, samples)) for n in range(events)
        ),
        injections=replace(
            found,
            samples=resampled(found.samples, injections),
            total_generated=found.total_generated * injections / len(found.samples),
            analysis_time=found.analysis_time * events / 153,
        ),
    )


def measure(path):
    start, point = time.perf_counter(), truth("mock-gwtc4")
    likelihood = popdsl.compile(MODELS / "channels/model_I.pop", path)
    value = float(likelihood(as_arrays(point)).log_likelihood)
    first, call = time.perf_counter() - start, seconds_per_call(likelihood, as_arrays(point), at_least=2)
    error = abs(value - exact_log_likelihood(likelihood)(point))
    print(f"{1e3 * call:.1f} ms a call, {1e9 * call / len(likelihood.points):.2f} ns a point, the first after "
          f"{first:.0f} s; ln L within {error:.4f} of float64")  # fmt: skip


if __name__ == "__main__":
    jax.config.update("jax_enable_compilation_cache", False)
    if sys.argv[1:]:
        sys.exit(measure(sys.argv[1]))
    with tempfile.TemporaryDirectory() as folder:
        for size in SIZES:
            save_catalog(enlarged(*size), path := Path(folder, "catalog.h5"))
            output, _, gigabytes = run_python(__file__, path)
            print(f"{size}: {output}; {gigabytes:.2f} GB", flush=True)
