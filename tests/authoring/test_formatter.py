import re
from random import Random

import pytest

import popdsl
from popdsl.authoring import formatter
from popdsl.files import MODELS
from popdsl.language.diagnostics import Source
from tests.authoring.texts import ODD, SHIPPED, graphs, scrambled


def formatted(text):
    return formatter.formatted(Source("<text>", text))


def test_the_style():
    messy = "\n\nparam a~Uniform( -1,+ 1 )# why\n  param longer =2 ^ - a # and why\n# on\nparam cc [ 3 ]~D\nparam d,e"
    assert formatted(messy) == (
        "param a      ~ Uniform(-1, +1)  # why\n"
        "param longer = 2^-a             # and why\n"
        "# on\n"
        "param cc[3]  ~ D\n"
        "param d, e\n"
    )
    messy = "m1~mix{\n\n1-w:A in[1,2]\nelse :B\n\n}times f(x,\ny)\n*g(\nx\n)\n\n\n\nuse C{\na=1\nbb~D\n}\nuse C{ }"
    assert formatted(messy) == (
        "m1 ~ mix {\n  1 - w: A in [1, 2]\n  else:  B\n} times f(x,\n          y)\n  * g(\n    x\n  )\n\n"
        "use C {\n  a  = 1\n  bb ~ D\n}\nuse C {}\n"
    )
    assert (
        formatted("channel A{use X;use Y}\nchannel Long{}")
        == "channel A    { use X; use Y }\nchannel Long {}\n"
    )
    assert formatted("\n\n") == ""


@pytest.mark.parametrize("name", ["channels/model_II.pop", "quickstart.pop", "std/lvk.pop", "std/spin.pop"])
def test_the_shipped_layout_is_the_style(name):
    text = (MODELS / name).read_text()
    assert formatted(text) == text


def comments(text):
    return re.findall("#.*[^ \t\n]", re.sub('title.*中"', "", text))


@pytest.mark.parametrize("seed", range(len(SHIPPED) + 8))
def test_formatting_keeps_the_meaning_and_the_comments(seed):
    original = popdsl.bundle(SHIPPED[seed]) if seed < len(SHIPPED) else ODD
    messy = scrambled(original, Random(seed))
    tidy = formatted(messy)
    assert formatted(tidy) == tidy
    assert comments(tidy) == comments(messy)
    before, after = popdsl.parse(original), popdsl.parse(tidy)
    assert graphs(after) == graphs(before)
    assert popdsl.fingerprint(after) == popdsl.fingerprint(before)


def test_a_change_of_meaning_is_never_written(tmp_path, monkeypatch):
    path = tmp_path / "a.pop"
    path.write_text("let a = b  - 1")
    monkeypatch.setattr(
        formatter, "_spaced", lambda tokens: [f" {word}".replace("-", "+") for word in tokens]
    )
    with pytest.raises(popdsl.PopdslError, match="would change its meaning"):
        popdsl.fmt(path)
    assert path.read_text() == "let a = b  - 1"


def test_the_file_keeps_its_link_its_mode_and_its_line_ends(tmp_path):
    real, link = tmp_path / "real.pop", tmp_path / "link.pop"
    real.write_bytes("\ufefflet a=1 # χ\r\nlet b=2\r\n".encode())
    real.chmod(0o640)
    link.symlink_to(real)
    assert popdsl.fmt(link)
    assert real.read_bytes() == "let a = 1  # χ\r\nlet b = 2\r\n".encode()
    assert (link.is_symlink(), real.stat().st_mode & 0o777) == (True, 0o640)
    assert not popdsl.fmt(link)
    assert sorted(tmp_path.iterdir()) == [link, real]
