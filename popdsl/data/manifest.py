"""catalog.toml: which files make a catalog, and whatever those files do not say of themselves."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from popdsl.algebra.variables import SPINS
from popdsl.data.containers import read_text
from popdsl.data.cosmology import Cosmology
from popdsl.data.naming import RUNS, parts_of
from popdsl.errors import PopdslError
from popdsl.hints import did_you_mean, listing

MAX_BYTES = 2**20
COVERED_VARIABLES = ("m1", "m2", "z", *SPINS)
COSMOLOGIES = {
    "planck15_lal": Cosmology(67.9, 0.3065),
    # Astropy's, with their massive neutrino counted as matter.
    "planck15": Cosmology(67.74, 0.309),
    "planck18": Cosmology(67.66, 0.3111),
}
DENSITIES = (
    "m1, q, z",
    "m1, m2, z",
    "m1_detector, m2_detector, luminosity_distance",
    "m1_detector, q, luminosity_distance",
)


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _as_keyword(value: Any) -> Any:
    return re.sub(r"\s*,\s*", ", ", value.strip().lower()) if isinstance(value, str) else value


def _one_of(known: Mapping[str, Any], value: str) -> Any:
    if value not in known:
        raise ValueError("must be one of " + ", ".join(f'"{name}"' for name in known))
    return known[value]


def _as_cosmology(value: Any) -> Any:
    if isinstance(value, Mapping) and set(value) != {"H0", "Om"}:
        raise ValueError("must be a name, or have exactly the keys H0 and Om")
    return _one_of(COSMOLOGIES, _as_keyword(value)) if isinstance(value, str) else value


def _plausible(cosmology: Cosmology) -> Cosmology:
    if not (10 <= cosmology.H0 <= 200 and 0.01 <= cosmology.Om <= 1):
        raise ValueError("needs H0 between 10 and 200 km/s/Mpc, and Om between 0.01 and 1")
    return cosmology


def _as_runs(names: list[str]) -> list[str]:
    if unknown := [name for name in names if not parts_of(name)]:
        raise ValueError(f"{unknown[0]} is not one of the runs {listing(RUNS)}")
    return [run for run in RUNS if any(run in parts_of(name) for name in names)]


def _ordered(ranges: dict[str, tuple[float, float]]) -> dict[str, tuple[float, float]]:
    for name, (low, high) in ranges.items():
        if name not in COVERED_VARIABLES:
            raise ValueError(f"{name} is not one of {listing(COVERED_VARIABLES)}")
        if not low < high:
            raise ValueError(f"{name} must be [low, high], with low below high")
    return ranges


def _complete(ranges: dict[str, tuple[float, float]]) -> dict[str, tuple[float, float]]:
    if not {"m1", "z"} <= ranges.keys():
        raise ValueError("must give both m1 and z")
    return ranges


Keyword = BeforeValidator(_as_keyword)
Words = Annotated[list[str], BeforeValidator(_as_list), Field(min_length=1)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Ranges = Annotated[dict[str, tuple[float, float]], AfterValidator(_ordered)]
Frame = Literal["source", "detector"]


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, Mapping) else ():
            if key not in cls.model_fields:
                hint = did_you_mean(key, cls.model_fields) or f" The keys are {listing(cls.model_fields)}."
                raise ValueError(f"unknown key {key}.{hint}")
        return given


class ColumnSettings(_Section):
    """What the columns of a table mean."""

    frame: Annotated[Frame, Keyword] | None = None
    density: (
        Annotated[str, Keyword, AfterValidator(lambda v: _one_of({d: d for d in DENSITIES}, v))] | None
    ) = None
    cosmology: Annotated[Cosmology, BeforeValidator(_as_cosmology), AfterValidator(_plausible)] | None = None


class EventSettings(ColumnSettings):
    names: Words | None = None
    label: Words | None = None  # in order of preference
    prior: Annotated[Literal["euclidean", "comoving", "comoving-volume"], Keyword] | None = None
    mass_prior: Annotated[Literal["components", "chirp-mass"], Keyword] | None = None


class InjectionSettings(ColumnSettings):
    far: Positive | None = None  # per year
    snr: Positive | None = None
    all_found: bool = False
    total_generated: Positive | None = None
    analysis_time_years: Positive | None = None
    runs: Annotated[Words, AfterValidator(_as_runs)] | None = None


class EventFiles(EventSettings):
    files: Words


class InjectionFile(InjectionSettings):
    file: str


class Heading(_Section):
    name: str | None = None
    coverage: Annotated[Ranges, AfterValidator(_complete)] | None = None


class Manifest(Heading):
    events: Annotated[list[EventFiles], BeforeValidator(_as_list), Field(min_length=1)]
    injections: InjectionFile


def read_manifest(path: Path) -> Manifest:
    try:
        return validated(Manifest, tomllib.loads(read_text(path, MAX_BYTES)), str(path))
    except (ValueError, RecursionError) as error:
        raise PopdslError(f"{path}: is not valid UTF-8 TOML: {error}") from error


def validated[Section: BaseModel](section: type[Section], given: Mapping[str, Any], where: str) -> Section:
    try:
        return section.model_validate(given)
    except ValidationError as error:
        raise PopdslError("\n".join(_explained(fault, where) for fault in error.errors()[:10])) from error


def _explained(fault: Mapping[str, Any], where: str) -> str:
    key = ".".join(part for part in fault["loc"] if isinstance(part, str))
    problem = "is missing" if fault["type"] == "missing" else fault["msg"].removeprefix("Value error, ")
    return ": ".join(filter(None, (where, key, problem)))


def settled_by(section: str, key: str, *choices: str) -> str:
    """The sentence that tells which line of catalog.toml removes an ambiguity."""
    lines = " or ".join(f"`{key} = {choice}`" for choice in choices)
    return f"Under [{section}] in catalog.toml, add {lines}."
