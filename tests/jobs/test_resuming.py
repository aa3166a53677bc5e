"""Real fits, broken off for real."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import xarray as xr

import popdsl
from popdsl.jobs import trees

FIT = [sys.executable, "-m", "popdsl", "fit", "--data", "data.h5", "--ess", "200"]


def assert_is_as_if_unbroken(path, model="a.pop", **choices):
    resumed = popdsl.open_result(path)
    unbroken = popdsl.fit(model, "data.h5", seed=resumed.record.seed, ess=200, **choices)
    assert resumed.summary() | {"seconds": 0} == unbroken.summary() | {"seconds": 0}
    xr.testing.assert_equal(resumed.tree, unbroken.tree)


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def size(path):
    return Path(path).stat().st_size if Path(path).exists() else 0


def stopped(number, headway):
    """The log of a job that got the signal once its checkpoint had grown by that many bytes."""
    before = size("a.nc.checkpoint")
    with subprocess.Popen([*FIT, "a.pop"], stderr=subprocess.PIPE, text=True) as job:
        wait_until(lambda: size("a.nc.checkpoint") > before + headway or job.poll() is not None)
        job.send_signal(number)
        log = job.stderr.read()
    assert job.returncode == -number
    return log


def test_the_same_command_resumes_after_a_kill(command):
    assert stopped(signal.SIGTERM, 0).endswith("Stopped. The same command resumes.\n")
    log = stopped(signal.SIGKILL, 50_000)
    assert "Resuming" in log
    assert "\x1b" not in log
    assert not Path("a.nc").exists()
    assert command(*FIT[3:], "a.pop").status == 0
    assert sorted(path.name for path in Path().glob("*a.nc*")) == ["a.nc"]
    assert_is_as_if_unbroken("a.nc")


@pytest.mark.slow
@pytest.mark.parametrize("sampler", ["smc", "nuts", "nested"])
def test_each_sampler_resumes_without_repeating_its_work(sampler, monkeypatch):
    computed, to_bytes = [], trees.to_bytes
    monkeypatch.setattr(trees, "to_bytes", lambda tree: computed.append(1) or to_bytes(tree))

    def fit(stop):
        def progress(activity, share):
            if stop(activity):
                raise KeyboardInterrupt

        computed.clear()
        popdsl.fit("a.pop", "data.h5", sampler=sampler, ess=200, out="a.nc", progress=progress)

    for stop in lambda _: len(computed) > 12, lambda activity: "guards" in activity and len(computed) > 5:
        with pytest.raises(KeyboardInterrupt):
            fit(stop)
    fit(lambda _: False)
    assert len(computed) <= 5  # only what follows the sampling
    assert_is_as_if_unbroken("a.nc", sampler=sampler)


def test_a_worker_that_is_killed_mid_fit_is_replaced_and_resumes(tmp_path):
    distributed = pytest.importorskip("distributed")
    settings = dict(host="127.0.0.1", dashboard_address=None, scheduler_kwargs={"allowed_failures": 0})
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=1, **settings) as cluster,
        distributed.Client(cluster) as client,
    ):
        client.write_scheduler_file("scheduler.json")
        Path("b.pop").write_text(Path("a.pop").read_text() + "m1 ~ Uniform(1, 2)")
        arguments = [*FIT, "a.pop", "b.pop", "--out", "to", "--scheduler", "scheduler.json"]
        with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as job:
            wait_until(lambda: size("to/a.nc.checkpoint") > 50_000 or job.poll() is not None)
            os.kill(cluster.workers[0].pid, signal.SIGKILL)
            out, log = job.communicate(timeout=300)
    assert job.returncode == 1
    assert "FAILED: to/b.nc" in log
    assert log.count("to/a.nc: Started on the worker") == 2
    assert "to/a.nc: Resuming" in log
    assert "Reference: to/a.nc" in out
    assert_is_as_if_unbroken("to/a.nc")
