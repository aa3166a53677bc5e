"""What a model or a result predicts, as numbers and as pictures."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from popdsl.api import inputs
from popdsl.errors import PopdslError

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure
    from numpy.typing import ArrayLike

    from popdsl.data.catalog import Catalog
    from popdsl.language.model import Model
    from popdsl.results.ensemble import Ensemble
    from popdsl.results.result import Result

    type Source = Result | Model | str | Path
    type Sources = Source | Sequence[Source] | Mapping[str, Source]
    type At = Literal["posterior", "prior", "best", "truth"] | str | Path | Mapping[str, ArrayLike] | None
    type Given = Mapping[str, ArrayLike] | None
    type Names = Sequence[str] | str


DRAWS, LEVEL = 400, 0.9
MOST_PANELS = 200
_MASSES = tuple(range(10, 101, 10))


def predict(
    source: Source,
    variable: str,
    given: Given = None,
    *,
    at: At = None,
    grid: ArrayLike | None = None,
    draws: int = DRAWS,
    level: float = LEVEL,
) -> xr.Dataset:
    """The density and the merger rate of `variable`, in total and per channel, for each draw and as bands.

    The `given` variables are held, each at one value or at several; `z` is held at 0.2 unless it is given or asked
    for. A result stands for its posterior and a model for its prior, unless `at` says otherwise.
    """
    return _predict(_ensemble(source, at), variable, given, draws, level, grid)


def plot_catalog(data: Catalog | Result | str | Path, show: Names = ()) -> Figure:
    """The events of a catalog, or of a result's. Each of `show` is a panel, as in "m1:chi_eff"."""
    from popdsl.report import catalogs
    from popdsl.results.result import Result

    if isinstance(data, str | Path):
        data = inputs.open_result(data) if Path(data).suffix.lower() == ".nc" else inputs.catalog(data)
    catalog = inputs.catalog_of(data) if isinstance(data, Result) else data
    return catalogs.events(catalog, _names(show) or catalogs.PAIRS)


def plot_population(
    sources: Sources,
    show: Names = (),
    given: Given = None,
    *,
    quantity: Literal["density", "rate"] | None = None,
    at: At = None,
    draws: int = DRAWS,
    level: float = LEVEL,
) -> Figure:
    """A panel for each variable: the first source with its channels, and the totals of the others over it."""
    from popdsl.report import legends, populations

    ensembles = _ensembles(sources, at)
    names = _names(show) or list(dict.fromkeys(["m1", "q", "z", *_spins(ensembles), "chi_eff"]))
    held, several = _split(given)
    if several:
        raise PopdslError(
            f"`{several[0]}` has several values here; the conditional and channels plots take those"
        )
    predictions = {
        label: [_predict(each, name, _without_redshift(held, name), draws, level) for name in names]
        for label, each in ensembles.items()
    }
    return populations.population(predictions, quantity, legends.provenance(ensembles.values()))


def plot_conditional(
    sources: Sources,
    show: Names = (),
    given: Given = None,
    *,
    quantity: Literal["density", "rate"] = "density",
    at: At = None,
    draws: int = DRAWS,
    level: float = LEVEL,
) -> Figure:
    """One variable at each value of another, by default of the mass from 10 to 100. Each source has a column."""
    from popdsl.report import legends, populations

    ensembles = _ensembles(sources, at)
    name, *others = _names(show) or _spins(ensembles)[:1]
    if others:
        raise PopdslError("the conditional plot shows one variable; the channels plot takes several")
    held, by = _series(given, name, len(ensembles))
    predictions = {label: _predict(each, name, held, draws, level) for label, each in ensembles.items()}
    return populations.conditional(predictions, by, quantity, legends.provenance(ensembles.values()))


def plot_channels(
    sources: Sources,
    show: Names = (),
    given: Given = None,
    *,
    at: At = None,
    draws: int = DRAWS,
) -> Figure:
    """Each channel's densities, with a curve for each value of a given variable, by default of the mass."""
    from popdsl.report import legends, populations

    ensembles = _ensembles(sources, at)
    names = _names(show) or _spins(ensembles)
    held, by = _series(given, names[0], 1)
    predictions = {
        label: [_predict(each, name, held, draws, LEVEL) for name in names]
        for label, each in ensembles.items()
    }
    return populations.channels(predictions, by, legends.provenance(ensembles.values()))


def plot_rates(sources: Sources, *, at: At = None) -> Figure:
    """A corner of the channels' merger rates at z = 0."""
    from popdsl.report import corners, legends, parameters

    ensembles = _ensembles(sources, at)
    return corners.corner(*parameters.rates(ensembles), legends.provenance(ensembles.values()))


def plot_corner(sources: Sources, show: Names = (), *, at: At = None) -> Figure:
    """A corner of the parameters that `show` names, as in "HBH.*". More than twelve are shown one by one."""
    from popdsl.report import corners, legends, parameters

    ensembles = _ensembles(sources, at)
    quantities = parameters.parameters(ensembles, _names(show))
    return corners.corner(quantities, list(ensembles), legends.provenance(ensembles.values()))


def _predict(
    ensemble: Ensemble, variable: str, given: Given, draws: int, level: float, grid: ArrayLike | None = None
) -> xr.Dataset:
    from popdsl.results import predictions

    if draws < 1:
        raise PopdslError(f"at least one draw is needed, but {draws} were asked for")
    return predictions.predict(ensemble.thinned(draws), variable, given or {}, grid, level)


def _ensemble(source: Source, at: At) -> Ensemble:
    from popdsl.results import ensemble
    from popdsl.results.result import Result

    if isinstance(source, str | Path):
        source = inputs.result_or_model(source)
    model = inputs.model_of(source) if isinstance(source, Result) else source
    word = at if isinstance(at, str) else None
    if at is None:
        word = "posterior" if isinstance(source, Result) else "prior"
    if word == "prior":
        return ensemble.of_prior(model)
    if word in ("posterior", "best", "truth"):
        if not isinstance(source, Result):
            raise PopdslError(f"{model.title}: `{word}` needs the result of a fit, and this is a model")
        return ensemble.of_result(model, source, word)  # type: ignore[arg-type]
    if isinstance(at, str | Path):
        from popdsl.data.points import read_points

        if not (path := inputs.model_path(at)).is_file():
            raise PopdslError(f"{at}: is neither a file of points nor one of posterior, prior, best, truth")
        at = read_points(path, model.parameters)[0]
    assert at is not None
    return ensemble.of_points(model, at)


def _ensembles(sources: Sources, at: At) -> dict[str, Ensemble]:
    """By label. Titles serve as labels, with what tells equal ones apart."""
    if isinstance(sources, Mapping):
        labels, listed = list(map(str, sources)), list(sources.values())
    else:
        labels, listed = (
            [],
            list(sources) if isinstance(sources, Sequence) and not isinstance(sources, str) else [sources],
        )
    if not listed:
        raise PopdslError("there is nothing to plot: give a result or a model")
    ensembles = [_ensemble(source, at) for source in listed]
    if not labels:
        is_mixed = len({each.origin for each in ensembles}) > 1
        titles = [f"{each.origin.title()}: " * is_mixed + each.model.title for each in ensembles]
        stems = [Path(source).stem if isinstance(source, str | Path) else "" for source in listed]
        if len(set(stems)) < len(stems) or "" in stems:
            stems = [str(number + 1) for number in range(len(stems))]
        labels = [
            f"{stem}: " * (titles.count(title) > 1) + title for stem, title in zip(stems, titles, strict=True)
        ]
    return dict(zip(labels, ensembles, strict=True))


def _spins(ensembles: Mapping[str, Ensemble]) -> list[str]:
    """The effective spins that the first model has densities for, or else the primary's spin."""
    channels = next(iter(ensembles.values())).model.channels
    return sorted({name for channel in channels for name in channel.effective_spins}) or ["chi1", "cos_tilt1"]


def _names(show: Names) -> list[str]:
    listed = [
        name.strip() for text in ([show] if isinstance(show, str) else show) for name in text.split(",")
    ]
    if len(names := list(filter(None, listed))) > MOST_PANELS:
        raise PopdslError(f"a figure shows at most {MOST_PANELS} things, but {len(names)} are named")
    return names


def _split(given: Given) -> tuple[dict[str, ArrayLike], list[str]]:
    """The given values, with lists of one as numbers, and the names of those that have several."""
    import numpy as np

    held = {name: np.squeeze(values) for name, values in (given or {}).items()}
    return {**held}, [name for name, values in held.items() if values.ndim]


def _series(given: Given, variable: str, columns: int) -> tuple[dict[str, ArrayLike], str]:
    """The given values, and the one variable that has several. If none has, it is the black hole's mass."""
    import numpy as np

    held, several = _split(given)
    if len(several) > 1:
        raise PopdslError(f"only one variable can have several values here, but {' and '.join(several)} do")
    mass = (
        "m" if variable in ("chi", "cos_tilt") else "m2" if variable in ("chi2", "cos_tilt2", "m1") else "m1"
    )
    by = several[0] if several else mass
    held[by] = np.atleast_1d(held.get(by, _MASSES))
    if np.size(held[by]) * columns > MOST_PANELS:
        raise PopdslError(f"that would be more than {MOST_PANELS} panels or curves; give `{by}` fewer values")
    return held, by


def _without_redshift(given: Mapping[str, ArrayLike], variable: str) -> dict[str, ArrayLike]:
    """The panel of R(z) is not at one redshift."""
    return {name: values for name, values in given.items() if not name == variable == "z"}
