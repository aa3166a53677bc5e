from contextlib import ExitStack
from pathlib import Path

import pytest

import popdsl
from popdsl.files import held

BATCH = "fit", "a.pop", "b.pop", "--data", "data.h5", "--out", "results/"


def test_a_batch_carries_on_past_failures_and_then_fits_only_what_is_missing(sampler, command):
    Path("bad.pop").write_text("m1 ~ Normal(mu, 1)")
    sampler.at_last_step = lambda model: 1 / (model.title != "a")
    status, out, err = command("fit", "bad.pop", *BATCH[1:])
    assert status == 1
    assert "FAILED: results/bad.nc\nbad.pop:1:13: error: unknown name `mu`" in err
    assert "FAILED: results/a.nc\nZeroDivisionError" in err
    assert "results/b.nc" in out
    sampler.steps, sampler.at_last_step = 0, lambda model: None
    status, out, err = command(*BATCH)
    assert (status, sampler.steps) == (0, 1)
    assert out == command("compare", "results/a.nc", "results/b.nc").out
    assert sorted(path.name for path in Path("results").iterdir()) == ["a.nc", "b.nc"]


@pytest.mark.parametrize(
    ("options", "subject"),
    [
        (["--set", "alpha ~ Uniform(1, 2)"], "model"),
        (["--exclude", "event0"], "data"),
        (["--guard", "variance < 2"], "guards"),
        (["--seed", 2], "seed"),
        (["--ess", 200], "options"),
    ],
)
def test_another_fit_is_not_skipped_and_is_replaced_only_when_asked(sampler, command, options, subject):
    command(*BATCH, "--seed", 1)
    before = Path("results/a.nc").read_bytes()
    status, out, err = command(*BATCH, *options)
    assert (status, out) == (1, "")
    assert f"differs in its {subject}." in err
    assert Path("results/a.nc").read_bytes() == before
    for _ in range(2):
        assert command(*BATCH, *options, "--overwrite").status == 0
        assert sampler.steps == 4 * 3


def test_fits_that_cannot_be_compared_get_a_table_each(sampler, command):
    Path("b.pop").write_text(Path("b.pop").read_text() + "guard variance < 2")
    status, out, _ = command(*BATCH, "--budget", 1)
    assert status == 3
    assert out.count("Reference:") == 2


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("a.pop b.pop --out R.nc", "must be a folder"),
        ("other/*.pop", "matches no file"),
        ("a.pop --out " + "long" * 99, "cannot be written"),
        ("a.pop other/A.pop", "would both be written"),
        ("R.nc R-refit.nc --overwrite", "would be replaced"),
        ("a.pop --out data.h5/results/", "cannot be written"),
        ("a.pop --scheduler a.pop", "neither a scheduler's file nor an address"),
        ("a.pop --scheduler nonsense://127.0.0.1:1", "no Dask scheduler"),
    ],
)
def test_bad_input(sampler, command, arguments, words):
    status, _, err = command("fit", "--data", "data.h5", *arguments.split())
    assert (status, sampler.steps) == (1, 0)
    assert words in err


def test_a_star_matches_files_here_or_else_shipped_models(sampler, command):
    for pattern in "*.pop", "models/channels/model_*.pop":
        assert command("fit", pattern, "--data", "data.h5").status == 0
    assert sorted(path.stem for path in Path().glob("*.nc")) == ["a", "b", "model_I", "model_II"]


def test_what_another_job_is_fitting_is_left_for_last(sampler):
    order = []

    def free_it_when_waited_for(activity, share):
        if "waiting" in activity:
            other_job.close()

    sampler.at_last_step = lambda model: order.append(model.title)
    with ExitStack() as other_job:
        other_job.enter_context(held(Path("a.nc.checkpoint")))
        batch = popdsl.fit_many("*.pop", "data.h5", progress=free_it_when_waited_for)
    assert (order, list(batch.results)) == (["b", "a"], ["a.nc", "b.nc"])


def test_from_python(sampler):
    batch = popdsl.fit_many(["b.pop", "./b.pop", "missing.pop", "a.pop"], popdsl.catalog("data.h5"), out="to")
    assert list(popdsl.compare(batch.results)["name"]) == ["to/b.nc", "to/a.nc"]
    assert batch.failures == {"to/missing.nc": "missing.pop: no such file"}
