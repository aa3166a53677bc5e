"""Times whole fits of the paper's models on `mock-gwtc4`, in units of one gwpopulation likelihood call.

Name some models to take only those. The results are kept if the variable RESULTS names a folder.
"""

import os
import sys
import tempfile
from pathlib import Path

import jax
from peer import peer_likelihood
from timing import run_python, seconds_per_call, truth

import popdsl
from popdsl.files import MODELS

NAMES = sorted(path.stem for path in (MODELS / "channels").glob("*.pop"))

if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)  # as gwpopulation does by default
    point = truth("mock-gwtc4")
    peer = jax.jit(
        peer_likelihood(popdsl.catalog("mock-gwtc4"), point),
        compiler_options={"xla_cpu_prefer_vector_width": 256},
    )
    peer(point)
    total, before = 0, seconds_per_call(peer, point, at_least=2)
    os.environ["JAX_ENABLE_COMPILATION_CACHE"] = "false"  # each fit pays for its compilation
    with tempfile.TemporaryDirectory() as scratch:
        folder = os.environ.get("RESULTS", scratch)
        for name in sys.argv[1:] or NAMES:
            path = Path(folder, f"{name}.nc")
            arguments = (
                "fit",
                MODELS / f"channels/{name}.pop",
                "--data",
                "mock-gwtc4",
                "--seed",
                1,
                "--out",
                path,
            )
            _, seconds, gigabytes = run_python("-m", "popdsl", *arguments)
            after = seconds_per_call(peer, point, at_least=2)
            calls, before, record = seconds / min(before, after), after, popdsl.open_result(path).record
            total += calls
            found = "; ".join(record.reasons) if record.log_evidence is None else (
                f"ln Z {record.log_evidence:.3f} +- {record.log_evidence_error:.3f}, ESS {record.ess_min:.0f}"
            )  # fmt: skip
            print(f"{name}: {seconds:.0f} s = {calls:.0f} calls, {gigabytes:.2f} GB, {record.status}, {found}, "
                  f"V_eff {record.effective_volume:.3f}, variance {record.guards[0].median}", flush=True)  # fmt: skip
    print(f"in all: {total:.0f} calls")
