"""Many fits, into one folder."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from popdsl.api import inputs
from popdsl.api.choices import Choices, output_name
from popdsl.data.catalog import Catalog
from popdsl.data.named import NAMED_SETS
from popdsl.errors import PopdslError
from popdsl.files import MODELS, check_output, writing
from popdsl.jobs.durable import Busy, checkpoint_of, finished, fit_to_file
from popdsl.jobs.log import Log, Progress, now_and_then
from popdsl.jobs.request import Request
from popdsl.results.comparison import differences
from popdsl.results.result import Result

_WORKER_LOG_INTERVAL = 60  # seconds


class Batch(NamedTuple):
    """Both are keyed by the path of the result file, in the order of the models."""

    results: dict[str, Result]
    failures: dict[str, str]

    def comparable(self) -> list[dict[str, Result]]:
        """The results, in groups that share their data, guards and kind of likelihood."""
        groups: dict[str, dict[str, Result]] = {}
        for name, result in self.results.items():
            alike = (first for first in groups if not differences(result.record, self.results[first].record))
            groups.setdefault(next(alike, name), {})[name] = result
        return list(groups.values())


@dataclass(frozen=True)
class _Job:
    """One fit of a batch, as it travels to a worker, whose working folder may be any."""

    source: Path
    choices: Choices
    output: Path
    overwrite: bool

    @classmethod
    def of(cls, source: Path, choices: Choices, output: Path, overwrite: bool) -> "_Job":
        if isinstance(data := choices.data, str | Path) and data not in NAMED_SETS:
            choices = replace(choices, data=Path(data).expanduser().absolute())
        return cls(inputs.model_path(source).absolute(), choices, output.absolute(), overwrite)

    def run_logged(self, log: Log) -> None:
        request = self.choices.request(self.source, log, {})
        progress = now_and_then(log, _WORKER_LOG_INTERVAL)
        fit_to_file(request, self.output, self.overwrite, progress, log, keep_finished=True)

    def headway(self) -> int:
        checkpoint = checkpoint_of(self.output)
        return checkpoint.stat().st_size if checkpoint.exists() else 0


def run_batch(
    sources: Sequence[Path],
    choices: Choices,
    out: Path,
    overwrite: bool,
    scheduler: Any,
    progress: Progress,
    log: Log,
) -> Batch:
    outputs = _outputs(sources, out)
    batch = Batch({}, {})
    requests: dict[str, Request] = {}
    opened: dict[Any, Catalog] = {}

    def attempt(name: str, work: Callable[[], Result | None]) -> None:
        try:
            if result := work():
                batch.results[name] = result
                log(f"{name}: {result.record.status} ({len(batch.results)} of {len(outputs)} in hand)")
        except Exception as fault:  # whatever it is, the other fits go on
            batch.failures[name] = str(fault) if isinstance(fault, PopdslError) else repr(fault)
            log(f"{name}: FAILED: {batch.failures[name].splitlines()[0]}")

    def plan(name: str) -> Result | None:
        request, output = choices.request(outputs[name], _named(name, log), opened), Path(name)
        with writing(output):
            result = finished(request, output, overwrite)
        if result and not checkpoint_of(output).exists():
            log(f"{name}: is finished already")
            return result
        check_output(output, overwrite=True)
        requests[name] = request
        return None

    def run_here(name: str, wait: bool) -> Result | None:
        told = _named(name, progress), _named(name, log)
        with suppress(Busy):
            return fit_to_file(requests[name], Path(name), overwrite, *told, keep_finished=True, wait=wait)
        return None

    # Every fault of the input is told before the first long wait.
    for name in outputs:
        progress(f"reading {outputs[name]}", 0)
        attempt(name, partial(plan, name))
    if scheduler is None:
        # What another job is fitting is left for last, so that jobs with one command share the work.
        for wait, name in product((False, True), requests):
            if name not in batch.results | batch.failures:
                attempt(name, partial(run_here, name, wait))
    elif requests:
        from popdsl.jobs.scheduler import run_on

        jobs = {name: _Job.of(outputs[name], choices, Path(name), overwrite) for name in requests}
        for name, raise_fault in run_on(scheduler, jobs, progress, log):
            attempt(name, partial(_collected, raise_fault, name))
    return Batch(*({name: found[name] for name in outputs if name in found} for found in batch))  # type: ignore[arg-type]


def _collected(raise_fault: Callable[[], None], name: str) -> Result:
    raise_fault()
    return inputs.open_result(name)


def _named(name: str, tell: Callable[..., None]) -> Callable[..., None]:
    return lambda text, *rest: tell(f"{name}: {text}", *rest)


def _matches(given: Path) -> list[Path]:
    """A `*` that no shell has expanded matches files here, or else shipped models."""
    if "*" not in given.name:
        return [given]
    pattern = re.sub(r"\*+", "*", given.name)
    shipped = MODELS.joinpath(*given.parent.parts[1:]) if given.parts[0] == "models" else given.parent
    found = sorted(given.parent.glob(pattern)) or sorted(shipped.glob(pattern))
    if not found:
        raise PopdslError(f"{given}: matches no file")
    return [given.with_name(path.name) for path in found]


def _outputs(sources: Sequence[Path], out: Path) -> dict[str, Path]:
    """The source of each result file."""
    distinct = {source.resolve(): source for given in sources for source in _matches(given)}
    if not distinct:
        raise PopdslError("there are no models to fit")
    names_a_file = out.suffix.lower() == ".nc" and not out.is_dir()
    if names_a_file and len(distinct) > 1:
        raise PopdslError(f"{out}: for several models, --out must be a folder")
    outputs: dict[str, Path] = {}
    for source in distinct.values():
        output = out if names_a_file else out / output_name(source)
        if output.resolve() in distinct:
            raise PopdslError(f"{output}: is to be refitted, and would be replaced by the refit of {source}")
        # Some disks ignore case.
        if clashes := [other for name, other in outputs.items() if name.lower() == str(output).lower()]:
            raise PopdslError(f"{clashes[0]} and {source}: would both be written to {output}; rename one")
        outputs[str(output)] = source
    return outputs
