"""What it costs to resume a fit that was killed at its very end, here and as on an older x86 processor.

Usage: python benchmarks/resume.py [MODEL] [DATA]
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import popdsl

OLDER = {
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX",
    "OPENBLAS_CORETYPE": "Sandybridge",
    "NPY_DISABLE_CPU_FEATURES": "X86_V3 X86_V4 AVX512_ICL AVX512_SPR",
}


def main(model="models/quickstart.pop", data="mock-gwtc4"):
    popdsl.catalog(data)
    with tempfile.TemporaryDirectory() as folder:
        result, kept = Path(folder, "R.nc"), Path(folder, "kept")
        command = [sys.executable, "-m", "popdsl", "fit", model, "--data", data, "--guard", "variance < 4"]
        kept.touch()
        for label, environment in ("unbroken", {}), ("resumed", {}), ("resumed without AVX2", OLDER):
            # The second name outlives the fit, which removes its checkpoint.
            Path(folder, "R.nc.checkpoint").hardlink_to(kept)
            size, start, used = kept.stat().st_size, time.perf_counter(), processor_seconds()
            arguments = [*command, "--seed", "1", "--out", result, "--overwrite"]
            subprocess.run(arguments, env=os.environ | environment, capture_output=True, check=True)
            print(
                f"{label}: {time.perf_counter() - start:.1f} s, {processor_seconds() - used:.1f} processor s, "
                f"{(kept.stat().st_size - size) / 1e6:.2f} MB added to the checkpoint, "
                f"ln Z = {popdsl.open_result(result).log_evidence!r}"
            )


def processor_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


if __name__ == "__main__":
    main(*sys.argv[1:])
