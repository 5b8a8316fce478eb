"""On the NUTS route, does an edit to a number compile anything anew? Counts the files in PyTensor's cache."""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from tables import row, table

HERE = Path(__file__).parent
FIT = "import sys, bayesnet; bayesnet.load(sys.argv[1]).fit(seed=1, sampler='nuts')"
spec = (HERE / "routing.yaml").read_text().replace("../../case_studies/levee/data/", "")
data = (HERE.parents[1] / "case_studies/levee/data/ocmulgee.csv").read_text()
EDITS = {
    "none, with a cold cache": (spec, data),
    "none": (spec, data),
    "a prior": (spec.replace("mu=1, sigma=0.3", "mu=0, sigma=1"), data),
    "the data": (spec, data.replace("28.8,18.8", "29.9,21.5")),
}

table("Edit", "Whole process", "New files in the cache")
with TemporaryDirectory() as name:
    folder = Path(name)
    environment = os.environ | {"PYTENSOR_FLAGS": f"base_compiledir={folder / 'cache'}"}
    for edit, (text, rows) in EDITS.items():
        (folder / "spec.yaml").write_text(text)
        (folder / "ocmulgee.csv").write_text(rows)
        before, start = len(list(folder.rglob("*.nbc"))), time.perf_counter()
        subprocess.run([sys.executable, "-c", FIT, folder / "spec.yaml"], env=environment, check=True)
        row(edit, f"{time.perf_counter() - start:.0f} s", len(list(folder.rglob("*.nbc"))) - before)
