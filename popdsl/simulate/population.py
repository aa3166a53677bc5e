"""The mergers of a model at one point, in the order in which they happen."""

from collections.abc import Mapping
from functools import partial

import jax
import numpy as np
from numpy.typing import NDArray

from popdsl.compiler.distances import GRID
from popdsl.compiler.draws import BATCH, binary_sampler
from popdsl.compiler.execute import run_at
from popdsl.data.cosmology import DEFAULT_COSMOLOGY, Cosmology
from popdsl.errors import PopdslError
from popdsl.language.model import Channel, Model
from popdsl.simulate.grids import cumulative

# A scale-free model still needs a rate, in Gpc^-3 yr^-1, to give its catalog an observing time.
NOMINAL_RATE = 20.0


class Sky:
    """A model's universe at one point, out to the distance that the default universe has at `default_reach`."""

    def __init__(self, model: Model, point: Mapping[str, float], default_reach: float) -> None:
        universe, self._point = model.cosmology, point
        self.cosmology = Cosmology(*map(float, run_at([universe.H0, universe.Om, universe.w0], point)))
        self._stretch, self.max_redshift = universe.stretch, default_reach
        if not universe.is_default:
            beyond = self.distance(GRID) > DEFAULT_COSMOLOGY.luminosity_distance(default_reach)
            if not beyond.any():
                raise PopdslError(
                    f"{model.title}: at this point no redshift is as far away as the detector sees"
                )
            self.max_redshift = GRID[beyond.argmax()]

    def distance(self, z: NDArray) -> NDArray:
        return self.cosmology.luminosity_distance(z) * np.asarray(
            run_at([self._stretch], {**self._point, "z": z})[0]
        )


class Population:
    def __init__(self, model: Model) -> None:
        self._channels = [(channel, binary_sampler(channel)) for channel in model.channels]

    def histories(self, point: Mapping[str, float], sky: Sky) -> list[tuple[NDArray, NDArray]]:
        """For each channel a grid of redshifts, and the mergers per year of detector time below each."""
        return [
            cumulative(partial(_mergers, channel, point, sky.cosmology), 0, sky.max_redshift)
            for channel, _ in self._channels
        ]

    def draw(
        self,
        point: Mapping[str, float],
        histories: list[tuple[NDArray, NDArray]],
        count: int,
        random: np.random.Generator,
    ) -> dict[str, NDArray]:
        """Source-frame columns of `count` mergers. One that the model gives no room is NaN."""
        totals = np.array([running[-1] for _, running in histories])
        batches = []
        for (_, sampler), (grid, running), size in zip(
            self._channels, histories, random.multinomial(count, totals / totals.sum()), strict=True
        ):
            for start in range(0, size, BATCH):
                z = np.interp((1 - random.random(BATCH)) * running[-1], running, grid)
                drawn = sampler(jax.random.key(random.integers(2**63)), point, z)
                batches.append({name: np.asarray(values)[: size - start] for name, values in drawn.items()})
        order = random.permutation(count)
        return {name: np.concatenate([batch[name] for batch in batches])[order] for name in batches[0]}


def _mergers(channel: Channel, point: Mapping[str, float], cosmology: Cosmology, z: NDArray) -> NDArray:
    nodes = [channel.evolution] if channel.rate is None else [channel.evolution, channel.rate]
    evolution, *rate = map(np.asarray, run_at(nodes, {**point, "z": z}))
    return (rate[0] if rate else NOMINAL_RATE) * evolution * cosmology.volume_element(z) / (1 + z)
