"""Kills a small fit twenty times at random moments, and checks every file after each kill.

Usage: python benchmarks/kills.py [KILLS] [SEED]
"""

import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import xarray as xr

import popdsl
from popdsl.compiler.cache import Programs
from popdsl.data.store import save_catalog

MODEL = "param alpha ~ Uniform(0, 4)\nm1 ~ PowerLaw(-alpha) in [3, 100]\nq ~ PowerLaw(1)\n"
COMMAND = [sys.executable, "-m", "popdsl", "fit", "model.pop", "--data", "data.h5", "--seed", "1"]
RESULT, CHECKPOINT = Path("model.nc"), Path("model.nc.checkpoint")


def unbroken(label):
    start = time.perf_counter()
    subprocess.run([*COMMAND, "--out", "unbroken.nc", "--overwrite"], capture_output=True, check=True)
    seconds = time.perf_counter() - start
    print(f"Unbroken, {label}: {seconds:.1f} s")
    return seconds


def killed(number, is_due):
    """Whether the signal came before the job had ended."""
    with subprocess.Popen(COMMAND, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as job:
        while job.poll() is None and not is_due():
            time.sleep(0.0005)
        job.send_signal(number)
        log = job.stderr.read()
    assert job.returncode in (0, -number, 128 + number), log
    return job.returncode != 0


def collect():
    """The result must be whole, and the same as the unbroken one."""
    result, expected = map(popdsl.open_result, (RESULT, "unbroken.nc"))
    assert result.summary() | {"seconds": 0} == expected.summary() | {"seconds": 0}
    xr.testing.assert_equal(result.tree, expected.tree)
    RESULT.unlink()
    CHECKPOINT.unlink(missing_ok=True)


def main(wanted=20, seed=0):
    chance, tally = random.Random(seed), Counter()
    Path("model.pop").write_text(MODEL)
    os.environ["POPDSL_CACHE"] = "simulating"
    save_catalog(popdsl.mock_catalog("model.pop", {"alpha": 2.5}, 20, samples=500), "data.h5")
    os.environ["POPDSL_CACHE"] = "unbroken"
    unbroken("compiling")
    seconds = unbroken("with its programs in the cache")
    os.environ["POPDSL_CACHE"] = "killed"  # empty, so that kills also meet it while it is written

    while (kills := tally["kills"]) < wanted:
        number = chance.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
        due = time.monotonic() + seconds * chance.uniform(0.2, 1)
        scraps = set(Path().glob(".*.part"))
        # Chance would never hit the few milliseconds in which the result is written, so some kills lie in wait.
        if kills % 7 == 6:
            came = killed(signal.SIGKILL, lambda old=scraps: set(Path().glob(".*.part")) - old)
        else:
            came = killed(number, lambda due=due: time.monotonic() > due)
        tally["kills"] += came
        tally["of them while the result was written"] += bool(set(Path().glob(".*.part")) - scraps)
        assert all(Programs().get(entry.name) for entry in Path("killed").glob("compiled/*/[!.]*"))
        if RESULT.exists():
            collect()
            tally["results, each the same as the unbroken one"] += 1

    assert not killed(signal.SIGKILL, lambda: False)
    assert not CHECKPOINT.exists() and not list(Path().glob(".*.part"))
    collect()
    tally["results, each the same as the unbroken one"] += 1
    print(*(f"{count} {label}" for label, count in tally.items()), sep="\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main(*map(int, sys.argv[1:]))
