"""Times `popdsl predict` and each kind of `popdsl plot`, as whole commands.

python benchmarks/plots.py model_I.nc

The result is one of models/channels/model_I.pop on mock-gwtc4, from `popdsl fit`.
"""

import resource
import shlex
import sys
import tempfile

from timing import run_python

COMMANDS = [
    "predict {result} m1",
    "predict {result} chi1 --given m1=10:100:10",
    "predict {result} chi_eff",
    "plot catalog mock-gwtc4",
    "plot channels {result} --at best",
    "plot rates {result}",
    "plot conditional {result}",
    "plot population {result}",
    "plot population {result} --show chi_eff,chi_p",
    "plot corner {result} --show alpha,beta,m_*,delta_m,mu_*,sigma_*,lambda_*",
    "plot corner {result}",
    "plot corner models/examples/splines.pop",
    "plot population models/examples/splines.pop",
]


def processor_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


(result,) = sys.argv[1:]
print("| Command | Seconds | Processor seconds | Peak GB |\n|---|---|---|---|")
with tempfile.TemporaryDirectory() as folder:
    for command in COMMANDS:
        arguments = shlex.split(command.format(result=shlex.quote(result)))
        name, before = "out.pdf" if arguments[0] == "plot" else "out.csv", processor_seconds()
        output, seconds, peak = run_python(
            "-m", "popdsl", *arguments, "--out", f"{folder}/{name}", "--overwrite"
        )
        assert output.startswith("Wrote"), command
        used = processor_seconds() - before
        print(f"| `{command.format(result='R.nc')}` | {seconds:.1f} | {used:.1f} | {peak:.2f} |", flush=True)
