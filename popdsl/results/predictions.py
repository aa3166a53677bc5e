"""The densities and rates that a model predicts, with their bands."""

import math
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from popdsl.algebra.build import (
    ONE,
    less_equal,
    lift,
    mul,
    substitute,
)
from popdsl.algebra.graph import Node
from popdsl.algebra.variables import FOLLOWS_FROM, INDEXED, M1, M2, VARIABLES, Q
from popdsl.errors import PopdslError
from popdsl.hints import did_you_mean
from popdsl.language.diagnostics import ModelError
from popdsl.language.model import Channel, Model, densities
from popdsl.language.probe import Probe
from popdsl.results import curves
from popdsl.results.conditionals import density, steps_of
from popdsl.results.ensemble import Ensemble
from popdsl.results.integration import Numeric
from popdsl.results.marginals import MASSES, marginal, sampled
from popdsl.results.smoothing import band

REDSHIFT = 0.2  # where the LVK quotes its rates, since they are measured best there
TOTAL = "total"
STATISTICS = ("lower", "median", "upper", "mean")
MAX_VALUES = 50_000_000
_NAMES = (*VARIABLES, *INDEXED)
_MAX_REDSHIFT = 2.0  # of the grid, if no data sets it

_GAUSS_NODES, _GAUSS_WEIGHTS = np.polynomial.legendre.leggauss(48)


def predict(
    ensemble: Ensemble, variable: str, given: Mapping[str, ArrayLike], grid: ArrayLike | None, level: float
) -> xr.Dataset:
    """A curve for each point of the ensemble, each channel and each combination of the given values."""
    model = ensemble.model
    if not 0 < level < 1:
        raise PopdslError(f"the level of the band must be between 0 and 1, as in 0.9, but it is {level}")
    given = {**given} if variable == "z" else {**given, "z": given.get("z", REDSHIFT)}
    _check_names(model, variable, list(given))
    held = {name: _checked(name, values) for name, values in given.items()}
    shape = (len(ensemble), *(values.size for values in held.values()))
    points = None if grid is None else _checked(variable, grid).ravel()
    if math.prod(shape) * (len(model.channels) + 1) * (400 if points is None else len(points)) > MAX_VALUES:
        raise PopdslError(
            f"that would be more than {MAX_VALUES:,} values; ask for fewer draws, points or given values"
        )
    draw, *places = np.indices(shape).reshape(len(shape), -1)
    parameters = {name: values[draw] for name, values in ensemble.parameters.items()}
    values = {name: values.ravel()[place] for (name, values), place in zip(held.items(), places, strict=True)}
    # With fewer draws there is time for more care, and less error averages out.
    effort = int(np.clip(math.sqrt(500 / len(ensemble)), 1, 16))
    questions = [
        _Question(model, asked, parameters, own, effort) for asked, own in _each_black_hole(variable, values)
    ]
    if points is None:
        points = _default_grid(ensemble, questions)
    density, rate, share = _combined(model, questions, points)

    def arranged(by_case: NDArray) -> NDArray:
        return np.moveaxis(by_case.reshape(*shape, *by_case.shape[1:]), len(shape), 1)

    axes, rate_name = ("channel", *held), "relative_rate" if model.is_scale_free else "rate"
    found = {"density": arranged(density), rate_name: arranged(rate)}
    prediction = xr.Dataset(
        {
            **{name: (("draw", *axes, variable), drawn) for name, drawn in found.items()},
            **{
                f"{name}_band": (("statistic", *axes, variable), band(drawn, level))
                for name, drawn in found.items()
            },
            "share": (("draw", *axes), arranged(share)),
        },
        {
            "draw": ensemble.rows,
            "statistic": list(STATISTICS),
            "channel": _channel_names(model),
            **{name: values.ravel() for name, values in held.items()},
            variable: points,
        },
        {"variable": variable, "title": model.title, "origin": ensemble.origin, "level": level},
    )
    if data := ensemble.data:
        prediction.attrs |= {"data": data.name, "mock": int(data.mock), "converged": int(ensemble.converged)}
    return prediction.squeeze([name for name, values in held.items() if not values.ndim])


def rate_name(prediction: xr.Dataset) -> str:
    return "rate" if "rate" in prediction else "relative_rate"


def given_names(prediction: xr.Dataset) -> list[str]:
    return [
        str(name) for name in prediction.coords if name in _NAMES and name != prediction.attrs["variable"]
    ]


def table(prediction: xr.Dataset) -> Iterator[list[Any]]:
    """A header, and a row for each channel, set of given values and point of the grid."""
    axes = ["channel", *given_names(prediction), prediction.attrs["variable"]]
    columns = {
        f"{name}_{statistic}": prediction[f"{name}_band"].sel(statistic=statistic, drop=True)
        for name in ("density", rate_name(prediction))
        for statistic in STATISTICS
    }
    columns["support"] = prediction["density"].notnull().mean("draw")
    frame = xr.Dataset(columns).to_dataframe().reset_index()[[*axes, *columns]]
    yield list(frame.columns)
    for channel, *numbers in frame.itertuples(index=False):
        places, values = numbers[: len(axes) - 1], numbers[len(axes) - 1 :]
        yield [channel, *(float(f"{x:.12g}") for x in places), *(float(f"{x:.6g}") for x in values)]


class _Question:
    """One variable, with values for the parameters and the given variables in each of many cases."""

    def __init__(
        self, model: Model, asked: str, parameters: curves.Columns, given: curves.Columns, effort: int
    ) -> None:
        self.model, self.asked, self.given, self.effort = model, asked, list(given), effort
        self.columns = {**parameters, **given}

    def answer(self, grid: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        """By case, channel and point: the rate's scale, the joint density, and that of the given variables alone."""
        channels, x = self.model.channels, VARIABLES[self.asked]
        scale = self.at_each([mul(ONE if c.rate is None else c.rate, c.evolution) for c in channels], grid)
        joint = np.zeros(scale.shape)
        exact = np.array([_has(channel, self.asked) for channel in channels])
        if terms := [marginal(c, self.given, self.asked) for c in channels if _has(c, self.asked)]:
            joint[:, exact] = curves.densities(terms, self.columns, {self.asked: grid}, self.effort)
        if terms := [sampled(c, self.given, self.asked) for c in channels if not _has(c, self.asked)]:
            joint[:, ~exact] = curves.smoothed(terms, self.columns, x, grid, self.effort)

        if (broken := (np.isnan(joint) | ~(scale >= 0)).any((1, 2))).any():
            raise self._fault(int(broken.argmax()))
        if self.asked == "z":
            return scale, joint, joint
        return (
            scale,
            joint,
            curves.densities([marginal(c, self.given) for c in channels], self.columns, {}, self.effort),
        )

    def at_each(self, nodes: list[Node], grid: NDArray) -> NDArray:
        """By case, node and point."""
        symbols = {name: values[:, None] for name, values in self.columns.items()} | {self.asked: grid}
        shape = curves.case_count(self.columns), len(grid)
        return np.stack(
            [np.broadcast_to(values, shape) for values in Numeric().values(nodes, symbols)], axis=1
        )

    def extent(self) -> NDArray:
        """Some of the least and the greatest values that the asked variable takes."""
        terms = [term for c in self.model.channels for term in sampled(c, self.given, self.asked)]
        return curves.extremes(terms, self.columns)

    def fixed_steps(self) -> list[float]:
        """Where the density may jump, if that is one place in every case, or for each of the given values."""
        x, ends = VARIABLES[self.asked], (lift(VARIABLES[self.asked].low), lift(VARIABLES[self.asked].high))
        parts = [c.evolution for c in self.model.channels]
        parts += [density(step) for c in self.model.channels for step in densities(c.factors)]
        parts += [less_equal(M2, M1)]
        if self.asked in FOLLOWS_FROM:
            parts = [substitute(part, FOLLOWS_FROM[self.asked]) for part in parts]
        places = {place for part in parts for place in steps_of(part, x, *ends)}
        values = Numeric().values(
            [place for place in places if place.free <= self.columns.keys()], self.columns
        )
        cases = math.prod(len(np.unique(self.columns[name])) for name in self.given)
        return [place for found in map(np.unique, values) if len(found) <= cases for place in found]

    def _fault(self, case: int) -> PopdslError:
        point = {name: values[case] for name, values in self.columns.items()}
        parameters = {name: point[name] for name in self.model.parameters}
        if faults := list(Probe(parameters).faults([], [], self.model.channels)):
            return ModelError(faults)
        listed = ", ".join(f"{name} = {value:.4g}" for name, value in point.items())
        return PopdslError(
            f"{self.model.title}: the rate against {self.asked} is negative or not a number at {listed}"
        )


def _combined(model: Model, questions: list[_Question], grid: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """The density, the rate and each channel's share, with the total before the channels."""
    in_redshift = questions[0].asked == "z"
    points = np.append(grid, grid.max() * (1 + _GAUSS_NODES) / 2) if in_redshift else grid
    scales, joints, totals = zip(*(question.answer(points) for question in questions), strict=True)
    scale, joint, total = scales[0], np.mean(joints, axis=0), np.mean(totals, axis=0)
    rate = scale * joint
    if in_redshift:
        # Of the mergers that reach us in a year, from up to the end of the grid.
        joint = rate * questions[0].at_each([model.cosmology.volume_element], points) / (1 + points)
        scale, total = np.ones_like(scale), joint[..., len(grid) :] @ _GAUSS_WEIGHTS[:, None] * grid.max() / 2
    joint, rate, amount = joint[..., : len(grid)], rate[..., : len(grid)], scale[..., :1] * total
    with np.errstate(all="ignore"):
        density, share = np.where(total > 0, joint / total, np.nan), amount / amount.sum(1, keepdims=True)
        if len(model.channels) == 1:
            return density, rate, share[..., 0]
        mixed = np.where(share == 0, 0, share * density).sum(1, keepdims=True)
    rate, share = (np.concatenate([part.sum(1, keepdims=True), part], axis=1) for part in (rate, share))
    return np.concatenate([mixed, density], axis=1), rate, share[..., 0]


def _default_grid(ensemble: Ensemble, questions: list[_Question]) -> NDArray:
    x, count = VARIABLES[questions[0].asked], 200 if len(ensemble) > 20 else 800
    if x.value == "z":
        reach = ensemble.data.coverage.get("z", (0, math.inf))[1] if ensemble.data else math.inf
        grid = np.linspace(0, reach if reach < math.inf else _MAX_REDSHIFT, count // 2 + 1)
    elif x.high < math.inf:
        grid = np.linspace(x.low, x.high, 1 + (count // 2 if x is Q else count))
    else:
        values = np.concatenate([question.extent() for question in questions])
        if not (values := values[values > 0]).size:
            raise PopdslError(f"{ensemble.model.title}: the model has no binaries at the given values")
        grid = np.geomspace(values.min() * 0.9, values.max() * 1.05, 2 * count if x is M1 else count)
    steps = np.array([place for question in questions for place in question.fixed_steps()])
    steps = steps[(steps > grid[0]) & (steps < grid[-1])]
    return np.unique([*grid, *(steps - 1e-9), *(steps + 1e-9)])


def _each_black_hole(asked: str, given: curves.Columns) -> Iterator[tuple[str, curves.Columns]]:
    """`m`, `chi` and `cos_tilt` are those of either black hole."""
    for index in "12" if {asked, *given} & set(INDEXED) else "1":
        yield _of(asked, index), {_of(name, index): values for name, values in given.items()}


def _of(name: str, index: str) -> str:
    return name + index * (name in INDEXED)


def _has(channel: Channel, name: str) -> bool:
    """Whether the channel's densities give that variable's by integration alone."""
    return name in ("z", *MASSES) or any(step.name == name for step in densities(channel.factors))


def _check_names(model: Model, variable: str, given: list[str]) -> None:
    for name in (variable, *given):
        if name not in _NAMES:
            raise PopdslError(
                f"`{name}` is not a variable.{did_you_mean(name, _NAMES)} They are {', '.join(_NAMES)}."
            )
    for index in "12":
        names = [_of(name, index) for name in (variable, *given)]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise PopdslError(f"`{repeated[0]}` would be asked for or given twice")
        if set(MASSES) <= set(names):
            raise PopdslError("any two of m1, m2 and q fix the third, so leave one of them out")
        for name, channel in product(names[1:], model.channels):
            if not _has(channel, name):
                owner = f"channel {channel.name}" if channel.name else "the model"
                raise PopdslError(
                    f"{model.title}: `{name}` cannot be given, because {owner} has no density for it"
                )


def _checked(name: str, values: ArrayLike) -> NDArray:
    x = VARIABLES[_of(name, "1")]
    try:
        numbers = np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        raise PopdslError(f"the values of `{name}` must be numbers") from None
    if numbers.ndim > 1 or not numbers.size:
        raise PopdslError(f"`{name}` needs a number or a list of numbers")
    if (outside := numbers[~(np.isfinite(numbers) & (numbers >= x.low) & (numbers <= x.high))]).size:
        raise PopdslError(f"`{name}` lies between {x.low:g} and {x.high:g}, so it cannot be {outside[0]:g}")
    return numbers


def _channel_names(model: Model) -> list[str]:
    names = [f"channel {TOTAL}" if channel.name == TOTAL else str(channel.name) for channel in model.channels]
    return [TOTAL, *names] if len(names) > 1 else [TOTAL]
