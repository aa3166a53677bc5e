"""Takes a fit all the way to its file, whatever happens to the job or the disk."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from io import FileIO
from pathlib import Path

from popdsl.errors import PopdslError
from popdsl.files import cache_folder, check_output, held, remove_scratch, writing
from popdsl.jobs.log import Log, Progress
from popdsl.jobs.request import Request, identity_of, software
from popdsl.memo import journalled
from popdsl.results.result import Result, open_result

RESERVED_BYTES = 16_000_000  # a few times a usual result


class Busy(Exception):
    """Another job is writing the result."""


def checkpoint_of(output: Path) -> Path:
    return output.with_name(f"{output.name}.checkpoint")


def finished(request: Request, output: Path, overwrite: bool) -> Result | None:
    """The result at `output`, if it is that of `request`. Anything else there needs `overwrite`."""
    if not output.is_file():
        return None
    try:
        result = open_result(output)
        if not (differences := request.differences(identity_of(result))):
            return result
        obstacle = f"{output}: holds another fit, which differs in its {' and '.join(differences)}"
    except PopdslError as fault:
        obstacle = str(fault)
    if not overwrite:
        raise PopdslError(f"{obstacle}. Choose another --out, or add --overwrite.")
    return None


def fit_to_file(
    request: Request,
    output: Path,
    overwrite: bool,
    progress: Progress,
    log: Log,
    keep_finished: bool = False,
    wait: bool = True,
) -> Result:
    """With `keep_finished`, a file that already holds this fit is left as it is."""

    def waiting() -> None:
        if not wait:
            raise Busy
        progress(f"waiting for another job that is writing {output}", 0)

    check_output(output, overwrite=True)
    checkpoint = checkpoint_of(output)
    with suppress(OSError):
        # A result that follows its checkpoint is that of a job that was killed at the very end, or that ends now.
        last_step = checkpoint.stat().st_mtime_ns
        keep_finished |= not overwrite and (not output.exists() or output.stat().st_mtime_ns >= last_step)
    with held(checkpoint, waiting) as file:
        remove_scratch(output)
        if keep_finished and (result := finished(request, output, overwrite)):
            log(f"{output} is finished already")
        else:
            check_output(output, overwrite)
            with _room_kept(output):
                result = _checkpointed(request, file, progress, log)
            _save(result, output, overwrite)
        with suppress(OSError):
            checkpoint.unlink()
        return result


def _checkpointed(request: Request, file: FileIO, progress: Progress, log: Log) -> Result:
    from popdsl.jobs.checkpoint import Checkpoint

    with writing(Path(file.name)):
        checkpoint = Checkpoint(file, log)
    fits = checkpoint.fits
    same = next((identity for identity in fits if not request.differences(identity)), None)
    request = request.seeded(same["seed"] if same else None)
    checkpoint.begin(request.identity() | {"version": software()})
    if same:
        log(f"Resuming from {file.name}, which holds {checkpoint.earlier_seconds:.0f} s of work")
    elif fits:
        differences = [name for name in request.differences(fits[0]) if name != "seed"] or ["seed"]
        log(
            f"Starting afresh: {file.name} is of another fit, which differs in its {' and '.join(differences)}"
        )
    try:
        with journalled(checkpoint):
            result = request.run(progress, log)
    except PopdslError:
        if not fits:  # resuming would only meet the same fault
            file.truncate(0)
        raise
    seconds = result.record.seconds + checkpoint.earlier_seconds
    return replace(result, record=result.record.model_copy(update={"seconds": seconds}))


@contextmanager
def _room_kept(output: Path) -> Iterator[None]:
    """Shows a full disk or quota at once, and keeps the checkpoint and other jobs from taking the last of it."""
    with ExitStack() as stack:
        with writing(output):
            # It has no name, so a kill leaves nothing behind. Random bytes take their room where zeros would not.
            reserve = stack.enter_context(tempfile.TemporaryFile(dir=output.parent, buffering=0))
            while (missing := RESERVED_BYTES - reserve.tell()) > 0:
                reserve.write(os.urandom(missing))
            os.fsync(reserve.fileno())
        yield


def _save(result: Result, output: Path, overwrite: bool) -> None:
    """If the name has been taken or the disk has failed during the fit, the samples go somewhere else."""
    try:
        result.save(output, overwrite)
    except PopdslError as fault:
        spare = _saved_elsewhere(result, output.name)
        advice = f"The result is in {spare} instead." if spare else "Mend that, and the same command resumes."
        raise PopdslError(f"{fault}\n{advice}") from None


def _saved_elsewhere(result: Result, name: str) -> Path | None:
    # The cache comes before the temporary folder, which a cluster empties after each job.
    for parent in (cache_folder(), None):
        with suppress(OSError, PopdslError):
            result.save(spare := Path(tempfile.mkdtemp(prefix="popdsl-rescued-", dir=parent), name))
            return spare
    return None
