"""Run every benchmark beside its peers, one after another, and print each one's figures under its heading.

    uv run --with dgpsi --with smt --with SALib --with ema_workbench --with dapper python tests/benchmarks/everything.py

Some need files that may not be copied here, and are left out unless those are named.
"""

import subprocess
import sys
from argparse import ArgumentParser
from pathlib import Path

parser = ArgumentParser(description=__doc__)
parser.add_argument("--spot-weld", nargs=2, default=[], metavar=("SPEC", "BY_HAND"))
parser.add_argument("--flu", nargs=2, metavar=("SPEC", "BY_HAND"))
parser.add_argument("--al5083", nargs=1, metavar="FOLDER")
parser.add_argument("--only", nargs="+", metavar="NAME")
arguments = parser.parse_args()

PLAIN = ("recompilation", "hard_posteriors", "many_rows", "information", "emulators", "chains", "many_runs")
scripts = {"calibration": arguments.spot_weld, **{name: [] for name in (*PLAIN, "runs_for_decisions")}}
scripts |= {"flyer_plate": arguments.al5083, "exploration": arguments.flu, "filters": [], "scaling": []}
failed = []
for name, files in scripts.items():
    if files is not None and name in (arguments.only or scripts):
        print(f"\n## {name}.py\n", flush=True)
        failed += [name] * bool(
            subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py"), *files]).returncode
        )
sys.exit(f"These failed: {', '.join(failed)}" if failed else 0)
