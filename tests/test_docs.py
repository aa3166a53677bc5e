"""The examples in the docs."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import popdsl
from popdsl.algebra.families import FAMILIES
from popdsl.algebra.functions import FUNCTIONS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    """The language, the file name if there is one, and the text of each fenced block."""
    return re.findall(r"^```(\w*) ?(\S*)\n(.*?)^```", page.read_text(), flags=re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "text", [text for page in PAGES for kind, _, text in blocks(page) if kind == "pop"], ids=len
)
def test_models_pass_the_checker(text):
    assert popdsl.parse(text).parameters


def test_the_tutorial(tmp_path):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    output = ""
    for kind, name, text in blocks(ROOT / "docs/tutorial.md"):
        if name:
            (tmp_path / name).write_text(text)
        else:
            command = ["bash", "-ec", text] if kind == "sh" else [sys.executable, "-c", text]
            done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout + done.stderr
            output += done.stdout
    assert "Converged" in output


@pytest.mark.slow
def test_the_quickstart_recovers_its_truth():
    result = popdsl.fit("models/quickstart.pop", seed=0)
    assert result.converged
    assert len(result.record.data.truth) == 8
    for name, truth in result.record.data.truth.items():
        assert 0.005 < (result.posterior[name] < truth).mean() < 0.995


def test_the_reference_lists_every_built_in():
    text = (ROOT / "docs/language.md").read_text()
    assert [name for name in (*FAMILIES, *FUNCTIONS) if f"`{name}" not in text] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
