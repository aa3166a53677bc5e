"""Times every command, and the same work as a Python call, with the compilation cache that the command left.

commands.py small|large [WORD...]   on an example that is simulated and fitted here
commands.py R.nc [WORD...]          on a result of your own

Words pick the commands that start with them. The files are kept if the variable RESULTS names a folder.
"""

import os
import shlex
import sys
import tempfile
from contextlib import chdir
from functools import partial
from pathlib import Path
from timeit import timeit

from timing import run_python, truth

import popdsl
from popdsl.files import MODELS

# The example, and its events, samples and injections.
SIZES = {
    "small": ("spin_transition", 20, 1000, 30_000),
    "large": ("formation_channels", 250, 4096, 1_500_000),
}
GUARD, MASSES = "variance < 16", {"m1": range(10, 101, 10)}


def making(example, events, samples, injections):
    """The commands that leave M.pop, D.h5 and R.nc, each with its call."""
    Path("M.pop").write_text(popdsl.bundle(f"models/examples/{example}.pop"))
    points, point = shlex.quote(str(MODELS / f"truths/{example}.csv")), truth(example)
    sizes = f"--events {events} --samples {samples} --injections {injections}"
    return {
        f"simulate M.pop --at {points} {sizes} --out D.h5 --overwrite": (
            lambda: popdsl.mock_catalog("M.pop", point, events, samples=samples, injections=injections)
        ),
        "data info D.h5": lambda: popdsl.catalog("D.h5"),
        "check M.pop --data D.h5": lambda: popdsl.lint("M.pop", "D.h5"),
        f"loglike M.pop --data D.h5 --at {points}": lambda: popdsl.loglike("M.pop", "D.h5", point),
        # The command adds nothing to the call but the start of Python.
        f"fit M.pop --data D.h5 --guard '{GUARD}' --ess 1000 --seed 1 --out R.nc --overwrite": None,
    }


def reading(result):
    def drawn(kind, *arguments, **options):
        return lambda: getattr(popdsl, f"plot_{kind}")(result, *arguments, **options).savefig("figure.pdf")

    def events():
        table = popdsl.events(result)
        for plot in popdsl.plot_events, popdsl.plot_influence:
            plot(table).savefig("figure.pdf")

    export = partial(popdsl.export, result, overwrite=True)
    writing = {
        # The report comes first, so that no other command has compiled anything for it.
        "report {}": lambda: popdsl.write_report(result, "R.html", overwrite=True),
        "predict {} m1": lambda: popdsl.predict(result, "m1"),
        "predict {} chi1 --given m1=10:100:10": lambda: popdsl.predict(result, "chi1", MASSES),
        "predict {} chi_eff": lambda: popdsl.predict(result, "chi_eff"),
        **{f"plot {kind} {{}}": drawn(kind) for kind in ("population", "conditional", "corner", "rates", "catalog")},
        "plot channels {} --at best": drawn("channels", at="best"),
        "events {} --plot events.pdf --plot-influence influence.pdf": events,
        "ppc {} --plot ppc.pdf": lambda: popdsl.plot_ppc(popdsl.ppc(result)).savefig("figure.pdf"),
        "export {} --csv R.csv --latex R.tex": lambda: export(csv="R.csv", latex="R.tex"),
        "export {} --popsummary R.h5": lambda: export(popsummary="R.h5"),
    }  # fmt: skip
    printing = {
        "summary {}": lambda: str(popdsl.open_result(result)),
        "compare" + " {}" * 11: lambda: popdsl.format_comparison(popdsl.compare([result] * 11)),
    }
    commands = {f"{command} --overwrite": call for command, call in writing.items()} | printing
    return {command.replace("{}", shlex.quote(result)): call for command, call in commands.items()}


AUTHORING = {
    "check M.pop": lambda: str(popdsl.load("M.pop")),
    "fmt M.pop": lambda: popdsl.fmt("M.pop"),
    **{f"{name} M.pop": partial(getattr(popdsl, name), "M.pop") for name in ("bundle", "fingerprint", "latex")},
    "diff M.pop models/channels/model_II.pop": lambda: str(popdsl.diff("M.pop", "models/channels/model_II.pop")),
    "new": popdsl.new,
    "library": popdsl.library,
    "data list": None,
}  # fmt: skip


def main(subject, *words):
    own = None if subject in SIZES else str(Path(subject).resolve())
    with tempfile.TemporaryDirectory() as scratch, chdir(os.environ.get("RESULTS", scratch)):
        commands = reading(own) if own else making(*SIZES[subject]) | reading("R.nc") | AUTHORING
        commands = {text: call for text, call in commands.items() if text.startswith(words or "")}
        print("| Command | Seconds | Peak GB | Call, seconds |\n|---|---|---|---|")
        for text, call in commands.items():
            _, seconds, gigabytes = run_python("-m", "popdsl", *shlex.split(text))
            inside = f"{timeit(call, number=1):.2f}" if call else ""
            print(f"| `{text[:60]}` | {seconds:.1f} | {gigabytes:.2f} | {inside} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
