"""Keeps compiled programs between runs.

JAX makes the keys, which cover the program, its own version, the flags and the processor's features. Its own
store is not used, because that one writes in place and never replaces an entry, so a kill spoils it for good.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

import jax
from jax._src import compilation_cache

from popdsl.errors import PopdslError
from popdsl.files import cache_folder, written_atomically

MOST_BYTES = 500_000_000
_USER = os.getuid() if os.name == "posix" else 0


class Programs:
    """A store that needs no lock. Whatever goes wrong with an entry, it is only compiled again."""

    def __init__(self, most_bytes: int = MOST_BYTES) -> None:
        self._most_bytes, self._room = most_bytes, 0

    @property
    def _path(self) -> Path:
        return cache_folder() / "compiled" / str(_USER)

    def get(self, key: str) -> bytes | None:
        with suppress(OSError), (self._path / key).open("rb") as file:
            checksum, program = file.read(32), file.read()
            # An entry is machine code, so in a folder that a group shares, each user trusts only their own.
            if os.fstat(file.fileno()).st_uid == _USER and checksum == _checksum(key, program):
                with suppress(OSError):
                    os.utime(self._path / key)
                return program
        return None

    def put(self, key: str, program: bytes) -> None:
        with suppress(PopdslError), written_atomically(self._path / key) as scratch:
            scratch.touch(0o600)
            scratch.write_bytes(_checksum(key, program) + program)
            self._room -= len(program)
        if self._room < 0:
            self._room = self._most_bytes // 10
            self._shrink_to(self._most_bytes - self._room)

    def _shrink_to(self, size: int) -> None:
        """Keeps what was used last. Another job may be doing the same."""
        entries = []
        for path in self._path.glob("*"):
            with suppress(OSError):
                status = path.stat()
                entries.append((status.st_mtime_ns, status.st_size, path))
        for _, taken, path in sorted(entries, reverse=True):
            if (size := size - taken) < 0:
                with suppress(OSError):
                    path.unlink()


def _checksum(key: str, program: bytes) -> bytes:
    return hashlib.sha256(key.encode() + program).digest()


def keep_compiled_programs() -> None:
    """Unless the user has given JAX a cache of their own, or does so before it first compiles."""
    if jax.config.jax_compilation_cache_dir is not None:
        return
    programs, users_own = Programs(), compilation_cache.get_file_cache
    folder = str(programs._path)
    compilation_cache.get_file_cache = lambda path: (programs, path) if path == folder else users_own(path)  # type: ignore[assignment, return-value]
    jax.config.update("jax_compilation_cache_dir", folder)
    # XLA's side caches would write to the folder with none of the care that is taken here.
    jax.config.update("jax_persistent_cache_enable_xla_caches", "none")
    # A command compiles dozens of small programs, and loading one is always quicker.
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
