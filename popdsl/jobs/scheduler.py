"""Runs jobs on the workers of a Dask scheduler."""

import json
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from popdsl.errors import PopdslError
from popdsl.jobs.log import Log, Progress

try:
    import distributed
except ImportError:
    raise PopdslError('a scheduler needs Dask: install popdsl with its extra, as "popdsl[cluster]"') from None


class Resumable(Protocol):
    def run_logged(self, log: Log) -> None: ...

    def headway(self) -> int:
        """A number that changes as long as the job gets on."""


def run_on(
    scheduler: Any, jobs: Mapping[str, Resumable], progress: Progress, log: Log
) -> Iterator[tuple[str, Callable[[], None]]]:
    """As each job ends: its name, and a function that raises its fault, if it had one."""
    with _connected(scheduler) as client:
        topic, running = f"popdsl-{uuid.uuid4().hex}", {}

        def submit(name: str) -> None:
            future = client.submit(_on_worker, jobs[name], name, topic, key=f"fit-{uuid.uuid4().hex}")
            running[future] = name, jobs[name].headway()

        client.subscribe_topic(topic, lambda event: log(event[1]))
        for name in jobs:
            submit(name)
        while running:
            workers = client.scheduler_info().get("n_workers", 0)
            progress(f"fits to go: {len(running)}; workers: {workers}", 0)
            time.sleep(0.5)
            for future in [future for future in running if future.done()]:
                name, headway = running.pop(future)
                # Dask gives up after a few deaths, be they evictions, and also on the jobs that only queued there.
                if _was_killed(future) and (
                    jobs[name].headway() != headway or not distributed.Event(future.key, client).is_set()
                ):
                    submit(name)
                else:
                    yield name, partial(_raise_fault, future)


def _connected(scheduler: Any) -> AbstractContextManager[distributed.Client]:
    """To an address, a scheduler's file, a cluster or a client."""
    if isinstance(scheduler, distributed.Client):
        return nullcontext(scheduler)
    is_file = isinstance(scheduler, Path) or (isinstance(scheduler, str) and ":" not in scheduler)
    try:
        # Dask would wait for ever for a file that is missing or wrong.
        address = str(json.loads(Path(scheduler).read_bytes())["address"]) if is_file else scheduler
    except (OSError, ValueError, KeyError, TypeError):
        raise PopdslError(
            f"{scheduler}: is neither a scheduler's file nor an address like tcp://host:8786"
        ) from None
    try:
        return distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as fault:
        raise PopdslError(f"{scheduler}: no Dask scheduler answers there ({fault})") from None


def _was_killed(future: distributed.Future) -> bool:
    return future.status == "error" and isinstance(future.exception(), distributed.KilledWorker)


def _raise_fault(future: distributed.Future) -> None:
    if _was_killed(future):
        raise PopdslError("its workers keep dying before it gets any further; they may lack memory")
    if future.cancelled():
        raise PopdslError("the scheduler has gone, or has cancelled it; the same command resumes")
    if future.status == "error":
        raise future.exception()


def _on_worker(job: Resumable, name: str, topic: str) -> None:
    worker = distributed.get_worker()
    distributed.Event(worker.get_current_task()).set()

    def log(line: str) -> None:
        worker.log_event(topic, f"{name}: {line}")

    log(f"Started on the worker {worker.address}")
    job.run_logged(log)
