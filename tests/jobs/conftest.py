from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import popdsl
from popdsl.data.store import save_catalog
from popdsl.likelihood.guard_report import GuardReport
from popdsl.memo import remembered
from popdsl.results import fitting
from tests.cli.conftest import command  # noqa: F401
from tests.support import catalog_of, ragged_columns

SMALL = "param alpha ~ Uniform(0, 4)\nm1 ~ PowerLaw(-alpha) in [3, 100]\nq ~ PowerLaw(1)\n"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.pop").write_text(SMALL)
    Path("b.pop").write_text(SMALL.replace("(0, 4)", "(0, 3)"))
    save_catalog(catalog_of(*ragged_columns()), "data.h5")


class Sampler:
    """Stands in for the sampling, where only what surrounds it is tested. It takes three steps."""

    def __init__(self):
        self.stored = popdsl.open_result(Path(__file__).parents[1] / "results/format-1.nc")
        self.steps, self.at_last_step = 0, lambda model: None

    def __call__(self, model, catalog, guards, sampler, seed, ess, budget, progress):
        for step in range(3):
            if step == 2:
                self.at_last_step(model)
            remembered("step", step, self.step)
        lost = {event.name: 0.0 for event in catalog.events}
        data = dict(name=catalog.name, fingerprint=catalog.fingerprint, lost=lost)
        changes = dict(
            title=model.title,
            data=self.stored.record.data.model_copy(update=data),
            guards=[GuardReport(guard=guard.text, median=None, pressing=None) for guard in guards],
            sampler=sampler,
            seed=seed,
            status="not converged" if budget == 1 else "converged",
        )
        return replace(
            self.stored, record=self.stored.record.model_copy(update=changes), model_text=model.text
        )

    def step(self):
        self.steps += 1
        return np.zeros(1000)

    def break_off(self, run):
        def interrupt(model):
            raise KeyboardInterrupt

        self.at_last_step = interrupt
        with pytest.raises(KeyboardInterrupt):
            run()
        self.steps, self.at_last_step = 0, lambda model: None


@pytest.fixture
def sampler(monkeypatch):
    monkeypatch.setattr(fitting, "fit", sampler := Sampler())
    return sampler
