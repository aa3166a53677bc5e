import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import popdsl
from tests.support import MASSES

RESULT = Path(__file__).parents[1] / "results/format-1.nc"


def test_a_new_model_checks_and_is_never_overwritten_silently(command):
    assert command("new", "mine.pop").status == 0
    checked = command("check", "mine.pop")
    assert (checked.status, checked.err) == (0, "")
    assert command("fingerprint", "mine.pop").out.split()[0] in checked.out
    assert command("fmt", "--check", "mine.pop").status == 0
    Path("mine.pop").write_text("my work")
    assert "--overwrite" in command("new", "mine.pop").err
    assert Path("mine.pop").read_text() == "my work"
    assert command("new", "mine.pop", "--overwrite").status == 0
    assert Path("mine.pop").read_text() == command("new").out


@pytest.mark.slow
def test_a_new_model_fits(command):
    command("new", "mine.pop")
    assert "Converged" in command("fit", "mine.pop").out


def test_a_warning_has_a_place_and_is_no_failure(command):
    Path("a.pop").write_text(MASSES + "param spare ~ Uniform(0, 1)")
    outcome = command("check", "a.pop")
    assert outcome.status == 0
    assert outcome.err.startswith(
        "a.pop:3:7: warning: the parameter `spare` does not affect the likelihood\n"
    )


def test_fmt_carries_on_past_a_broken_file(command):
    Path("a.pop").write_text("let a = (")
    Path("b.pop").write_text("let b=1")
    assert command("fmt", "--check", "b.pop") == (1, "b.pop: would be reformatted\n", "")
    assert Path("b.pop").read_text() == "let b=1"
    outcome = command("fmt", ".")
    assert (outcome.status, outcome.out) == (1, "b.pop: reformatted\n")
    assert outcome.err.startswith("a.pop:1:9: error")
    assert [Path(name).read_text() for name in ("a.pop", "b.pop")] == ["let a = (", "let b = 1\n"]


def test_the_library(command):
    listing = command("library").out
    assert "MadauDickinson" in listing
    assert "models/channels/model_I.pop" in listing
    assert "component MadauDickinson {" in command("library", "MadauDickinson").out
    assert command("library", "model_I").out == command("library", "models/channels/model_I.pop").out != ""
    assert "did you mean `MadauDickinson`" in command("library", "madau_dickinson").err
    assert command("library", "../pyproject").status == 1
    assert "is a library" in command("latex", "std/mass.pop").err


def test_results_stand_for_their_model_under_the_guards_of_the_fit(command):
    result = popdsl.open_result(RESULT)
    Path("a.pop").write_text(command("bundle", RESULT).out)
    assert command("diff", "--exit-code", RESULT, "a.pop").status == 0
    guards = [result.record.guards[0].model_copy(update={"guard": "variance < 7"})]
    data = result.record.data.model_copy(update={"fingerprint": "0" * 16})
    replace(result, record=result.record.model_copy(update={"guards": guards, "data": data})).save("b.nc")
    outcome = command("diff", RESULT, "b.nc")
    assert outcome.status == 0
    assert "\n+ guard variance < 7\n\ndata\n- " in outcome.out
    assert command("diff", "--exit-code", "a.pop", "b.nc").status == 1
    assert "guard variance < 7" in command("bundle", "b.nc").out
    assert r"\mathrm{Var}(\ln\mathcal{L}) < 7" in command("latex", "b.nc").out.replace(r"\allowbreak ", "")


def test_none_of_it_imports_jax():
    script = """
import sys, popdsl, popdsl.authoring.server, popdsl.authoring.display
path = "models/quickstart.pop"
popdsl.bundle(path), popdsl.latex(path), popdsl.diff(path, path), popdsl.lint(path), popdsl.library()
assert "jax" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
