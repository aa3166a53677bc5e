"""Times the commands that read a result.

python benchmarks/report.py MODEL_I.nc, where that is a fit of models/channels/model_I.pop to mock-gwtc4.
"""

import sys
import tempfile
from pathlib import Path

from timing import run_python

result = Path(sys.argv[1])
with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    # The report comes first, so that no other command has compiled anything for it.
    commands = {
        "report": ["report", result, "--out", folder / "report.html"],
        "compare, 11 results": ["compare", *[result] * 11],
        "events, with both plots": [
            *("events", result, "--plot", folder / "events.pdf"),
            *("--plot-influence", folder / "influence.pdf"),
        ],
        "ppc, with its plot": ["ppc", result, "--plot", folder / "ppc.pdf"],
        "export --csv --latex": ["export", result, "--csv", folder / "a.csv", "--latex", folder / "a.tex"],
        "export --popsummary": ["export", result, "--popsummary", folder / "a.h5"],
    }
    for label, arguments in commands.items():
        _, seconds, gigabytes = run_python("-m", "popdsl", *arguments)
        print(f"{label:26}{seconds:6.1f} s{gigabytes:6.2f} GB", flush=True)
