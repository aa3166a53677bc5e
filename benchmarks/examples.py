"""The published models in models/examples. Name some to take only those.

examples.py time [NAME...]   each likelihood at the size of GWTC-4.0, beside Model I's
examples.py fit [NAME...]    each is fitted to a catalog simulated from itself, and must recover the truth
"""

import sys
import time

import jax
import numpy as np
from likelihood import as_arrays
from timing import seconds_per_call, truth

import popdsl
from popdsl.files import MODELS

NAMES = sorted(path.stem for path in (MODELS / "examples").glob("*.pop"))


def timed(names):
    catalog = popdsl.catalog("mock-gwtc4")
    reference = popdsl.compile(MODELS / "channels/model_I.pop", catalog), as_arrays(truth("mock-gwtc4"))
    jax.block_until_ready(reference[0](reference[1]))
    for name in names:
        start, point = time.perf_counter(), as_arrays(truth(name))
        likelihood = popdsl.compile(MODELS / f"examples/{name}.pop", catalog)
        jax.block_until_ready(likelihood(point))
        first = time.perf_counter() - start
        rounds = [
            [seconds_per_call(*each, at_least=0.2) for each in ((likelihood, point), reference)]
            for _ in range(3)
        ]
        own, model_one = 1e3 * np.median(rounds, axis=0)
        print(f"{name}: {own:.1f} ms, {own / model_one:.2f} of Model I's; first call after {first:.1f} s")


def fitted(names):
    for name in names:
        model, point, start = popdsl.load(MODELS / f"examples/{name}.pop"), truth(name), time.perf_counter()
        catalog = popdsl.mock_catalog(model, point, 50, samples=2048, injections=200_000, seed=1)
        simulated = time.perf_counter() - start
        result = popdsl.fit(model, catalog, seed=1, ess=1000)
        ranks = {
            key: float((result.posterior[key] < value).mean())
            for key, value in point.items()
            if result.posterior
        }
        outside = {key: round(rank, 3) for key, rank in ranks.items() if not 0.05 < rank < 0.95}
        record = result.record
        print(f"{name}: {record.status} in {record.seconds:.0f} s (simulated in {simulated:.0f} s); {record.reasons}; "
              f"{len(ranks) - len(outside)} of {len(ranks)} true values inside their 90% intervals; "
              f"the others rank {outside}")  # fmt: skip


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    {"time": timed, "fit": fitted}[sys.argv[1]](sys.argv[2:] or NAMES)
