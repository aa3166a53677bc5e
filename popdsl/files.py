"""Where popdsl keeps files, and how it writes them."""

import glob
import os
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path

import platformdirs

from popdsl.errors import PopdslError

_PACKAGE = Path(__file__).parent
# A wheel holds grammar/ and models/ inside the package; a checkout holds them beside it.
_SHIPPED = _PACKAGE if (_PACKAGE / "grammar").is_dir() else _PACKAGE.parent
GRAMMAR = _SHIPPED / "grammar" / "pop.lark"
MODELS = _SHIPPED / "models"


def cache_folder() -> Path:
    """The folder for named data sets and compiled programs: `POPDSL_CACHE`, or the platform's cache."""
    return Path(os.environ.get("POPDSL_CACHE") or platformdirs.user_cache_dir("popdsl"))


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Tells the user what goes wrong in the block."""
    try:
        yield
    except OSError as error:
        raise PopdslError(f"{path}: cannot be written: {error.strerror or error}") from error


@contextmanager
def written_atomically(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` once the block has succeeded and its bytes are on the disk."""
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex}.part")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            _flush(scratch, os.O_RDWR)
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
    with suppress(OSError):  # not every file system can flush a folder
        _flush(path.parent, os.O_RDONLY)


def write_text(path: str | Path, text: str) -> None:
    with written_atomically(Path(path)) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="replace")


def _flush(path: Path, mode: int) -> None:
    descriptor = os.open(path, mode)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def remove_scratch(path: Path) -> None:
    """What killed jobs left while they wrote `path`."""
    with suppress(OSError):
        for scratch in path.parent.glob(f".{glob.escape(path.name)}.{'?' * 32}.part"):
            scratch.unlink()


@contextmanager
def held(path: Path, waiting: Callable[[], None] = lambda: None) -> Iterator[FileIO]:
    """`path`, open for appending, once no other job holds it. A kill frees it. If left empty, it is removed."""
    from filelock import lock_descriptor

    while True:
        with writing(path):
            if path.is_symlink():
                raise PopdslError(f"{path}: is a link, which popdsl does not write through; remove it")
            path.parent.mkdir(parents=True, exist_ok=True)
            file = FileIO(path, "a+")
        with file:
            with suppress(OSError):  # a file system without locks
                while not lock_descriptor(file.fileno(), blocking=False):
                    waiting()
                    time.sleep(0.2)
            if _is_at(file, path):  # or else the last holder has removed it
                try:
                    yield file
                finally:
                    with suppress(OSError):
                        if _is_at(file, path) and not path.stat().st_size:
                            path.unlink()
                return


def _is_at(file: FileIO, path: Path) -> bool:
    with suppress(OSError):
        return os.path.samestat(os.fstat(file.fileno()), path.stat())
    return False


def check_output(path: Path, overwrite: bool) -> None:
    """Before the work, so that none is wasted."""
    with writing(path):
        if path.exists() and not path.is_file():
            kind = "a folder" if path.is_dir() else "not an ordinary file"
            raise PopdslError(f"{path}: is {kind}; give --out the name of a file")
        if path.exists() and not overwrite:
            raise PopdslError(f"{path}: exists already. Choose another name with --out, or add --overwrite.")
        folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise PopdslError(f"{path}: cannot be written, because {folder} is not a writable folder")
