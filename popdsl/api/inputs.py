"""Opens models, catalogs and results."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from popdsl.errors import PopdslError
from popdsl.files import MODELS, held, remove_scratch

if TYPE_CHECKING:
    from popdsl.data.catalog import Catalog
    from popdsl.language.model import Model
    from popdsl.results.result import Result


def model_path(path: str | Path) -> Path:
    """`path`, or else the shipped model of that name, such as `models/quickstart.pop`."""
    given = Path(path)
    shipped = MODELS.joinpath(*given.parts[given.parts[:1] == ("models",) :])
    return (
        shipped
        if not given.exists() and given.parts[:1] in (("models",), ("std",)) and shipped.is_file()
        else given
    )


def load(path: str | Path, set: Sequence[str] | str | None = None) -> Model:
    """Read and check a `.pop` file. Each of `set` changes one parameter, as in "HBH.m_t ~ Uniform(20, 80)"."""
    from popdsl.language.checker import load_model

    return load_model(model_path(path), _listed(set))


def parse(text: str, set: Sequence[str] | str | None = None) -> Model:
    """Check the text of a model. Its imports are relative to the working folder."""
    from popdsl.language.checker import model_from_text

    return model_from_text(text, settings=_listed(set))


def _listed(texts: Sequence[str] | str | None) -> Sequence[str]:
    return [texts] if isinstance(texts, str) else texts or ()


def catalog(
    source: str | Path, *, exclude: Sequence[str] | None = None, max_samples: int | None = None
) -> Catalog:
    """A named data set, a `catalog.toml`, or a built catalog."""
    from popdsl.data.named import NAMED_SETS
    from popdsl.data.selection import select
    from popdsl.data.sources import open_catalog
    from popdsl.data.store import save_catalog

    named = NAMED_SETS.get(source) if isinstance(source, str) else None
    if named and named.simulated and not named.path.exists():
        from popdsl.simulate.named import simulate_named

        # Two processors could round differently, and then one job's data would replace the other's.
        with held(named.path.with_suffix(".lock")):
            if not named.path.exists():
                remove_scratch(named.path)
                save_catalog(simulate_named(named.name), named.path)
    place = named.name if named else str(Path(source).expanduser().absolute())
    return select(replace(open_catalog(source), recipe=(place, None)), exclude, max_samples)


def catalog_from_arrays(events: Any, injections: Any, **settings: Any) -> Catalog:
    """A catalog from data frames, structured arrays or dicts of arrays; see docs/data.md."""
    from popdsl.data import arrays

    return arrays.catalog_from_arrays(events, injections, **settings)


def default_data(model: Model) -> str | Path:
    """What the model's `data` line names."""
    from popdsl.data.named import NAMED_SETS

    if model.data is None:
        raise PopdslError(
            f'{model.title}: the model has no `data "..."` line, so give the data, as in --data demo'
        )
    return model.data if model.data in NAMED_SETS else model.folder / model.data


def model_and_catalog(model: Model | str | Path, data: Catalog | str | Path | None) -> tuple[Model, Catalog]:
    loaded = load(model) if isinstance(model, str | Path) else model
    source = default_data(loaded) if data is None else data
    return loaded, catalog(source) if isinstance(source, str | Path) else source


def open_result(path: str | Path) -> Result:
    """Read what `popdsl fit` or `Result.save` wrote."""
    from popdsl.results import result

    return result.open_result(path)


def is_result(path: Path) -> bool:
    """As against a model. A `.pop` file is told by its name, which spares it the loading of h5py."""
    if (suffix := path.suffix.lower()) in (".nc", ".pop"):
        return suffix == ".nc"
    import h5py

    with suppress(OSError):
        return h5py.is_hdf5(path)
    return False


def result_or_model(path: str | Path, set: Sequence[str] | str | None = None) -> Result | Model:
    return open_result(path) if is_result(Path(path)) else load(path, set)


def model_of(result: Result, set: Sequence[str] | str | None = None) -> Model:
    """The model that a result holds."""
    from popdsl.language.checker import model_from_text

    model = model_from_text(result.model_text, "<the result's model>", _listed(set))
    return model.model_copy(update={"title": result.record.title})


def catalog_of(
    result: Result, data: Catalog | str | Path | None = None, max_samples: int | None = None
) -> Catalog:
    """The catalog that a result was fitted to. Without `data`, it is looked for where this machine last saw it."""
    from popdsl.data.named import NAMED_SETS
    from popdsl.data.selection import select
    from popdsl.data.whereabouts import recall

    record = result.record.data
    place, thinning = recall(record.fingerprint) or (record.name if record.name in NAMED_SETS else None, None)
    if (source := place if data is None else data) is None:
        raise PopdslError(
            f"{record.name}: this machine has not seen the data of this fit; give it with --data"
        )
    found = catalog(source) if isinstance(source, str | Path) else source
    left_out = [event.name for event in found.events if event.name not in record.lost]
    if len(left_out) < len(found.events):
        found = select(found, left_out, max_samples or thinning)
    if found.fingerprint != record.fingerprint:
        raise PopdslError(
            f"{found.name}: is not the data of this fit, which was {record.name} with {len(record.lost)} events "
            f"(fingerprint {record.fingerprint}, not {found.fingerprint}). "
            "Give --data, and --max-samples if the fit had it."
        )
    return found
