"""What surrounds one fit: its checkpoint, its file, and refits."""

import json
import os
import re
import resource
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import popdsl
from popdsl.jobs import durable, request


def fit(model="a.pop", data="data.h5", **choices):
    """The result and the log."""
    lines = []
    return popdsl.fit(model, data, **{"out": "R.nc", "log": lines.append} | choices), "\n".join(lines)


def leftovers():
    return {path.name for path in Path().iterdir()} - {"a.pop", "b.pop", "data.h5"}


@contextmanager
def files_of_at_most(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_fit_without_a_seed_resumes_with_the_one_it_drew(sampler):
    lines = []
    sampler.break_off(lambda: fit(log=lines.append))
    assert leftovers() == {"R.nc.checkpoint"}
    result, log = fit()
    assert sampler.steps == 1
    assert "Resuming" in log
    assert re.fullmatch(rf"Using \w+ \(\d+ x .+\), with seed {result.record.seed}", lines[0])
    assert leftovers() == {"R.nc"}


@pytest.mark.parametrize(
    ("choices", "subject"),
    [
        (dict(model="b.pop"), "model"),
        (dict(set="alpha ~ Uniform(1, 2)"), "model"),
        (dict(max_samples=50), "data"),
        (dict(guards="variance < 2"), "guards"),
        (dict(sampler="nuts"), "sampler"),
        (dict(seed=1), "seed"),
        (dict(ess=300), "options"),
        (dict(budget=300), "options"),
        (dict(), "version"),
    ],
)
def test_the_checkpoint_of_another_fit_is_neither_used_nor_lost(sampler, monkeypatch, choices, subject):
    sampler.break_off(lambda: fit(seed=0))
    lines = []
    with monkeypatch.context() as patch:
        for module in (durable, request) * (subject == "version"):
            patch.setattr(module, "software", lambda: "another")
        checkpoint = Path("R.nc.checkpoint")
        size = checkpoint.stat().st_size
        sampler.break_off(lambda: fit(**{"seed": 0, "log": lines.append} | choices))
    assert lines[0] == f"Starting afresh: R.nc.checkpoint is of another fit, which differs in its {subject}"
    assert checkpoint.stat().st_size > 1.9 * size
    fit(seed=0)
    assert sampler.steps == 1


def test_a_kill_while_saving_or_just_after_is_tidied_up(sampler):
    first, _ = fit()
    Path("R.nc.checkpoint").write_bytes(b"whatever was left")
    Path("R.nc").touch()
    Path(f".R.nc.{'0' * 32}.part").touch()
    assert fit()[0].record == first.record
    assert (sampler.steps, leftovers()) == (3, {"R.nc"})
    with pytest.raises(popdsl.PopdslError, match="exists already"):
        fit()


def test_a_result_is_not_taken_for_the_fit_that_was_to_replace_it(sampler):
    fit()
    os.utime("R.nc", (0, 0))
    sampler.break_off(lambda: fit(overwrite=True))
    with pytest.raises(popdsl.PopdslError, match="exists already"):
        fit()
    fit(overwrite=True)
    assert sampler.steps == 1


def test_numbers_from_python(sampler):
    result, _ = fit(seed=np.int64(3), ess=2e3, budget=np.int32(5))
    assert (result.record.seed, result.options.ess, result.options.budget) == (3, 2000, 5)
    for choices in dict(seed=-1), dict(ess=0.5), dict(budget="many"):
        with pytest.raises(popdsl.PopdslError, match="must be a whole number"):
            fit(**choices)


def test_a_full_disk_is_found_before_the_fit(sampler):
    with files_of_at_most(1_000_000), pytest.raises(popdsl.PopdslError, match=r"R\.nc: cannot be written"):
        fit()
    assert (sampler.steps, leftovers()) == (0, set())


def test_a_disk_that_fills_during_the_fit_costs_no_samples(sampler, monkeypatch):
    monkeypatch.setattr(durable, "RESERVED_BYTES", 1)
    lines = []
    with files_of_at_most(20_000), pytest.raises(popdsl.PopdslError, match="the same command resumes"):
        fit(log=lines.append)
    assert "The fit goes on without it" in lines[-1]
    assert leftovers() == {"R.nc.checkpoint"}
    fit()
    assert sampler.steps == 3 + 1


def test_a_name_that_is_taken_during_the_fit_costs_neither_file(sampler):
    sampler.at_last_step = lambda model: Path("R.nc").write_text("another's")
    with pytest.raises(popdsl.PopdslError, match="exists already") as caught:
        fit(seed=5)
    assert Path("R.nc").read_text() == "another's"
    assert (
        popdsl.open_result(re.search("The result is in (.*) instead", str(caught.value))[1]).record.seed == 5
    )


def test_a_checkpoint_that_is_a_link_is_not_written_through(sampler):
    Path("R.nc.checkpoint").symlink_to("b.pop")
    with pytest.raises(popdsl.PopdslError, match="is a link"):
        fit()
    assert popdsl.load("b.pop").parameters


@pytest.mark.parametrize("model", ["a.pop", "b.pop"])
def test_a_second_job_with_the_same_output_waits_for_the_first(sampler, model):
    is_waiting, second = threading.Event(), []

    def start_second(_):
        second.append(pool.submit(fit, model, progress=lambda *_: is_waiting.set()))
        assert is_waiting.wait(30)

    sampler.at_last_step = start_second
    with ThreadPoolExecutor(1) as pool:
        first, _ = fit()
    if model == "a.pop":
        assert second[0].result()[0].record == first.record
    else:
        assert "differs in its model" in str(second[0].exception())
    assert (sampler.steps, leftovers()) == (3, {"R.nc"})
    assert popdsl.open_result("R.nc").record == first.record


def test_a_refit_keeps_the_data_and_guards_and_spares_the_first_result(sampler, command):
    first, _ = fit(guards="variance < 3", exclude=["event1"], max_samples=50, sampler="nuts")
    Path("a.pop").unlink()
    before = Path("R.nc").read_bytes()
    status, out, _ = command("fit", "R.nc", "--set", "alpha ~ Uniform(1,  2)  # narrower", "--overwrite")
    assert status == 0
    assert "Wrote R-refit.nc" in out
    assert "Set: alpha ~ Uniform(1, 2)\n" in out
    assert Path("R.nc").read_bytes() == before
    assert command("fit", "R-refit.nc", "--set", "alpha ~ Uniform(1, 3)", "--out", "third.nc").status == 0
    third = json.loads(command("summary", "third.nc", "--json").out)
    assert third["settings"] == ["alpha ~ Uniform(1, 3)"]
    for key in "title", "data", "guards", "sampler":
        assert third[key] == first.summary()[key]


def test_a_refit_thins_the_whole_data_and_not_what_was_thinned(sampler):
    first, _ = fit(exclude=["event1"], max_samples=50)
    second, _ = fit(first, None, max_samples=100, out=None)
    expected = popdsl.catalog("data.h5", exclude=["event1"], max_samples=100)
    assert popdsl.catalog_of(second).fingerprint == expected.fingerprint


def test_two_jobs_simulate_a_named_set_once(monkeypatch, tmp_path):
    made = []

    def simulate(name):
        made.append(name)
        time.sleep(0.3)
        return popdsl.catalog("data.h5")

    monkeypatch.setenv("POPDSL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("popdsl.simulate.named.simulate_named", simulate)
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(popdsl.catalog, ["demo", "demo"])
    assert (made, first.fingerprint) == (["demo"], second.fingerprint)
    assert not list(Path("cache").glob("*.lock"))


def test_a_refit_to_other_data_says_so(sampler):
    first, _ = fit(max_samples=50)
    second, log = fit(first, out=None)
    assert second.record.data.fingerprint == popdsl.catalog("data.h5").fingerprint
    assert "not the data of the first fit" in log


def test_a_model_that_is_loaded_can_still_be_changed(sampler):
    result, _ = fit(popdsl.load("a.pop"), set="alpha ~ Uniform(1, 2)", out=None)
    assert (result.record.title, result.settings) == ("a", ["alpha ~ Uniform(1, 2)"])
