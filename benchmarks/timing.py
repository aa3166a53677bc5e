"""What the benchmarks share."""

import csv
import subprocess
import sys
import time
from pathlib import Path

import jax
import numpy as np

from popdsl.files import MODELS

GWTC3 = Path(__file__).parents[2] / "shared/data/gwtc3"


def truth(name):
    """The point in models/truths that the named data set or example is simulated at."""
    with (MODELS / f"truths/{name}.csv").open() as file:
        return {key: float(value) for key, value in next(csv.DictReader(file)).items()}


def seconds_per_call(function, point, at_least=0.5):
    """The median over the calls that fit in `at_least` seconds."""
    times = []
    while sum(times) < at_least:
        start = time.perf_counter()
        jax.block_until_ready(function(point))
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def run_python(*arguments):
    """The output, the seconds and the peak gigabytes of a process of its own."""
    # A small go-between starts it, because a child's peak memory starts at that of its parent.
    # Status 3 is a fit that did not converge, which is still a time.
    between = (
        "import resource,subprocess,sys; status = subprocess.run(sys.argv[1:]).returncode; "
        "print(resource.getrusage(-1).ru_maxrss); sys.exit(status not in (0, 3))"
    )
    start = time.perf_counter()
    command = [sys.executable, "-c", between, sys.executable, *map(str, arguments)]
    *output, peak = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()
    return (
        "\n".join(output),
        time.perf_counter() - start,
        int(peak) / (1e9 if sys.platform == "darwin" else 1e6),
    )


def exact_log_likelihood(likelihood):
    """ln L from every weight in float64 on the processor, without staging, packing or short polynomials."""
    from popdsl.compiler.execute import run_at
    from popdsl.likelihood.fused import total_weight

    points, model = likelihood.points, likelihood.model
    weight, chunk = total_weight(model, points), 2**18
    weigh = jax.jit(lambda values: run_at([weight], values)[0])

    def log_likelihood(point):
        sums = np.zeros(len(points.sizes))
        for start in range(0, len(points), chunk):
            rows = np.arange(start, min(start + chunk, len(points)))
            columns = {
                name: points.columns[name][np.resize(rows, chunk)] for name in weight.free - set(point)
            }
            with jax.default_device(jax.devices("cpu")[0]):
                sums += np.bincount(points.segment[rows], weigh(point | columns)[: len(rows)], len(sums))
        *events, selection = np.log(sums / points.totals.drawn) + points.totals.log_units
        if model.is_scale_free:
            return sum(events) - len(events) * selection
        years = points.totals.analysis_time
        return sum(events) + len(events) * np.log(years) - years * np.exp(selection)

    return log_likelihood
