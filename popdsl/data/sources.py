"""From whatever the user gives as data to a catalog."""

import glob
from dataclasses import replace
from pathlib import Path

from popdsl.data.assembly import assemble
from popdsl.data.catalog import Catalog, Event
from popdsl.data.containers import reading
from popdsl.data.events import read_events
from popdsl.data.injections import read_injections
from popdsl.data.manifest import EventFiles, read_manifest
from popdsl.data.named import NAMED_SETS, NamedSet
from popdsl.data.store import load_catalog
from popdsl.errors import PopdslError
from popdsl.hints import did_you_mean, listing


def open_catalog(source: str | Path, *, allow_pickle: bool = False) -> Catalog:
    """A named data set that has been fetched, a built catalog file, or a catalog.toml or its folder."""
    if isinstance(source, str) and source in NAMED_SETS:
        return _open_named(NAMED_SETS[source])
    path = Path(source)
    with reading(path):
        path = path.expanduser()
        if not path.exists():
            hint = did_you_mean(str(source), NAMED_SETS) or f" The names are {listing(NAMED_SETS)}."
            raise PopdslError(f"{source}: is neither a file nor the name of a data set.{hint}")
        path = path / "catalog.toml" if path.is_dir() else path
    return (
        _open_manifest(path, allow_pickle)
        if path.name.lower().endswith((".toml", ".toml.txt"))
        else load_catalog(path)
    )


def _open_named(entry: NamedSet) -> Catalog:
    if entry.path.exists():
        return load_catalog(entry.path)
    if entry.simulated:
        raise PopdslError(
            f"the data set {entry.name} is not simulated yet: use popdsl.catalog({entry.name!r})"
        )
    ready = [name for name, other in NAMED_SETS.items() if other.simulated or other.path.exists()]
    raise PopdslError(
        f"the data set {entry.name} is not fetched yet. Run\n"
        f"  popdsl data fetch {entry.name}\n"
        f"or choose other data: {', '.join(f'--data {name}' for name in ready)}, or --data catalog.toml."
    )


def _open_manifest(path: Path, allow_pickle: bool) -> Catalog:
    manifest = read_manifest(path)
    files = [_matches(group.files, path, "events.files") for group in manifest.events]
    injection_file, *more = _matches([manifest.injections.file], path, "injections.file")
    if more:
        raise PopdslError(f"{path}: injections.file must be one file, but matches {len(more) + 1}")
    injections = read_injections(injection_file, manifest.injections, allow_pickle)
    events = []
    for group, paths in zip(manifest.events, files, strict=True):
        found = [event for file in paths for event in read_events(file, group, allow_pickle)]
        events += _renamed(found, group, path)
    name = manifest.name or (path.resolve().parent.name if path.stem == "catalog" else path.stem)
    runs_declared = bool(manifest.injections.runs)
    return assemble(name, events, injections, manifest.coverage, where=str(path), runs_declared=runs_declared)


def _matches(patterns: list[str], manifest: Path, key: str) -> list[Path]:
    paths = []
    for pattern in patterns:
        with reading(manifest):
            given = Path(pattern.replace("\\", "/")).expanduser()
            literal = (manifest.parent / given).is_file()
            names = [given] if literal else glob.glob(str(given), root_dir=manifest.parent, recursive=True)  # noqa: PTH207
            found = sorted(path for name in names if (path := manifest.parent / name).is_file())
        if not found:
            raise PopdslError(f"{manifest}: {key}: no file matches {pattern} in {manifest.resolve().parent}")
        paths += found
    return paths


def _renamed(events: list[Event], group: EventFiles, manifest: Path) -> list[Event]:
    if group.names is None:
        return events
    if len(group.names) != len(events):
        raise PopdslError(f"{manifest}: events.names has {len(group.names)} names for {len(events)} events")
    return [replace(event, name=name) for event, name in zip(events, group.names, strict=True)]
