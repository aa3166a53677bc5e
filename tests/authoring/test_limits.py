"""Hostile files end quickly, under a memory cap, in a clear refusal or in a result."""

import subprocess
import sys

import pytest

import popdsl
from popdsl.authoring.fingerprint import library_fingerprints
from tests.authoring.texts import program
from tests.support import MASSES

PARAMETER = "param a ~ Uniform(1, 2)\n"


def using(expression):
    return f"{PARAMETER}{MASSES}chi1 ~ Normal({expression}, 1)\n"


def chain(first, step, count):
    return "\n".join([first, *(step.format(n=n, before=n - 1) for n in range(1, count + 1)), ""])


# The text, and a part of the refusal. None if it is a model, though a strange one.
HOSTILE = {
    "too long": ("#" * 200_001, "at most 200,000 bytes"),
    "brackets": (using("(" * 50_000 + "a" + ")" * 50_000), "100 levels"),
    "open brackets": ("let a = " + "(" * 100_000, "never closed"),
    "signs": (using("-" * 100_000 + "a"), "100 levels"),
    "powers": (using("a^" * 50_000 + "a"), "100 levels"),
    "factors": (MASSES + "chi1 ~ Beta(1, 1)" + " times 1" * 20_000, "100 levels"),
    "blocks": ("for i in 1 {" * 10_000 + "}" * 10_000, "100 levels"),
    "functions": (chain("fn f0(x) = x", "fn f{n}(x) = f{before}(x) + f{before}(-x)", 30) + using("f30(a)"), "50,000"),
    "components": (
        chain("component C0 { require 1 }", "component C{n} {{ use C{before}; use C{before} }}", 40) + "use C40",
        "50,000",
    ),
    "loops": ("".join(f"for i{n} in 1, 2, 3 {{" for n in range(25)) + "require 1" + "}" * 25, "50,000"),
    "mixtures": (
        chain("let d0 = Beta(1, 1)", "let d{n} = mix {{ 0.5: d{before}; else: d{before} }}", 40) + "chi1 ~ d40",
        "256 parts",
    ),
    "names backward": ("".join(f"let x{n} = x{n + 1}\n" for n in range(5000)) + "let x5000 = 1", "100 levels"),
    "vector": (MASSES + "param c[1e9] ~ Normal(0, 1)", "from 1 to 200"),
    "vectors": (MASSES + "".join(f"param c{n}[200] ~ RandomWalk(4, 1, 1)\n" for n in range(3000)), "1,000 free"),
    "parameters": (MASSES + f"param {', '.join(f'p{n}' for n in range(20_000))} ~ Uniform(0, 1)", "1,000 free"),
    "longest sum": (using("a+" * 90_000 + "a"), "50,000"),
    "long name": (f"param {'x' * 50_000} = 1\n" + chain("", "param p{n} = 1", 3000), "200 characters"),
    "long number": (using("1." + "0" * 100_000), "200 characters"),
    "long prefixes": (
        chain("component C0 { param p = 1 }", "component C{n} {{ use C{before} as " + "x" * 99 + " }}", 9) + "use C9",
        "200 characters",
    ),
    "imports": ('import "link0.pop"\n' + MASSES, "at most 64 files"),
    "doubling names": (chain("let x0 = a", "let x{n} = sin(x{before}) + cos(x{before})", 300) + using("x300"), None),
    "doubling loops": (
        PARAMETER + MASSES + "for x0 in a {"
        + "".join(f"for x{n + 1} in sin(x{n}) + cos(x{n}) {{" for n in range(40)) + "chi1 ~ Normal(x40, 1)" + "}" * 41,
        None,
    ),
    "names forward": (chain("let x0 = a", "let x{n} = x{before} + 1", 5000) + using("x5000"), None),
    "long sum": (using("+".join(f"sin(a+{n})" for n in range(3000))), None),
    "long product": (using("*".join(f"cos(a/{n})" for n in range(1, 3000))), None),
    "deep but allowed": (using("sin(1/" * 30 + "a" + ")" * 30), None),
    "channels": (MASSES + chain("", "channel C{n} {{ rate R = 1 }}", 1000), None),
}  # fmt: skip
QUICK = ("too long", "functions", "mixtures", "vector", "imports", "doubling loops", "deep but allowed")

# The limit on processor time is there to stop a hang, and is many times what any case needs.
SCRIPT = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 * 2**30, 2 * 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (120, 120))
from popdsl.cli.main import main
for command in ("check", "fingerprint", "bundle", "latex", "diff models/quickstart.pop", "fmt"):
    try:
        main([*command.split(), "hostile.pop"])
    except SystemExit as ended:
        print(f"@{ended.code}", file=sys.stderr)
"""


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name not in QUICK)) for name in HOSTILE]
)
def test_every_command(name, tmp_path):
    text, refusal = HOSTILE[name]
    (tmp_path / "hostile.pop").write_text(text)
    for link in range(100):
        (tmp_path / f"link{link}.pop").write_text(f'import "link{link + 1}.pop"')
    done = subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    *checking, _ = done.stderr.split("@")[:-1]
    statuses = [part[0] for part in done.stderr.split("@")[1:]]
    assert statuses[:5] == ["1" if refusal else "0"] * 5, done.stderr[:1000]
    assert all(refusal in message for message in checking) if refusal else len(done.stdout) < 50 * 200_000


def test_a_recursion_that_only_a_call_would_show_to_the_checker():
    with pytest.raises(popdsl.PopdslError, match="without end"):
        library_fingerprints(program("fn f(d) = d in [f(d), 1]"))
