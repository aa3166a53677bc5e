"""A mock catalog: the toy detector watches a model's population until it has found enough events."""

from collections.abc import Mapping

import numpy as np

from popdsl.algebra.variables import SPINS
from popdsl.data.catalog import Catalog, Coverage, Event
from popdsl.data.cosmology import DEFAULT_COSMOLOGY
from popdsl.errors import PopdslError
from popdsl.language.diagnostics import ModelError
from popdsl.language.model import Model
from popdsl.language.probe import POINTS, Probe
from popdsl.likelihood.fused import Likelihood
from popdsl.likelihood.points import Points
from popdsl.simulate import detector
from popdsl.simulate.injections import campaign
from popdsl.simulate.population import Population, Sky

COVERAGE = Coverage({"m1": (1.0, 500.0), "z": (0.0, 2.0)})
_DETECTOR_MASSES = COVERAGE.ranges["m1"][0], COVERAGE.ranges["m1"][1] * (1 + COVERAGE.ranges["z"][1])
MAX_POINTS = 100_000_000
_BATCH = 32768
_MOST_MERGERS_PER_EVENT = 1_000_000


class Simulator:
    def __init__(self, model: Model) -> None:
        self.model = model
        self._population = Population(model)

    def catalog(
        self, point: Mapping[str, float], events: int, samples: int, injections: int, seed: int
    ) -> Catalog:
        if min(events, samples, injections) < 1 or events * samples + injections > MAX_POINTS:
            raise PopdslError(
                f"a mock catalog needs events, samples and injections, and at most {MAX_POINTS:,} points in all"
            )
        point = {name: float(value) for name, value in self.model.pick(point).items()}
        redshifts = np.linspace(*COVERAGE.ranges["z"], POINTS)
        if faults := list(
            Probe({**point, "z": redshifts}).faults([], [], self.model.channels, self.model.cosmology_checks)
        ):
            raise ModelError(faults)
        sources, noise, injecting = np.random.default_rng(seed).spawn(3)
        observations, years = self._watch(point, events, sources)
        found = tuple(
            Event(f"mock-{number:04}", detector.posterior(data, samples, noise))
            for number, data in enumerate(observations, 1)
        )
        injected = campaign(injections, _DETECTOR_MASSES, years, injecting)
        return Catalog(
            f"mock catalog of {self.model.title}", found, injected, COVERAGE, mock=True, truth=point
        )

    def _rule_out_a_fault(self, point: dict[str, float]) -> None:
        """A draw is NaN where its range is empty, which is allowed, but also where its density is broken."""
        injections = campaign(20_000, _DETECTOR_MASSES, 1.0, np.random.default_rng(0))
        catalog = Catalog("", (Event("", injections.samples),), injections, COVERAGE)
        Likelihood(self.model, Points.of(catalog)).table(point)

    def _watch(self, point: dict[str, float], events: int, random: np.random.Generator) -> tuple[list, float]:
        """The detections, and the years until the last of them. Stopping there leaves the likelihood as it is."""
        sky = Sky(self.model, point, COVERAGE.ranges["z"][1])
        histories = self._population.histories(point, sky)
        per_year = sum(running[-1] for _, running in histories)
        if not 0 < per_year < np.inf:
            raise PopdslError(f"{self.model.title}: at this point the merger rate is {per_year:g} a year")
        observations: list[detector.Observation] = []
        mergers = 0
        while len(observations) < events:
            if mergers > _MOST_MERGERS_PER_EVENT * (1 + len(observations)):
                raise PopdslError(
                    f"{self.model.title}: at this point fewer than one merger in {_MOST_MERGERS_PER_EVENT:,} is "
                    "detectable; check that the ranges are not empty, and that the masses lie between 1 and 500"
                )
            source = self._population.draw(point, histories, _BATCH, random)
            if not mergers and np.isnan(sum(source.values())).any():
                self._rule_out_a_fault(point)
            m1, m2 = (source[name] * (1 + source["z"]) for name in ("m1", "m2"))
            loudness = detector.loudness(m1, m2, source)
            distance = sky.distance(source["z"])
            snr, z = detector.noisy_snr(loudness, distance, random), DEFAULT_COSMOLOGY.redshift(distance)
            is_found = (snr > detector.THRESHOLD) & COVERAGE.contains({"m1": m1 / (1 + z), "z": z})
            rows = np.flatnonzero(is_found)[: events - len(observations)]
            for row in rows:
                spins = {name: source[name][row] for name in SPINS}
                observations.append(detector.observe(m1[row], m2[row], spins, snr[row], random))
            mergers += _BATCH if len(observations) < events else int(rows[-1]) + 1
        return observations, random.gamma(mergers) / per_year
