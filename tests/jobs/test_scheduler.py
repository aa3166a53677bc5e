"""Who is blamed when workers die, and the recipes in the docs."""

import os
import signal
import sys
from dataclasses import dataclass

import pytest

import popdsl
from tests.test_docs import ROOT, blocks

distributed = pytest.importorskip("distributed")


@dataclass
class Job:
    name: str

    def run_logged(self, log):
        if self.name == "crashing":
            os.kill(os.getpid(), signal.SIGKILL)
        if self.name == "faulty":
            raise popdsl.PopdslError("a fault of the model")

    def headway(self):
        return 0


@pytest.mark.slow
def test_a_job_that_kills_its_workers_takes_no_other_with_it():
    from popdsl.jobs.scheduler import run_on

    jobs, faults = {name: Job(name) for name in ("crashing", "faulty", "sound", "also sound")}, {}
    settings = dict(host="127.0.0.1", dashboard_address=None, scheduler_kwargs={"allowed_failures": 0})
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **settings) as cluster:
        for name, finish in run_on(cluster, jobs, lambda *_: None, print):
            try:
                faults[name] = finish()
            except popdsl.PopdslError as fault:
                faults[name] = str(fault)
    assert "workers keep dying" in faults.pop("crashing")
    assert faults == {"faulty": "a fault of the model", "sound": None, "also sound": None}


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("slurm", ["--cpus-per-task=2", "--mem=4G", "-t 02:00:00"]),
        ("htcondor", ["RequestCpus = 2", "getenv = HOME, POPDSL_CACHE"]),
    ],
)
def test_the_recipes_ask_for_two_cores_and_one_fit_at_a_time(name, lines, tmp_path, monkeypatch):
    import dask

    pytest.importorskip("cryptography")
    jobqueue, scripts = pytest.importorskip("dask_jobqueue"), []
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(
        jobqueue.core.JobQueueCluster, "adapt", lambda cluster, **_: scripts.append(cluster.job_script())
    )
    (recipe,) = (text for _, file, text in blocks(ROOT / "docs/clusters.md") if file == f"on_{name}.py")
    monkeypatch.setattr(popdsl, "fit_many", lambda *_, **__: sys.exit())
    local = {f"jobqueue.{name}.scheduler-options": {"host": "127.0.0.1", "dashboard_address": None}}
    with dask.config.set(local), pytest.raises(SystemExit):
        exec(recipe, {})
    for words in *lines, "--nthreads 1 ", "tls://127.0.0.1", "--tls-key":
        assert words in scripts[0]
