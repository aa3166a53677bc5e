"""Joining events and injections into a catalog, once they are seen to belong together."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence

from popdsl.data.campaigns import campaign_of
from popdsl.data.catalog import Catalog, Coverage, Event, Injections
from popdsl.data.manifest import settled_by
from popdsl.data.naming import run_of, same_event
from popdsl.errors import PopdslError
from popdsl.hints import listing


def assemble(
    name: str,
    events: Sequence[Event],
    injections: Injections,
    coverage: Mapping[str, tuple[float, float]] | None = None,
    *,
    where: str,
    runs_declared: bool = False,
) -> Catalog:
    if not events:
        raise PopdslError(f"{where}: has no events")
    _check_distinct(events, where)
    _check_runs(events, injections, runs_declared, where)
    return Catalog(name, tuple(events), injections, Coverage(coverage) if coverage else _coverage(injections))


def _coverage(injections: Injections) -> Coverage:
    if known := campaign_of(injections.total_generated).coverage:
        return Coverage(known, "release")
    # Draws start at z = 0 and fill the range of spins, however few are found at those edges.
    found = injections.samples.source_frame()
    heaviest = float(found["m1"].max())
    ranges = {name: (float(found[name].min()), heaviest) for name in ("m1", "m2")}
    return Coverage({**ranges, "z": (0.0, float(found["z"].max()))}, "inferred")


def _check_distinct(events: Sequence[Event], where: str) -> None:
    by_day: dict[str, list[Event]] = defaultdict(list)
    by_samples: dict[int, Event] = {}
    for event in events:
        name = event.name.upper()
        that_day = by_day[name if run_of(name) is None else name[:8]]
        twin = by_samples.setdefault(
            hash((event.samples.chi1.tobytes(), event.samples.m1_detector.tobytes())), event
        )
        namesake = next((other for other in that_day if same_event(name, other.name)), None)
        if namesake or twin is not event:
            both = " and ".join(
                f"{one.name} ({one.source or 'in memory'})" for one in (namesake or twin, event)
            )
            reason = "are the same event" if namesake else "have the same samples"
            raise PopdslError(f"{where}: {both} {reason}. Keep one of them.")
        that_day.append(event)


def _check_runs(events: Sequence[Event], injections: Injections, declared: bool, where: str) -> None:
    runs = {event.name: run_of(event.name) for event in events}
    if not injections.runs:
        return
    covered = listing(injections.runs)
    if outside := [
        f"{name} ({run or 'no run'})" for name, run in runs.items() if run not in (None, *injections.runs)
    ]:
        raise PopdslError(
            f"{where}: the injections cover {covered}, but not the events {listing(outside, most=5)}. "
            "Leave those out, or use injections that cover their runs."
        )
    empty = [run for run in injections.runs if run not in runs.values()]
    if empty and not declared and None not in runs.values():
        occupied = [run for run in injections.runs if run not in empty]
        raise PopdslError(
            f"{where}: the injections cover {covered}, but no event is from {listing(empty)}, which biases "
            "the rate. Say which runs you took events from; an LVK file's other rows are then dropped. "
            + settled_by("injections", "runs", json.dumps(occupied), json.dumps(injections.runs))
        )
