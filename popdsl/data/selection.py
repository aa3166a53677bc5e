"""Leaving events out of a catalog, and thinning their samples."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from popdsl.data.catalog import Catalog, Event
from popdsl.data.naming import same_event
from popdsl.errors import PopdslError
from popdsl.hints import did_you_mean, listing


def select(catalog: Catalog, exclude: Sequence[str] | None = (), max_samples: int | None = None) -> Catalog:
    """`catalog` without the events named, and with at most `max_samples` of each other event."""
    if max_samples is not None and max_samples < 1:
        raise PopdslError(f"the number of samples to keep must be at least 1, not {max_samples}")
    if not exclude and max_samples is None:
        return catalog
    entries = [exclude] if isinstance(exclude, str) else exclude or ()
    dropped = {_event_named(name, catalog) for entry in entries for name in entry.split(",") if name.strip()}
    events = tuple(_thinned(event, max_samples) for event in catalog.events if event.name not in dropped)
    if not events:
        raise PopdslError(f"{catalog.name}: every event is excluded")
    recipe = catalog.recipe and (
        catalog.recipe[0],
        min(filter(None, (catalog.recipe[1], max_samples)), default=None),
    )
    return replace(catalog, events=events, recipe=recipe)


def _event_named(name: str, catalog: Catalog) -> str:
    names = [event.name for event in catalog.events]
    matches = [name] if name in names else [known for known in names if same_event(name, known)]
    if not matches:
        raise PopdslError(f"{catalog.name}: has no event {name} to exclude.{did_you_mean(name, names)}")
    if len(matches) > 1:
        raise PopdslError(f"{catalog.name}: {name} could be any of {listing(matches)}. Give the full name.")
    return matches[0]


def _thinned(event: Event, most: int | None) -> Event:
    if most is None or len(event.samples) <= most:
        return event
    # Raw bits are the same in every NumPy release, and the name as the seed keeps events independent.
    keys = np.random.PCG64(list(event.name.encode())).random_raw(len(event.samples))
    return replace(event, samples=event.samples.take(np.sort(np.argsort(keys, kind="stable")[:most])))
