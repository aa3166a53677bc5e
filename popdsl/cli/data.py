"""`popdsl data`. The data layer is imported inside the commands, so that the other commands start quickly."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from popdsl.cli.console import err, out, print_columns, printable
from popdsl.errors import PopdslError

if TYPE_CHECKING:
    from rich.progress import ProgressColumn

    from popdsl.data.catalog import Catalog

app = typer.Typer(help="Fetch, build and inspect catalogs.", no_args_is_help=True)

Exclude = Annotated[
    list[str] | None,
    typer.Option("--exclude", metavar="EVENT", help="Leave out an event, such as GW231123. Can be repeated."),
]
MaxSamples = Annotated[
    int | None,
    typer.Option("--max-samples", metavar="N", min=1, help="Use at most N posterior samples of each event."),
]


@app.command()
def fetch(
    name: Annotated[str, typer.Argument(help="gwtc3-small, gwtc3 or gwtc4.")],
    folder: Annotated[
        Path | None, typer.Option("--from", metavar="DIR", help="Use the released files below DIR, offline.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="State the size, and stop.")] = False,
    again: Annotated[bool, typer.Option("--again", help="Make the data set anew if it exists.")] = False,
) -> None:
    """Download a public data set, and keep only what a fit needs."""
    from rich.progress import DownloadColumn, MofNCompleteColumn

    from popdsl.data import fetch as fetching
    from popdsl.data.named import NAMED_SETS

    entry = NAMED_SETS.get(name)
    if entry and not entry.simulated and entry.path.exists() and not again:
        out.print(printable(f"{name} is already in {entry.path}. Add --again to make it anew."))
        return
    count: ProgressColumn
    if folder:
        paths = fetching.files_on_disk(name, folder)
        out.print(printable(f"{name}: all {len(paths)} files are in {folder}."))
        work, total, count = partial(fetching.fetch_from, name, paths), len(paths), MofNCompleteColumn()
    else:
        steps = fetching.plan(name)
        work, total, count = (
            partial(fetching.fetch, name, steps),
            sum(s.remote.size for s in steps),
            DownloadColumn(),
        )
        left = _size(total - sum(step.bytes_held for step in steps))
        largest = _size(max(step.remote.size for step in steps))
        out.print(f"{name}: {len(steps)} files, {_size(total)} in all; {left} to download.")
        out.print(f"Each file is shrunk as it arrives and then deleted. The largest is {largest}.")
    if not dry_run:
        with _progress(total, count) as report:
            catalog = work(report)
        describe_catalog(catalog)
        out.print(f"Ready: use --data {name}")


@contextmanager
def _progress(total: int, count: "ProgressColumn") -> Iterator[Callable[[str, int], None]]:
    """A bar on a terminal, and a line for each file in a log."""
    from rich.progress import BarColumn, Progress, TimeRemainingColumn

    with Progress(BarColumn(), count, TimeRemainingColumn(), console=err, disable=not err.is_terminal) as bar:
        task = bar.add_task("", total=total)
        seen = set()

        def report(file: str, done: int) -> None:
            if file not in seen and not err.is_terminal:
                err.print(printable(f"{done / total:4.0%} {file}"))
            seen.add(file)
            bar.update(task, completed=done)

        yield report


@app.command()
def build(
    manifest: Annotated[Path, typer.Argument(help="A catalog.toml.")],
    output: Annotated[
        Path | None,
        typer.Option("--out", help="The file to write. By default, the manifest's name with .h5."),
    ] = None,
    exclude: Exclude = None,
    max_samples: MaxSamples = None,
    allow_pickle: Annotated[
        bool,
        typer.Option("--allow-pickle", help="Open pickles, which can run any code. Only if you trust them."),
    ] = False,
) -> None:
    """Read the files of a catalog.toml into one compact file."""
    from popdsl.data.selection import select
    from popdsl.data.sources import open_catalog
    from popdsl.data.store import is_catalog_file, save_catalog

    output = output or (manifest / "catalog" if manifest.is_dir() else manifest).with_suffix(".h5")
    if output.exists() and (not is_catalog_file(output) or output.resolve() == manifest.resolve()):
        raise PopdslError(f"{output}: would be overwritten and lost. Choose another file with --out.")
    catalog = select(open_catalog(manifest, allow_pickle=allow_pickle), exclude, max_samples)
    save_catalog(catalog, output)
    describe_catalog(catalog)
    out.print(printable(f"Wrote {output} ({_size(output.stat().st_size)})."))


@app.command("list")
def list_sets() -> None:
    """List the named data sets."""
    from popdsl.data.named import NAMED_SETS
    from popdsl.files import cache_folder

    def state(simulated: bool, path: Path) -> str:
        return "ready" if path.exists() else "made on first use" if simulated else "not fetched"

    print_columns([name, state(s.simulated, s.path), s.description] for name, s in NAMED_SETS.items())
    out.print(printable(f"They are kept in {cache_folder()}."))


@app.command()
def info(
    data: Annotated[str, typer.Argument(help="A named data set, a catalog.toml or a built catalog.")],
    exclude: Exclude = None,
    max_samples: MaxSamples = None,
) -> None:
    """Show a catalog's events, priors, labels, injections and coverage."""
    from popdsl.api import inputs
    from popdsl.data.naming import run_of

    catalog = inputs.catalog(data, exclude=exclude, max_samples=max_samples)
    rows = [["event", "run", "samples", "covered", "label", "prior"]]
    for event in catalog.events:
        covered = catalog.coverage.contains(event.samples.source_frame()).mean()
        counts = f"{len(event.samples):,}", f"{covered:.1%}"
        rows.append([event.name, run_of(event.name) or "-", *counts, event.label or "-", event.prior or "-"])
    print_columns(rows)
    out.print()
    describe_catalog(catalog)


def describe_catalog(catalog: "Catalog") -> None:
    injections, coverage = catalog.injections, catalog.coverage
    counts = [len(event.samples) for event in catalog.events]
    ranges = ", ".join(f"{low:.4g} <= {name} <= {high:.4g}" for name, (low, high) in coverage.ranges.items())
    origins = {"release": "known for the release", "inferred": "inferred from the found injections"}
    rows = {
        "catalog": catalog.name + " (simulated)" * catalog.mock,
        "events": f"{len(counts)}, with {sum(counts):,} samples ({min(counts):,} to {max(counts):,} each)",
        "labels": _tally(event.label for event in catalog.events),
        "priors": _tally(event.prior for event in catalog.events),
        "injections": f"{len(injections.samples):,} found of {injections.total_generated:,.0f} drawn",
        "found by": injections.found_by,
        "runs": ", ".join(injections.runs) or ("" if catalog.mock else "not recorded, so not checked"),
        "observing time": f"{injections.analysis_time:.4g} years",
        "coverage": f"{ranges} ({origins.get(coverage.origin, coverage.origin)})",
        "truth": ", ".join(f"{name} = {value:.4g}" for name, value in catalog.truth.items()),
        "fingerprint": catalog.fingerprint,
    }
    print_columns(row for row in rows.items() if row[1])


def _tally(words: Iterable[str]) -> str:
    return "; ".join(f"{word}: {count}" for word, count in Counter(filter(None, words)).items())


def _size(count: int) -> str:
    from rich.filesize import decimal

    return decimal(count)
