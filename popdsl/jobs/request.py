"""Everything that settles the outcome of a fit."""

import hashlib
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from popdsl.data.catalog import Catalog
from popdsl.jobs.log import Log, Progress
from popdsl.language.guards import Guard
from popdsl.language.model import Model
from popdsl.results.record import Options
from popdsl.results.result import Result


@dataclass(frozen=True)
class Request:
    model: Model
    catalog: Catalog
    guards: Sequence[Guard]
    sampler: str
    seed: int | None  # None accepts any
    options: Options

    def seeded(self, seed: int | None = None) -> "Request":
        return replace(self, seed=_seed(seed if self.seed is None else self.seed))

    def identity(self) -> dict[str, Any]:
        guards = [guard.text for guard in self.guards]
        return _identity(
            self.model.text, self.catalog.fingerprint, guards, self.sampler, self.seed, self.options
        )

    def differences(self, other: Mapping[str, Any]) -> list[str]:
        """From the identity of another fit, as far as that goes."""
        mine = self.identity() | {"version": software()}
        return [name for name, value in other.items() if mine.get(name, value) not in (value, None)]

    def run(self, progress: Progress, log: Log) -> Result:
        import jax

        from popdsl.results import fitting

        seed, devices = _seed(self.seed), jax.local_devices()
        log(f"Using {jax.default_backend()} ({len(devices)} x {devices[0].device_kind}), with seed {seed}")
        ess, budget = self.options.ess, self.options.budget
        result = fitting.fit(self.model, self.catalog, self.guards, self.sampler, seed, ess, budget, progress)  # type: ignore[arg-type]
        return replace(result, options=self.options)


def _seed(given: int | None) -> int:
    return secrets.randbelow(10**6) if given is None else int(given)


def identity_of(result: Result) -> dict[str, Any]:
    record = result.record
    guards = [report.guard for report in record.guards]
    return _identity(
        result.model_text, record.data.fingerprint, guards, record.sampler, record.seed, result.options
    )


def _identity(
    text: str, data: str, guards: list[str], sampler: str, seed: int | None, options: Options | None
) -> dict[str, Any]:
    return {
        "model": hashlib.sha256(text.replace("\0", "").encode(errors="replace")).hexdigest(),
        "data": data,
        "guards": sorted(guard.replace(" ", "") for guard in guards),
        "sampler": sampler,
        "seed": seed,
        "options": options.model_dump() if options else "unknown",
    }


@cache
def software() -> str:
    """A hash of popdsl's source, since an install from git changes without its number, and of what it runs on."""
    digest = hashlib.sha256(" ".join(map(version, ("jax", "jaxlib", "blackjax", "numpy"))).encode())
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()
