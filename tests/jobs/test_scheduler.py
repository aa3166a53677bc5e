"""Who is blamed when workers die, and the recipes in the docs."""

import os
import signal
from dataclasses import dataclass

import pytest

import popdsl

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
