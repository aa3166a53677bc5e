"""Making a named data set from its public files, downloaded or already on disk."""

import fnmatch
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock, Timeout

from popdsl.data.assembly import assemble
from popdsl.data.catalog import Catalog, Injections
from popdsl.data.containers import reading
from popdsl.data.download import RemoteFile, download, zenodo_files
from popdsl.data.events import read_events
from popdsl.data.injections import read_injections
from popdsl.data.manifest import EventSettings, InjectionSettings
from popdsl.data.named import NAMED_SETS
from popdsl.data.releases import ListedFile, Recipe, recipes
from popdsl.data.store import Part, load_part, save_catalog, save_part
from popdsl.errors import PopdslError
from popdsl.files import cache_folder
from popdsl.hints import did_you_mean, listing

type Source = ListedFile | RemoteFile
type Report = Callable[[str, int], None]  # told the file in hand, and how much is done


@dataclass(frozen=True)
class Step:
    """One file to download and shrink."""

    remote: RemoteFile
    source: Source

    @property
    def partial(self) -> Path:
        return cache_folder() / "downloads" / self.remote.digest / self.remote.name

    @property
    def shrunk(self) -> Path:
        # By version, so that a part never outlives a fix to the reader that made it.
        return cache_folder() / "parts" / version("popdsl") / f"{self.remote.digest}.h5"

    @property
    def bytes_held(self) -> int:
        if self.shrunk.exists():
            return self.remote.size
        return min(self.partial.stat().st_size, self.remote.size) if self.partial.exists() else 0


def plan(name: str) -> list[Step]:
    """Every file of a data set, with its size. This asks Zenodo for its lists of files, and nothing more."""
    recipe = _recipe(name)
    files_of = cache(zenodo_files)

    def located(source: Source) -> RemoteFile:
        if isinstance(source, RemoteFile):
            return source
        return _choose(
            source, {file.name: file for file in files_of(source.record)}, f"Zenodo {source.record}"
        )

    return [Step(located(source), source) for source in (recipe.injections, *recipe.events)]


def fetch(name: str, steps: Sequence[Step], report: Report) -> Catalog:
    """Carry out a `plan`, reporting bytes. After an interruption, a second call goes on from there."""
    recipe = _recipe(name)
    parts, done = [], 0
    with _cache_held():
        for step in steps:
            parts.append(_obtained(step, recipe, report, done))
            done += step.remote.size
            report(step.remote.name, done)
        return _installed(name, recipe, parts)


def files_on_disk(name: str, folder: Path) -> dict[Source, Path]:
    """Every file of a data set, found anywhere below `folder`."""
    recipe = _recipe(name)
    sources = (recipe.injections, *recipe.events)
    if not folder.is_dir():
        raise PopdslError(f"{folder}: is not a folder")
    walk = sorted(folder.walk(follow_symlinks=True))
    present = {file: parent / file for parent, _, files in walk for file in files}
    if missing := [source.name for source in sources if not _candidates(source, present)]:
        count = f"{len(missing)} of the {len(sources)} files of {name}"
        raise PopdslError(f"{folder}: lacks {count}: {listing(missing, most=5)}")
    return {source: _choose(source, present, str(folder)) for source in sources}


def fetch_from(name: str, paths: Mapping[Source, Path], report: Report) -> Catalog:
    """Make a data set from its `files_on_disk`, reporting their count."""
    recipe = _recipe(name)
    parts = []
    for source, path in paths.items():
        with reading(path):
            if isinstance(source, RemoteFile) and not source.matches(path):
                raise PopdslError(f"{path}: is not the released file: its checksum is not {source.checksum}")
        parts.append(_read(path, source, recipe))
        report(path.name, len(parts))
    return _installed(name, recipe, parts)


def _recipe(name: str) -> Recipe:
    known = recipes()
    if name in known:
        return known[name]
    if name in NAMED_SETS:
        raise PopdslError(
            f"{name} is simulated on first use, so there is nothing to fetch: use --data {name}"
        )
    raise PopdslError(
        f"there is no data set {name}.{did_you_mean(name, known)} Fetch one of {listing(known)}."
    )


@contextmanager
def _cache_held() -> Iterator[None]:
    folder = cache_folder()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "fetch.lock", timeout=0):
            yield
    except Timeout as error:
        raise PopdslError(f"{folder}: another fetch is running. Wait for it to end.") from error
    except OSError as error:
        raise PopdslError(
            f"{folder}: cannot be written: {error.strerror}. POPDSL_CACHE names another folder."
        ) from error


def _obtained(step: Step, recipe: Recipe, report: Report, done: int) -> Part:
    if step.shrunk.exists():
        try:
            return load_part(step.shrunk)
        except PopdslError:
            step.shrunk.unlink()
    download(step.remote, step.partial, lambda held: report(step.remote.name, done + held))
    part = _read(step.partial, step.source, recipe)
    save_part(part, step.shrunk)
    shutil.rmtree(step.partial.parent)
    return part


def _read(path: Path, source: Source, recipe: Recipe) -> Part:
    if source == recipe.injections:
        return read_injections(path, InjectionSettings())
    return read_events(path, EventSettings(label=[source.label] if isinstance(source, ListedFile) else None))


def _installed(name: str, recipe: Recipe, parts: Sequence[Part]) -> Catalog:
    (injections,) = (part for part in parts if isinstance(part, Injections))
    events = [event for part in parts if not isinstance(part, Injections) for event in part]
    catalog = assemble(recipe.title, events, injections, recipe.coverage, where=name)
    save_catalog(catalog, NAMED_SETS[name].path)
    return catalog


def _candidates(source: Source, present: Mapping[str, object]) -> list[str]:
    if source.name in present:
        return [source.name]
    return fnmatch.filter(present, source.any_version) if isinstance(source, ListedFile) else []


def _choose[File](source: Source, present: Mapping[str, File], where: str) -> File:
    """The pinned version of a file, or else the only other one."""
    names = _candidates(source, present)
    if len(names) != 1:
        others = f", and several other versions of it: {listing(names)}" * bool(names)
        raise PopdslError(f"{where}: has no file {source.name}{others}")
    return present[names[0]]
