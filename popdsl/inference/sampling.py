"""Runs a sampler twice over, independently, until the two runs converge or the budget is spent."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from popdsl.inference.correction import Chains, Corrected
from popdsl.inference.nested import LIVE, nested_sampling
from popdsl.inference.nuts import Nuts
from popdsl.inference.problem import NoRoom, Problem, Report, Weighted
from popdsl.inference.smc import Swarm
from popdsl.inference.verdict import Verdict, judge

Method = Literal["smc", "nuts", "nested"]
# Takes what is being done, and the share of the wanted effective samples that is in hand.
Progress = Callable[[str, float], None]

_MOST_EFFORT = 4


@dataclass
class Sampled:
    runs: Sequence[Weighted] = ()
    verdict: Verdict | None = None  # None if the posterior is undetermined
    obstacle: str = ""  # and then why
    traced_calls: int = 0  # made inside JAX, where the problem cannot count them


class _Stopped(Exception):
    pass


def sample(
    problem: Problem, method: Method, ess: int, budget: int, seed: np.random.Generator, progress: Progress
) -> Sampled:
    """`budget` limits the exact calls that go into weighing draws."""
    driver = _Driver(problem, seed, progress)
    try:
        driver.nested() if method == "nested" else driver.chains(
            Swarm if method == "smc" else Nuts, ess, budget
        )
    except NoRoom as obstacle:
        return Sampled(obstacle=str(obstacle), traced_calls=driver.outcome.traced_calls)
    return driver.outcome


class _Driver:
    def __init__(self, problem: Problem, random: np.random.Generator, progress: Progress) -> None:
        self._problem, self._random, self._progress = problem, random, progress
        self._stop, self._done = threading.Event(), 0.0
        self.outcome = Sampled()

    def nested(self) -> None:
        results = self._both(
            [
                partial(nested_sampling, self._problem, random, self._report)
                for random in self._random.spawn(2)
            ]
        )
        runs, calls = zip(*results, strict=True)
        self.outcome = Sampled(runs, judge(runs, LIVE, max_error=0.5), traced_calls=sum(calls))

    def chains(
        self, kind: Callable[[Problem, np.random.Generator, Report], Chains], ess: int, budget: int
    ) -> None:
        """More draws mend a shortfall. A disagreement calls for fresh runs, with more effort."""

        def start(effort: int, random: np.random.Generator) -> tuple[Chains, Corrected]:
            chains = kind(self._problem, random, self._report)
            chains.find(effort)
            return chains, Corrected(self._problem, chains, random, self._report)

        effort, calls = 1, 0
        while True:
            chains, runs = zip(
                *self._both([partial(start, effort, random) for random in self._random.spawn(2)]), strict=True
            )
            while True:
                self._both([run.extend for run in runs])
                results = [run.result() for run in runs]
                verdict, drawn = judge(results, ess), sum(len(result.x) for result in results)
                self._done = min(1, verdict.ess / ess)
                is_stuck = verdict.ess > ess and (verdict.disagreements or verdict.ess > 2 * ess)
                if verdict.converged or calls + drawn >= budget or (is_stuck and effort < _MOST_EFFORT):
                    break
            calls, effort = calls + drawn, 2 * effort
            traced = self.outcome.traced_calls + sum(chain.gradient_calls for chain in chains)
            self.outcome = Sampled(results, verdict, traced_calls=traced)
            if verdict.converged or calls >= budget:
                return
            self._done = 0.0

    def _report(self, activity: str) -> None:
        if self._stop.is_set():
            raise _Stopped
        if activity:
            self._progress(activity, self._done)

    def _both[T](self, jobs: Sequence[Callable[[], T]]) -> list[T]:
        """Side by side. If one fails, or on Ctrl-C, the other stops at its next report."""
        with ThreadPoolExecutor(len(jobs)) as pool:
            futures = [pool.submit(copy_context().run, job) for job in jobs]
            try:
                for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                    future.result()
            except BaseException:
                self._stop.set()
                raise
        return [future.result() for future in futures]
