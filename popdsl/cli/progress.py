"""What a long command shows while it runs, and when it is stopped."""

import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from popdsl.cli.console import err, printable
from popdsl.jobs.log import Log, Progress, in_words, now_and_then

_LOG_INTERVAL = 10  # seconds


@contextmanager
def reporting() -> Iterator[tuple[Progress, Log]]:
    """A bar on a terminal, and now and then a line in a log."""
    from rich import progress, table

    start = time.monotonic()

    def log(line: str) -> None:
        with suppress(OSError):  # a log on a full disk must not end the work
            err.print(printable(line if err.is_interactive else f"{time.monotonic() - start:4.0f} s  {line}"))

    if not err.is_interactive:
        yield now_and_then(log, _LOG_INTERVAL), log
        return
    columns = (
        progress.SpinnerColumn(),
        progress.TimeElapsedColumn(),
        progress.BarColumn(20),
        progress.TextColumn(
            "{task.description}", markup=False, table_column=table.Column(no_wrap=True, ratio=1)
        ),
    )
    with progress.Progress(*columns, console=err, transient=True, refresh_per_second=4, expand=True) as bar:
        task = bar.add_task("starting", total=None)

        def report(activity: str, share: float) -> None:
            # A bar that is full would stop its clock.
            bar.update(task, description=printable(in_words(activity, share)), total=1.001, completed=share)

        yield report, log


@contextmanager
def stopping_at_once(last_words: str) -> Iterator[None]:
    """For work that outlives a kill. An exception could wait long for threads, or be swallowed by a library."""

    def stop(number: int, _: object) -> None:
        # Rich may be in the middle of a line, so this clears it and shows the cursor without Rich.
        with suppress(OSError):
            os.write(2, (("\r\x1b[2K\x1b[?25h" if err.is_interactive else "") + f"{last_words}\n").encode())
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
        os._exit(128 + number)  # the first process of a container is spared its own signals

    # A shell has its background jobs ignore Ctrl-C.
    heeded = [
        number for number in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(number) != signal.SIG_IGN
    ]
    before = {number: signal.signal(number, stop) for number in heeded}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
