"""The checkpoint file: the outcome of each expensive call of a fit, appended as it comes.

A fit is settled by its seed, so it resumes by running again from the start with those calls answered from the
file. An entry that is missing or damaged is only computed again.
"""

import hashlib
import json
import os
import struct
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from io import FileIO
from typing import Any, NamedTuple

from popdsl.jobs import trees
from popdsl.jobs.log import Log

_HEAD = struct.Struct("<32s32sdQ")  # an entry's fit, call and seconds, and the length of its outcome
_CHECKSUM = 32
_START = bytes(32)  # in place of a call, where the outcome is the fit's identity
_FLUSH_INTERVAL = 10  # seconds of work that the crash of a whole machine can cost

type Identity = dict[str, Any]


class _Entry(NamedTuple):
    fit: bytes
    call: bytes
    seconds: float  # that all attempts at the fit had taken
    outcome: bytes


class Checkpoint:
    """It can hold several fits, so starting another by mistake loses nothing."""

    def __init__(self, file: FileIO, log: Log) -> None:
        self._file, self._log = file, log
        self._entries = list(self._read())
        self._known: dict[bytes, bytes] = {}
        self._occurrences: Counter[bytes] = Counter()
        self._lock, self._is_writable = threading.Lock(), True
        self.earlier_seconds = 0.0

    @property
    def fits(self) -> list[Identity]:
        """Until `begin`, those that were begun here, the latest first."""
        return [json.loads(entry.outcome) for entry in reversed(self._entries) if entry.call == _START]

    def begin(self, identity: Identity) -> None:
        """From now on it holds the calls of that fit alone."""
        text = json.dumps(identity, sort_keys=True).encode()
        self._fit = hashlib.sha256(text).digest()
        own, self._entries = [entry for entry in self._entries if entry.fit == self._fit], []
        self._known = {entry.call: entry.outcome for entry in own}
        self.earlier_seconds = own[-1].seconds if own else 0.0
        self._start = self._flushed = time.monotonic()
        if not own:
            self._append(_START, text)

    def remembered[T](self, label: str, key: Any, compute: Callable[[], T]) -> T:
        alike = label.encode() + trees.rough_hash(key)
        with self._lock:
            # Counting tells apart calls that differ by less than the hash sees.
            self._occurrences[alike] += 1
            call = hashlib.sha256(b"%d %s" % (self._occurrences[alike], alike)).digest()
        if (outcome := self._known.pop(call, None)) is None:
            self._append(call, outcome := trees.to_bytes(compute()))
        # Even a fresh outcome is read back, so that a resumed fit cannot be given anything different.
        return trees.from_bytes(outcome)

    def _read(self) -> Iterator[_Entry]:
        """The file is cut at the first entry that is not whole."""
        file = self._file
        size, end = file.seek(0, os.SEEK_END), file.seek(0)
        while len(head := file.read(_HEAD.size)) == _HEAD.size:
            fit, call, seconds, length = _HEAD.unpack(head)
            outcome = file.read(length) if length < size - end else b""
            if file.read(_CHECKSUM) != hashlib.sha256(head + outcome).digest():
                break
            end = file.tell()
            yield _Entry(fit, call, seconds, outcome)
        if end < size:
            self._log(
                f"{file.name}: the last {size - end:,} bytes are damaged or unfinished, and are left out"
            )
            file.truncate(end)

    def _append(self, call: bytes, outcome: bytes) -> None:
        with self._lock:
            now = time.monotonic()
            entry = (
                _HEAD.pack(self._fit, call, self.earlier_seconds + now - self._start, len(outcome)) + outcome
            )
            rest = entry + hashlib.sha256(entry).digest()
            try:
                while rest and self._is_writable:
                    rest = rest[self._file.write(rest) :]
                if self._is_writable and now > self._flushed + _FLUSH_INTERVAL:
                    self._flushed = now
                    os.fsync(self._file.fileno())
            except OSError as error:
                self._is_writable = False
                self._log(
                    f"{self._file.name}: cannot be written: {error.strerror}. The fit goes on without it."
                )
