"""Progress where there is no terminal."""

import math
import time
from collections.abc import Callable

type Progress = Callable[[str, float], None]
type Log = Callable[[str], None]


def in_words(activity: str, share: float) -> str:
    return activity + f" ({share:.0%} of the samples in hand)" * (0 < share < 1)


def now_and_then(log: Log, seconds: float) -> Progress:
    last = -math.inf

    def report(activity: str, share: float) -> None:
        nonlocal last
        if (now := time.monotonic()) >= last + seconds:
            last = now
            log(in_words(activity, share))

    return report
