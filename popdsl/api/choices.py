"""A fit as a user asks for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

from popdsl.api import inputs
from popdsl.data.catalog import Catalog
from popdsl.data.named import NAMED_SETS
from popdsl.data.selection import select
from popdsl.data.whereabouts import remember
from popdsl.errors import PopdslError
from popdsl.jobs.log import Log
from popdsl.jobs.request import Request
from popdsl.language.guards import parse_guards
from popdsl.language.model import Model
from popdsl.results.record import Options
from popdsl.results.result import Result

SAMPLERS = ("smc", "nuts", "nested")


@dataclass(frozen=True)
class Choices:
    """All that a fit takes but its model. What is not given comes from the model, or from the result to refit."""

    data: Catalog | str | Path | None
    exclude: Sequence[str] | None
    max_samples: int | None
    guards: Sequence[str] | str | None
    settings: Sequence[str] | str | None
    sampler: str | None
    seed: int | None
    ess: int | None
    budget: int | None

    def __post_init__(self) -> None:
        if self.sampler not in (*SAMPLERS, None):
            raise PopdslError(f"there is no sampler {self.sampler!r}; choose from {', '.join(SAMPLERS)}")
        for name, value, least in ("seed", self.seed, 0), ("ess", self.ess, 1), ("budget", self.budget, 1):
            if value is not None and not (isinstance(value, Real) and value >= least and value % 1 == 0):
                raise PopdslError(f"{name} must be a whole number of at least {least}, not {value!r}")

    def request(self, source: Model | Result | str | Path, log: Log, opened: dict[Any, Catalog]) -> Request:
        """`opened` keeps the catalogs for the next request."""
        if isinstance(source, str | Path):
            source = inputs.result_or_model(source, self.settings)
        elif isinstance(source, Model) and self.settings:
            changed = inputs.parse(source.text, self.settings)
            source = changed.model_copy(update={"title": source.title, "folder": source.folder})
        texts = [self.guards] if isinstance(self.guards, str) else self.guards
        sampler = self.sampler
        if isinstance(source, Result):
            model = inputs.model_of(source, self.settings)
            texts = texts or [report.guard for report in source.record.guards]
            sampler = sampler or next((name for name in SAMPLERS if name == source.record.sampler), None)
        else:
            model = source
        guards = [guard for text in texts or () for guard in parse_guards(text)] or model.guards
        catalog = self._catalog(source, log, opened)
        options = Options(ess=self.ess, budget=self.budget)
        return Request(model, catalog, guards, sampler or SAMPLERS[0], self.seed, options)

    def _catalog(self, source: Model | Result, log: Log, opened: dict[Any, Catalog]) -> Catalog:
        if isinstance(source, Model):
            return self._trimmed(inputs.default_data(source) if self.data is None else self.data, log, opened)
        old = source.record.data
        if self.data is None:
            if (key := (old.fingerprint,)) not in opened:
                opened[key] = found = inputs.catalog_of(source)
                if (
                    self.max_samples and found.recipe
                ):  # samples that were thinned twice could not be found again
                    whole = inputs.catalog(found.recipe[0])
                    opened[key] = select(
                        whole, [event.name for event in whole.events if event.name not in old.lost]
                    )
            return self._trimmed(opened[key], log, opened)
        if (catalog := self._trimmed(self.data, log, opened)).fingerprint != old.fingerprint:
            log(f"These are not the data of the first fit, which were {old.name} with {len(old.lost)} events")
        return catalog

    def _trimmed(self, data: Catalog | str | Path, log: Log, opened: dict[Any, Catalog]) -> Catalog:
        if data not in opened:
            trimming = self.exclude, self.max_samples
            opened[data] = (
                select(data, *trimming) if isinstance(data, Catalog) else open_data(data, *trimming, log)
            )
            remember(opened[data])
        return opened[data]


def open_data(
    source: str | Path, exclude: Sequence[str] | None, max_samples: int | None, log: Log
) -> Catalog:
    named = NAMED_SETS.get(source) if isinstance(source, str) else None
    if named and named.simulated and not named.path.exists():
        log(f"Simulating the mock data set {named.name}; it is kept for next time.")
    return inputs.catalog(source, exclude=exclude, max_samples=max_samples)


def output_name(source: Path) -> str:
    return f"{source.stem}{'-refit' * inputs.is_result(source)}.nc"
